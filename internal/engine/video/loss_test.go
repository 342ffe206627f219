package video_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/st2110"
)

// small has 24 packets in a picture, three to a row.
var small = ycbcr(96, 8, st2110.Progressive)

const perPicture = 24

func TestSlicesAreOfferedAsRowsArrive(t *testing.T) {
	c := newCamera(small, 1)
	packets, index := c.shoot(1), c.pictures[0].index
	for n, rows := range map[int]int{5: 0, 6: 2, 13: 4, 23: 6} {
		r := newRig(t, setup{format: small})
		r.play(packets[:n])
		want(t, "rows offered", len(r.partial[index])/256, rows)
		want(t, "good pictures", len(r.good(c.pictures)), 0)
	}
}

func TestADuplicateDoesNotFillAHole(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	packets := c.shoot(3)
	again := packets[30]
	again.sequence, again.at = packets[31].sequence, packets[31].at
	r.play(losing(packets, 31), []wirePacket{again, packets[30]})
	want(t, "duplicates", r.finish().Duplicate, 2)
	r.wantOnTime(c.pictures, 1)
}

func TestTwoPicturesWithOneTimestampAreNotMixed(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	first, torn := c.shoot(1), c.shoot(1)[:12]
	c.index--
	second := onLeg(c.shoot(1), 0, 10*ms)
	r.play(first, torn, second, onLeg(c.shoot(1), 0, 10*ms))
	want(t, "refused", r.finish().Dropped[rtp.OtherSender].Count, perPicture)
	r.wantGood(c.pictures, 1, 2)
}

func TestAHoleIsSettledEvenIfNothingFollows(t *testing.T) {
	for legs, wait := range map[int]int64{1: video.StallWait, 2: 30 * ms} {
		r, c := newRig(t, setup{format: small, legs: legs, maxSkew: 30 * ms}), newCamera(small, 1)
		r.play(losing(c.shoot(2), 30))
		r.idle(r.now + 200*ms)
		settled := r.outcomes[c.pictures[1].index]
		if late := settled.at - c.rate().Time(c.index) - wait; settled.valid || late < 0 || late > 3*ms {
			t.Errorf("with %d legs: %+v, %d ns after its deadline", legs, settled.valid, late)
		}
	}
}

func TestWholePicturesNeverWait(t *testing.T) {
	r, c := newRig(t, setup{format: small, legs: 2}), newCamera(small, 1)
	packets := c.shoot(8)
	// The first leg has a hole in picture 2, which the second mends three pictures later.
	r.play(losing(packets, 50), onLeg(packets[:4*perPicture], 1, 48*ms))
	r.idle(r.now + 100*ms)
	for i, p := range c.pictures {
		if i != 2 {
			want(t, "the time of publication", r.outcomes[p.index].at, packets[(i+1)*perPicture-1].at)
		}
	}
	stats := r.finish()
	r.wantOnTime(c.pictures)
	want(t, "skew", stats.Skew, 48*ms)
	want(t, "placed", stats.Placed, uint64(len(packets)))
}

func TestEachLegInTurnIsCut(t *testing.T) {
	for _, offset := range []uint32{0, 1 << 30} {
		for _, skew := range []int64{0, 49 * ms, 140 * ms} {
			r, c := newRig(t, setup{format: small, legs: 2, maxSkew: max(50*ms, skew+10*ms), grains: 11}), newCamera(small, 1)
			c.stampOffset, c.shortNumbers = offset, true
			packets := c.shoot(130)
			cut := func(from, to int) []wirePacket {
				return without(packets, func(i int, _ wirePacket) bool { return i >= from*perPicture+7 && i < to*perPicture+7 })
			}
			wire := slices.Concat(cut(10, 50), change(onLeg(cut(70, 110), 1, skew), func(_ int, p *wirePacket) { p.ssrc = 77 }))
			during := func(from, to int) []wirePacket {
				return without(wire, func(_ int, p wirePacket) bool {
					return p.at < startTime+int64(from)*20*ms || p.at >= startTime+int64(to)*20*ms
				})
			}
			for i, down := range []int{0, -1, 1, -1} {
				bounds := []int{0, 45, 65, 105, 200}
				r.play(during(bounds[i], bounds[i+1]))
				stats := r.flow.Stats()
				want(t, "the legs that are down", [2]bool{stats.LegDown(0), stats.LegDown(1)}, [2]bool{down == 0, down == 1})
			}
			stats := r.finish()
			r.wantConsecutive(c.pictures)
			want(t, "lost", [3]uint64{stats.Lost, stats.Legs[0].Lost, stats.Legs[1].Lost}, [3]uint64{0, 40 * perPicture, 40 * perPicture})
		}
	}
}

