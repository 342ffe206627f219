package video_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

func at5994(format st2110.Format) st2110.Format {
	format.Rate = st2110.Rate{Num: 60000, Den: 1001}
	return format
}

func TestRTPTimeGivesTheIndex(t *testing.T) {
	for name, adjust := range map[string]func(c *camera, s *setup){
		"a tick early":      func(c *camera, _ *setup) { c.stampOffset-- },
		"55 ticks late":     func(c *camera, _ *setup) { c.stampOffset = 55 },
		"400 ms on the way": func(c *camera, _ *setup) { c.delay = 400 * ms },
		"a mediaclk offset": func(c *camera, s *setup) { c.stampOffset, s.clockOffset = 1876655126, 1876655126 },
		"across the wrap":   func(c *camera, _ *setup) { c.index = c.rate().Index(st2110.Time(0, startTime)) - 4 },
	} {
		t.Run(name, func(t *testing.T) {
			s := setup{format: at5994(small)}
			c := newCamera(s.format, 1)
			adjust(c, &s)
			r := newRig(t, s)
			r.play(c.shoot(10))
			stats := r.finish()
			r.wantOnTime(c.pictures)
			want(t, "the clock agrees", stats.ClockAgrees, true)
			want(t, "the rate seen", stats.FrameTicks, 0)
		})
	}
}

func TestAPhaseNearHalfAPictureIsHeld(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	for range 60 {
		c.stampOffset = 880 + c.random.Uint32N(40)
		r.play(c.shoot(1))
	}
	want(t, "the rate seen", r.finish().FrameTicks, 0)
	r.wantConsecutive(c.pictures)
}

func TestAClockThatDisagreesIsAnchored(t *testing.T) {
	for _, offset := range []int32{37 * 90000, -37 * 90000, 46000, -46000, 1<<31 - 1, 123456789} {
		for _, format := range []st2110.Format{at5994(small), ycbcr(96, 8, st2110.Interlaced)} {
			r, c := newRig(t, setup{format: format}), newCamera(format, 1)
			c.stampOffset = uint32(offset)
			c.index++ // an interlaced stream is joined at a second field
			r.play(c.shoot(40))
			stats := r.finish()
			r.wantConsecutive(c.pictures)
			want(t, "the clock agrees", stats.ClockAgrees, false)
			if seconds := float64(offset) / 90000; offset < 1<<30 && rtp.Abs(stats.ClockOffset+int64(seconds*1e9)) > ms {
				t.Errorf("the offset is %d ns for a sender %v s ahead", stats.ClockOffset, seconds)
			}
			if format.Scan == st2110.Interlaced {
				want(t, "the parity of a second field", r.good(c.pictures)[0]%2, 1)
			}
		}
	}
}

func TestDriftSkipsAnIndexOrDropsAPicture(t *testing.T) {
	for _, drift := range []int64{ms, -ms} { // in each picture of 20 ms
		r, c := newRig(t, setup{format: small}), newCamera(small, 1)
		c.stampOffset = 1 << 30
		for range 205 {
			r.play(change(c.shoot(1), func(i int, p *wirePacket) { p.at = c.rate().Time(c.index-1) + c.delay + int64(i) }))
			if distance := int64(r.head - c.rate().Index(r.now)); rtp.Abs(distance) > 2 {
				t.Fatalf("the head is %d grains from the host's index", distance)
			}
			c.delay += drift
		}
		stats := r.finish()
		want(t, "skipped and dropped", [2]uint64{stats.Skipped, stats.Surplus}, [2]uint64{8 * uint64(oneIf(drift > 0)), 8 * uint64(oneIf(drift < 0))})
		want(t, "good pictures", len(r.good(c.pictures)), 205-int(stats.Surplus))
		want(t, "lost", stats.Lost, 0)
	}
}

func TestAWrongRateIsMeasured(t *testing.T) {
	for _, rate := range []st2110.Rate{{Num: 60, Den: 1}, {Num: 30000, Den: 1001}, {Num: 120, Den: 1}} {
		sent := small
		sent.Rate = rate
		r, c := newRig(t, setup{format: at5994(small)}), newCamera(sent, 1)
		r.play(c.shoot(8))
		want(t, "ticks in a frame", r.finish().FrameTicks, float64(90000*rate.Den/rate.Num))
		r.good(c.pictures)
	}
}

