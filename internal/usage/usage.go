// Package usage marks the errors that the user can correct, which end a command with status 2.
package usage

// Error is a failure whose cause is the user's config, SDP or flags.
type Error struct{ Err error }

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Wrong marks an error as the user's to correct. It leaves nil as it is.
func Wrong(err error) error {
	if err == nil {
		return nil
	}
	return &Error{err}
}
