package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// samplesInPicture is that of liveRate at 48 kHz.
const samplesInPicture = 1920

var (
	stereo24     = st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}
	socketedPort = []string{redPort + ", driver: af_packet"}
)

// essence is studio.flow for any media, with the ring that the domain gives.
func (s *studio) essence(t *testing.T, name string, stream *sdp.Stream) string {
	t.Helper()
	testkit.Write(t, s.dir, name+".sdp", string(sender.SDP(stream)))
	return fmt.Sprintf("name: %s, sdp: %[1]s.sdp", name)
}

func TestReadersOfSoundAndDataOutlastAKill(t *testing.T) {
	s := newStudio(t)
	sound := sender.DescribeAudio(stereo24, 0, 1)
	data := sender.DescribeData(liveStream(t, 1, 1).Format, 1, 1)
	s.configure(t, socketedPort, s.essence(t, "mic", sound), s.essence(t, "anc", data))
	d := s.start(t)
	wire := rawSocket(t, s.outside, "red", 0)
	startMicrophone(t, wire, sound, 0)
	startInserter(t, wire, sender.NewData(data, 0, 0))

	var newestSample, newestGrain uint64
	flows := d.Status().Flows
	ear := startEar(t, s.domain, flows[0], func(index uint64, sample []float32) error {
		if isSampleOf(0, sound, index, sample) {
			newestSample = index
		} else if !isSilent(sample) {
			return fmt.Errorf("%v is neither what was sent nor silence", sample)
		}
		return nil
	})
	reader := startDataReader(t, s.domain, flows[1], sender.NewData(data, 0, 0), &newestGrain)
	awaitBoth := func(picture uint64) {
		ear.await(t, "sound", func() bool { return newestSample > picture*samplesInPicture })
		reader.await(t, "data", func() bool { return newestGrain > picture })
	}
	// The rings fill first, so that there is old sound for the gap to bring back.
	awaitBoth(present() + 12)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		d.Stop(signal)
		d = s.start(t)
		awaitBoth(present() + 6)
	}
}

func TestAReloadPutsOtherSoundBeforeTheSameReader(t *testing.T) {
	s := newStudio(t)
	stereo16 := stereo24
	stereo16.Encoding = st2110.L16
	sources := []*sdp.Stream{sender.DescribeAudio(stereo24, 0, 1), sender.DescribeAudio(stereo16, 1, 1)}
	s.configure(t, socketedPort, s.essence(t, "mic", sources[0]))
	d := s.start(t)
	wire := rawSocket(t, s.outside, "red", 0)
	startMicrophone(t, wire, sources[0], 0)
	startMicrophone(t, wire, sources[1], 1)

	var heard [2]int
	before := d.Status().Flows[0]
	ear := startEar(t, s.domain, before, func(index uint64, sample []float32) error {
		switch {
		case isSampleOf(0, sources[0], index, sample) && heard[1] == 0:
			heard[0]++
		case isSampleOf(1, sources[1], index, sample):
			heard[1]++
		case !isSilent(sample):
			return fmt.Errorf("%v is wrong after %v samples of the two sources", sample, heard)
		}
		return nil
	})
	ear.await(t, "the first source", func() bool { return heard[0] > 4800 })
	s.essence(t, "mic", sources[1])
	s.mustReload(t, "changed mic\n0 unchanged\n")
	ear.await(t, "the second source", func() bool { return heard[1] > 9600 })
	if after := d.Status().Flows[0]; after.ID != before.ID || after.Format != "L16/48000/2" {
		t.Errorf("%+v", after)
	}
}

// programme is a camera's picture, sound and data.
type programme struct {
	streams []*sdp.Stream // the video, the data, and then each sound
	video   *sender.Sender
	data    *sender.Data
	sounds  []*sender.Audio
}

// newProgramme gives its streams the numbers from first on.
func newProgramme(t *testing.T, first, sounds int) *programme {
	t.Helper()
	video := liveStream(t, first, 1)
	p := &programme{streams: []*sdp.Stream{video, sender.DescribeData(video.Format, first+1, 1)}}
	var err error
	p.video, err = sender.New(video, 0, livePattern, 1200)
	testkit.Must(t, err)
	p.data = sender.NewData(p.streams[1], 0, 0)
	for i := range sounds {
		stream := sender.DescribeAudio(stereo24, first+2+i, 1)
		sound, err := sender.NewAudio(stream, 0, sender.Camera(i), 0)
		testkit.Must(t, err)
		p.streams = append(p.streams, stream)
		p.sounds = append(p.sounds, sound)
	}
	return p
}

// picture returns the frames of a picture and of its data, each at the picture's time on the sender's clock.
func (p *programme) picture(index uint64) (records []record) {
	at := time.Unix(0, liveRate.Time(index))
	buffer := make([]byte, 1500)
	for p.data.Begin(index); !p.data.Done(); {
		records = append(records, record{slices.Clone(buffer[:p.data.Next(buffer)]), at})
	}
	for p.video.Begin(index); !p.video.Done(); {
		records = append(records, record{slices.Clone(buffer[:p.video.Next(buffer)]), at})
	}
	return records
}

// sound is picture for so many packets of each sound.
func (p *programme) sound(first uint64, packets int) (records []record) {
	buffer := make([]byte, 1500)
	for _, sound := range p.sounds {
		sound.Begin(first)
		for range packets {
			at := time.Unix(0, sound.Due())
			records = append(records, record{slices.Clone(buffer[:sound.Next(buffer)]), at})
		}
	}
	return records
}

