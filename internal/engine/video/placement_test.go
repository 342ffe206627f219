package video_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

const modelRoom = 2048

// modelNIC holds posted buffers and fills them in order, as virtio does.
type modelNIC struct {
	plan   *rx.BufferPlan
	posted []modelBuffer
	depth  int
	// verdict, if set, gives the further flags of a frame, or has the driver discard it.
	verdict func(frame []byte) (flags uint16, discard bool)
}

// modelBuffer is as it was when it was posted: a device does not see a later change of the plan.
type modelBuffer struct {
	serial uint32
	place  uintptr
	length int
}

func newModelNIC(depth, prefix int) *modelNIC {
	const start = math.MaxUint32 - 1000 // serial numbers soon wrap
	m := &modelNIC{plan: &rx.BufferPlan{Prefix: uint32(prefix), Depth: uint32(depth), Oldest: start, Taken: start}, depth: depth}
	m.refill(depth)
	return m
}

func (m *modelNIC) refill(depth int) {
	for plan := m.plan; len(m.posted) < depth; plan.Taken++ {
		b := modelBuffer{serial: plan.Taken}
		if r := plan.Run(plan.NextRun); plan.NextRun != plan.EndRun && b.serial-r.First < r.End-r.First {
			switch n := uintptr(b.serial - r.First); {
			case r.Headers == 0:
				b.place, b.length = r.Place+n*uintptr(r.Length), int(r.Length)
			case n%2 == 1:
				b.place, b.length = r.Place+n/2*uintptr(r.Length), int(r.Length)
			default:
				b.length = int(r.Headers)
			}
			if b.serial+1 == r.End {
				plan.NextRun++
			}
		}
		*plan.Done(b.serial) = false
		m.posted = append(m.posted, b)
	}
}

func (m *modelNIC) receive(frames [][]byte) (burst []rx.Frame) {
	for _, frame := range frames {
		var used []modelBuffer
		exact := true
		left := append(make([]byte, m.plan.Prefix), frame...)
		headers := int(m.plan.FixedHeaders)
		if headers != 0 {
			// As with buffer split: the device has its own buffers for the headers, and for any tail.
			left = left[min(headers, len(left)):]
			exact, left = len(left) == int(m.plan.FixedPayload), left[:min(len(left), int(m.plan.FixedPayload))]
		}
		for ; len(left) > 0; m.posted = m.posted[1:] {
			m.refill(1)
			b, room := m.posted[0], len(left)
			if b.place != 0 {
				room = b.length
				copy(vmem.At(b.place, room), left)
			} else if b.length != 0 {
				room = b.length + int(m.plan.Prefix)
			}
			used, exact, left = append(used, b), exact && room <= len(left), left[min(room, len(left)):]
		}
		f, discard := rx.Frame{Data: &frame[0], Length: uint32(len(frame))}, false
		if m.verdict != nil {
			f.Flags, discard = m.verdict(frame)
		}
		afterHeaders := headers != 0 && len(used) == 1 || len(used) == 2 && used[0].place == 0
		if last := len(used) - 1; exact && afterHeaders && used[last].place != 0 && !discard {
			clear(frame[len(frame)-used[last].length:])
			f.Flags, f.Buffer, used = f.Flags|rx.Split, used[last].serial, used[:last]
		}
		for _, b := range used {
			*m.plan.Done(b.serial) = true
		}
		if !discard {
			burst = append(burst, f)
		}
	}
	m.refill(m.depth)
	return burst
}

// inBursts gives every so many packets one time.
func inBursts(packets []wirePacket, size int) []wirePacket {
	return change(packets, func(i int, p *wirePacket) { p.at = packets[i/size*size].at })
}

