package switchboard

import (
	"github.com/google/uuid"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/status"
)

// Stored sums up a state directory.
type Stored struct {
	Connections int
	HasNodeID   bool
}

// Inspect says what the daemon of a config would find stored. It makes nothing, and takes no lock.
func Inspect(c *config.Config) (Stored, error) {
	s := newStore(c)
	if s.isEmpty() {
		return Stored{}, nil
	}
	found, _, err := s.read()
	if err != nil {
		return Stored{}, err
	}
	if found.RuntimeDir != s.owner && status.Running(found.RuntimeDir) == nil {
		return Stored{}, s.foreign("which is running")
	}
	stored := Stored{HasNodeID: found.NodeID != uuid.Nil}
	for _, r := range found.Flows {
		if r.Connection != nil {
			stored.Connections++
		}
	}
	return stored, nil
}
