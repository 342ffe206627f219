package engine

import (
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// reorderWait is how long a hole waits on one leg, once a later picture has begun.
	reorderWait = int64(10 * time.Millisecond)
	// stallWait is how long it waits while nothing later has come: a software sender may have paused.
	stallWait = int64(50 * time.Millisecond)
	// spanBudget is the spans that a flow's open pictures share, 576 KiB of them.
	spanBudget = 72 << 10
)

// FlowConfig is what the engine needs to know about a flow.
type FlowConfig struct {
	Permit *unmanaged.Permit
	Format st2110.Format
	Legs   []sdp.Leg
	Layout *pixels.Layout
	Writer *grainpool.Writer
	Grains int
	// SliceRows is the rows in each commit.
	SliceRows  int
	Conceal    bool
	MaxConceal time.Duration
	MaxSkew    time.Duration
	// MaxFrame is the longest frame that the flow's ports deliver.
	MaxFrame int
	// Plan, if set, has the device write payloads into the slots. The flow must be
	// raw, progressive or interlaced, not concealed, and alone on its one queue.
	Plan *rx.BufferPlan
}

// leg is one network's copy of a flow.
type leg struct {
	streak      streak
	picture     *picture // of the last packet
	ssrc        uint32   // of the last packet
	clockOffset uint32
	nextNumber  int64
	nextWire    uint16
	synced      bool
	payloadType uint8
	id          int
	tally       tally

	destination netip.AddrPort
	sources     []uint32
	lastRow     st2110.RowHeader
	lastRowWire uint16
	cadence     cadence
	_           cpu.CacheLinePad // another core may own what follows in memory
}

// Flow assembles the packets of one stream into grains. All its memory is
// claimed by NewFlow. Once added to a Core, only that core may touch it.
type Flow struct {
	shape         shape
	legs          []leg
	twoLegs       bool
	seamless      bool // pixels that follow each other on the wire do so in the grain
	queued        bool // on the core's list for publishing
	mustPublish   bool
	epoch         uint32 // rises with each new sender
	largestPacket int32
	placer        *placer // nil on the direct path
	numbering     numbering
	either        tally
	stats         Stats

	layout    *pixels.Layout
	list      *pixels.List // for the general path, which writes at once
	writer    *grainpool.Writer
	grains    uint64
	sliceRows int
	mustWake  bool

	// The indexes [oldest, next) are claimed in the ring, and not all are settled.
	oldest, next uint64
	open         []*picture // by index; nil while no packet has come
	spanStore    []span
	started      bool
	history      history

	conceal       bool
	maxRepeats    uint64
	previousValid bool   // the grain before oldest can fill holes
	lastArrived   uint64 // the newest settled index that had any packet
	// A hole waits this long with and without a later picture.
	wait, waitAlone int64

	clock      timeline
	senders    senders
	challenger challenger
	pictures   uint64 // opened so far
	held       heldPackets

	rowsProven  bool
	rowsDoubted bool

	writeOffLimit, writeOffAt int64
}