func TestAGroupOffTheHostsClockStaysInStep(t *testing.T) {
	const first, pictures = 45_000_000_000, 20
	for name, c := range map[string]struct {
		hostAhead  time.Duration
		soundLeads int // pictures by which it starts before the video
	}{
		"a host on UTC":                {-37 * time.Second, 0},
		"just under half a picture":    {1234*time.Second + 19*time.Millisecond, 0},
		"just over half a picture":     {1234*time.Second + 21*time.Millisecond, 0},
		"sound that starts first":      {-500*time.Second - 13*time.Millisecond, 5},
		"past a wrap of the video's":   {9*time.Hour + 7*time.Millisecond, 0},
		"past a wrap of both, and off": {-30*time.Hour + 31*time.Millisecond, 5},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgramme(t, 0, 1)
			records := p.sound(uint64(first-c.soundLeads)*samplesInPicture, (pictures+c.soundLeads)*40)
			for index := range uint64(pictures) {
				records = append(records, p.picture(first+index)...)
			}
			slices.SortStableFunc(records, func(a, b record) int { return a.at.Compare(b.at) })
			for i := range records {
				records[i].at = records[i].at.Add(c.hostAhead)
			}
			var sdps []string
			for _, stream := range p.streams {
				sdps = append(sdps, string(sender.SDP(stream)))
			}
			flows, domain := replayAny(t, writeCapture(t, records), sdps, "--group", "cam")

			video, data := goodGrains(t, domain, flows[0]), goodGrains(t, domain, flows[1])
			ring := readSoundFile(t, domain, flows[2])
			if len(video) != 5 || len(data) != 5 || flows[0].Clock.Source != "host" {
				t.Fatalf("the rings hold %d pictures and %d grains of data: %+v", len(video), len(data), flows)
			}
			for i, grain := range video {
				picture := uint64(first + pictures - len(video) + i)
				if !livePattern.Matches(picture, grain.payload, liveRows, false) {
					t.Fatalf("grain %d is not picture %d", grain.index, picture)
				}
				if data[i].index != grain.index || !bytes.Equal(data[i].payload, p.data.Grain(picture)) {
					t.Errorf("the picture is at %d, and its data is not: %d", grain.index, data[i].index)
				}
			}
			if end := (video[4].index + 1) * samplesInPicture; ring.head != end {
				t.Errorf("the sound ends %d samples after the last picture", int64(ring.head-end))
			}
			var want []byte
			for index := uint64(first+pictures-5) * samplesInPicture; index < (first+pictures)*samplesInPicture; index++ {
				want, _ = binary.Append(want, binary.LittleEndian, []float32{ // it fails only for other types
					sender.Camera(0).Sample(st2110.L24, index, 0), sender.Camera(0).Sample(st2110.L24, index, 1),
				})
			}
			checkEqual(t, ring.last(5*samplesInPicture), want)
		})
	}
}

func TestThirtySevenCamerasWithSoundAndDataFitOneDaemon(t *testing.T) {
	const cameras, sounds = 37, 4
	s := newStudio(t)
	var programmes []*programme
	var keys []string
	for n := range cameras {
		p := newProgramme(t, len(keys), sounds)
		programmes = append(programmes, p)
		for i, stream := range p.streams {
			keys = append(keys, fmt.Sprintf("%s, group: cam%d", s.essence(t, fmt.Sprintf("cam%d-%d", n, i), stream), n))
		}
	}
	s.configure(t, socketedPort, keys...)
	document := s.start(t).Status()
	if m := document.Memseg; m.Flows != cameras || m.Free != m.Limit-m.EAL-cameras || len(document.Flows) != cameras*(2+sounds) {
		t.Fatalf("%d flows have the budget %+v", len(document.Flows), m)
	}

	// The cameras take turns, so that a slow machine carries them.
	wire := rawSocket(t, s.outside, "red", 0)
	for n, p := range programmes {
		flows := document.Flows[n*len(p.streams):][:len(p.streams)]
		for i, flow := range flows {
			if (flow.Registrations > 0) != (i == 0) {
				t.Errorf("%s has %d registrations", flow.Name, flow.Registrations)
			}
		}
		p.checkOnAir(t, wire, s.domain, flows)
	}
}

// checkOnAir sends a moment of the programme, as often as it takes for each flow to show it.
func (p *programme) checkOnAir(t *testing.T, wire int, domain string, flows []status.Flow) {
	t.Helper()
	const wait = 100 * time.Millisecond
	video := openFlow(t, domain, flows[0])
	data := openEssence(t, domain, flows[1], (*grainpool.Domain).OpenData)
	var sounds []*grainpool.AudioReader
	for _, flow := range flows[2:] {
		sounds = append(sounds, openEssence(t, domain, flow, (*grainpool.Domain).OpenAudio))
	}
	shown := make([]bool, len(flows))
	testkit.Eventually(t, "each flow of "+flows[0].Group, func() bool {
		index := present()
		first := p.sounds[0].Rate.Index(grainpool.Now())
		// Only the picture before shows a data grain to be whole.
		for _, r := range slices.Concat(p.picture(index-1), p.picture(index), p.sound(first, 8)) {
			_, _ = unix.Write(wire, r.frame) // a frame that is refused is a lost packet
		}
		sample := make([]float32, 2)
		for i, sound := range sounds {
			shown[2+i] = shown[2+i] || sound.Read(first, sample, wait) == nil && isSampleOf(sender.Camera(i), p.streams[2+i], first, sample)
		}
		grain, err := video.Read(index, wait)
		shown[0] = shown[0] || err == nil && livePattern.Matches(index, grain.Payload, liveRows, false)
		grain, err = data.Read(index, wait)
		shown[1] = shown[1] || err == nil && bytes.Equal(grain.Payload, p.data.Grain(index))
		return !slices.Contains(shown, false)
	})
}
