package video_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// offTheShortPath is a frame flag with no other effect.
const offTheShortPath = 1 << 15

// polledEvery delays packets to the next multiple of a time, so that many come in one poll and streaks grow long.
func polledEvery(packets []wirePacket, interval int64) []wirePacket {
	return change(packets, func(_ int, p *wirePacket) { p.at += interval - p.at%interval })
}

// spoil returns what comes in place of a packet. Most forms stay true to their own lengths, so only their content is wrong.
func spoil(random *rand.Rand, p wirePacket, raster st2110.Raster) []wirePacket {
	p.rows = slices.Clone(p.rows)
	first, last := &p.rows[0], &p.rows[len(p.rows)-1]
	extra := make([]byte, testkit.Pick(random, 1, raster.GroupBytes, raster.RowBytes()))
	switch random.IntN(14) {
	case 0:
		return nil
	case 1:
		p.at += random.Int64N(10 * ms)
	case 2:
		return []wirePacket{p, p}
	case 3:
		p.foreign = p.frame()
		p.foreign = p.foreign[:len(p.foreign)-1]
	case 4:
		p.foreign = p.frame()
		p.foreign[12+random.IntN(min(len(p.foreign)-12, 90))] ^= 1 << random.IntN(8)
	case 5:
		last.Length, p.data = last.Length+len(extra), slices.Concat(p.data, extra)
	case 6:
		first.Length -= raster.GroupBytes
		last.Length += raster.GroupBytes
	case 7:
		p.data = slices.Concat(p.data, extra)
	case 8:
		p.data = p.data[:len(p.data)-1]
	case 9:
		p.rows, p.data = []st2110.RowHeader{{}}, nil
	case 10:
		p.source++
	case 11:
		p.quirks = quirks{vlans: random.IntN(3), csrcs: random.IntN(3), extension: random.IntN(3), padding: random.IntN(2)}
	case 12:
		// A row header is cut in two, perhaps within a pixel group.
		part := *first
		part.Length = min(testkit.Pick(random, 0, 1, raster.GroupBytes), first.Length)
		first.Length -= part.Length
		first.Offset += raster.GroupWidth * testkit.Pick(random, 1, 1, 0)
		p.rows = slices.Insert(p.rows, 0, part)
	case 13:
		twin := p
		twin.source++
		return []wirePacket{twin, p}
	}
	return []wirePacket{p}
}

