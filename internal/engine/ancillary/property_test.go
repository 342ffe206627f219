package ancillary_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

var seeds = flag.Uint64("seeds", 100, "how many cases each property test tries")

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 40))) })
	}
}

func anySetup(random *rand.Rand) setup {
	rates := []st2110.Rate{{Num: 25, Den: 1}, {Num: 30000, Den: 1001}, rate50, {Num: 60000, Den: 1001}}
	s := setup{rate: rates[random.IntN(4)], legs: 1 + random.IntN(2)}
	s.interlaced = s.rate.Num < 31*s.rate.Den && random.IntN(3) > 0
	return s
}

// anyCamera keeps the rules of ST 2110-40.
func anyCamera(random *rand.Rand, s setup) camera {
	salt, most := random.Uint64(), 1+random.IntN(6)
	return camera{
		setup:             s,
		habit:             habit(random.IntN(3)),
		sequence:          uint16(-random.IntN(200)),
		extendedSequences: random.IntN(2) == 0,
		noF:               random.IntN(5) == 0,
		count:             func(index uint64) int { return rand.New(rand.NewPCG(salt, index)).IntN(most + 1) },
	}
}

// network delivers packets on each leg, with its own loss, copies and delays. It also returns the numbers that arrive.
func network(random *rand.Rand, legs int, sent []packet, spare int) (delivered []packet, arrived map[int]bool) {
	arrived = map[int]bool{}
	loss := []float64{0, 0.02, 0.1, 0.3}[random.IntN(4)]
	jitter := 1 + random.Int64N(2)*6*ms
	later := random.IntN(legs)
	for leg := range legs {
		var skew int64
		if legs == 2 && leg == later {
			skew = random.Int64N(40 * ms)
		}
		for _, p := range onLeg(leg, skew, sent) {
			if p.number >= spare && random.Float64() < loss {
				continue
			}
			arrived[p.number] = true
			for range 1 + random.IntN(10)/9 {
				delayed := p
				if p.number >= spare {
					delayed.at += random.Int64N(jitter)
				}
				delivered = append(delivered, delayed)
			}
		}
	}
	return delivered, arrived
}

// knownWhole reports whether all of a picture arrived, and all that is missing just before it are markers.
func knownWhole(sent []packet, arrived map[int]bool, index uint64) bool {
	first := find(sent, index, 0)
	for number := first.number; number <= first.number+first.last; number++ {
		if !arrived[number] {
			return false
		}
	}
	for number := first.number - 1; number >= 0; number-- {
		if arrived[number] {
			return true
		}
		if sent[number].place != sent[number].last {
			break
		}
	}
	return false
}

func TestGoodGrainsAreExactAndWholePicturesAreGood(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		const pictures = 60
		c := anyCamera(random, anySetup(random))
		from := c.grainRate().Index(setup{}.grainRate().Time(start))
		sent := c.send(from, pictures)
		// The first pictures show the sender to be regular, and the last packet shows all loss.
		delivered, arrived := network(random, c.legs, sent, find(sent, from+6, 0).number)
		last := sent[len(sent)-1]
		arrived[last.number] = true
		r := newRig(t, c.setup)
		r.play(delivered, []packet{last})
		s := r.finish()
		for index := from; index < from+pictures; index++ {
			got := r.first[index]
			if got != nil && !bytes.Equal(got, c.grain(index)) {
				t.Fatalf("grain %d is % x, not % x", index-from, got, c.grain(index))
			}
			if knownWhole(sent, arrived, index) && r.last[index] == nil {
				t.Fatalf("picture %d arrived whole, and is flagged: %+v", index-from, s)
			}
		}
		if s.Complete+s.Damaged+s.Missed != pictures || s.Lost != uint64(len(sent)-len(arrived)) || s.Placed != uint64(len(arrived)) ||
			s.Locks != 1 || s.Split.Difference != rtp.NoDifference || s.FrameTicks != 0 {
			t.Fatalf("%d of %d packets arrived: %+v", len(arrived), len(sent), s)
		}
	})
}

// Senders follow each other at any packet, or overlap. Each differs from the last in at least one header.
func TestNoGrainMixesSendersAndTheLastOneGetsThrough(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := anySetup(random)
		from := s.grainRate().Index(setup{}.grainRate().Time(start))
		wasSent := map[string]bool{}
		var all, sent []packet
		var c camera
		for id := range uint8(4) {
			before := c
			c = anyCamera(random, s)
			c.id = id
			c.behind = []int64{0, 0, 3600_000 * ms, -100_000 * ms}[random.IntN(4)]
			c.ssrc, c.source = before.ssrc, before.source
			switch random.IntN(3) {
			case 0:
				c.ssrc++
			case 1:
				c.source++
			default:
				c.sequence += 10000 * uint16(id)
			}
			pictures := 15 + random.IntN(15)
			sent = c.send(from, pictures+30)
			for index := from; index < from+uint64(pictures+30); index++ {
				wasSent[string(c.grain(index))] = true
			}
			end := find(sent, from+uint64(pictures), 0).number + random.IntN(3)
			delivered, _ := network(random, s.legs, sent[random.IntN(3):end], 0)
			all = append(all, delivered...)
			sent = sent[end:]
			from += uint64(pictures + random.IntN(8) - 4)
		}
		r := newRig(t, s)
		r.play(all, sent, onLeg(s.legs-1, 0, sent))
		stats := r.finish()
		var published []string
		for index, grain := range r.first {
			if !wasSent[string(grain)] {
				t.Fatalf("grain %d was never sent: % x", index, grain)
			}
			published = append(published, string(r.last[index]))
		}
		for index := sent[len(sent)-1].index - 10; index <= sent[len(sent)-1].index; index++ {
			if !slices.Contains(published, string(c.grain(index))) {
				t.Fatalf("the last sender's picture %d is not in the ring: %+v", index, stats)
			}
		}
	})
}

// FuzzPackets delivers packets that are each a delay, a leg, a length and bytes. The rig checks each grain's form.
func FuzzPackets(f *testing.F) {
	for habit := range allMarkers + 1 {
		var input []byte
		for _, p := range (camera{habit: habit}).send(start, 4) {
			delay := uint8(0)
			if p.place == 0 {
				delay = 10
			}
			input = slices.Concat(input, []byte{delay, 0, uint8(len(p.udp))}, p.udp, []byte{0, 1, uint8(len(p.udp))}, p.udp)
		}
		f.Add(uint8(habit), input)
	}
	f.Fuzz(func(t *testing.T, options uint8, input []byte) {
		r := newRig(t, setup{legs: 2, interlaced: options&1 != 0, conceal: options&2 != 0})
		r.now = setup{}.grainRate().Time(start - 1)
		var packets uint64
		for ; len(input) > 3; packets++ {
			length := min(int(input[2]), len(input)-3)
			r.now += int64(input[0]) * int64(input[0]) * ms / 5
			r.connection.Tick(r.now, r.now)
			r.play([]packet{{at: r.now, leg: int(input[1] & 1), source: uint32(input[1] >> 7), udp: input[3:][:length]}})
			input = input[3+length:]
		}
		if s := r.finish(); s.Placed+s.Duplicate+dropped(s) != packets {
			t.Fatalf("%d packets are not each counted once: %+v", packets, s)
		}
	})
}
