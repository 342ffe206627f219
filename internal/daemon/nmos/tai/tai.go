// Package tai has the time stamps of NMOS.
package tai

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/textfile"
)

// knownOffset is TAI less UTC since 2017. It stands in where no time daemon has told the kernel.
const knownOffset = 37 * time.Second

// Time is nanoseconds of TAI since 1970, or the length of a wait.
type Time int64

// Now is the host's time.
func Now() Time { return Of(time.Now()) }

// Of converts a time of the host's wall clock.
func Of(wall time.Time) Time {
	offset := kernelOffset()
	if offset == 0 {
		offset = knownOffset
	}
	return Time(wall.Add(offset).UnixNano())
}

// Kernel is the same moment on CLOCK_TAI, which runs at UTC until the kernel knows the offset.
func (t Time) Kernel() int64 {
	if kernelOffset() == 0 {
		return int64(t) - int64(knownOffset)
	}
	return int64(t)
}

func kernelOffset() time.Duration {
	clock, _ := machine.ReadClock() // a sandbox that forbids the call leaves the offset unknown
	return clock.TAIOffset
}

// Parse reads "seconds:nanoseconds". So "1:5" is 1 s and 5 ns. The sum of two results cannot overflow.
func Parse(text string) (Time, error) {
	before, after, _ := strings.Cut(text, ":")
	seconds, secondsErr := strconv.ParseUint(before, 10, 32)
	nanoseconds, nanosecondsErr := strconv.ParseUint(after, 10, 32)
	if secondsErr != nil || nanosecondsErr != nil || nanoseconds >= uint64(time.Second) {
		return 0, fmt.Errorf("%s is not a time: write seconds:nanoseconds, below 4294967296 and 1000000000", textfile.Excerpt(text))
	}
	return Time(seconds)*Time(time.Second) + Time(nanoseconds), nil
}

func (t Time) String() string {
	return fmt.Sprintf("%d:%d", t/Time(time.Second), t%Time(time.Second))
}
