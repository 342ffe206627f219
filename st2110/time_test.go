package st2110

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestParseRate(t *testing.T) {
	for want, texts := range map[Rate][]string{
		{50, 1}:       {"50", "50/1", "100/2", "50.0", "50.00 ", " 50", "50."},
		{60000, 1001}: {"60000/1001", "60000 / 1001", "59.94", "59.940", "59.94005994005994"},
		{30000, 1001}: {"29.97"},
		{24000, 1001}: {"23.976", "23.98", "23.97"},
		{25, 2}:       {"12.5"},
		{1, 10}:       {"0.1"},
		{1000, 1}:     {"1000"},
	} {
		for _, text := range texts {
			if got, err := ParseRate(text); got != want || err != nil {
				t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", ".", "0", "-50", "50/0", "59,94", "50fps", "5.0e1", "30/1.001", "1/2/3", "1001", "0.09", "99999999999999999999"} {
		if got, err := ParseRate(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestTimestampMatchesExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		tai := random.Int64N(4e18)
		ticks := new(big.Int).Mul(big.NewInt(tai), big.NewInt(90000))
		if want := uint32(ticks.Div(ticks, big.NewInt(1e9)).Uint64()); Timestamp(tai) != want {
			t.Fatalf("Timestamp(%d) = %d, want %d", tai, Timestamp(tai), want)
		}
	}
}

func TestTimeFindsTheNearestOccurrence(t *testing.T) {
	const sixHours, tick = 6 * 3600e9, 11112
	random := rand.New(rand.NewPCG(3, 4))
	for range 10000 {
		tai := 1e18 + random.Int64N(1e18)
		near := tai - sixHours + random.Int64N(2*sixHours)
		if got := Time(Timestamp(tai), near); Timestamp(got) != Timestamp(tai) || got > tai || tai-got >= tick {
			t.Fatalf("the stamp of %d, seen at %d, gives %d", tai, near, got)
		}
	}
}
