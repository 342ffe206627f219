package audio

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

var seeds = flag.Int("seeds", 150, "cases for each property test")

// abuse loses, delays and repeats packets. It adds those that still arrive in good time to delivered.
func abuse(random *rand.Rand, events []event, delivered map[int64]bool) (out []event) {
	loss, disorder, repeats := random.Float64()*0.1, random.Float64()*0.2, random.Float64()*0.1
	outage := random.IntN(3 * len(events))
	for i, e := range events {
		if random.Float64() < loss || i >= outage && i < outage+len(events)/5 {
			continue
		}
		if random.Float64() < disorder {
			e.at += random.Int64N(8 * ms)
		}
		if random.IntN(200) == 0 {
			e.at += 30*ms + random.Int64N(100*ms)
		} else {
			delivered[e.position] = true
		}
		out = append(out, e)
		if random.Float64() < repeats {
			e.at += random.Int64N(30 * ms)
			out = append(out, e)
		}
	}
	return out
}

func TestEverySampleIsTheOneSentOrSilence(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 30))
			format := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 1 + random.IntN(3)}
			legs := 1 + random.IntN(2)
			skew := random.Int64N(70*ms) - 35*ms
			r := newRig(t, format, legs, nil)
			var mics []*mic
			var all []event
			sent := map[*mic][]event{}
			delivered := map[*mic]map[int64]bool{}
			start := epoch
			for id := range 1 + random.Int32N(3) {
				m := newMic(id+1, format, [][]int{{48}, {6}, {192}, {231, 231, 100}}[random.IntN(4)]...)
				m.sequence = uint16(random.Uint32())
				m.start = start
				if random.IntN(2) == 0 {
					m.clock = 2e9 + random.Int64N(1e13)
				}
				if random.IntN(2) == 0 {
					m.ssrc = 0
				}
				mics = append(mics, m)
				sent[m] = m.send(30000 / m.sizes[0])
				delivered[m] = map[int64]bool{}
				for leg := range legs {
					later := max(0, skew*int64(2*leg-1))
					all = append(all, abuse(random, onLeg(leg, later, sent[m]), delivered[m])...)
				}
				start = sent[m][len(sent[m])-1].at + random.Int64N(2)*random.Int64N(400*ms)
			}
			r.play(all)
			stats := r.drain()
			for _, m := range mics {
				t.Logf("%d legs, %d µs apart: %+v", legs, skew/1000, *m)
			}

			offsets := map[int32]int64{}
			for _, s := range r.stretches(mics...) {
				if s.id == 0 {
					continue
				}
				m := mics[s.id-1]
				if _, seen := offsets[s.id]; !seen && m.clock != 0 {
					offsets[s.id] = s.index - s.position
				}
				if s.index-s.position != offsets[s.id] {
					t.Fatalf("%+v is not at its sender's offset, %d, after %d senders and %d slipped samples", s, offsets[s.id], stats.Locks, stats.Slipped)
				}
			}
			for _, m := range mics {
				// At a change of sender, each loses what the other's late packets overlap.
				margin := int64(150 * 48)
				for _, e := range sent[m] {
					inside := e.position >= m.first()+margin && e.position < m.first()+m.sent-margin
					if inside && delivered[m][e.position] && !r.holds(e.position+offsets[m.id], m, e.position) {
						t.Fatalf("sample %d of sender %d came in time and is not there", e.position-m.first(), m.id)
					}
				}
			}
		})
	}
}

func TestTheKernelEqualsItsTwinAndStaysInBounds(t *testing.T) {
	if !hasVectorKernel {
		t.Skip("this build has only the plain kernel")
	}
	random, memory := rand.New(rand.NewPCG(1, 31)), testkit.Fenced(t)
	for range 3000 {
		encoding := []st2110.Encoding{st2110.L16, st2110.L24, st2110.AM824}[random.IntN(3)]
		format := st2110.AudioFormat{Encoding: encoding, Channels: 1 + random.IntN([]int{6, 80}[random.IntN(2)])}
		frames, stride := 1+random.IntN(40), 41+random.IntN(9)
		// A read outside the packet faults at one end or the other.
		size := leadBytes + frames*format.FrameBytes()
		packet := memory[random.IntN(2)*(len(memory)-size):][:size]
		for i := range packet {
			packet[i] = []byte{0, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(5)]
		}
		got := slices.Repeat([]float32{7}, stride*format.Channels)
		want := slices.Clone(got)
		vector, plain := newWire(format, true), newWire(format, false)
		vector.convert(got, stride, packet[leadBytes:])
		plain.convert(want, stride, packet[leadBytes:])
		if !slices.Equal(got, want) {
			t.Fatalf("%d frames of %s differ", frames, format)
		}
	}
}

func TestThePathNeedsNoRuntime(t *testing.T) {
	for _, function := range []any{(*Leg).Take, (*Connection).Tick, (*Connection).Attach, (*Flow).Stats, (*Connection).EndAt, (*Connection).Reached} {
		testkit.Must(t, unmanaged.Check(function))
	}
}

// FuzzPackets edits the packets of a good stream, for both paths. Each four bytes are a packet, a place in it, a value and a delay.
func FuzzPackets(f *testing.F) {
	for _, short := range []bool{false, true} {
		f.Add([]byte{5, 4, 0xff, 0, 6, 7, 0x80, 9, 20, 0, 0xb2, 0, 21, 200, 3, 255}, short)
	}
	f.Fuzz(func(t *testing.T, edits []byte, short bool) {
		size := 48
		if short {
			size = 6
		}
		packetTime := int64(size) * ms / 48
		sent := newMic(1, stereo, size).send(60)
		events := slices.Concat(sent, onLeg(1, 3*packetTime, sent))
		for ; len(edits) >= 4 && len(events) < 250; edits = edits[4:] {
			which := int(edits[0]) % len(events)
			e := events[which]
			e.udp = slices.Clone(e.udp)
			if place := int(edits[1]); place < min(16, len(e.udp)) {
				e.udp[place] = edits[2]
			} else {
				e.udp = e.udp[:min(len(e.udp), int(edits[2]))]
			}
			e.at += int64(edits[3]/2) * 2 * packetTime
			if replaces := edits[3]%2 == 0; replaces {
				events[which] = e
			} else {
				events = append(events, e)
			}
		}
		both := newBothPaths(t, stereo, 2, 0, nil)
		for _, e := range inOrder(events) {
			both.do(func(r *rig) { r.take(e) })
		}
		if stats := both.drain(); stats.Placed+stats.Duplicate > uint64(len(events)) || int64(stats.Head) != both.short.flow.ring.head {
			t.Errorf("%d packets gave %+v", len(events), stats)
		}
	})
}

func BenchmarkKernels(b *testing.B) {
	for _, c := range []struct{ channels, frames int }{{2, 48}, {8, 48}, {8, 6}, {64, 6}} {
		format := st2110.AudioFormat{Encoding: st2110.L24, Channels: c.channels}
		const length = 19456
		out := make([]float32, length*c.channels)
		packet := make([]byte, leadBytes+c.frames*format.FrameBytes())
		for _, vector := range []bool{true, false} {
			w := newWire(format, vector)
			b.Run(fmt.Sprintf("%dx%d/vector=%v", c.channels, c.frames, vector), func(b *testing.B) {
				for at := 0; b.Loop(); at = (at + c.frames) % (length - c.frames) {
					w.convert(out[at:], length, packet[leadBytes:])
				}
			})
		}
	}
}
