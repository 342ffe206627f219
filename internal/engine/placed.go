package engine

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

// dispatchPlaced takes a frame from a queue whose buffers the flow f plans.
func (c *Core) dispatchPlaced(in *Input, f *Flow, frame *rx.Frame, now int64) {
	f.endStreaks()
	z, l := f.placer, &f.legs[0]
	var d st2110.Datagram
	var packet st2110.Packet
	var at extent
	unmanaged.Store(&z.landed, nil)
	if frame.Flags&rx.Split != 0 {
		// Only the headers are at frame.Data. What follows them is readable, but stale.
		place, data := z.plan.At(frame.Buffer), frame.Bytes()
		payload := place.Bytes()
		place.Done = 1
		if frame.Flags == rx.Split && d.Parse(data) == st2110.OK && in.routes.place(destinationOf(d.Destination, d.Port)).leg == l &&
			l.acceptsSource(d.Source) && !in.refusesVLAN(&d) && packet.Parse(d.Payload) == st2110.OK && f.isAsPlanned(&packet, &at, d.Payload, place) {
			unmanaged.Store(&z.landed, place)
			packet.Data = payload
		} else {
			copy(data[len(data)-len(payload):], payload)
		}
	}
	f.releaseDone()
	if z.landed != nil {
		z.lowerHeaders, l.streak.source = int(frame.Length)-len(d.Payload), d.Source
		f.noteArrival(l, now)
		f.receiveRows(l, &packet, at, d.Payload, now)
		c.queue(f)
		return
	}
	if z.inStep {
		f.retract()
	}
	f.unbounce(now)
	if d.Parse(frame.Bytes()) == st2110.OK {
		z.lowerHeaders = cap(frame.Bytes()) - cap(d.Payload)
	}
	frame.Flags &^= rx.Split
	c.dispatch(in, frame, now)
	c.queue(f)
}

// isAsPlanned reports whether a split frame's pixels are exactly those that its place was posted for.
func (f *Flow) isAsPlanned(packet *st2110.Packet, at *extent, udp []byte, place *rx.Buffer) bool {
	const padding = 0x20 // its length is in the payload, which we do not read
	// Capacities run to the frame's end, so they tell where the pixels start.
	if udp[0]&padding != 0 || packet.PayloadType != f.legs[0].payloadType ||
		cap(packet.Data) != int(place.Length) || len(packet.Data) != int(place.Length) {
		return false
	}
	if f.shape.scan != st2110.Progressive {
		f.learnRowNumbers(&f.legs[0], packet)
	}
	misfit := 0
	*at, misfit = f.shape.measure(packet)
	return misfit < 0 && at.ordered && at.from == place.From
}

// keepCopy copies a packet's UDP payload, whose pixels may lie apart from its headers.
func (f *Flow) keepCopy(room, udp []byte, packet *st2110.Packet) []byte {
	kept := room[:len(udp)]
	copy(kept, udp)
	if f.placer != nil && f.placer.landed != nil {
		copy(kept[len(kept)-len(packet.Data):], packet.Data)
	}
	return kept
}

// acceptPlaced is accept for a flow with a placer. udp is what packet was parsed from.
func (f *Flow) acceptPlaced(p *picture, packet *st2110.Packet, at extent, udp []byte, fresh bool, now int64) {
	z := f.placer
	// A packet that ends in padding, or whose runs are out of order, cannot be placed.
	if headers := len(udp) - len(packet.Data); at.ordered && (z.landed != nil || cap(udp)-cap(packet.Data) == headers) {
		f.observe(p, cut{at.from, at.to, int32(z.lowerHeaders + headers)})
	} else {
		z.newest = cursor{}
	}
	switch b := z.landed; {
	case z.holdsAny(p.index, at.lowest, at.highest):
		z.inStep = false
		f.bounceLater(p, packet, at, udp, fresh, now)
	case b != nil && b.Slot == p.slot && (p.got.extend(at.from, at.to) || f.addInPlace(p, at)):
		f.stats.InPlace++
		f.stored(p, packet.Marker, at.groups, at.to, now)
	default:
		z.inStep = false
		f.store(p, packet, at, fresh, now)
	}
}

// observe learns from a packet, and notes how far the stream has come.
func (f *Flow) observe(p *picture, c cut) {
	z := f.placer
	switch number := z.packing.observe(c, f.shape.groups); {
	case number < 0:
		z.newest = cursor{}
	case p.index > z.newest.index || p.index == z.newest.index && number > z.newest.number || z.newest.index >= f.next:
		z.newest = cursor{p.index, number}
	}
}

// takeLanded is the short path's part for a split frame whose pixels continue the
// picture. If they lie in their place, it ends that place's hold and counts them.
func (f *Flow) takeLanded(p *picture, frame *rx.Frame, from, to int32) bool {
	plan := f.placer.plan
	b := plan.At(frame.Buffer)
	// Holds end in order, so only a header buffer may be left before this one.
	oldest := plan.Oldest == frame.Buffer || plan.Oldest+1 == frame.Buffer && plan.At(plan.Oldest).Done != 0
	if !oldest || b.Slot != p.slot || b.From != from || b.To != to {
		return false
	}
	b.Done = 1
	f.releaseDone()
	f.observe(p, cut{from, to, int32(frame.Length - b.Length)})
	f.stats.InPlace++
	return true
}

func (f *Flow) addInPlace(p *picture, at extent) bool {
	to, arrived := p.got.run(at.from, at.to)
	return !arrived && to == at.to && p.got.add(at.from, at.to)
}

// bounced is a packet whose place the device still holds.
type bounced struct {
	picture *picture
	key     key
	index   uint64
	at      extent
	fresh   bool
	udp     []byte
}

// bounceQueue has room for a packet for each buffer that the device can hold.
type bounceQueue struct {
	packets     []bounced
	first, size int
}

func (q *bounceQueue) init(packets, maxFrame int) {
	q.packets = vmem.Touched[bounced](packets)
	memory := vmem.Touched[byte](packets * maxFrame)
	for i := range q.packets {
		q.packets[i].udp = memory[i*maxFrame:][:0:maxFrame]
	}
}

func (f *Flow) bounceLater(p *picture, packet *st2110.Packet, at extent, udp []byte, fresh bool, now int64) {
	q := &f.placer.bounce
	place := &q.packets[(q.first+q.size)%len(q.packets)]
	if q.size == len(q.packets) || len(udp) > cap(place.udp) {
		f.drop(TooScattered, now)
		return
	}
	unmanaged.Store(place, bounced{p, p.key, p.index, at, fresh, f.keepCopy(place.udp, udp, packet)})
	q.size++
	p.bounced, p.last = max(p.bounced, at.highest), now
}

// unbounce stores the waiting packets whose places the device has given back.
func (f *Flow) unbounce(now int64) {
	z := f.placer
	for q := &z.bounce; q.size > 0; q.first, q.size = (q.first+1)%len(q.packets), q.size-1 {
		b := &q.packets[q.first]
		p := b.picture
		open := p.key == b.key && p.index == b.index && p.state == filling
		if open && z.holdsAny(b.index, b.at.lowest, b.at.highest) {
			return
		}
		var packet st2110.Packet
		packet.Parse(b.udp)
		switch at, misfit := f.shape.measure(&packet); {
		case open && misfit < 0 && at == b.at: // the numbering of rows may have changed
			f.store(p, &packet, at, b.fresh, now)
		case p.state == complete:
			f.stats.Duplicate++
		default:
			f.drop(Late, now)
		}
	}
}