func TestPlacementNeverPassesAWrongPicture(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := setup{format: ycbcr(32+2*random.IntN(100), 8+2*random.IntN(20), testkit.Pick(random, st2110.Progressive, st2110.Interlaced)), raw: true, grains: 2 + random.IntN(9)}
		s.device = newModelNIC(testkit.Pick(random, 0, 7, 64, 256, 256, 1024, 4096), testkit.Pick(random, 0, 12))
		c, size := newCamera(s.format, seed), 8+random.IntN(60)
		c.groups, c.rowAligned, c.vlans = func() int { return size }, random.IntN(2) == 0, random.IntN(2)
		c.stampOffset = testkit.Pick(random, uint32(0), 1<<30)
		if random.IntN(4) == 0 {
			s.device.plan.Prefix, s.device.plan.FixedHeaders, s.device.plan.FixedPayload = 0, uint32(62+4*c.vlans), uint32(5*size)
		}
		trouble := testkit.Pick(random, 0, 0.001, 0.01, 0.05)
		r := newRig(t, s)
		for left := 1500 + 2*s.device.depth; left > 0; {
			var wire []wirePacket
			for _, p := range c.shoot(1 + random.IntN(4)) {
				switch left--; {
				case random.Float64() >= trouble:
					wire = append(wire, p)
				case random.IntN(5) == 0: // lost
				case random.IntN(4) == 0:
					wire = append(wire, p, p)
				case random.IntN(3) == 0 && len(wire) > 0:
					last := &wire[len(wire)-1]
					p.at, last.at = last.at, p.at
					wire = append(wire, p)
				case random.IntN(2) == 0:
					rival := p
					rival.source, rival.data = 9, slices.Repeat([]byte{0xee}, len(p.data))
					wire = append(wire, rival, p)
				default:
					wire = append(wire, wirePacket{at: p.at, foreign: slices.Repeat([]byte{0xee}, 60+random.IntN(1400))}, p)
				}
			}
			r.play(inBursts(wire, 1+random.IntN(60)))
			switch random.IntN(30) {
			case 0: // a gap, after which the sender may use a slot that the NIC still holds
				c.index += uint64(1 + random.IntN(3*s.grains))
			case 1:
				size = 8 + random.IntN(60)
			case 2:
				c.ssrc, c.stampOffset = c.ssrc+1, c.stampOffset*2
			}
		}
		stats := r.finish()
		if good := len(r.good(c.pictures)); trouble <= 0.001 && s.device.depth <= 64 && good < len(c.pictures)/2 {
			t.Fatalf("only %d of %d pictures are good: %s", good, len(c.pictures), r.describe())
		}
		want(t, "packets that found the bounce queue full", stats.Dropped[rtp.TooScattered].Count, 0)
	})
}

func TestPlacementRecoversWithinAPicture(t *testing.T) {
	arp := slices.Concat(make([]byte, 12), []byte{8, 6}, make([]byte, 46))
	disturbances := map[string]func(packets []wirePacket) []wirePacket{
		"nothing":     func(packets []wirePacket) []wirePacket { return packets },
		"loss":        func(packets []wirePacket) []wirePacket { return losing(packets, 700) },
		"loss at end": func(packets []wirePacket) []wirePacket { return losing(packets, len(packets)-1) },
		"an ARP frame": func(packets []wirePacket) []wirePacket {
			return slices.Insert(packets, 700, wirePacket{at: packets[700].at, foreign: arp})
		},
		"a duplicate": func(packets []wirePacket) []wirePacket { return slices.Insert(packets, 700, packets[700]) },
	}
	for name, disturb := range disturbances {
		for _, depth := range []int{0, 256, 512} {
			for _, groups := range []int{16, 27, 24} { // whole rows, packets that span them, and a fixed cut
				t.Run(name, func(t *testing.T) {
					r := newRig(t, setup{format: ycbcr(192, 300, st2110.Progressive), raw: true, sliceRows: 40, device: newModelNIC(depth, 12)})
					if plan := r.device.plan; groups == 24 {
						plan.Prefix, plan.FixedHeaders, plan.FixedPayload = 0, 62, 120
					}
					c := newCamera(r.format, 1)
					c.groups = func() int { return groups }
					allInPlace := func() {
						t.Helper()
						before, packets := r.flow.Peek().InPlace, c.shoot(1)
						r.play(inBursts(packets, 32))
						want(t, "in place", r.flow.Peek().InPlace-before, uint64(len(packets)))
					}
					r.play(inBursts(c.shoot(2), 32))
					allInPlace()
					r.play(inBursts(disturb(c.shoot(1)), 32), inBursts(c.shoot(1), 32))
					allInPlace()
					if r.finish(); name == "loss" || name == "loss at end" {
						r.wantOnTime(c.pictures, 3)
					} else {
						r.wantOnTime(c.pictures)
					}
				})
			}
		}
	}
}

func TestPlacementFollowsAChangeOfPacking(t *testing.T) {
	r := newRig(t, setup{format: ycbcr(192, 300, st2110.Progressive), raw: true, sliceRows: 40, device: newModelNIC(256, 12)})
	c := newCamera(r.format, 1)
	r.play(inBursts(c.shoot(3), 32))
	c.groups = func() int { return 10 + c.random.IntN(20) }
	r.play(inBursts(c.shoot(4), 32))
	want(t, "unpredictable", r.flow.Stats().Unpredictable, true)
	c.groups = func() int { return 24 }
	r.play(inBursts(c.shoot(3), 32))
	before := r.flow.Stats()
	r.play(inBursts(c.shoot(1), 32))
	after := r.finish()
	want(t, "unpredictable", after.Unpredictable, false)
	want(t, "in place", after.InPlace-before.InPlace, after.Placed-before.Placed)
	want(t, "slots claimed ahead", before.ClaimedAhead, 1)
	r.wantOnTime(c.pictures)
}
