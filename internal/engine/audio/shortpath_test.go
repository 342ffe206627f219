package audio

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// bothPaths is two flows that are treated alike, of which one never takes the short path.
type bothPaths struct {
	t              testing.TB
	short, general *rig
	steps          int
}

func newBothPaths(t testing.TB, format st2110.AudioFormat, legs, ringLength int, edit func(*FlowConfig)) *bothPaths {
	b := &bothPaths{t: t}
	b.short = newRigWithRing(t, format, legs, ringLength, edit)
	b.general = newRigWithRing(t, format, legs, ringLength, edit)
	b.general.path = (*Leg).takeAny
	return b
}

// do compares only what a reader sees, which leaves a streak alone.
func (b *bothPaths) do(step func(r *rig)) {
	b.t.Helper()
	step(b.short)
	step(b.general)
	b.steps++
	if b.short.head() != b.general.head() || b.short.wakes != b.general.wakes {
		b.t.Fatalf("step %d: the short path's head is %d after %d wakes, and the general one's %d after %d",
			b.steps, b.short.head(), b.short.wakes, b.general.head(), b.general.wakes)
	}
}

func (b *bothPaths) ask(question func(r *rig) any) {
	b.t.Helper()
	if got, want := question(b.short), question(b.general); !reflect.DeepEqual(got, want) {
		b.t.Fatalf("step %d: the short path has\n%+v\nand the general one\n%+v", b.steps, got, want)
	}
}

// state is what a flow goes on from.
func state(r *rig) any {
	f, c := r.flow, r.connection
	all := []any{f.Stats(), f.clock, f.newest, f.vouched, f.mustWake, f.ring.reach, f.ring.written, c.status, c.arrivals.AnyLeg.High()}
	for i := range c.legs {
		l := &c.legs[i]
		all = append(all, l.last, l.sizes, l.pace, l.strangeSince, l.hold.count, l.Synced, l.NextNumber, l.NextSequence, l.Loss.High())
	}
	if p := c.pair; p != nil {
		all = append(all, p.Trust, p.differences, p.differs, p.blockAt)
	}
	return all
}

func (b *bothPaths) drain() Stats {
	b.t.Helper()
	b.do(func(r *rig) { r.drain() })
	b.ask(state)
	if b.short.from != b.general.from || !slices.EqualFunc(b.short.heard, b.general.heard, slices.Equal) {
		b.t.Fatal("the two paths gave different samples")
	}
	return b.short.flow.Stats()
}

func TestShortPacketsTakeTheShortPath(t *testing.T) {
	for _, c := range []struct {
		legs        int
		skew, clock int64
		sdpOffset   uint32
	}{{legs: 1}, {legs: 1, sdpOffset: 480}, {legs: 2}, {legs: 2, skew: 30 * ms}, {legs: 2, skew: ms, clock: 5e12}} {
		r := newRig(t, stereo, c.legs, nil)
		r.connection.Leg(0).ClockOffset = c.sdpOffset
		foretold, all := 0, 0
		r.path = func(l *Leg, d *st2110.Datagram, now int64) {
			all++
			if l.takeForetold(d, now) {
				foretold++
			} else {
				l.takeAny(d, now)
			}
		}
		m := newMic(1, stereo, 6)
		m.clock = c.clock
		sent := m.send(8000)
		r.play([][]event{sent, onLeg(1, c.skew, sent)}[:c.legs]...)
		r.drain()
		r.expectWhole(m)
		if foretold < all*95/100 {
			t.Errorf("%+v: %d of %d packets took the short path", c, foretold, all)
		}
	}
}

// mishaps is what befalls a leg's packets. Each is rare, so that it comes in the middle of a streak.
var mishaps = []func(random *rand.Rand, events []event) []event{
	func(_ *rand.Rand, events []event) []event { return events[1:] },
	func(random *rand.Rand, events []event) []event { return events[random.IntN(min(len(events), 900)):] },
	func(random *rand.Rand, events []event) []event {
		events[0].at += random.Int64N(1 + ms<<random.IntN(8))
		return events
	},
	func(random *rand.Rand, events []event) []event {
		again := events[0]
		again.at += random.Int64N(3 * ms)
		return slices.Insert(events, 1, again)
	},
	func(random *rand.Rand, events []event) []event {
		// A switch or the core stalls.
		until := events[0].at + random.Int64N(ms<<random.IntN(8))
		for i := 0; i < len(events) && events[i].at < until; i++ {
			events[i].at = until
		}
		return events
	},
	func(random *rand.Rand, events []event) []event {
		place, bit := random.IntN(rtpHeaderLength+2), byte(1)<<random.IntN(8)
		for i := range events[:min(len(events), 1<<random.IntN(9))] {
			events[i].udp = slices.Clone(events[i].udp)
			events[i].udp[place%len(events[i].udp)] ^= bit
		}
		return events
	},
	func(random *rand.Rand, events []event) []event {
		events[0].udp = events[0].udp[:1+random.IntN(len(events[0].udp))]
		return events
	},
	func(_ *rand.Rand, events []event) []event {
		events[0].source++
		return events
	},
	func(random *rand.Rand, events []event) []event {
		// A second sender uses the address for a while.
		var strays []event
		for _, e := range events[:min(len(events), 1+random.IntN(5))] {
			e.source++
			strays = append(strays, e)
		}
		return append(strays, events...)
	},
}

