package engine

import (
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video"
)

// The loop cannot call through an interface. So each type here has a field for each essence, of which one is set.

// Flow is the assembler of one ring.
type Flow struct {
	Video     *video.Flow
	Audio     *audio.Flow
	Ancillary *ancillary.Flow
}

// Connection is a flow with its source.
type Connection struct {
	Video     *video.Connection
	Audio     *audio.Connection
	Ancillary *ancillary.Connection
}

// FlowStats is a copy of a flow's counters. Those of the other essences stay zero.
type FlowStats struct {
	Video     video.Stats
	Audio     audio.Stats
	Ancillary ancillary.Stats
}

// Sample copies the counters. Call it on the flow's core, through Core.Do.
func (f *Flow) Sample(into *FlowStats) {
	switch {
	case f.Video != nil:
		into.Video = f.Video.Stats()
	case f.Audio != nil:
		into.Audio = f.Audio.Stats()
	default:
		into.Ancillary = f.Ancillary.Stats()
	}
}

// Connect has the copy forget the faults of the last sender, as the flow will at its new connection.
func (s *FlowStats) Connect() {
	s.Video.Connect()
	s.Audio.Connect()
	s.Ancillary.Connect()
}

// Drain settles all that is open, for a flow that no core has any more.
func (f *Flow) Drain(now int64) {
	switch {
	case f.Video != nil:
		f.Video.Drain(now)
	case f.Audio != nil:
		f.Audio.Drain(now)
	default:
		f.Ancillary.Drain(now)
	}
}

// routeTo returns a route to leg 0 or 1.
func (c Connection) routeTo(id int) *route {
	switch {
	case c.Video != nil:
		l := c.Video.Leg(id)
		return &route{kind: toVideo, leg: &l.Leg, video: l}
	case c.Audio != nil:
		l := c.Audio.Leg(id)
		return &route{kind: toAudio, leg: &l.Leg, audio: l}
	}
	l := c.Ancillary.Leg(id)
	return &route{kind: toAncillary, leg: &l.Leg, ancillary: l}
}

// lightFlows are a core's audio and data flows, which write and publish by themselves.
type lightFlows struct {
	audio     []*audio.Connection
	ancillary []*ancillary.Connection
}

func (l *lightFlows) add(c Connection) {
	if c.Audio != nil {
		l.audio = append(l.audio, c.Audio)
	}
	if c.Ancillary != nil {
		l.ancillary = append(l.ancillary, c.Ancillary)
	}
}

func (l *lightFlows) attach(now int64) {
	for _, c := range l.audio {
		c.Attach(now)
	}
	for _, c := range l.ancillary {
		c.Attach(now)
	}
}

func (l *lightFlows) tick(caughtUpTo, now int64) {
	for _, c := range l.audio {
		c.Tick(caughtUpTo, now)
	}
	for _, c := range l.ancillary {
		c.Tick(caughtUpTo, now)
	}
}

// lightStats is the counters of a flow of audio or data.
func (r *route) lightStats() *rtp.Stats {
	if r.kind == toAudio {
		return r.audio.Stats()
	}
	return r.ancillary.Stats()
}

// refuseSource counts a packet from outside the leg's source filter.
func (r *route) refuseSource(source uint32, now int64) {
	if r.kind == toVideo {
		r.video.RefuseSource(source, now)
		return
	}
	r.lightStats().Drop(rtp.WrongSource, now, rtp.Seen{Address: source, Leg: uint8(r.leg.ID)})
}

// dropDamaged counts a packet for the leg that cannot be read.
func (r *route) dropDamaged(reason rtp.Reason, now int64, seen rtp.Seen) {
	if r.kind == toVideo {
		r.video.DropDamaged(reason, now, seen)
		return
	}
	stats := r.lightStats()
	stats.Arrived(r.leg, now)
	stats.Drop(reason, now, seen)
}