func TestTheShortPathHasTheGeneralPathsEffect(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		for round := range uint64(5) {
			s := randomSetup(random)
			s.legs, s.conceal, s.sliceRows = 1+random.IntN(2), random.IntN(3) == 0, 1+random.IntN(20)
			if random.IntN(2) == 0 {
				s.format.Width = 48 * (1 + random.IntN(5))
			}
			// Only a large picture has many packets between two that two legs compare.
			if s.legs == 2 && round == 0 && seed%4 == 0 {
				s.format.Width, s.format.Height = 240, 144
			}
			s.sharers = testkit.Pick(random, nil, nil, []byte{1}, []byte{2}, []byte{1, 2}, []byte{2, 1})
			raster, _ := s.format.Raster()
			size, trouble := testkit.Pick(random, 12, 16, 24, 5+random.IntN(30), 30+random.IntN(100)), testkit.Pick(random, 0, 0.005, 0.02, 0.1)
			c := newCamera(s.format, seed+round)
			c.groups = testkit.Pick(random, func() int { return size }, func() int { return size }, func() int { return testkit.Pick(random, size, size, size, 24, 7) })
			c.rowAligned, c.shortNumbers, c.vlans = random.IntN(3) == 0, random.IntN(2) == 0, random.IntN(3)
			c.csrcs, c.extension = testkit.Pick(random, 0, 0, 0, 2), testkit.Pick(random, 0, 0, 1, 3)
			c.frameRows = s.format.Scan != st2110.Progressive && random.IntN(2) == 0
			// A twin is wired to the second leg by mistake: it has the same name and clock, and is another sender.
			twin := *c
			twin.sequence += uint32(testkit.Pick(random, 0, 1, -1, random.IntN(100)))
			if random.IntN(2) == 0 {
				twin.groups = func() int { return size + 1 }
			}
			packets := c.shoot(4)
			// Half-way the sender may restart, or change its scan or its numbering of rows, or slow down in the midst of a picture.
			c.ssrc += uint32(random.IntN(4) / 3)
			c.frameRows = c.frameRows != (s.format.Scan != st2110.Progressive && random.IntN(4) == 0)
			if s.format.Scan == st2110.Segmented && random.IntN(2) == 0 {
				c.format.Scan = st2110.Progressive
			}
			packets = append(packets, c.shoot(4)...)
			pause := testkit.Pick(random, 0, 0, 0, 20*ms)
			packets = change(packets, func(i int, p *wirePacket) { p.at += pause * int64(min(max(i-len(packets)*9/16, 0), 6)) })

			var wire []wirePacket
			for leg := range s.legs {
				if leg == 1 && random.IntN(4) == 0 {
					packets = twin.shoot(8)
				}
				sent := onLeg(packets, leg, testkit.Pick(random, 0, 0, random.Int64N(ms), random.Int64N(40*ms), 100*ms))
				if random.IntN(3) == 0 {
					// Pixels are missing, and no number is.
					from, count := random.IntN(len(sent)), 1+random.IntN(1+len(sent)/16)
					sent = without(sent, func(i int, _ wirePacket) bool { return i >= from && i < from+count })
					sent = change(sent, func(i int, p *wirePacket) { p.sequence = packets[i].sequence })
				}
				for _, p := range sent {
					if random.Float64() < trouble {
						wire = append(wire, spoil(random, p, raster)...)
					} else {
						wire = append(wire, p)
					}
				}
			}
			wantTheSameByBothPaths(t, s, polledEvery(wire, testkit.Pick(random, ms, 5*ms, 15*ms)))
		}
	})
}

func wantTheSameByBothPaths(t *testing.T, s setup, wire []wirePacket) {
	t.Helper()
	short, general := newRig(t, s), newRig(t, s)
	general.flags = offTheShortPath
	short.play(wire)
	general.play(wire)
	want(t, "the counters", short.finish(), general.finish())
	want(t, "the port's drops", short.input.Stats().Dropped, general.input.Stats().Dropped)
	want(t, "the numbering", short.flow.Numbering(), general.flow.Numbering())
	want(t, "the same ring", bytes.Equal(short.writer.Memory(), general.writer.Memory()), true)
	want(t, "the same grains, at the same times", reflect.DeepEqual(short.outcomes, general.outcomes), true)
	want(t, "the same slices", reflect.DeepEqual(short.partial, general.partial), true)
	for i, other := range short.others {
		twin := general.others[i]
		other.flow.Drain(short.now)
		twin.flow.Drain(general.now)
		want(t, "a sharer's counters", other.flow.Stats(), twin.flow.Stats())
		want(t, "a sharer has the same ring", bytes.Equal(other.writer.Memory(), twin.writer.Memory()), true)
	}
}

// The first leg leaves out pixels and no number, so that the numbers do not give its holes away.
func TestALegBehindAHoleDoesNotTakeTheOthersFront(t *testing.T) {
	s := setup{format: ycbcr(96, 10, st2110.Progressive), legs: 2, sliceRows: 4}
	c := newCamera(s.format, 1)
	c.groups = func() int { return 12 }
	packets := c.shoot(4) // 40 each
	for _, hole := range [][2]int{{50, 52}, {60, 80}} {
		first := without(packets, func(i int, _ wirePacket) bool { return i >= hole[0] && i < hole[1] })
		first = change(first, func(i int, p *wirePacket) { p.sequence = packets[i].sequence })
		for skew := ms; skew < 30*ms; skew += ms {
			for _, sent := range []int{55, len(first)} {
				for ahead := range uint32(8) {
					second := change(onLeg(packets, 1, skew), func(_ int, p *wirePacket) { p.sequence += ahead })
					t.Run("", func(t *testing.T) { wantTheSameByBothPaths(t, s, polledEvery(append(second, first[:sent]...), 4*ms)) })
				}
			}
		}
	}
}