// NewFlow prepares a flow that writes to config.Writer.
func NewFlow(config FlowConfig) (*Flow, error) {
	raster, err := config.Format.Raster()
	if err != nil {
		return nil, err
	}
	f := &Flow{
		shape: newShape(config.Format.Scan, raster), clock: newTimeline(config.Format),
		layout: config.Layout, list: pixels.NewList(config.Permit, config.Layout), writer: config.Writer, grains: uint64(config.Grains), sliceRows: config.SliceRows,
		seamless: config.Layout.Seamless && config.Format.Scan != st2110.Segmented,
		twoLegs:  len(config.Legs) == 2, conceal: config.Conceal,
		wait: reorderWait, waitAlone: stallWait,
	}
	if n := len(config.Legs); n < 1 || n > 2 || config.SliceRows < 1 || len(f.writer.Payload(0)) != f.shape.rows*f.layout.Stride {
		return nil, errors.New("the flow's legs, slices or ring do not fit its format")
	}
	period := f.clock.period
	f.maxRepeats = uint64(int64(config.MaxConceal) / period)
	if f.twoLegs {
		f.wait, f.waitAlone = int64(config.MaxSkew), int64(config.MaxSkew)
		f.stats.legPatience = f.wait + period
		f.either.missing = vmem.Touched[uint64](tallyWindow / 64)
	}
	// Concealing reads the grain before the oldest, so that slot stays out of the window.
	window := config.Grains
	if config.Conceal {
		window--
	}
	window = min(window, int((f.wait+period-1)/period)+2)
	f.open = vmem.Touched[*picture](window)
	f.spanStore = vmem.Touched[span](window * min(int(f.shape.groups)/2+1, max(spanBudget/window, 64)))
	f.history.pictures = vmem.Touched[picture](2*window + 32)
	f.held.init(config.MaxFrame)
	if config.Plan != nil {
		f.placer = newPlacer(f, config)
	}
	if head := f.writer.Head(); head != 0 {
		f.oldest, f.next = head+1, head+1
	}
	for i, l := range config.Legs {
		f.legs = append(f.legs, leg{
			id: i, picture: &nothing, payloadType: l.PayloadType, clockOffset: l.ClockOffset, destination: l.Destination,
			tally: tally{missing: vmem.Touched[uint64](tallyWindow / 64)},
		})
		for _, source := range l.Sources {
			f.legs[i].sources = append(f.legs[i].sources, addressValue(source))
		}
	}
	for i := range f.legs {
		f.legs[i].streak = streak{flow: f, leg: &f.legs[i]}
	}
	return f, nil
}

// receive takes the payload of a UDP packet that is addressed to a leg.
func (f *Flow) receive(l *leg, udp []byte, now int64) {
	f.noteArrival(l, now)
	var packet st2110.Packet
	if fault := packet.Parse(udp); fault != st2110.OK || packet.PayloadType != l.payloadType {
		f.reject(l, &packet, fault, now)
		return
	}
	if f.shape.scan != st2110.Progressive {
		f.learnRowNumbers(l, &packet)
	}
	at, misfit := f.shape.measure(&packet)
	if misfit >= 0 || at.groups == 0 {
		f.rejectRows(l, &packet, misfit, now)
		return
	}
	f.receiveRows(l, &packet, at, udp, now)
}

func (f *Flow) noteArrival(l *leg, now int64) {
	f.endStreaks()
	stats := &f.stats.Legs[l.id&1]
	stats.Received++
	stats.LastAt = now
}

// receiveRows takes a packet whose row headers fit.
func (f *Flow) receiveRows(l *leg, packet *st2110.Packet, at extent, udp []byte, now int64) {
	p := l.picture
	if p.key != l.keyOf(packet, at) || packet.SSRC != l.ssrc {
		if p = f.identify(l, packet, at, udp, now); p == nil {
			return
		}
	}
	l.streak.position = at.to
	f.accept(l, p, packet, at, udp, now)
}

func (f *Flow) reject(l *leg, packet *st2110.Packet, fault st2110.Fault, now int64) {
	isRTP := packet.PayloadType != 0 || packet.Timestamp != 0 || fault == st2110.OK
	switch {
	case isRTP && packet.PayloadType != l.payloadType:
		f.note(&f.stats.Dropped[WrongPayloadType], now, [4]uint32{uint32(packet.PayloadType), uint32(l.id)})
	case fault == st2110.NotVideo:
		f.drop(NotVideo, now)
	default:
		f.drop(Malformed, now)
	}
	if isRTP && packet.SSRC == l.ssrc {
		f.countUnplaced(l, packet)
	}
}

func (f *Flow) rejectRows(l *leg, packet *st2110.Packet, misfit int, now int64) {
	f.countUnplaced(l, packet)
	if misfit >= 0 {
		h := packet.Row(misfit)
		f.note(&f.stats.Dropped[Misfit], now, [4]uint32{uint32(h.Row), uint32(h.Offset), uint32(h.Length), uint32(h.Field)})
		return
	}
	f.drop(Empty, now)
	if p := l.picture; packet.Marker && p.state == filling && p.stamp == packet.Timestamp-l.clockOffset {
		p.marked = true
		f.review(p, now)
	}
}
