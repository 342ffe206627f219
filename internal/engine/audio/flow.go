// Package audio places the samples of ST 2110-30 and -31 packets in a continuous MXL flow, each at
// the index that its timestamp gives. Every sample below the head is the one that was sent, or silence.
//
// A packet that goes on from its leg's last is written at once (receive.go). Any other is held until
// more show whose it is (sender.go). The head follows what has been written (publish.go), and a
// sender that is not on the host's clock gets an offset (clock.go).
// Packets of under a millisecond are gathered into one first (shortpath.go), to the same effect.
package audio

import (
	"errors"
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// Block is the time that stands for a grain where one is needed: in alarms, and in comparing legs.
const Block = 20 * time.Millisecond

// FlowConfig is what the engine needs to know about a flow.
type FlowConfig struct {
	Writer               *grainpool.Writer
	SampleRate, Channels int
	// MaxFrame is the longest frame that any of the flow's connections may deliver.
	MaxFrame int
	Group    *rtp.Group
	// Vector chooses the vector kernel, where the CPU has one.
	Vector bool
	// Replay leaves the head at the last sample received, where a live flow goes on with silence.
	Replay bool
}

// Flow is an audio ring and its counters. All its memory is claimed by NewFlow
// and NewConnection. Once assigned to a core, only that core may touch it.
type Flow struct {
	config     FlowConfig
	ring       ring
	clock      clock
	connection *Connection

	// following is true while the flow has a sender. newest is that sender's furthest packet.
	following bool
	newest    placed
	// former is the last packet of the sender that this one took over from.
	former packet
	// vouched is the index below which a later packet has shown that the samples have the SDP's format.
	vouched int64
	// The connection writes only the indexes [startAt, endAt).
	startAt, endAt int64
	// countFrom is the index from which silence is counted: that of the first packet since the flow was made or parked.
	countFrom int64
	wokeAt    int64
	mustWake  bool

	stats Stats
}

// placed is a packet of the sender that is followed.
type placed struct {
	packet
	// position is its timestamp and number its sequence number, neither of which wraps.
	position, number int64
}

func (p *placed) end() int64 { return p.position + int64(p.count) }

// moveBy makes it a packet of the same size, so many further on.
func (p *placed) moveBy(packets int64) {
	samples := packets * int64(p.count)
	p.sequence += uint16(packets)
	p.number += packets
	p.stamp += uint32(samples)
	p.position += samples
}

// NewFlow prepares a flow that writes to config.Writer.
func NewFlow(config FlowConfig) (*Flow, error) {
	if config.Channels < 1 || len(config.Writer.Samples()) < 2*config.Channels {
		return nil, errors.New("the flow's ring is not one for its audio")
	}
	return &Flow{
		config:    config,
		ring:      newRing(config.Writer, config.Channels),
		clock:     newClock(config.SampleRate, config.Group),
		endAt:     math.MaxInt64,
		countFrom: math.MaxInt64,
	}, nil
}

// Drain publishes all that has come, for a flow that will get no more packets.
// Call it once the flow is off its core, or the core has stopped.
func (f *Flow) Drain(now int64) {
	if f.connection == nil {
		return
	}
	f.connection.finish(now)
	f.publishUpTo(f.ring.reach, now)
	f.wake(now)
}

// forgetSender leaves the flow to the next stream that comes.
func (f *Flow) forgetSender() {
	f.following = false
	f.clock.forget()
	if f.connection == nil {
		return
	}
	for i := range f.connection.legs {
		f.connection.legs[i].Synced = false
	}
}
