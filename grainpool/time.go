package grainpool

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/unix"
)

const nsPerSecond = 1_000_000_000

// Rate is a number of grains a second. Both parts are from 1 to 2^32.
type Rate struct{ Num, Den int64 }

func (r Rate) valid() bool {
	return r.Num > 0 && r.Den > 0 && r.Num <= 1<<32 && r.Den <= 1<<32
}

// Index returns the grain nearest to a TAI time in nanoseconds, as MXL rounds it.
func (r Rate) Index(tai int64) uint64 {
	return mulAddDiv(uint64(max(tai, 0)), uint64(r.Num), uint64(r.Den)*nsPerSecond/2, uint64(r.Den)*nsPerSecond)
}

// Time returns the TAI time of a grain, in nanoseconds.
func (r Rate) Time(index uint64) int64 {
	return int64(mulAddDiv(index, uint64(r.Den)*nsPerSecond, uint64(r.Num)/2, uint64(r.Num)))
}

// mulAddDiv is (a*b + c) / d with 128 bits in between. It saturates at 2^63-1.
func mulAddDiv(a, b, c, d uint64) uint64 {
	const most = 1<<63 - 1
	high, low := bits.Mul64(a, b)
	low, carry := bits.Add64(low, c, 0)
	if high += carry; high >= d {
		return most
	}
	quotient, _ := bits.Div64(high, low, d)
	return min(quotient, most)
}

// Now is the host's TAI time in nanoseconds. It equals UTC until a time daemon sets the offset.
func Now() int64 {
	var now unix.Timespec
	// It never blocks, so the Go scheduler need not hear of it. It fails only for an unknown clock.
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_TAI, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}
