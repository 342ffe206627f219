package video_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

var seeds = flag.Uint64("seeds", 120, "how many cases each property test tries")

func forSeeds(t *testing.T, test func(t *testing.T, random *rand.Rand, seed uint64)) {
	t.Parallel()
	failures := 0
	for seed := range *seeds {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 2)), seed) }) {
			if failures++; failures == 3 {
				return
			}
		}
	}
}

func randomSetup(random *rand.Rand) setup {
	s := setup{format: ycbcr(2+2*random.IntN(120), 8+2*random.IntN(8), testkit.Pick(random, st2110.Progressive, st2110.Progressive, st2110.Interlaced, st2110.Segmented))}
	s.format.Rate = testkit.Pick(random, st2110.Rate{Num: 50, Den: 1}, st2110.Rate{Num: 60000, Den: 1001}, st2110.Rate{Num: 24000, Den: 1001})
	s.format.Depth, s.raw = testkit.Pick(random, 10, 10, 8), random.IntN(3) == 0
	if s.raw {
		s.format.Depth, s.format.Sampling = testkit.Pick(random, 8, 10, 12, 16), testkit.Pick(random, "YCbCr-4:2:2", "RGB", "KEY", "YCbCr-4:2:0")
	}
	if s.format.Sampling == "YCbCr-4:2:0" {
		s.format.Scan = st2110.Progressive
	}
	if s.format.Scan == st2110.Interlaced {
		s.format.Rate = testkit.Pick(random, st2110.Rate{Num: 25, Den: 1}, st2110.Rate{Num: 30000, Den: 1001})
	} else if s.format.Sampling != "YCbCr-4:2:0" {
		s.format.Height += random.IntN(2)
	}
	s.kernel, s.sliceRows = testkit.Pick(random, pixels.Kernels()...), 1+random.IntN(5)
	return s
}

func TestAPictureIsGoodExactlyWhenEachPacketCameInTime(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := randomSetup(random)
		s.legs, s.grains = 1+random.IntN(2), 12
		c := newCamera(s.format, seed)
		raster, _ := s.format.Raster()
		largest := 1 + random.IntN(max(1, raster.RowGroups*raster.Rows/8))
		c.groups = testkit.Pick(random, func() int { return largest }, func() int { return 1 + largest/2 + random.IntN(largest) })
		c.rowAligned, c.shortNumbers, c.sequence = random.IntN(3) == 0, random.IntN(2) == 0, testkit.Pick(random, 0, 0xff00, 0xffffff00, random.Uint32())
		c.sharedStamp = s.format.Scan == st2110.Interlaced && random.IntN(2) == 0
		c.quirks = testkit.Pick(random, quirks{}, quirks{random.IntN(3), random.IntN(3), random.IntN(3), random.IntN(3), random.IntN(9), random.IntN(9)})
		c.stampOffset = testkit.Pick(random, 0, 0, 1<<30+random.Uint32()>>2)

		// The first and last pictures are clean, so that the stream's ends are known.
		const pictures = 14
		packets, period := c.shoot(pictures), c.rate().Time(1)
		loss, late, twice := testkit.Pick(random, 0, 0.002, 0.02, 0.1), testkit.Pick(random, 0, 0, 0.003), testkit.Pick(random, 0, 0.1)
		jitter := testkit.Pick(random, 1, 2*ms, 8*ms)
		skew, leader := random.Int64N(40*ms), random.IntN(s.legs)
		var wire []wirePacket
		inTime, came := make([]bool, len(packets)), make([]bool, len(packets))
		lostOnLeg := [2]uint64{}
		for leg := range s.legs {
			for i, p := range onLeg(packets, leg, skew*oneIf(leg != leader)) {
				if rough := p.picture > 0 && p.picture < pictures-1; rough && random.Float64() < loss {
					lostOnLeg[leg]++
					continue
				} else if rough && random.Float64() < late {
					p.at += 2*period + 100*ms
				} else if inTime[i] = true; rough {
					p.at += random.Int64N(jitter)
				}
				came[i], wire = true, append(wire, p)
				if random.Float64() < twice {
					p.at += random.Int64N(3 * period)
					wire = append(wire, p)
				}
			}
		}
		var damaged []int
		lost := uint64(0)
		for i, p := range packets {
			if lost += uint64(oneIf(!came[i])); !inTime[i] {
				damaged = append(damaged, p.picture)
			}
		}

		r := newRig(t, s)
		r.play(wire)
		stats := r.finish()
		if c.stampOffset == 0 {
			r.wantOnTime(c.pictures, damaged...)
		} else {
			found := r.wantGood(c.pictures, damaged...)
			for i, index := range found {
				want(t, "the distance from the first picture", index-found[0], uint64(i))
			}
		}
		want(t, "the count of indexes", stats.Complete+stats.Damaged+stats.Missed, pictures)
		if stats.Dropped[rtp.Stray].Count == 0 { // a lone late packet cannot be told from a stray
			want(t, "lost", stats.Lost, lost)
			for leg := range s.legs {
				want(t, "a leg's loss", stats.Legs[leg].Lost, lostOnLeg[leg])
			}
		}
		accounted := stats.Placed + stats.Duplicate
		for _, dropped := range stats.Dropped {
			accounted += dropped.Count
		}
		want(t, "the packets accounted for", accounted, uint64(len(wire)))
	})
}

func TestAnyOrderWithinAPicture(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := randomSetup(random)
		c := newCamera(s.format, seed)
		c.groups = func() int { return 1 + random.IntN(40) }
		r := newRig(t, s)
		for range 10 { // more than the ring holds, so slots have old pictures in them
			packets := c.shoot(1)
			random.Shuffle(len(packets), func(i, j int) { packets[i].at, packets[j].at = packets[j].at, packets[i].at })
			r.play(packets)
		}
		want(t, "lost", r.finish().Lost, 0)
		r.wantOnTime(c.pictures)
	})
}