// The second leg has the first's pixels in packets of another size. So its numbers overtake the front's, or fall behind, while its places do not.
func TestALegThatCutsElsewhereDoesNotTakeTheOthersFront(t *testing.T) {
	t.Parallel()
	s := setup{format: ycbcr(480, 200, st2110.Progressive), legs: 2, sliceRows: 200, grains: 4}
	shoot := func(groups, count int) []wirePacket {
		c := newCamera(s.format, 1)
		c.groups = func() int { return groups }
		return change(c.shoot(1)[:count], func(_ int, p *wirePacket) { p.at = startTime + ms })
	}
	for _, sizes := range [][2]int{{20, 16}, {16, 20}, {16, 15}} {
		for lead := 6; lead < 16; lead++ {
			first, second := shoot(sizes[0], lead), onLeg(shoot(sizes[1], 24), 1, 0)
			wantTheSameByBothPaths(t, s, append(first, second...))
		}
	}
}

// oddPacket is a stream, and the packet in the midst of a streak that a test replaces.
type oddPacket struct {
	quirks
	groups, victim, rowHeaders int
}

// Their rows have 96 groups. The streak has met a packet of each one's kind before it.
var oddPackets = []oddPacket{
	{quirks{}, 36, 9, 1},
	{quirks{vlans: 1}, 36, 10, 2},
	{quirks{vlans: 2, csrcs: 1, extension: 1}, 36, 11, 1},
	{quirks{vlans: 2, csrcs: 1, extension: 1}, 160, 4, 3},
}

func (o oddPacket) try(t *testing.T, changes func(victim wirePacket) [][]byte) {
	s := setup{format: ycbcr(192, 12, st2110.Progressive), grains: 2, sliceRows: 12, vlan: 100}
	c := newCamera(s.format, 1)
	c.quirks, c.groups = o.quirks, func() int { return o.groups }
	clean := polledEvery(c.shoot(2), 20*ms)
	want(t, "the row headers", len(clean[o.victim].rows), o.rowHeaders)
	for _, frame := range changes(clean[o.victim]) {
		wire := slices.Clone(clean)
		wire[o.victim].foreign = frame
		t.Run("", func(t *testing.T) { wantTheSameByBothPaths(t, s, wire) })
	}
}

func TestTheShortPathOverlooksNoBit(t *testing.T) {
	t.Parallel()
	for _, o := range oddPackets {
		o.try(t, func(victim wirePacket) (frames [][]byte) {
			for bit := range 8 * (len(victim.frame()) - len(victim.data)) {
				frames = append(frames, victim.frame())
				frames[bit][bit/8] ^= 1 << (bit % 8)
			}
			return frames
		})
	}
}

// These have the length of the packet that they replace, and their own lengths agree with each other.
func TestTheShortPathOverlooksNoLookalike(t *testing.T) {
	const groupBytes = 5
	for _, o := range oddPackets {
		o.try(t, func(victim wirePacket) (frames [][]byte) {
			edit := func(change func(p *wirePacket, first, last *st2110.RowHeader)) {
				p := victim
				p.rows = slices.Clone(p.rows)
				change(&p, &p.rows[0], &p.rows[len(p.rows)-1])
				frames = append(frames, p.frame())
			}
			for _, moved := range []int{1, groupBytes, -groupBytes} {
				edit(func(_ *wirePacket, first, last *st2110.RowHeader) {
					first.Length += moved
					last.Length -= moved
				})
			}
			nowhere := victim.frame()
			clear(nowhere[30+4*o.vlans:][:8]) // the key of a free entry in the table
			frames = append(frames, nowhere)
			// Zeros stand where tags would, and the frame is cut to fit.
			for _, zeros := range []int{4, 8} {
				frame := victim.frame()
				frames = append(frames, slices.Insert(frame, 12+4*o.vlans, make([]byte, zeros)...)[:len(frame)])
			}
			return frames
		})
	}
}