func TestALegBeyondMaxSkewStillCarriesTheFlowAlone(t *testing.T) {
	for _, conceal := range []bool{false, true} {
		r, c := newRig(t, setup{format: small, legs: 2, maxSkew: 10 * ms, conceal: conceal}), newCamera(small, 1)
		packets := c.shoot(20)
		r.play(packets[:5*perPicture], onLeg(packets, 1, 120*ms))
		r.finish()
		found := r.good(c.pictures)
		for i := 12; i < 20; i++ {
			want(t, "the index", found[i], c.pictures[i].index)
		}
	}
}

func TestConcealFillsHolesFromThePictureBefore(t *testing.T) {
	for _, s := range []setup{{format: small}, {format: small, raw: true}, {format: ycbcr(96, 9, st2110.Segmented)}, {format: ycbcr(1920, 64, st2110.Progressive)}} {
		s.conceal = true
		r, c := newRig(t, s), newCamera(s.format, 1)
		c.groups = func() int { return 37 } // holes then share v210 words with their neighbours
		first, second := c.shoot(1), c.shoot(1)
		holes := func(i int, _ wirePacket) bool { return i%3 != 1 }
		r.play(first, without(second, holes), c.shoot(1))
		stats := r.finish()
		for i, p := range second {
			for _, h := range p.rows {
				row := h.Row + (h.Row+h.Field)*int(oneIf(s.format.Scan == st2110.Segmented))
				if holes(i, p) {
					copy(c.pictures[1].rows[row][h.Offset/2*5:][:h.Length], c.pictures[0].rows[row][h.Offset/2*5:])
				}
			}
		}
		r.wantOnTime(c.pictures)
		want(t, "complete, damaged and concealed", [3]uint64{stats.Complete, stats.Damaged, stats.Concealed}, [3]uint64{2, 1, 1})
	}
}

func TestConcealRepeatsForMaxConcealAndThenFlags(t *testing.T) {
	r, c := newRig(t, setup{format: small, conceal: true}), newCamera(small, 1)
	r.play(c.shoot(2))
	r.idle(r.now + 500*ms)
	last := c.pictures[1]
	for after := uint64(1); after <= 15; after++ {
		o, settled := r.outcomes[last.index+after]
		if !settled || o.valid != (after <= 10) || o.valid && !bytes.Equal(o.payload, last.stored(small, false)) {
			t.Fatalf("%d grains after the last picture: settled %v, valid %v", after, settled, o.valid)
		}
	}
	// A picture with a hole has nothing to be mended from now.
	c.index += 3 * 3600 * 50
	r.play(losing(c.shoot(3), 5))
	r.finish()
	found := r.good(c.pictures)
	want(t, "the indexes after the gap", [3]uint64{found[2], found[3], found[4]}, [3]uint64{0, c.index - 2, c.index - 1})
}

func TestAStreamOfAnotherFormatIsNeverGood(t *testing.T) {
	eightBit, twelveBit := small, small
	eightBit.Depth, twelveBit.Depth = 8, 12
	for name, formats := range map[string][2]st2110.Format{
		"taller":            {small, ycbcr(96, 12, st2110.Progressive)},
		"wider":             {small, ycbcr(128, 8, st2110.Progressive)},
		"shorter":           {small, ycbcr(96, 6, st2110.Progressive)},
		"narrower":          {small, ycbcr(64, 8, st2110.Progressive)},
		"interlaced":        {small, ycbcr(96, 8, st2110.Interlaced)},
		"not interlaced":    {ycbcr(96, 8, st2110.Interlaced), small},
		"of eight bits":     {small, eightBit},
		"of twelve bits":    {small, twelveBit},
		"ten bits as eight": {eightBit, small},
	} {
		for _, groups := range []int{16, 20} {
			t.Run(name, func(t *testing.T) {
				r, c := newRig(t, setup{format: formats[0], conceal: true}), newCamera(formats[1], 1)
				c.groups = func() int { return groups }
				r.play(c.shoot(8))
				stats := r.finish()
				want(t, "good grains", stats.Complete+stats.Concealed, 0)
				want(t, "a mismatch is noted", stats.Dropped[rtp.Misfit].Count+stats.ShortPicture.Count > 0, true)
			})
		}
	}
}

