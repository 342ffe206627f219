package switchboard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	stateFile   = "state.json"
	scratchFile = ".state.json.new"
)

// ErrForeign marks a state directory that another daemon has.
var ErrForeign = errors.New("belongs to another ingestd")

// store is a state directory. It is neither made nor locked until it has a state, or must take one.
type store struct {
	dir string
	// owner is the daemon's runtime directory.
	owner string
	// shared is true for the default directory, which other daemons of the host have too.
	shared bool
	// locked is the directory, while this daemon holds it.
	locked *os.File
	// known is the state file as this daemon last read or wrote it.
	known fs.FileInfo
}

func newStore(c *config.Config) *store {
	return &store{dir: c.StateDir, owner: c.RuntimeDir, shared: c.StateDir == config.DefaultStateDir}
}

func (s *store) path() string { return filepath.Join(s.dir, stateFile) }

func (s *store) isEmpty() bool {
	_, err := os.Lstat(s.path())
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// load takes over the stored state, if there is one.
func (s *store) load() (state, error) {
	if s.isEmpty() {
		return state{}, nil
	}
	// A look comes before the lock, which would keep out the state's owner as it starts.
	if _, _, err := s.read(); errors.Is(err, ErrForeign) {
		return state{}, err
	}
	if err := s.lock(); err != nil {
		return state{}, err
	}
	stored, file, err := s.read()
	if err != nil {
		return state{}, errors.Join(err, s.close())
	}
	s.known = file
	return stored, nil
}

// read changes nothing, and takes no lock.
func (s *store) read() (state, fs.FileInfo, error) {
	text, file, err := readStateFile(s.path())
	if s.shared && errors.Is(err, fs.ErrPermission) {
		return state{}, nil, s.foreign("of another user")
	}
	var stored state
	if err == nil {
		stored, err = parseState(text)
	}
	switch {
	case err != nil:
		return state{}, nil, fmt.Errorf("the stored connections in %s cannot be used: %w; put a good copy there and restart, or move the file away to do without them",
			s.path(), textfile.Cause(err))
	case s.shared && stored.RuntimeDir != s.owner:
		return state{}, nil, s.foreign("with the runtime directory " + textfile.Printable(stored.RuntimeDir))
	}
	return stored, file, nil
}

func readStateFile(path string) ([]byte, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a pipe would block
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, textfile.ErrNotOrdinary
	}
	text, err := io.ReadAll(io.LimitReader(file, maxStateSize+1))
	return text, info, err
}

func (s *store) foreign(which string) error {
	return fmt.Errorf("the state directory %s %w, %s: set state_dir to one of this daemon's own, and restart", s.dir, ErrForeign, which)
}

func (s *store) unwritable(cause error) error {
	return fmt.Errorf("cannot store in the state directory %s: %w; give this user room to write there, or set state_dir and restart", s.dir, textfile.Cause(cause))
}

// lock makes and locks the directory, also if it has been removed since the last time.
func (s *store) lock() error {
	if s.holdsDir() {
		return nil
	}
	if err := makeDir(s.dir); err != nil {
		return s.unwritable(err)
	}
	dir, err := os.OpenFile(s.dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return s.unwritable(err)
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return s.foreign("which is running")
		}
		return s.unwritable(err)
	}
	_ = s.close() // nothing is lost with a directory that has gone
	s.locked = dir
	return nil
}

func (s *store) holdsDir() bool {
	if s.locked == nil {
		return false
	}
	held, heldErr := s.locked.Stat()
	named, namedErr := os.Stat(s.dir)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// makeDir makes a directory and its parents, so that they outlast a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// claim locks the directory, unless it has a file that this daemon must not replace.
func (s *store) claim() error {
	if err := s.lock(); err != nil {
		return err
	}
	file, err := os.Stat(s.path())
	if errors.Is(err, fs.ErrNotExist) || err == nil && s.isKnown(file) {
		return nil
	}
	_, _, err = s.read()
	if s.known != nil {
		return err // a sound file is only a copy of what this daemon knows
	}
	if err == nil {
		err = fmt.Errorf("%s has connections that were not there at the start: restart ingestd to use them, or move the file away", s.path())
	}
	return errors.Join(err, s.close())
}

func (s *store) isKnown(file fs.FileInfo) bool {
	return os.SameFile(file, s.known) && file.ModTime().Equal(s.known.ModTime()) && file.Size() == s.known.Size()
}

// rehearse shows that a state can be stored, and leaves the stored one as it is.
// The scratch file stays, and so keeps the room for save.
func (s *store) rehearse(next state) error { return s.writeScratch(next, false) }

func (s *store) writeScratch(next state, flush bool) error {
	next.Version = stateVersion
	next.RuntimeDir = s.owner
	text, err := next.encode()
	if err != nil {
		return fmt.Errorf("the connections cannot be stored: %w; use shorter SDPs", err)
	}
	if err := s.claim(); err != nil {
		return err
	}
	if err := overwrite(filepath.Join(s.dir, scratchFile), text, flush); err != nil {
		return s.unwritable(err)
	}
	return nil
}

// save replaces the stored state in one step.
func (s *store) save(next state) error {
	if err := s.writeScratch(next, true); err != nil {
		return err
	}
	scratch := filepath.Join(s.dir, scratchFile)
	file, err := os.Stat(scratch)
	if err == nil {
		err = os.Rename(scratch, s.path())
	}
	if err != nil {
		return s.unwritable(err)
	}
	s.known = file
	if err := s.locked.Sync(); err != nil {
		return s.unwritable(err)
	}
	return nil
}

// overwrite cuts the file last, so that it gives up no room that it will need.
func overwrite(path string, text []byte, flush bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err == nil {
		err = file.Truncate(int64(len(text)))
	}
	if err == nil && flush {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (s *store) close() error {
	if s.locked == nil {
		return nil
	}
	defer func() { s.locked = nil }()
	return s.locked.Close()
}

// lostItsFile reports whether someone has removed the state that this daemon had stored.
func (s *store) lostItsFile() bool { return s.known != nil && s.isEmpty() }
