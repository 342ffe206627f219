package switchboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	stateVersion = 1
	maxStateSize = 16 << 20
)

var errStateTooLarge = errors.New("it is larger than 16 MiB, the limit for the stored state")

// state is all that outlives the daemon. A state is never changed: with makes another.
type state struct {
	Version int `json:"version"`
	// RuntimeDir tells whose state it is, where two daemons of a host have the default state_dir.
	RuntimeDir string            `json:"runtime_dir"`
	NodeID     uuid.UUID         `json:"node_id,omitzero"`
	Flows      map[string]record `json:"flows"`

	// edition counts the changes of Flows since the start.
	edition uint64
}

// record is what has been done to a flow since the config gave it its source.
type record struct {
	// Connection is nil while the flow has the config's.
	Connection *Connection `json:"connection,omitempty"`
	// LastSDP describes the flow's media where the connection does not, being disabled or without an SDP.
	LastSDP string `json:"last_sdp,omitempty"`
	// FileDigest is the SHA-256 of the text that the flow's sdp file had at the take. It is empty if there was none.
	FileDigest string `json:"sdp_file_sha256,omitempty"`
	Stopped    bool   `json:"stopped,omitempty"`
}

// mediaSDP is the SDP that the flow's ring follows, or empty for the config's.
func (r record) mediaSDP() string {
	if c := r.Connection; c != nil && c.Enabled && c.SDP != "" {
		return c.SDP
	}
	return r.LastSDP
}

// after returns the record with a new connection.
func (r record) after(c Connection, fileDigest string) record {
	next := record{Connection: &c, FileDigest: fileDigest, Stopped: r.Stopped}
	if next.mediaSDP() == "" {
		next.LastSDP = r.mediaSDP()
	}
	return next
}

// with returns the state with other records for some flows. An empty record is none.
func (s state) with(records map[string]record) state {
	flows := map[string]record{}
	maps.Copy(flows, s.Flows)
	maps.Copy(flows, records)
	maps.DeleteFunc(flows, func(_ string, r record) bool { return r == record{} })
	s.Flows = flows
	s.edition++
	return s
}

func (s state) encode() ([]byte, error) {
	text, err := json.MarshalIndent(s, "", "  ")
	if len(text) >= maxStateSize {
		return nil, errStateTooLarge
	}
	return append(text, '\n'), err
}

func parseState(data []byte) (state, error) {
	if len(data) > maxStateSize {
		return state{}, errStateTooLarge
	}
	text := []byte(textfile.Decode(data))
	// The version comes first, since a newer file may differ in all else.
	var head struct{ Version int }
	if err := json.Unmarshal(text, &head); err != nil {
		return state{}, damaged(err)
	}
	switch {
	case head.Version > stateVersion:
		return state{}, fmt.Errorf("it has format version %d, from a newer ingestd, and this one reads version %d", head.Version, stateVersion)
	case head.Version != stateVersion:
		return state{}, damaged(errors.New("it has no format version"))
	}
	var s state
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // what is not read would be lost at the next take
	if err := decoder.Decode(&s); err != nil {
		return state{}, damaged(err)
	}
	return s, nil
}

func damaged(cause error) error { return fmt.Errorf("it is damaged (%w)", cause) }
