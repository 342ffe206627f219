package e2e

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// lockedCamera sends video, data and audio. Only their content and their groups differ from another's:
// the source address, the timestamps, the sequence numbers and the SSRC of 0 are the same.
type lockedCamera struct {
	streams []*sdp.Stream
	pattern *sender.Pattern
	video   *sender.Sender
	data    *sender.Data
	audio   *sender.Audio
}

func newLockedCamera(t *testing.T, number sender.Camera) *lockedCamera {
	t.Helper()
	first := 3 * int(number)
	video := liveStream(t, first, 1)
	c := &lockedCamera{pattern: number.Pattern(liveWidth)}
	c.streams = []*sdp.Stream{video, sender.DescribeData(video.Format, first+1, 1), sender.DescribeAudio(stereo24, first+2, 1)}
	var err error
	c.video, err = sender.New(video, 0, c.pattern, 1200)
	testkit.Must(t, err)
	c.data = sender.NewData(c.streams[1], 0, number)
	c.audio, err = sender.NewAudio(c.streams[2], 0, number, 0)
	testkit.Must(t, err)
	c.video.SetSSRC(0)
	c.data.SetSSRC(0)
	c.audio.SetSSRC(0)
	return c
}

// floor sends for some locked cameras, and knows which pictures' packets all left in time.
type floor struct {
	mutex  sync.Mutex
	inTime map[uint64]bool
}

func startFloor(t *testing.T, fd int, cameras []*lockedCamera) *floor {
	f := &floor{inTime: map[uint64]bool{}}
	buffer := make([]byte, 1500)
	index := present()
	repeat(t, func() {
		index++
		inTime := true
		send := func(due int64, next func([]byte) int) {
			time.Sleep(time.Duration(due - grainpool.Now()))
			frame := buffer[:next(buffer)]
			var err error
			if time.Duration(grainpool.Now()-due) < 5*punctual { // a later one would pass for a sender with another clock
				_, err = unix.Write(fd, frame)
			}
			inTime = inTime && err == nil && time.Duration(grainpool.Now()-due) < punctual
		}
		for _, c := range cameras {
			c.video.Begin(index)
			c.data.Begin(index)
			c.audio.Begin(index * samplesInPicture)
			for !c.data.Done() {
				send(liveRate.Time(index), c.data.Next)
			}
		}
		// A packet of each picture goes with each packet of sound, so a picture takes half its period.
		for cameras[0].audio.Index() < (index+1)*samplesInPicture {
			for _, c := range cameras {
				if !c.video.Done() {
					send(c.audio.Due(), c.video.Next)
				}
				send(c.audio.Due(), c.audio.Next)
			}
		}
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.inTime[index] = inTime
	})
	return f
}

// wasPunctualAround reports whether a picture's fate is the daemon's doing alone.
func (f *floor) wasPunctualAround(index uint64) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.inTime[index-2] && f.inTime[index-1] && f.inTime[index] && f.inTime[index+1]
}

// missing stands for a camera where a grain is invalid, or some of the sound is silence.
const missing = -1

// sources has the cameras that a picture's video, data and audio came from.
type sources struct{ video, data, audio int }

func (s sources) camera() (camera sender.Camera, isWhole bool) {
	return sender.Camera(s.video), s.video != missing && s.data == s.video && s.audio == s.video
}

// monitor reads a group's three rings. It fails the test for anything good that is not exactly one camera's.
type monitor struct {
	cameras []*lockedCamera
	video   *grainpool.Reader
	data    *grainpool.Reader
	audio   *grainpool.AudioReader
	seen    map[uint64]sources
	next    uint64
}

func newMonitor(t *testing.T, domain string, document *status.Document, group string, cameras []*lockedCamera) *monitor {
	t.Helper()
	flow := func(media string) status.Flow {
		return document.Flows[slices.IndexFunc(document.Flows, func(f status.Flow) bool { return f.Group == group && f.Media == media })]
	}
	return &monitor{
		cameras: cameras,
		video:   openFlow(t, domain, flow("video")),
		data:    openEssence(t, domain, flow("data"), (*grainpool.Domain).OpenData),
		audio:   openEssence(t, domain, flow("audio"), (*grainpool.Domain).OpenAudio),
		seen:    map[uint64]sources{},
	}
}

// watch reads those pictures from first until end that it has not read yet, and waits for them.
func (m *monitor) watch(t *testing.T, first, end uint64) {
	t.Helper()
	const wait = time.Second
	for m.next = max(m.next, first); m.next < end; m.next++ {
		index := m.next
		s := sources{missing, missing, m.listen(t, index, wait)}
		if grain, err := m.video.Read(index, wait); isOffered(t, err) {
			s.video = m.identify(t, "the picture", func(c *lockedCamera) bool { return c.pattern.Matches(index, grain.Payload, liveRows, false) })
		}
		if grain, err := m.data.Read(index, wait); isOffered(t, err) {
			s.data = m.identify(t, "the data", func(c *lockedCamera) bool { return bytes.Equal(grain.Payload, c.data.Grain(index)) })
		}
		m.seen[index] = s
	}
}

func isOffered(t *testing.T, err error) bool {
	t.Helper()
	if !errors.Is(err, grainpool.ErrInvalid) {
		testkit.Must(t, err)
	}
	return err == nil
}

func (m *monitor) identify(t *testing.T, what string, isFrom func(*lockedCamera) bool) int {
	t.Helper()
	camera := slices.IndexFunc(m.cameras, isFrom)
	if camera < 0 {
		t.Fatalf("%s at %d was offered as good, and is no camera's", what, m.next)
	}
	return camera
}

// listen returns the camera that all the samples of a picture came from.
func (m *monitor) listen(t *testing.T, picture uint64, wait time.Duration) int {
	t.Helper()
	heard := map[int]bool{}
	sample := make([]float32, stereo24.Channels)
	for index := picture * samplesInPicture; index < (picture+1)*samplesInPicture; index++ {
		testkit.Must(t, m.audio.Read(index, sample, wait))
		if isSilent(sample) {
			heard[missing] = true
			continue
		}
		heard[m.identify(t, "a sample", func(c *lockedCamera) bool {
			return isSampleOf(sender.Camera(slices.Index(m.cameras, c)), c.streams[2], index, sample)
		})] = true
	}
	for camera := range heard {
		if len(heard) == 1 {
			return camera
		}
	}
	return missing
}
