package timing_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sort"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/timing"
)

// randomClock is out by up to its stated error.
func randomClock(random *rand.Rand) (clock timing.Clock, ahead int64) {
	most := testkit.Pick[int64](random, 0, 0, 3000, 50_000, 900_000)
	return timing.Clock{Error: time.Duration(most)}, testkit.Pick(random, -most, most, most/3)
}

func TestAPerfectSenderBehindASlowPollIsNeverCalledWorse(t *testing.T) {
	verdicts := map[string]int{}
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 21))
		c := randomCamera(t, random)
		// From just in time to as early as the buffer allows.
		lead := testkit.Pick(random, 0, 0.5, 0.5, 1) * min(float64(c.limits().VRXFull)*c.limits().Spacing, 4e6)
		packets := c.send(3, func(int) float64 { return lead })
		exact := exactly(c.stream, packets)
		clock, ahead := randomClock(random)
		got := polled(c.stream, packets, ahead, randomPolls(random)).Judge(clock)
		if exact.IsWorseThanDeclared() || exact.Verdict == status.TimingUnknown || got.IsWorseThanDeclared() || got.Verdict == status.TimingUnknown && got.Reason == "" {
			t.Fatalf("seed %d: by its own times %+v, and by polls %+v", seed, exact, got)
		}
		verdicts[got.Verdict]++
	}
	if len(verdicts) != 4 {
		t.Errorf("the cases should give each verdict but one: %v", verdicts)
	}
}

func roughSender(c camera, random *rand.Rand) []packet {
	spacing := c.limits().Spacing
	lead := testkit.Pick[float64](random, -2, 1, 4, 7, 12, 100) * spacing
	jitter := testkit.Pick[float64](random, 0, 1, 3, 8, 30) * spacing
	burst := testkit.Pick(random, 1, 1, 3, 6, 15, 200)
	return c.send(3, func(j int) float64 { return lead + float64(j%burst)*spacing + random.Float64()*jitter })
}

func TestASureVerdictIsTheOneThatExactTimesGive(t *testing.T) {
	verdicts := map[string]int{}
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 22))
		c := randomCamera(t, random)
		packets := roughSender(c, random)
		exact := exactly(c.stream, packets)
		clock, ahead := randomClock(random)
		got := polled(c.stream, packets, ahead, randomPolls(random)).Judge(clock)
		if got.Verdict != status.TimingUnknown && got.Verdict != exact.Verdict || *got.Cinst > *exact.Cinst+int(min(clock.Error, 1)) {
			t.Fatalf("seed %d: by its own times %+v, and by polls %+v", seed, exact, got)
		}
		verdicts[got.Verdict]++
	}
	if verdicts[status.Wide] == 0 || verdicts[status.NotCompliant] == 0 {
		t.Errorf("the cases blame too few: %v", verdicts)
	}
}

// plainCinst is the standard's recurrence, in whole numbers.
func plainCinst(c camera, packets []packet) (peak int) {
	drains := func(at int64) int64 {
		n := new(big.Int).Mul(big.NewInt(at), big.NewInt(11*int64(c.packets)*c.model.Rate.Num))
		return n.Div(n, big.NewInt(10e9*c.model.Rate.Den)).Int64()
	}
	level := 0
	for i := 1; i < len(packets); i++ {
		level = max(0, level+1-int(drains(packets[i].at)-drains(packets[i-1].at)))
		peak = max(peak, level)
	}
	return peak
}

// plainVRX counts arrivals less reads. The picture before the first is taken to have come whole.
func plainVRX(c camera, class timing.Class, packets []packet) (peak int, isLate bool) {
	var reads []int64
	for picture := c.first - 1; len(reads) < len(packets)+c.packets; picture++ {
		for j := range c.packets {
			reads = append(reads, c.model.Rate.Time(picture)+int64(math.Round(c.model.FirstRead(class, picture)+float64(j)*c.model.Limits(class, c.packets).Spacing)))
		}
	}
	for i, p := range packets {
		done := sort.Search(len(reads), func(r int) bool { return reads[r] > p.at+2 })
		peak = max(peak, c.packets+i+1-done)
		isLate = isLate || p.at > reads[c.packets+i]+2
	}
	return peak, isLate
}

func TestTheFiguresAreThoseOfAPlainSimulation(t *testing.T) {
	verdicts := map[string]int{}
	for seed := range *seeds / 2 {
		random := rand.New(rand.NewPCG(seed, 23))
		c := randomCamera(t, random)
		packets := roughSender(c, random)
		cinst := plainCinst(c, packets)
		want := status.NotCompliant
		var vrx int
		for _, class := range []timing.Class{timing.Narrow, timing.NarrowLinear, timing.Wide} {
			var isLate bool
			vrx, isLate = plainVRX(c, class, packets)
			if limits := c.model.Limits(class, c.packets); !isLate && vrx <= limits.VRXFull && cinst <= limits.Cmax {
				want = status.Verdicts[class]
				break
			}
		}
		if got := exactly(c.stream, packets); got.Verdict != want || *got.Cinst != cinst || *got.VRX != vrx {
			t.Fatalf("seed %d: got %s, %d and %d; want %s, %d and %d", seed, got.Verdict, *got.Cinst, *got.VRX, want, cinst, vrx)
		}
		verdicts[want]++
	}
	if len(verdicts) != 4 {
		t.Errorf("the cases should give each sure verdict: %v", verdicts)
	}
}
