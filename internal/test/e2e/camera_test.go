package e2e

import (
	"encoding/binary"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// Live pictures are small, so that a busy machine carries them.
	liveFormat = "128x72p25"
	liveWidth  = 128
	liveRows   = 72
	// punctual is how late a packet may leave before its picture's fate is the sender's fault.
	punctual = 40 * time.Millisecond
)

var (
	livePattern = sender.NewPattern(liveWidth)
	liveRate    = grainpool.Rate{Num: 25, Den: 1}
)

func present() uint64 { return liveRate.Index(grainpool.Now()) }

// liveStream is stream number n, each with groups of its own.
func liveStream(t *testing.T, n, legs int) *sdp.Stream {
	t.Helper()
	format, err := sender.ParseFormat(liveFormat)
	testkit.Must(t, err)
	return sender.Describe(format, n, legs)
}

// shot is what a camera sends.
type shot struct {
	stream *sdp.Stream
	// frameSize is the length that a trailer brings each frame to.
	frameSize int
	vlan      int
	// stampShift is added to the timestamps, which are otherwise the host's TAI.
	stampShift uint32
}

// camera sends the picture of each index at that index's time.
type camera struct {
	mutex  sync.Mutex
	inTime map[uint64]bool
}

func startCamera(t *testing.T, n testkit.Namespace, link string, s shot) *camera {
	t.Helper()
	return startCameraOn(t, rawSocket(t, n, link, 0), s)
}

func startCameraOn(t *testing.T, fd int, s shot) *camera {
	t.Helper()
	packets, err := sender.New(s.stream, 0, livePattern, 1200)
	testkit.Must(t, err)
	c, buffer := &camera{inTime: map[uint64]bool{}}, make([]byte, max(1500, s.frameSize))
	index := present()
	repeat(t, func() {
		index = max(index+1, present())
		due, whole := liveRate.Time(index), true
		packets.Begin(index)
		// A picture takes half its period, so that a kill can fall inside it.
		for count := 0; !packets.Done(); count++ {
			time.Sleep(time.Duration(due-grainpool.Now()) + time.Duration(count/5)*5*time.Millisecond)
			if time.Duration(grainpool.Now()-due) > 5*punctual {
				return // so late that it would pass for a sender with another clock
			}
			frame := buffer[:max(packets.Next(buffer), s.frameSize)]
			const stampAt = 46
			binary.BigEndian.PutUint32(frame[stampAt:], binary.BigEndian.Uint32(frame[stampAt:])+s.stampShift)
			_, err := unix.Write(fd, tagged(frame, s.vlan))
			whole = whole && err == nil
		}
		c.mutex.Lock()
		c.inTime[index] = whole && time.Duration(grainpool.Now()-due) < punctual
		c.mutex.Unlock()
	})
	return c
}

func (c *camera) sentInTime(index uint64) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.inTime[index]
}
