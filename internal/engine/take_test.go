package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

var seeds = flag.Uint64("seeds", 60, "how many random cases each property test tries")

const smallFormat = "96x8p50"

func forSeeds(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 3))) })
	}
}

// onAir returns a studio that has shown a source for a while, with the packets of some sources on its wire.
func onAir(t *testing.T, format string, conceal bool, duration int64, sources ...source) *studio {
	s := newStudio(t, format, conceal)
	for _, from := range sources {
		s.send(from, duration)
	}
	s.assign(s.connections(sources[0], 0))
	s.runUntil(startTime + 300*ms)
	s.startFaults = s.faults()
	return s
}

func (s *studio) frames(count uint64) int64 { return s.frameRate.Time(count) }

func (s *studio) wantNoFaults() {
	s.t.Helper()
	if s.faults() != s.startFaults {
		s.t.Error(s.describe())
	}
}

func TestATakeBetweenLockedCamerasIsExact(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		var a, b source
		for i, c := range []*source{&a, &b} {
			c.legs = 1 + random.IntN(2)
			c.encoding = testkit.Pick(random, st2110.L16, st2110.L24, st2110.AM824)
			c.delay = testkit.Pick(random, 0, random.Int64N(5*ms), random.Int64N(120*ms), -random.Int64N(25*ms))
			c.skew = testkit.Pick(random, 0, random.Int64N(40*ms))
			c.host = byte(i)
			// Each leg loses packets that the other has, once both are under way.
			if half := testkit.Pick(random, 0, 3*ms); c.legs == 2 && half != 0 {
				c.loses = func(media sdp.Media, leg int, due int64) bool {
					return media == sdp.Video && due > startTime+200*ms && due/half%5 == int64(leg)
				}
			}
		}
		b.camera = 1
		b.groups = random.IntN(2) // with 0, only its source address differs
		core := random.IntN(1 + b.groups)
		s := onAir(t, testkit.Pick(random, smallFormat, "96x8p59.94", "96x8i50", "96x8i59.94", "96x8p25"), random.IntN(2) == 0, 1100*ms, a, b)
		s.runUntil(s.now + random.Int64N(40*ms))
		at := testkit.Pick(random, 0, s.now+200*ms+random.Int64N(40*ms))
		asked := s.now

		t.Logf("%s, %+v to %+v", s.format, a, b)
		cut := s.take(b, core, at)
		s.runUntil(startTime + 1100*ms)
		s.want(cut-s.frames(4), cut, shown{source: a})
		s.want(cut, cut+s.frames(4), shown{source: b})
		s.wantNoFaults()
		if at != 0 && cut != s.frameRate.Time(s.frameRate.Index(at)) {
			t.Errorf("the cut is %d ms from its time", (cut-at)/ms)
		}
		if at == 0 && cut-asked > s.frames(3)+45*ms {
			t.Errorf("the cut came after %d ms", (cut-asked)/ms)
		}
	})
}

// The new source brings several times the smallest queue before the old one has finished.
func TestTheQueueOfATakeGrowsWithItsPictures(t *testing.T) {
	late := source{legs: 1, delay: 60 * ms}
	early := source{legs: 2, camera: 1, groups: 1, host: 1}
	s := onAir(t, "640x360p50", false, 700*ms, late, early)
	cut := s.take(early, 0, 0)
	s.runUntil(startTime + 700*ms)
	s.want(cut-s.frames(4), cut, shown{source: late})
	s.want(cut, cut+s.frames(4), shown{source: early})
	s.wantNoFaults()
}

func TestATakeBetweenFreeCamerasLeavesNoGap(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand) {
		anyClock := func() int64 {
			return testkit.Pick[int64](random, 37e9, -3600e9, 5e9) + random.Int64N(100)*10*ms + random.Int64N(40*ms)
		}
		a := source{legs: 1, ahead: testkit.Pick(random, 0, anyClock(), anyClock())}
		b := source{camera: 1, groups: 1, legs: 1 + random.IntN(2), skew: random.Int64N(15 * ms), delay: random.Int64N(4 * ms)}
		b.ahead = testkit.Pick(random, 0, a.ahead, anyClock()+100e9)
		s := onAir(t, testkit.Pick(random, smallFormat, "96x8i50", "96x8p25"), false, 1000*ms, a, b)
		s.runUntil(s.now + 100*ms + random.Int64N(40*ms))

		t.Logf("%s, %+v to %+v", s.format, a, b)
		cut := s.take(b, random.IntN(2), 0)
		s.runUntil(startTime + 1000*ms)
		before, after := s.identify(s.grainRate.Index(cut)-1, a), s.identify(s.grainRate.Index(cut), b)
		s.want(cut-s.frames(3), cut, before)
		s.want(cut, cut+s.frames(4), after)
		if a.ahead == b.ahead && before.shift != after.shift {
			t.Errorf("cameras on one clock are shown %d grains apart", after.shift-before.shift)
		}
	})
}

