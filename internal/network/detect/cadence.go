package detect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ingestd/ingestd/st2110"
)

const (
	ticksPerSecond = 90000
	// A capture's clock may be on UTC, which is behind TAI.
	sameClock, utcOffset = int64(time.Second), int64(37 * time.Second)
)

// cadence has the steps between the timestamps of pictures.
type cadence struct {
	steps tally[int64]
	// standard is set by what only an ST 2110 sender does: it stamps with the time of day, or extends its sequence numbers.
	standard bool
}

func (c *cadence) add(p, newest *packet) {
	step := p.ticksSince(newest)
	if step > 0 {
		c.steps.add(step)
	}
	if !c.standard {
		ahead := st2110.Time(p.stamp, p.at) - p.at
		c.standard = p.extended != 0 || abs(ahead) < sameClock || abs(ahead-utcOffset) < sameClock
	}
}

// fields watches how the two fields of a frame are stamped.
type fields struct {
	packets, ofSecond uint64
	// These count the changes from the first field to the second.
	sharedStamps, ownStamps uint64
}

func (f *fields) count(field int) {
	f.packets++
	f.ofSecond += uint64(field)
}

func (f *fields) step(from, to int, ticks int64) {
	switch {
	case from != 0 || to != 1:
	case ticks == 0:
		f.sharedStamps++
	default:
		f.ownStamps++
	}
}

func (f *fields) areTwo() bool { return f.ofSecond > 0 && 10*f.ofSecond >= f.packets }

func (f *fields) shareStamps() bool { return f.sharedStamps > f.ownStamps }

// describe gives a stream its frame rate and scan.
func (c *cadence) describe(s *Stream, f *fields) {
	stepsPerFrame := 1.0
	if f.areTwo() {
		s.Format.Scan = st2110.Interlaced
		if !f.shareStamps() {
			stepsPerFrame = 2
		}
	}
	if len(c.steps) == 0 {
		s.refuse("its packets have only one timestamp, so they show no frame rate; capture for longer")
		return
	}
	step, doubt, steady := c.meanStep()
	rate, sure := rateOf(stepsPerFrame*step, stepsPerFrame*doubt)
	s.Format.Rate = rate
	switch {
	case rate == st2110.Rate{}:
		s.refuse("its timestamps give no frame rate from 1/10 to 1000")
	case !steady:
		s.guess("rate")
		s.note("Its timestamps do not advance evenly, or its frame rate changes.")
	case !sure:
		s.guess("rate")
	}
}

// chooseScan decides for fields that share a timestamp. ST 2110 means PsF by that, but FFmpeg sends interlace so.
func (c *cadence) chooseScan(s *Stream, f *fields) {
	if !f.areTwo() || !f.shareStamps() {
		return
	}
	s.guess("interlace", "segmented")
	if c.standard {
		s.Format.Scan = st2110.Segmented
		s.note("Both fields have one timestamp, which means PsF. If it is interlaced, remove \"segmented\" from the SDP.")
	} else {
		s.note("Both fields have one timestamp, as in FFmpeg's interlace. If it is PsF, add \"segmented\" to the SDP.")
	}
}

// meanStep passes over the steps across lost pictures, and jumps. doubt is how far the mean can be out.
func (c *cadence) meanStep() (mean, doubt float64, steady bool) {
	steps := slices.SortedFunc(slices.Values(c.steps), func(a, b vote[int64]) int { return cmp.Compare(a.value, b.value) })
	total := c.steps.total()
	var usual int64
	var below uint64
	for _, step := range steps {
		usual = step.value
		below += step.count
		if 4*below >= total {
			break
		}
	}
	steps = slices.DeleteFunc(steps, func(step vote[int64]) bool { return 8*abs(step.value-usual) > usual })
	var sum float64
	for _, step := range steps {
		sum += float64(step.value) * float64(step.count)
	}
	count := tally[int64](steps).total()
	spread := steps[len(steps)-1].value - steps[0].value
	// A sender rounds each timestamp down. Within an unbroken row of steps those errors cancel.
	rows := 1 + total - count
	return sum / float64(count), float64(max(spread, 1)) * float64(min(rows, count)) / float64(count), 4*count >= 3*total
}

// rateOf snaps the ticks of a frame to a whole rate, or to one of the usual rates over 1001.
func rateOf(ticks, doubt float64) (_ st2110.Rate, sure bool) {
	whole := int64(math.Round(ticksPerSecond / ticks))
	candidates := []st2110.Rate{{Num: whole, Den: 1}}
	if whole%6 == 0 && whole >= 24 {
		candidates = append(candidates, st2110.Rate{Num: 1000 * whole, Den: 1001})
	}
	miss := func(r st2110.Rate) float64 { return math.Abs(ticksPerSecond*float64(r.Den)/float64(r.Num) - ticks) }
	slices.SortStableFunc(candidates, func(a, b st2110.Rate) int { return cmp.Compare(miss(a), miss(b)) })
	text := candidates[0].String()
	sure = len(candidates) == 1 || miss(candidates[1]) >= doubt
	if miss(candidates[0]) > max(doubt, 1) {
		text = fmt.Sprintf("%d/%.0f", ticksPerSecond, ticks)
		sure = ticks == math.Round(ticks)
	}
	rate, err := st2110.ParseRate(text)
	if err != nil {
		return st2110.Rate{}, false
	}
	return rate, sure
}
