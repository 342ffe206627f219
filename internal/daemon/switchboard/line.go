package switchboard

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// line is a flow of the config with its connection. One that the board shows is never changed.
type line struct {
	configured config.Flow
	// ports has the port of each leg that a controller sees.
	ports  []Port
	record record
	// misfit is why the record's connection is not on air, and the config's is.
	misfit error

	// live is the flow with its connection. It has no Stream while nothing gives it a format.
	live config.Flow
	// ring is the flow as the host had it in its last config. To have it there again keeps what takes have done since.
	ring       plan.Flow
	definition []byte
	revision   uint64
}

func (l *line) name() string { return l.configured.Name }

func (l *line) hasRing() bool { return l.live.Stream != nil }

// lineNamed returns nil if there is none.
func lineNamed(lines []*line, name string) *line {
	if at := slices.IndexFunc(lines, func(l *line) bool { return l.name() == name }); at >= 0 {
		return lines[at]
	}
	return nil
}

func namesOf(lines []*line) (names []string) {
	for _, l := range lines {
		names = append(names, l.name())
	}
	return names
}

// overlay returns some lines with others in the place of those of their names.
func overlay(lines, others []*line) []*line {
	lines = slices.Clone(lines)
	for i, l := range lines {
		if other := lineNamed(others, l.name()); other != nil {
			lines[i] = other
		}
	}
	return lines
}

// inForce is the part of the record that is on air.
func (l *line) inForce() record {
	if l.misfit != nil {
		return record{Stopped: l.record.Stopped}
	}
	return l.record
}

// connection is what the flow receives, be it by a take or by the config.
func (l *line) connection() Connection {
	if c := l.inForce().Connection; c != nil {
		return *c
	}
	if l.configured.SDPText == "" {
		return Connection{}
	}
	return Connection{Enabled: true, SDP: l.configured.SDPText, Legs: legsOf(l.configured.Stream)}
}

func (l *line) receiver() Receiver {
	f := l.configured
	r := Receiver{
		Name: f.Name, Group: f.GroupName(), Role: f.Role(), Media: f.Carries(),
		Raw:   f.Carries() == sdp.Video && f.Payload == "raw",
		Ports: l.ports, Active: l.connection(), Revision: l.revision,
	}
	r.Active.Legs = fitLegs(r.Active.Legs, len(l.ports))
	if f.HasFormat() || f.ID != uuid.Nil {
		r.Fixed = f.Stream
		r.HasFormat = f.HasFormat()
	}
	if l.definition != nil {
		r.Ring = &Ring{ID: l.ring.Spec.ID, Definition: l.definition, Stopped: l.record.Stopped}
	}
	return r
}

// toSwitch is what the host must be told to put the line on air, in the ring that it has.
func (l *line) toSwitch() ingest.Switch {
	s := ingest.Switch{Flow: l.name()}
	if len(l.live.Stream.Legs) > 0 {
		s.To = ingest.Connection{Stream: l.live.Stream, Ports: l.live.Ports}
	}
	return s
}

// source gives the legs in words, for the log.
func (l *line) source() string {
	if !l.hasRing() || len(l.live.Stream.Legs) == 0 {
		return "nothing"
	}
	var legs []string
	for _, leg := range l.live.Stream.Legs {
		text := leg.Destination.String()
		if len(leg.Sources) > 0 {
			text += " from " + strings.Trim(fmt.Sprint(leg.Sources), "[]")
		}
		legs = append(legs, text)
	}
	return strings.Join(legs, " and ")
}

// sameLegs compares two flows that have streams.
func sameLegs(a, b config.Flow) bool {
	sameLeg := func(a, b sdp.Leg) bool { return reflect.DeepEqual(a, b) }
	return slices.EqualFunc(a.Stream.Legs, b.Stream.Legs, sameLeg) && slices.Equal(a.Ports, b.Ports)
}

// fileDigest stands for the text of a flow's sdp file, whatever its encoding and line endings.
func fileDigest(f config.Flow) string {
	if f.SDPText == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSpace(f.SDPText))))
}

// keepsRing reports whether a line can take the place of another with no more than a take.
func (l *line) keepsRing(old *line) bool {
	if !old.hasRing() || !l.hasRing() {
		return old.hasRing() == l.hasRing()
	}
	return plan.SameRing(old.ring, l.ring)
}