func TestATakeToTheSameSourceShowsNothing(t *testing.T) {
	for _, ahead := range []int64{0, 37e9, 37e9 + 7*ms, 37e9 - 7*ms} {
		for legs := 1; legs <= 2; legs++ {
			a := source{legs: legs, skew: 30 * ms, ahead: ahead}
			s := onAir(t, smallFormat, false, 900*ms, a)
			first := s.take(a, 0, 0)
			last := s.take(a, 0, 0)
			s.runUntil(startTime + 900*ms)
			s.want(first-s.frames(3), last+s.frames(3), s.identify(s.grainRate.Index(first)-1, a))
		}
	}
}

func TestASilentSourceIsTakenAfterTheWait(t *testing.T) {
	a, b := source{legs: 1}, source{camera: 1, groups: 1, legs: 1, from: startTime + 1000*ms}
	s := onAir(t, smallFormat, false, 1300*ms, a, b)
	asked := s.now
	cut := s.take(b, 0, 0)
	if waited := cut - asked - int64(engine.SilenceWait); waited < 0 || waited > s.frames(2) || s.now > cut+5*ms {
		t.Errorf("the cut came %d ms after the wait, and was done %d ms later", waited/ms, (s.now-cut)/ms)
	}
	s.runUntil(startTime + 1300*ms)
	s.want(asked, cut, shown{source: a})
	s.wantSound(cut, b.from-2*ms, func(uint64, int) float32 { return 0 })
	for index := s.grainRate.Index(cut); index < s.grainRate.Index(b.from); index++ {
		if _, err := s.video.Read(index, 0); !errors.Is(err, grainpool.ErrInvalid) {
			t.Fatalf("a grain in the silence gives %v", err)
		}
	}
	s.want(b.from+s.frames(1), b.from+s.frames(5), shown{source: b})
}

func TestASenderMayStartAtTheTimeOfTheTake(t *testing.T) {
	const at = startTime + 600*ms
	a, b := source{legs: 1}, source{camera: 1, groups: 1, legs: 1, from: at - ms/2}
	s := onAir(t, smallFormat, false, 900*ms, a, b)
	s.take(b, 0, at)
	s.runUntil(startTime + 900*ms)
	s.want(at-s.frames(3), at, shown{source: a})
	s.want(at+s.frames(1), at+s.frames(4), shown{source: b}) // nothing shows where its first data begins
	testkit.Must(t, s.whyNotPicture(s.grainRate.Index(at), shown{source: b}))
}

func TestATakeDoesNotWaitForASourceThatHasStopped(t *testing.T) {
	for _, conceal := range []bool{false, true} {
		for _, silentFor := range []int64{0, 60 * ms, 700 * ms} {
			a, b := source{legs: 2, until: startTime + 300*ms}, source{camera: 1, groups: 1, legs: 1}
			s := onAir(t, smallFormat, conceal, 1400*ms, a, b)
			s.runUntil(s.now + silentFor)
			asked := s.now
			cut := s.take(b, 0, 0)
			if s.now-asked > 150*ms {
				t.Errorf("after %d ms of silence, the take lasted %d ms", silentFor/ms, (s.now-asked)/ms)
			}
			s.runUntil(startTime + 1400*ms)
			s.want(cut+s.frames(1), cut+s.frames(5), shown{source: b})
			testkit.Must(t, s.whyNotPicture(s.grainRate.Index(cut), shown{source: b}))
		}
	}
}

func TestParkingEndsWithAWholePicture(t *testing.T) {
	a := source{legs: 2, delay: 9 * ms, skew: 5 * ms}
	s := onAir(t, smallFormat, false, 700*ms, a)
	cut := s.take(source{}, 0, 0)
	s.runUntil(startTime + 700*ms)
	s.want(cut-s.frames(4), cut, shown{source: a})
	s.wantSound(cut, cut+100*ms, func(uint64, int) float32 { return 0 })
	s.wantNoFaults()
	if head := s.video.Head(); head != s.grainRate.Index(cut)-1 {
		t.Errorf("the head is %d grains from the cut", int64(head-s.grainRate.Index(cut)))
	}
}

// The clock jumps, and all that has waited in the queues comes at once.
func TestAStallAtTheCutCostsNothing(t *testing.T) {
	const at = startTime + 600*ms
	for _, before := range []int64{1 * ms, 15 * ms, 60 * ms} {
		a, b := source{legs: 1, delay: 4 * ms}, source{camera: 1, groups: 1, legs: 1}
		s := onAir(t, smallFormat, true, 1000*ms, a, b)
		s.stallAt, s.stall = at-before, 150*ms
		s.take(b, 0, at)
		s.runUntil(startTime + 1000*ms)
		s.want(at-s.frames(5), at, shown{source: a})
		s.want(at, at+s.frames(10), shown{source: b})
	}
}
