package recorder

import (
	"cmp"
	"net/netip"

	"golang.org/x/sys/cpu"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/st2110"
)

// backlogAllowance is how many bytes a tap copies while its core is behind. That takes about
// 100 µs, in which a link of 100 Gb/s fills a quarter of a receive ring.
const backlogAllowance = 512 << 10

// Tap is one core's part of a recording. Its methods run on the polling thread.
type Tap struct {
	ring       *ring
	wanted     rx.Table[bool]
	wantsAll   bool
	snapLength int

	own lookout
	// behindAt is when a queue of the core last had more than one poll could take.
	behindAt int64
	// copiedBehind is how much of the allowance is spent.
	copiedBehind uint64

	droppedSinceLast                   uint64
	droppedSlowReader, droppedBusyCore uint64
	offeredBytes                       uint64
	_                                  cpu.CacheLinePad
}

// NewTap returns a tap for some destinations or, with none, for every frame. ringSize must be a power of two.
func NewTap(destinations []netip.AddrPort, snapLength int, ringSize uint64) *Tap {
	wanted := map[rx.Destination]bool{}
	for _, destination := range destinations {
		wanted[rx.DestinationOf(destination)] = true
	}
	t := &Tap{ring: newRing(ringSize), wanted: rx.NewTable(wanted), wantsAll: len(wanted) == 0, snapLength: cmp.Or(snapLength, MaxSnapLength)}
	t.own.tap = t
	return t
}

// lookout tells a tap when one queue of its core has a backlog.
type lookout struct {
	tap       *Tap
	emptiedAt int64
}

func (l *lookout) observe(burst *rx.Burst) {
	if burst.After == l.emptiedAt {
		l.tap.behindAt = burst.By // the poll before this one left frames in the queue
	}
	l.emptiedAt = burst.After
}

// Lookout returns an observer for another port of the same core, whose flows the copying could cost just as much.
func (t *Tap) Lookout() rx.Observer { return (&lookout{tap: t}).observe }

// OfferedBytes is the length on the wire of the frames that were wanted, whether or not they were kept.
func (t *Tap) OfferedBytes() uint64 { return t.offeredBytes }

// Observe is the rx.Observer of the recorded port.
func (t *Tap) Observe(burst *rx.Burst) {
	t.own.observe(burst)
	if burst.After > t.behindAt {
		t.copiedBehind = 0
	}
	start := t.ring.written.Load()
	limit := t.ring.read.Load() + t.ring.size
	position := start
	for i := range burst.Frames {
		frame := &burst.Frames[i]
		if !t.wants(frame) {
			continue
		}
		t.offeredBytes += uint64(frame.Length)
		data := t.partToKeep(frame)
		room := roomFor(len(data))
		switch {
		case t.copiedBehind >= backlogAllowance:
			t.droppedBusyCore++
			t.droppedSinceLast++
		case position+room > limit:
			t.droppedSlowReader++
			t.droppedSinceLast++
		default:
			t.keep(position, frame, data, burst.By)
			position += room
			t.copiedBehind += room
		}
	}
	if position != start {
		t.ring.written.Store(position)
	}
}

func (t *Tap) wants(frame *rx.Frame) bool {
	if t.wantsAll {
		return true
	}
	var d st2110.Datagram
	d.Parse(frame.Bytes()) // a damaged frame is wanted too, if its address can be read
	return t.wanted.Find(rx.NewDestination(d.Destination, d.Port))
}

func (t *Tap) partToKeep(frame *rx.Frame) []byte {
	data := frame.Bytes()
	if frame.Flags&rx.Split != 0 {
		data = data[:headersOf(data)]
	}
	return data[:min(len(data), t.snapLength)]
}

// headersOf is the length of what a split frame has before its pixels. The bytes after that are another frame's.
func headersOf(frame []byte) int {
	var d st2110.Datagram
	if d.Parse(frame) != st2110.OK {
		return 0
	}
	var packet st2110.Packet
	if packet.Parse(d.Payload) != st2110.OK {
		return len(frame) - cap(d.Payload)
	}
	// Capacities run to the frame's end, so they tell where a part starts.
	return len(frame) - cap(packet.Data)
}

func (t *Tap) keep(position uint64, frame *rx.Frame, data []byte, now int64) {
	e, place := t.ring.at(position)
	*e = entry{time: now, droppedBefore: t.droppedSinceLast, length: frame.Length, kept: uint16(len(data)), isSplit: frame.Flags&rx.Split != 0}
	copy(place, data)
	t.droppedSinceLast = 0
}
