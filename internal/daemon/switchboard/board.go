// Package switchboard is the one place through which flows are switched, by a command or by IS-05.
// It stores each connection, and lays the stored ones over the config at a start and at a reload.
package switchboard

import (
	"context"
	"errors"

	"github.com/google/uuid"
)

// Board switches the flows of one host. All its methods may be called at the same time.
type Board struct{}

// Receivers lists the flows, in the config's order. It never waits for a take or a reload.
func (b *Board) Receivers() []Receiver { return nil }

// Changed returns a channel that is closed at the next change of Receivers. Call it before Receivers.
func (b *Board) Changed() <-chan struct{} { return nil }

// Legs returns the legs that an SDP gives a flow, one for each of its ports.
func (b *Board) Legs(flow, sdpText string) ([]Leg, error) { return nil, errors.ErrUnsupported }

// Check says why a request would be refused. It changes nothing.
func (b *Board) Check(request Request) error { return errors.ErrUnsupported }

// Take carries out some requests together, at a TAI time in nanoseconds (0 for now).
func (b *Board) Take(ctx context.Context, by string, at int64, requests ...Request) error {
	return errors.ErrUnsupported
}

// SetWriting stops or resumes the writing of a flow's ring.
func (b *Board) SetWriting(by, flow string, writing bool) error { return errors.ErrUnsupported }

// NodeID returns the host's random id, which is made and stored at the first call.
func (b *Board) NodeID() (uuid.UUID, error) { return uuid.Nil, errors.ErrUnsupported }
