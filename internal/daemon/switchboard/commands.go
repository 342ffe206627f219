package switchboard

import (
	"context"
	"errors"

	"go.uber.org/zap"
)

// Switch is what a take did to a flow.
type Switch struct {
	Flow string `json:"flow"`
	// ID is that of the flow's ring, or empty if it has none.
	ID string `json:"id"`
	// Old and New are the sources in words.
	Old string `json:"old"`
	New string `json:"new"`
	// Reopen is true if readers must open the flow again, because it has another ring.
	Reopen   bool     `json:"reopen"`
	Warnings []string `json:"warnings"`
}

// Connect switches a flow to the source of an SDP now. Its legs get their ports as those of the config's SDP would.
func (b *Board) Connect(ctx context.Context, by, flow, sdpText string) (Switch, error) {
	_, legs, err := b.legsIn(flow, sdpText)
	if err != nil {
		return Switch{}, err
	}
	return b.switchOne(ctx, by, Request{flow, Connection{Enabled: true, SDP: sdpText, Legs: legs}})
}

// Disconnect parks a flow now. A controller still sees the source that it had, disabled.
func (b *Board) Disconnect(ctx context.Context, by, flow string) (Switch, error) {
	s, lines := b.present()
	l, err := s.find(lines, flow)
	if err != nil {
		return Switch{}, err
	}
	was := l.connection()
	return b.switchOne(ctx, by, Request{flow, Connection{SDP: was.SDP, Legs: was.Legs}})
}

func (b *Board) switchOne(ctx context.Context, by string, request Request) (Switch, error) {
	switches, err := b.switchFlows(ctx, by, 0, []Request{request})
	if err != nil {
		return Switch{}, err
	}
	return switches[0], nil
}

// announce logs a switch.
func (b *Board) announce(old, l *line, reopen bool) Switch {
	s := Switch{Flow: l.name(), Old: old.source(), New: l.source(), Reopen: reopen, Warnings: []string{}}
	if l.hasRing() {
		s.ID = l.ring.Spec.ID.String()
		s.Warnings = append(s.Warnings, l.live.Stream.Warnings...)
	}
	b.log.Info("flow switched", zap.String("flow", s.Flow), zap.String("by", l.record.Connection.By), zap.String("old", s.Old), zap.String("new", s.New))
	if l.record.Stopped && l.record.Connection.Enabled {
		const warning = "the ring is not written, because a controller has disabled its MXL sender: enable that by IS-05"
		s.Warnings = append(s.Warnings, warning)
		b.log.Warn(warning, zap.String("flow", s.Flow))
	}
	return s
}

// SetWriting stops or resumes the writing of a flow's ring. The flow keeps its connection.
func (b *Board) SetWriting(by, flow string, writing bool) error {
	ctx, done, err := b.begin(context.Background())
	if err != nil {
		return err
	}
	defer done()
	release, err := b.turns.await(ctx, flow)
	if err != nil {
		return errClosed
	}
	defer release()
	s, lines := b.present()
	old, err := s.find(lines, flow)
	if err != nil {
		return err
	}
	if !old.hasRing() {
		return wrongFor(flow, errors.New("it has no ring yet: connect it first"))
	}
	l := *old
	l.record.Stopped = !writing
	next := []*line{&l}
	if err := b.rehearse(next); err != nil {
		return err
	}
	if err := b.host.SetWriting(flow, writing); err != nil {
		return err
	}
	b.replace(next...)
	b.keep(recordsOf(next))
	b.log.Info("flow's writing switched", zap.String("flow", flow), zap.String("by", by), zap.Bool("writing", writing))
	return nil
}
