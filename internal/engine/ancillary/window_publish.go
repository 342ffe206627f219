package ancillary

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

// A grain is the payload of RFC 8331 from its Length field on, and then zeros.
const (
	grainSize   = grainpool.DataGrainSize
	headerSize  = 6
	mostInGrain = 255 // ANC packets
)

// publishReady publishes the pictures that are whole, up to the first that is not.
func (w *window) publishReady(now int64) {
	for w.oldest < w.next {
		p := w.at(w.oldest)
		if p == nil {
			return
		}
		whole, found := w.flow.connection.find(p, false)
		if !found {
			return
		}
		w.publish(p, whole, now)
		w.oldest++
	}
}

// settleWhole settles the indexes up to the last picture that is whole.
func (w *window) settleWhole(now int64) {
	for index := w.next; index > w.oldest; index-- {
		p := w.at(index - 1)
		if p == nil {
			continue
		}
		if _, found := w.flow.connection.find(p, true); found {
			w.settleUpTo(index, now)
			return
		}
	}
}

// settleUpTo stops waiting for the indexes below a limit.
func (w *window) settleUpTo(limit uint64, now int64) {
	for ; w.oldest < limit; w.oldest++ {
		if w.oldest >= w.next && limit-w.oldest > w.grains {
			w.countMissed(w.oldest, limit-w.grains) // the ring would not hold them
			w.oldest = limit - w.grains
		}
		p := w.at(w.oldest)
		if p == nil {
			w.countMissed(w.oldest, w.oldest+1)
			w.giveUp(w.oldest)
		} else if whole, found := w.flow.connection.find(p, true); found {
			w.publish(p, whole, now)
		} else {
			w.spoil(p)
		}
	}
	w.next = max(w.next, w.oldest)
}

// countMissed counts the indexes [from, to), for which nothing came.
func (w *window) countMissed(from, to uint64) {
	w.flow.stats.Missed += to - min(max(from, w.countFrom), to)
}

// publish joins a picture's packets into its grain.
func (w *window) publish(p *picture, whole extent, now int64) {
	stats := &w.flow.stats
	length, count, field := whole.measure()
	if length > grainSize-headerSize || count > mostInGrain {
		stats.Note(&stats.Overflowed, now, rtp.Seen{Length: uint32(length)})
		w.spoil(p)
		return
	}
	rest := w.claim(p.index, length, count, field)
	for i := range whole.size() {
		k, r := whole.at(whole.first + i)
		rest = rest[copy(rest, r.dataOf(k)):]
	}
	w.commit(p.index)
	p.state = good
	p.legs = whole.legs
	stats.Complete++
	stats.LastCompleteAt = now
}

// measure adds up a picture's packets. Its F is the one that they state, unless they state both.
func (e extent) measure() (length, count int, field st2110.Field) {
	var both bool
	for i := range e.size() {
		k, _ := e.at(e.first + i)
		length += int(k.length)
		count += int(k.count)
		if k.field != st2110.NoField {
			both = both || field != st2110.NoField && field != k.field
			field = k.field
		}
	}
	if both {
		field = st2110.NoField
	}
	return length, count, field
}

func (w *window) spoil(p *picture) {
	p.state = spoiled
	w.flow.stats.Damaged++
	w.giveUp(p.index)
}

// giveUp publishes an empty grain, which is flagged unless the flow conceals. Some readers ignore the flag.
func (w *window) giveUp(index uint64) {
	w.claim(index, 0, 0, w.flow.scan.fieldAt(index))
	if !w.conceal {
		w.writer.Invalidate(index)
		w.mustWake = true
		return
	}
	if index >= w.countFrom {
		w.flow.stats.Concealed++
	}
	w.commit(index)
}

// claim starts a grain, and returns the room for its ANC packets.
func (w *window) claim(index uint64, length, count int, field st2110.Field) []byte {
	grain := w.writer.Claim(index)
	clear(grain)
	binary.BigEndian.PutUint16(grain, uint16(length))
	grain[2] = uint8(count)
	grain[3] = uint8(field) << 6
	return grain[headerSize:][:length]
}

// commit offers all of a grain, since MXL's readers wait for every slice however few bytes are used.
func (w *window) commit(index uint64) {
	w.writer.Commit(index, grainSize)
	w.newestValid = index
	w.mustWake = true
}

// withdraw flags a picture that was published as good.
func (w *window) withdraw(p *picture) {
	p.state = spoiled
	if p.index+w.grains >= w.oldest {
		w.flow.stats.Withdrawn++
		w.writer.Invalidate(p.index)
		w.mustWake = true
	}
}

// withdrawLeg flags the sender's pictures after an index that have packets of a leg.
func (w *window) withdrawLeg(leg int, after uint64) {
	for i := range w.pictures {
		p := &w.pictures[i]
		if p.state == good && p.epoch == w.flow.follower.Epoch && p.index > after && p.legs&(1<<leg) != 0 {
			w.withdraw(p)
		}
	}
}

func (w *window) wake(now int64) {
	if w.mustWake {
		w.mustWake = false
		w.writer.Wake(now)
	}
}
