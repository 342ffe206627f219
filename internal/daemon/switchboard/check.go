package switchboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/textfile"
)

// workOut finds the lines that some requests lead to, or says why one is refused.
func (b *Board) workOut(requests []Request) (*take, error) {
	t := new(take)
	t.site, t.before = b.present()
	var asked []*line
	records := map[string]record{}
	for _, request := range requests {
		old, err := t.site.find(t.before, request.Flow)
		if err != nil {
			return nil, err
		}
		if slices.Contains(asked, old) {
			return nil, wrongFor(request.Flow, errors.New("it is named twice in one take"))
		}
		c, err := request.storable()
		if err != nil {
			return nil, wrongFor(request.Flow, err)
		}
		asked = append(asked, old)
		records[request.Flow] = old.inForce().after(c, fileDigest(old.configured))
	}
	lines := t.before
	for _, old := range dataLast(asked) {
		l, err := t.site.resolve(old, records[old.name()], lines)
		if err == nil {
			err = b.sort(t, old, l)
		}
		if err != nil {
			return nil, err
		}
		lines = overlay(lines, []*line{l})
	}
	for _, old := range followers(lines, t.anew) {
		if lineNamed(asked, old.name()) != nil {
			continue
		}
		l, err := t.site.resolve(old, old.inForce(), lines)
		if err != nil {
			return nil, err
		}
		l.record = old.record
		l.misfit = old.misfit
		t.followers = append(t.followers, l)
	}
	return t, nil
}

// sort adds a new line to those of a take that keep their rings, or to those that the host must admit.
func (b *Board) sort(t *take, old, l *line) error {
	inPlace := l.keepsRing(old) && !b.host.HasFailed(l.name())
	if inPlace && l.hasRing() {
		err := b.host.CheckTake([]ingest.Switch{l.toSwitch()})[0]
		if err != nil && !l.live.ZeroCopy {
			return err
		}
		inPlace = err == nil // a NIC that places packets is set up for one source
	}
	if !inPlace {
		t.anew = append(t.anew, l)
		return nil
	}
	l.ring = old.ring
	l.definition = old.definition
	t.inPlace = append(t.inPlace, l)
	return nil
}

// storable returns the connection as it will read after a restart.
func (c Connection) storable() (Connection, error) {
	switch {
	case len(c.SDP) > textfile.MaxSize:
		return c, textfile.ErrTooLarge
	case c.Details != nil && !json.Valid(c.Details):
		return c, fmt.Errorf("the connection's details are not JSON: %s", textfile.Excerpt(string(c.Details)))
	case c.Details != nil:
		c.Details = []byte(strings.ToValidUTF8(string(c.Details), "\ufffd"))
	}
	c.Legs = slices.Clone(c.Legs)
	if !c.Enabled {
		c.Legs = c.Legs[:min(len(c.Legs), pair)]
	}
	return c, nil
}

// HasFailed reports whether the host could not admit a flow.
func (b *Board) HasFailed(flow string) bool { return b.host.HasFailed(flow) }

// Legs returns the legs that an SDP gives a flow, one for each of its ports.
func (b *Board) Legs(flow, sdpText string) ([]Leg, error) {
	l, legs, err := b.legsIn(flow, sdpText)
	if err != nil {
		return nil, err
	}
	return fitLegs(legs, len(l.ports)), nil
}

// legsIn returns all the legs of an SDP's stream for a flow.
func (b *Board) legsIn(flow, sdpText string) (*line, []Leg, error) {
	s, lines := b.present()
	l, err := s.find(lines, flow)
	if err != nil {
		return nil, nil, err
	}
	if sdpText == "" {
		return nil, nil, wrongFor(flow, errors.New("the SDP is empty: use the sender's whole SDP"))
	}
	described, err := s.withMedia(l.configured, sdpText, lines)
	if err != nil {
		return nil, nil, wrongFor(flow, err)
	}
	return l, legsOf(described.Stream), nil
}