func TestPicturesResumeByTheSecondWholeOne(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := setup{format: testkit.Pick(random, small, at5994(small), ycbcr(96, 8, st2110.Interlaced)), legs: 1 + random.IntN(2), conceal: random.IntN(4) == 0, grains: 10}
		r, c := newRig(t, s), newCamera(s.format, seed)
		freeRunning := random.IntN(2) == 0
		if c.shortNumbers = random.IntN(2) == 0; freeRunning {
			c.stampOffset = 1 << 30
		}
		before := c.shoot(12)
		before = before[:len(before)-random.IntN(10)] // it may stop in mid-picture
		if random.IntN(2) == 0 {
			c.ssrc++
		}
		if random.IntN(2) == 0 {
			c.sequence = random.Uint32()
		}
		if freeRunning {
			c.stampOffset += testkit.Pick(random, 0, random.Uint32()>>2, 20000, 0xffffffff-20000, 0xffffffff-333)
		} else if random.IntN(4) == 0 {
			c.stampOffset = 1 << 29
		}
		c.index += testkit.Pick[uint64](random, 0, 0, 1, 3, 100, 3*3600*50, 20*3600*50)
		wire := slices.Concat(before, c.shoot(8))
		if s.legs == 2 {
			wire = append(wire, onLeg(wire, 1, random.Int64N(45*ms))...)
		}
		r.play(wire)
		r.finish()
		found := map[int]uint64{}
		if s.conceal { // mended pictures are not among those sent
			for index, o := range r.outcomes {
				if i := slices.IndexFunc(c.pictures, func(p sent) bool { return slices.Equal(p.stored(s.format, false), o.payload) }); o.valid && i >= 0 {
					found[i] = index
				}
			}
		} else {
			found = r.good(c.pictures)
		}
		for i := 13; i < 20; i++ {
			if index, good := found[i]; !good || rtp.Abs(int64(index-c.pictures[i].index)) > 2+3*int64(s.legs-1) {
				t.Fatalf("picture %d: good %v, %d from the host's index\n%s", i, good, int64(index-c.pictures[i].index), r.describe())
			}
		}
		want(t, "restarts of the ring", r.steps, 0)
	})
}

func TestALinkFlapIsCountedAsLoss(t *testing.T) {
	for _, pictures := range []int{3, 3000} { // the second wraps 16 bits
		for _, short := range []bool{false, true} {
			r, c := newRig(t, setup{format: small}), newCamera(small, 1)
			c.shortNumbers = short
			r.play(c.shoot(3))
			c.index, c.sequence = c.index+uint64(pictures), c.sequence+uint32(pictures*perPicture)
			r.play(c.shoot(3))
			// A sender that only starts its sequence again has lost nothing.
			c.sequence += 30000
			r.play(c.shoot(3))
			stats := r.finish()
			r.wantOnTime(c.pictures)
			want(t, "lost and missed", [2]uint64{stats.Lost, stats.Missed}, [2]uint64{uint64(pictures * perPicture), uint64(pictures)})
			want(t, "a skipped slot is valid", r.outcomes[c.pictures[3].index-2].valid, false)
		}
	}
}

func TestOneStrayPacketCostsNoPicture(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := setup{format: small, legs: 1 + random.IntN(2)}
		r, c := newRig(t, s), newCamera(small, seed)
		c.stampOffset = testkit.Pick(random, uint32(0), 1<<30)
		packets := c.shoot(30)
		stray := packets[testkit.Pick(random, 0, 1, random.IntN(10*perPicture))]
		stray.stamp += testkit.Pick(random, 1<<31, random.Uint32(), 700, 1000, 5*1800, 15*1800, 1<<32-20*1800, 90000)
		stray.ssrc += random.Uint32N(2)
		wire := append([]wirePacket{stray}, packets...)
		if s.legs == 2 {
			wire = append(wire, onLeg(wire, 1, random.Int64N(40*ms))...)
		}
		r.play(wire)
		stats := r.finish()
		r.wantConsecutive(c.pictures)
		want(t, "lost, missed and senders", [3]uint64{stats.Lost, stats.Missed, stats.Locks}, [3]uint64{0, 0, 1})
	})
}