func TestRowsOutsideThePictureCostNothing(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	packets := c.shoot(3)
	var wild []wirePacket
	for i, h := range []st2110.RowHeader{{Row: 8}, {Row: 0x7fff}, {Offset: 66}, {Offset: 0x7ffe}, {Offset: 1}, {Field: 1}} {
		p := packets[30+i]
		h.Length = len(p.data)
		p.rows, p.data = []st2110.RowHeader{h}, make([]byte, h.Length)
		wild = append(wild, p)
	}
	r.play(wild, packets)
	want(t, "misfits", r.finish().Dropped[rtp.Misfit].Count, uint64(len(wild)))
	r.wantOnTime(c.pictures)
}

func TestASenderWithoutMarkers(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	r.play(change(c.shoot(4), func(_ int, p *wirePacket) { p.marker = false }))
	r.idle(r.now + 6*ms)
	r.wantOnTime(c.pictures)
}

func TestFieldsNumberedByFrame(t *testing.T) {
	for _, scan := range []st2110.Scan{st2110.Interlaced, st2110.Segmented} {
		for _, groups := range []int{16, 48, 130} {
			format := ycbcr(96, 24, scan)
			r, c := newRig(t, setup{format: format}), newCamera(format, 1)
			c.frameRows, c.groups = true, func() int { return groups }
			r.play(c.shoot(6))
			// The next sender numbers them as ST 2110 does.
			c.frameRows, c.ssrc = false, 2
			r.play(c.shoot(6))
			r.finish()
			r.wantOnTime(c.pictures, 6)
		}
	}
}

func TestFlowsAtOneAddressStayApart(t *testing.T) {
	r, c, other := newRig(t, setup{format: small, vlan: 100}), newCamera(small, 1), newCamera(small, 2)
	other.ssrc = c.ssrc
	foreign := other.shoot(3)
	r.play(
		change(foreign, func(_ int, p *wirePacket) { p.source = 2 }),
		change(foreign, func(_ int, p *wirePacket) { p.payloadType = 97 }),
		onLeg(foreign, 1, 0),
		change(foreign, func(_ int, p *wirePacket) {
			p.vlans = 1
			p.foreign = p.frame()
			p.foreign[15] = 101
		}),
		change(c.shoot(3), func(_ int, p *wirePacket) { p.vlans = 1 }))
	stats, n := r.finish(), uint64(len(foreign))
	r.wantOnTime(c.pictures)
	want(t, "the drops", [4]uint64{stats.Dropped[rtp.WrongSource].Count, stats.Dropped[rtp.WrongPayloadType].Count, r.input.Stats().Dropped[rtp.NoFlow].Count, r.input.Stats().Dropped[rtp.WrongVLAN].Count}, [4]uint64{n, n, n, n})
}

func TestPollingDoesNotAllocate(t *testing.T) {
	for _, s := range []setup{{format: small, legs: 2, conceal: true}, {format: small, raw: true, device: newModelNIC(16, 12)}} {
		r, c := newRig(t, s), newCamera(small, 1)
		packets := without(c.shoot(20), func(i int, _ wirePacket) bool { return i%101 == 100 })
		c.ssrc++
		for _, p := range append(packets, c.shoot(5)...) {
			frame := p.frame()
			if r.now, r.burst = p.at, []rx.Frame{{Data: &frame[0], Length: uint32(len(frame))}}; s.device != nil {
				r.burst = s.device.receive([][]byte{frame})
			}
			// AllocsPerRun calls twice, and counts the second.
			burst, calls := r.burst, 0
			want(t, "allocations", testing.AllocsPerRun(1, func() {
				if calls++; calls == 2 {
					r.burst = burst
					r.core.Poll()
				}
			}), 0)
		}
		want(t, "pictures came", r.finish().Complete > 15, true)
	}
}