// The sender's packets are as long as before, but run past the end of a row, or have nothing for the next.
func TestAPacketThatIsLikeItsModelMustFitItsRow(t *testing.T) {
	for _, o := range []oddPacket{{quirks{}, 36, 10, 2}, {quirks{}, 36, 15, 1}, {quirks{}, 160, 4, 3}} {
		o.try(t, func(victim wirePacket) (frames [][]byte) {
			first := victim.rows[0]
			for _, rows := range [][]st2110.RowHeader{
				{{Length: len(victim.data), Row: first.Row, Offset: first.Offset}},
				{first, {Length: len(victim.data) - first.Length, Row: first.Row + 1}},
			} {
				victim.rows = rows
				frames = append(frames, victim.frame())
			}
			return frames
		})
	}
}

func TestADamagedFrameIsNotTakenForItsModel(t *testing.T) {
	s := setup{format: ycbcr(192, 12, st2110.Progressive), sliceRows: 12}
	r, c := newRig(t, s), newCamera(s.format, 1)
	c.groups = func() int { return 24 }
	packets := c.shoot(2)
	r.play(packets[:10])
	r.flags = rx.BadChecksum
	r.play(packets[10:11])
	r.flags = 0
	r.play(packets[11:])
	want(t, "bad checksums", r.finish().Dropped[rtp.BadChecksum].Count, 1)
	r.wantGood(c.pictures, 0)
}

func TestOrdinaryStreamsStayOnTheShortPath(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		quirks
		groups int
		skew   int64
		lost   []int // on the first leg
	}{
		"whole lines":          {setup: setup{format: ycbcr(96, 100, st2110.Progressive)}, groups: 12},
		"across rows":          {setup: setup{format: ycbcr(100, 100, st2110.Progressive)}, groups: 17},
		"raw":                  {setup: setup{format: ycbcr(96, 100, st2110.Progressive), raw: true}, groups: 12},
		"interlaced":           {setup: setup{format: ycbcr(96, 200, st2110.Interlaced)}, groups: 12},
		"segmented":            {setup: setup{format: ycbcr(96, 100, st2110.Segmented)}, groups: 12},
		"legs in step":         {setup: setup{format: ycbcr(96, 100, st2110.Progressive), legs: 2}, groups: 12},
		"legs a picture apart": {setup: setup{format: ycbcr(96, 100, st2110.Progressive), legs: 2}, groups: 12, skew: 30 * ms},
		"many rows a packet":   {setup: setup{format: ycbcr(48, 400, st2110.Progressive)}, groups: 100},
		"two VLAN tags":        {setup: setup{format: ycbcr(96, 100, st2110.Progressive), vlan: 100}, groups: 12, quirks: quirks{vlans: 2}},
		"RTP extensions":       {setup: setup{format: ycbcr(96, 100, st2110.Progressive)}, groups: 12, quirks: quirks{csrcs: 1, extension: 2}},
		"a shared address":     {setup: setup{format: ycbcr(96, 100, st2110.Progressive), sharers: []byte{2, 1}}, groups: 12},
		"after a loss":         {setup: setup{format: ycbcr(96, 100, st2110.Progressive)}, groups: 12, lost: []int{410}},
	} {
		t.Run(name, func(t *testing.T) {
			const pictures = 8
			r, camera := newRig(t, c.setup), newCamera(c.format, 1)
			camera.quirks, camera.groups = c.quirks, func() int { return c.groups }
			r.play(camera.shoot(2)) // these show how the sender numbers its rows
			before, packets := r.input.Stats(), camera.shoot(pictures)
			wire := losing(packets, c.lost...)
			if r.legs == 2 {
				wire = append(wire, onLeg(packets, 1, c.skew)...)
			}
			r.play(polledEvery(wire, ms))
			// The first and last packet of each picture or segment are not foretold.
			if got := r.input.Stats().Unforeseen - before.Unforeseen; got > 4*pictures+2 {
				t.Errorf("%d of %d packets took the general path", got, len(wire))
			}
			want(t, "whole pictures", int(r.finish().Complete), 2+pictures-len(c.lost))
		})
	}
}