func withMishaps(random *rand.Rand, events []event) (out []event) {
	meanGap, jitter := 30<<random.IntN(9), 1+random.Int64N(2)*random.Int64N(ms/10)
	for i := range events {
		events[i].at += random.Int64N(jitter)
	}
	for len(events) > 0 {
		clean := min(len(events), random.IntN(2*meanGap))
		out = append(out, events[:clean]...)
		if events = events[clean:]; len(events) > 0 {
			events = mishaps[random.IntN(len(mishaps))](random, events)
		}
	}
	return out
}

// anySenders is the packets of up to three senders, one after the other.
func anySenders(random *rand.Rand, format st2110.AudioFormat, legs int) []event {
	var all []event
	start := epoch
	skew := testkit.Pick(random, 0, ms, 45*ms, 80*ms)
	skew -= random.Int64N(2*skew + 1)
	senders := 1 + random.Int32N(3)
	for id := range senders {
		m := newMic(id+1, format, testkit.Pick(random, []int{6}, []int{6}, []int{12}, []int{16}, []int{43}, []int{192}, []int{6, 6, 6, 6, 6, 6, 6, 5})...)
		m.start = start
		m.sequence = uint16(random.Uint32())
		m.clock = testkit.Pick(random, 0, 0, 995*ms, -995*ms, 2e9+random.Int64N(1e13))
		m.ppm = testkit.Pick(random, 0.0, 0, 0, 9000, -9000, 88435)
		if format.Encoding == st2110.AM824 {
			m.flags = func(position int64, _ int) byte {
				return []byte{blockStartFlag, byte(position/1000) & channelStatusFlag, 0}[min(position%blockFrames, 2)]
			}
		}
		sent := m.send(testkit.Pick(random, 20000, 20000, 130000) / int(senders) / m.sizes[0])
		for leg := range legs {
			all = append(all, withMishaps(random, onLeg(leg, max(0, skew*int64(2*leg-1)), sent))...)
		}
		start = sent[len(sent)-1].at + testkit.Pick(random, 0, -100*ms, random.Int64N(400*ms))
	}
	return inOrder(all)
}

// interrupt does something that the rest of the engine may do between two packets. It returns a step of the host's clock.
func (b *bothPaths) interrupt(random *rand.Rand) (step int64) {
	now := b.short.now
	near := now + random.Int64N(8*ms) - 4*ms
	switch choice := random.IntN(60); {
	case choice < 20:
		b.ask(state)
	case choice < 30:
		b.ask(func(r *rig) any { return r.connection.Reached(near) })
	case choice < 36:
		b.ask(func(r *rig) any {
			stats, clock := r.connection.Progress()
			return []any{*stats, clock, r.connection.Deadline(near)}
		})
	case choice < 42:
		b.do(func(r *rig) { r.connection.Leg(0).Stats().Drop(rtp.WrongSource, now, rtp.Seen{}) })
	case choice < 46:
		b.do(func(r *rig) { r.connection.Release(now) })
	case choice < 48:
		b.do(func(r *rig) { r.connection.EndAt(near) })
	case choice < 56:
		b.do(func(r *rig) { r.connection.EndAt(0) })
	case choice < 57:
		b.do(func(r *rig) { r.connect(len(r.connection.legs)) })
	default:
		step = testkit.Pick(random, ms, 40*ms, 600*ms, 1100*ms, 37000*ms) * testkit.Pick[int64](random, -1, 1)
		b.do(func(r *rig) { r.now += step })
	}
	return step
}

func TestTheShortPathEqualsTheGeneralOne(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 32))
			format := st2110.AudioFormat{
				Encoding:   testkit.Pick(random, st2110.L16, st2110.L24, st2110.AM824),
				SampleRate: testkit.Pick(random, 44100, 48000, 48000, 96000),
				Channels:   testkit.Pick(random, 2, 4),
			}
			legs := testkit.Pick(random, 1, 2, 2)
			ringLength := testkit.Pick(random, 0, 0, 0, 24+random.IntN(100), 200+random.IntN(1000))
			both := newBothPaths(t, format, legs, ringLength, testkit.Pick(random, nil, nil, asReplay))
			wait := testkit.Pick(random, both.short.wait, time.Millisecond, 5*time.Millisecond)
			both.do(func(r *rig) {
				r.wait = wait
				r.connect(legs)
			})
			meanGap := 100 << random.IntN(6)
			var stepped int64
			for _, e := range anySenders(random, format, legs) {
				if random.IntN(meanGap) == 0 {
					stepped += both.interrupt(random)
				}
				e.at += stepped
				both.do(func(r *rig) { r.take(e) })
			}
			both.drain()
		})
	}
}