func TestASecondSenderIsNotMixedIn(t *testing.T) {
	for _, offset := range []uint32{0, 1 << 30} {
		r, c, rival := newRig(t, setup{format: small}), newCamera(small, 1), newCamera(small, 2)
		rival.stampOffset, rival.delay, rival.index = offset, -ms, rival.index+2
		r.play(c.shoot(30), rival.shoot(27))
		want(t, "dropped", r.finish().Dropped[rtp.OtherSender].Count, 27*perPicture)
		r.wantOnTime(c.pictures)
	}
}

func TestAClockStepBackStartsTheRingAnew(t *testing.T) {
	for _, c := range []struct {
		offset uint32
		grains uint64
	}{{0, 37 * 50}, {1 << 30, 37 * 50}, {1 << 30, 15}} {
		r, camera := newRig(t, setup{format: small}), newCamera(small, 1)
		camera.stampOffset = c.offset
		r.play(camera.shoot(10))
		if camera.index -= c.grains; c.offset != 0 {
			camera.stampOffset += uint32(c.grains) * 1800 // its own clock runs on
		}
		camera.pictures = nil
		r.play(camera.shoot(4))
		want(t, "steps", r.finish().ClockSteps.Count, 1)
		r.wantOnTime(camera.pictures)
	}
}

func TestARestartGoesOnFromTheRingsHead(t *testing.T) {
	first, c := newRig(t, setup{format: small}), newCamera(small, 1)
	packets := c.shoot(8)
	first.play(packets[:3*perPicture+10])
	first.close()
	r := newRig(t, setup{format: small, domain: first.domain})
	r.play(packets[3*perPicture+10:])
	want(t, "steps", r.finish().ClockSteps.Count, 0)
	r.wantOnTime(c.pictures, 3)
}

func TestABacklogKeepsItsIndexes(t *testing.T) {
	for _, queued := range []int{50, 2} { // the rest of the stall's 50 pictures overflow the queue
		r, c := newRig(t, setup{format: small}), newCamera(small, 1)
		r.play(c.shoot(5))
		end := c.rate().Time(c.index + 50)
		r.now += ms
		r.poll()
		r.now = end // the polling thread is what stalled
		r.play(change(c.shoot(queued), func(i int, p *wirePacket) { p.at = end + int64(i) }))
		c.index += uint64(50 - queued)
		r.play(onLeg(c.shoot(5), 0, ms))
		stats := r.finish()
		r.wantOnTime(c.pictures)
		want(t, "steps and senders", [2]uint64{stats.ClockSteps.Count, stats.Locks}, [2]uint64{0, 1})
	}
}

func TestAClockStepAheadIsFollowedFromTheSecondPicture(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	r.play(c.shoot(5), onLeg(c.shoot(5), 0, 37000*ms))
	want(t, "the clock agrees", r.finish().ClockAgrees, false)
	found := r.wantGood(c.pictures)
	for i := 6; i < 10; i++ {
		want(t, "the index", found[i], c.pictures[i].index+37*50)
	}
}

func TestAReturnToRTPTimeSparesTheRingIfItCan(t *testing.T) {
	for remaining, steps := range map[int64]uint64{0: 0, 300 * ms: 1} {
		r, c := newRig(t, setup{format: small}), newCamera(small, 1)
		for c.delay = 700 * ms; len(c.pictures) < 330; c.delay = max(remaining, c.delay-15*ms*oneIf(len(c.pictures) > 1)) {
			r.play(change(c.shoot(1), func(i int, p *wirePacket) { p.at = c.rate().Time(c.index-1) + c.delay + int64(i) }))
		}
		stats := r.finish()
		want(t, "steps, and the last index", [2]uint64{stats.ClockSteps.Count, r.good(c.pictures)[329]}, [2]uint64{steps, c.index - 1})
	}
}
