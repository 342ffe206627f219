package engine

import (
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/st2110"
)

type state uint8

const (
	unused   state = iota
	filling        // takes packets
	mending        // past its deadline, and being filled from the grain before
	complete       // published whole
	mended         // published with concealed holes
	failed         // published as invalid
	refused        // has no slot; its packets are dropped
)

// key tells one picture of a sender from another.
type key struct {
	stamp uint32
	field uint8
	valid bool
}

func (l *leg) keyOf(packet *st2110.Packet, at extent) key {
	return key{packet.Timestamp - l.clockOffset, at.field, true}
}

// picture is a frame, or a field, that is being assembled or was recently.
type picture struct {
	key
	state state
	// marked is set by any marker, and endMarked by one on the picture's last pixels.
	marked, endMarked bool
	epoch             uint32
	sliceEnd          int32 // the position that completes the next slice
	packets           int32
	slot              int32
	serial            int64 // grains that the sender has sent before it
	got               spans
	last              int64 // when it last gained pixels
	canvas            pixels.Canvas

	index   uint64
	began   int64
	reason  Reason // why it was refused
	bounced int32  // the end of what waits in the bounce queue
	earlyAt int32  // where a marker stood before the end, or 0
	senders senders
	// first is each leg's first packet, which gives the skew.
	first [2]struct {
		at   int64
		wire uint16
	}
}

// nothing stands in for a leg's picture until there is one. It is never written.
var nothing picture

// accept takes a packet whose row headers fit and whose picture is known.
func (f *Flow) accept(l *leg, p *picture, packet *st2110.Packet, at extent, udp []byte, now int64) {
	switch fresh, fits := f.count(l, p, packet, at); {
	case p.state != filling:
		f.acceptSettled(l, p, packet, fits, now)
	case f.placer != nil:
		f.acceptPlaced(p, packet, at, udp, fresh, now)
	default:
		f.store(p, packet, at, fresh, now)
	}
}

// store writes a packet's pixels into an open picture.
func (f *Flow) store(p *picture, packet *st2110.Packet, at extent, fresh bool, now int64) {
	if packet.NumRows() == 1 && p.got.extend(at.from, at.to) {
		f.put(p, at.first.row, at.from, packet.Data)
	} else if !f.placeRuns(p, packet, fresh, now) {
		return
	}
	f.stored(p, packet.Marker, at.groups, at.to, now)
}

// stored counts a packet whose pixels are in the slot.
func (f *Flow) stored(p *picture, marker bool, groups, end int32, now int64) {
	f.stats.Placed++
	f.stats.LastPlacedAt, p.last = now, now
	f.largestPacket = max(f.largestPacket, groups)
	p.packets++
	if marker {
		p.marked, p.endMarked = true, p.endMarked || end == f.shape.groups
		if !f.shape.endsField(end) {
			p.earlyAt = end
		}
	}
	if p.got.prefix() >= p.sliceEnd {
		f.review(p, now)
	}
}

func (f *Flow) put(p *picture, row int, position int32, data []byte) {
	p.canvas.Put(f.list, f.shape.grainRow(row), f.shape.offset(row, position), data)
	f.list.Write()
}

// placeRuns writes whatever parts of a packet have not arrived yet, and reports
// whether there were any. If not, it has counted the packet.
func (f *Flow) placeRuns(p *picture, packet *st2110.Packet, fresh bool, now int64) (placed bool) {
	data, crowded := packet.Data, false
	for i := range packet.NumRows() {
		h := packet.Row(i)
		r, fits := f.shape.locate(h)
		for from := r.from; fits && from < r.to; {
			to, arrived, recorded := r.to, false, p.got.extend(from, r.to)
			if !recorded {
				to, arrived = p.got.run(from, r.to)
			}
			part := data[f.shape.bytes(from-r.from):f.shape.bytes(to-r.from)]
			switch {
			case arrived:
				// A copy has its original's number. Other pixels under a new
				// number mean two pictures with one timestamp: neither can be trusted.
				if fresh && !p.canvas.Holds(f.shape.grainRow(r.row), f.shape.offset(r.row, from), part) {
					f.drop(Conflict, now)
					f.fail(p)
					return false
				}
			case recorded || p.got.add(from, to):
				f.put(p, r.row, from, part)
				placed = true
			default:
				crowded = true
			}
			from = to
		}
		data = data[h.Length:]
	}
	switch {
	case placed:
	case crowded:
		f.drop(TooScattered, now)
	default:
		f.stats.Duplicate++
	}
	return placed
}

// acceptSettled counts a packet whose picture takes no more.
func (f *Flow) acceptSettled(l *leg, p *picture, packet *st2110.Packet, fits bool, now int64) {
	switch p.state {
	case complete:
		f.stats.Duplicate++
		if !fits && !f.twoLegs && !f.clock.agrees && p.key != f.clock.key {
			// No copy of ours has this number: the sender has restarted with timestamps that it used before.
			p.valid = false
			unmanaged.Store(&l.picture, &nothing)
		}
	case refused:
		f.note(&f.stats.Dropped[p.reason], now, [4]uint32{packet.SSRC})
	default:
		f.drop(Late, now)
	}
}

// review publishes a picture that is whole, or has it publish its next slices.
func (f *Flow) review(p *picture, now int64) {
	// The marker shows that the sender's picture is no larger than the SDP's.
	if p.got.prefix() == f.shape.groups && (p.endMarked || p.marked && !f.doubts(p)) {
		f.finish(p, now)
		return
	}
	f.mustPublish = true
}

// doubts reports whether rows outside the picture came at about the same time as p.
func (f *Flow) doubts(p *picture) bool {
	misfit := &f.stats.Dropped[Misfit]
	return misfit.Count > 0 && misfit.At >= p.began-f.clock.period
}

// publish commits the slices that are ready and wakes the readers. The core calls it once a burst.
func (f *Flow) publish(now int64) {
	f.endStreaks()
	for index := f.oldest; index < f.next; index++ {
		p := f.opened(index)
		if p == nil || p.state != filling || p.got.prefix() < p.sliceEnd {
			continue
		}
		// Only finish may offer the last row.
		rows := min(f.shape.readyRows(p.got.prefix()), f.shape.rows-1) / f.sliceRows * f.sliceRows
		p.sliceEnd = min(f.shape.positionAfter(rows+f.sliceRows), f.shape.groups)
		if rows > 0 && f.trustsRows() && (f.previousValid || !f.doubts(p)) {
			p.canvas.FlushRows(rows)
			pixels.Fence()
			f.writer.Commit(index, rows)
			f.mustWake = true
		}
	}
	if f.mustWake {
		f.writer.Wake(now)
	}
	f.mustPublish, f.mustWake = false, false
}
