package st2110

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	clockRate   = 90000
	nsPerSecond = 1_000_000_000
)

// Rate is a number of frames a second, as a fraction.
type Rate struct{ Num, Den int64 }

// ParseRate reads "50", "60000/1001" or a decimal, and reduces it. The usual
// roundings of the 1000/1001 rates, such as 59.94, mean the exact rate.
func ParseRate(text string) (Rate, error) {
	rate := Rate{positive(text), 1}
	if numerator, denominator, isFraction := strings.Cut(text, "/"); isFraction {
		rate = Rate{positive(numerator), positive(denominator)}
	} else if whole, decimals, isDecimal := strings.Cut(strings.TrimSpace(text), "."); isDecimal && strings.Trim(decimals, "0123456789") == "" {
		decimals = decimals[:min(len(decimals), 6)]
		rate = Rate{positive(whole + decimals), int64(math.Pow10(len(decimals)))}
		fps := float64(rate.Num) / float64(rate.Den)
		if nominal := math.Round(fps); nominal >= 20 && nominal <= 240 && math.Abs(fps-nominal/1.001) < 0.007 {
			rate = Rate{int64(nominal) * 1000, 1001}
		}
	}
	if rate.Num == 0 || rate.Den == 0 {
		return Rate{}, fmt.Errorf("%.60q is not a frame rate: write it like 50 or 60000/1001", text)
	}
	a, b := rate.Num, rate.Den
	for b != 0 {
		a, b = b, a%b
	}
	rate = Rate{rate.Num / a, rate.Den / a}
	return rate, rate.check()
}

// positive returns 0 for anything but a decimal number below 2^31.
func positive(text string) int64 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0
	}
	return int64(n)
}

func (r Rate) check() error {
	if r.Den <= 0 || r.Den > math.MaxInt32 || r.Num > math.MaxInt32 || r.Num*10 < r.Den || r.Num > r.Den*1000 {
		return fmt.Errorf("frame rate %s is outside 1/10 to 1000", r)
	}
	return nil
}

// String gives the fraction, as in "50/1".
func (r Rate) String() string { return fmt.Sprintf("%d/%d", r.Num, r.Den) }

func (r Rate) decimal() string {
	return strconv.FormatFloat(math.Round(100*float64(r.Num)/float64(r.Den))/100, 'f', -1, 64)
}

// Timestamp is the RTP timestamp of a TAI time in nanoseconds since 1970.
func Timestamp(tai int64) uint32 {
	return uint32(tai/nsPerSecond*clockRate + tai%nsPerSecond*clockRate/nsPerSecond)
}

// Time is the TAI time that an RTP timestamp names. Timestamps repeat every
// 13.26 hours, so it returns the occurrence closest to near.
func Time(timestamp uint32, near int64) int64 {
	second := near - near%nsPerSecond
	ticks := int64(int32(timestamp - Timestamp(second)))
	ns := ticks * nsPerSecond / clockRate
	if ns*clockRate < ticks*nsPerSecond {
		ns++ // round up, so that Timestamp gives the same value back
	}
	return second + ns
}
