package engine_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	ms = int64(time.Millisecond)
	// startTime is on the grid of every rate.
	startTime  = 1_800_000 * 1001 * 1e9
	ringGrains = 128
	channels   = 2
	maxSkew    = 50 * time.Millisecond
)

var sampleRate = grainpool.Rate{Num: 48000, Den: 1}

// source is a camera with video, audio and data. All have SSRC 0, and start at one sequence number.
type source struct {
	camera   sender.Camera
	legs     int
	encoding st2110.Encoding
	// groups numbers its addresses, and host its source address.
	groups int
	host   byte
	// delay is that of its earlier leg, and skew how much later the second is.
	delay, skew int64
	// ahead is how far its clock is from the host's.
	ahead int64
	// It sends nothing that is due before from, or from until on. An until of 0 is never.
	from, until int64
	// loses picks the packets that do not arrive.
	loses func(media sdp.Media, leg int, due int64) bool
}

func (s source) streams(format st2110.Format) []*sdp.Stream {
	sound := st2110.AudioFormat{Encoding: cmp.Or(s.encoding, st2110.L24), SampleRate: 48000, Channels: channels}
	n := 3 * s.groups
	streams := []*sdp.Stream{sender.Describe(format, n, s.legs), sender.DescribeAudio(sound, n+1, s.legs), sender.DescribeData(format, n+2, s.legs)}
	for _, stream := range streams {
		for i := range stream.Legs {
			stream.Legs[i].Sources = []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, 1 + 2*s.host + byte(i)})}
		}
	}
	return streams
}

type timedFrame struct {
	at    int64
	bytes []byte
}

// studio has a group of three flows, on cores that the test polls by a clock of its own.
type studio struct {
	t      *testing.T
	format st2110.Format
	// Interlace has two grains in a frame.
	frameRate, grainRate grainpool.Rate

	flows       [3]engine.Flow
	assignments []engine.Assignment
	video, data *grainpool.Reader
	audio       *grainpool.AudioReader

	// startFaults is what faults gave once the first source was on air.
	startFaults string

	cores  []*engine.Core
	inputs []*engine.Input
	wire   []timedFrame
	burst  []rx.Frame
	now    int64
	// The cores do not poll for so long from a time.
	stallAt, stall int64
}

func newStudio(t *testing.T, formatName string, conceal bool) *studio {
	format, err := sender.ParseFormat(formatName)
	testkit.Must(t, err)
	timing := grainpool.Video{FrameRate: grainpool.Rate(format.Rate), Interlaced: format.Scan == st2110.Interlaced}
	s := &studio{t: t, format: format, frameRate: timing.FrameRate, grainRate: timing.GrainRate(), now: startTime}
	permit := unmanaged.NewPermit()
	for range 2 {
		queue := rx.NewQueue(permit, func() ([]rx.Frame, int64) { return s.burst, s.now })
		input := engine.NewInput(permit, queue, 0, nil)
		s.inputs = append(s.inputs, input)
		s.cores = append(s.cores, engine.NewCore(permit, new(unmanaged.Thread), []*engine.Input{input}, false))
	}
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	create := func(id byte, spec grainpool.Spec) *grainpool.Writer {
		spec.ID, spec.Label, spec.Layout = uuid.UUID{id}, "test", grainpool.Pool
		writer, err := domain.Create(spec)
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, writer.Close()) })
		return writer
	}
	groups := []*rtp.Group{rtp.NewGroup(90000, s.frameRate), rtp.NewGroup(48000, grainpool.Rate{}), rtp.NewGroup(90000, grainpool.Rate{})}
	rtp.Tie(groups)

	layout, err := pixels.NewLayout(pixels.Kernels()[0], format, false)
	testkit.Must(t, err)
	rows := format.Height * int(s.frameRate.Num*s.grainRate.Den) / int(s.grainRate.Num*s.frameRate.Den)
	s.flows[sdp.Video].Video, err = video.NewFlow(video.FlowConfig{
		Writer: create(1, grainpool.Spec{Video: timing, Slices: rows, SliceSize: layout.Stride, Grains: ringGrains}),
		Permit: permit, Format: format, Layout: layout, Grains: ringGrains, SliceRows: 2, Group: groups[sdp.Video],
		Conceal: conceal, MaxConceal: time.Second, MaxSkew: maxSkew, MaxFrame: 1500,
	})
	testkit.Must(t, err)
	s.flows[sdp.Audio].Audio, err = audio.NewFlow(audio.FlowConfig{
		Writer:     create(2, grainpool.Spec{Audio: grainpool.Audio{SampleRate: 48000, Channels: channels, Length: 1 << 18}}),
		SampleRate: 48000, Channels: channels, MaxFrame: 1500, Group: groups[sdp.Audio],
	})
	testkit.Must(t, err)
	timing.MediaType = grainpool.MediaData
	s.flows[sdp.Data].Ancillary, err = ancillary.NewFlow(ancillary.FlowConfig{
		Writer: create(3, grainpool.Spec{Video: timing, Slices: grainpool.DataGrainSize, SliceSize: 1, Grains: ringGrains}),
		Grains: ringGrains, Rate: format.Rate, Interlaced: timing.Interlaced, MaxSkew: maxSkew, MaxFrame: 1500, Group: groups[sdp.Data],
	})
	testkit.Must(t, err)

	var errs [3]error
	s.video, errs[0] = domain.Open(uuid.UUID{1})
	s.audio, errs[1] = domain.OpenAudio(uuid.UUID{2})
	s.data, errs[2] = domain.OpenData(uuid.UUID{3})
	testkit.Must(t, errors.Join(errs[:]...))
	t.Cleanup(func() { testkit.Must(t, errors.Join(s.video.Close(), s.audio.Close(), s.data.Close())) })
	return s
}

// send puts on the wire what a source sends for a time from the start.
func (s *studio) send(from source, duration int64) {
	streams := from.streams(s.format)
	for leg := range from.legs {
		put := func(media sdp.Media, ownTime int64, next func([]byte) int) {
			frame := make([]byte, 512)
			frame = frame[:next(frame)]
			due := ownTime - from.ahead
			if due >= from.from && (from.until == 0 || due < from.until) && (from.loses == nil || !from.loses(media, leg, due)) {
				s.wire = append(s.wire, timedFrame{due + from.delay + int64(leg)*from.skew, frame})
			}
		}
		pictures, err := sender.New(streams[sdp.Video], leg, from.camera.Pattern(s.format.Width), 240)
		testkit.Must(s.t, err)
		sound, err := sender.NewAudio(streams[sdp.Audio], leg, from.camera, 0)
		testkit.Must(s.t, err)
		data := sender.NewData(streams[sdp.Data], leg, from.camera)
		pictures.SetSSRC(0)
		sound.SetSSRC(0)
		data.SetSSRC(0)

		start, end := startTime+from.ahead, startTime+from.ahead+duration
		for index := s.grainRate.Index(start) + 2; s.grainRate.Time(index) < end; index++ {
			pictures.Begin(index)
			packets := int64(pictures.Packets())
			for i := int64(0); !pictures.Done(); i++ {
				put(sdp.Video, s.grainRate.Time(index)+s.grainRate.Time(1)*i*24/25/packets, pictures.Next)
			}
			for data.Begin(index); !data.Done(); {
				put(sdp.Data, s.grainRate.Time(index)+ms/2, data.Next)
			}
		}
		// Each camera cuts its packets at other samples, and none at a picture's first.
		for sound.Begin(sampleRate.Index(start+60*ms) + 7 + 11*uint64(from.camera)); sound.Due() < end; {
			put(sdp.Audio, sound.Due(), sound.Next)
		}
	}
	slices.SortStableFunc(s.wire, func(a, b timedFrame) int { return cmp.Compare(a.at, b.at) })
}

// step lets half a millisecond pass. Each core sees every frame, as if it had been handed on.
func (s *studio) step() {
	s.now += ms / 2
	if s.now == s.stallAt {
		s.now += s.stall
	}
	for more := true; more; {
		s.burst = nil
		for ; len(s.wire) > 0 && s.wire[0].at <= s.now && len(s.burst) < rx.BurstSize; s.wire = s.wire[1:] {
			frame := s.wire[0].bytes
			s.burst = append(s.burst, rx.Frame{Data: &frame[0], Length: uint32(len(frame))})
		}
		more = len(s.burst) > 0
		for _, core := range s.cores {
			core.Poll()
			more = more || core.HasWork()
		}
	}
}

func (s *studio) runUntil(at int64) {
	for s.now < at {
		s.step()
	}
}

func (s *studio) connections(to source, core int) (all []engine.Assignment) {
	streams := to.streams(s.format)
	var connections [3]engine.Connection
	var errs [3]error
	connections[0].Video, errs[0] = s.flows[0].Video.NewConnection(streams[0])
	connections[1].Audio, errs[1] = s.flows[1].Audio.NewConnection(streams[1], maxSkew)
	connections[2].Ancillary, errs[2] = s.flows[2].Ancillary.NewConnection(streams[2])
	testkit.Must(s.t, errors.Join(errs[:]...))
	for _, c := range connections {
		all = append(all, engine.Assignment{Connection: c, Inputs: make([]int, to.legs), Core: core})
	}
	return all
}

func (s *studio) assign(assignments []engine.Assignment) {
	s.assignments = assignments
	for i, core := range s.cores {
		testkit.Must(s.t, core.Assign(i, assignments))
	}
}

// take does what the host does, for all three flows, and returns the time of the cut. An at of 0 is now.
func (s *studio) take(to source, core int, at int64) (cut int64) {
	s.t.Helper()
	next := s.connections(to, core)
	gated := slices.Clone(s.assignments)
	var gates []*engine.Gate
	for i := range gated {
		config := engine.GateConfig{From: gated[i], To: next[i], Grid: s.frameRate, Leader: gated[0].Gate}
		if sdp.Media(i) == sdp.Video {
			const bytesPerPixel = 2.8 // with the headers of small packets
			config.BytesPerSecond = bytesPerPixel * float64(s.format.Width*s.format.Height*to.legs) / time.Duration(s.frames(1)).Seconds()
		}
		gated[i].Gate = engine.NewGate(config)
		gates = append(gates, gated[i].Gate)
	}
	s.assign(gated)
	await := func(holds func(*engine.Gate) bool, limit int64) {
		for s.now < limit && slices.ContainsFunc(gates, func(g *engine.Gate) bool { return !holds(g) }) {
			s.step()
		}
	}
	if at == 0 {
		await((*engine.Gate).IsReady, s.now+int64(engine.SilenceWait))
	}
	s.runUntil(at - 100*ms)
	for _, g := range gates {
		g.ClaimQueue()
	}
	testkit.Must(s.t, engine.Cut(s.cores, gates, at))
	cut = gates[0].CutAt()
	await((*engine.Gate).IsDone, cut+int64(engine.LongestCut)+5*ms)
	for i, g := range gates {
		if !g.IsDone() || g.CutAt() != cut {
			s.t.Fatalf("the %s gate: done is %t, and its cut %d ns from the video's", sdp.Media(i), g.IsDone(), g.CutAt()-cut)
		}
	}
	s.assign(next)
	return cut
}

// shown is a source, and its index less the ring's.
type shown struct {
	source
	shift int64
}

// identify finds the picture of a source that a grain holds.
func (s *studio) identify(index uint64, from source) shown {
	s.t.Helper()
	for late := int64(-8); late <= 8; late++ {
		guess := shown{from, int64(s.grainRate.Index(s.grainRate.Time(index)+from.ahead)) - int64(index) - late}
		if s.whyNotPicture(index, guess) == nil {
			return guess
		}
	}
	s.t.Fatalf("the grain %d ms from the start holds no picture of camera %d: %s", (s.grainRate.Time(index)-startTime)/ms, from.camera, s.describe())
	return shown{}
}

func (s *studio) whyNotPicture(index uint64, want shown) error {
	grain, err := s.video.Read(index, 0)
	if err == nil && !want.camera.Pattern(s.format.Width).Matches(index+uint64(want.shift), grain.Payload, grain.Slices, false) {
		return errors.New("it is another picture")
	}
	return err
}

func (s *studio) whyNotData(index uint64, want shown) error {
	grain, err := s.data.Read(index, 0)
	if err == nil && !bytes.Equal(grain.Payload, sender.NewData(sender.DescribeData(s.format, 0, 1), 0, want.camera).Grain(index+uint64(want.shift))) {
		return errors.New("it is other data")
	}
	return err
}

// want checks that between two times of frames, all three rings hold a source, without a gap and in step.
func (s *studio) want(from, to int64, want shown) {
	s.t.Helper()
	for index := s.grainRate.Index(from); index < s.grainRate.Index(to); index++ {
		if picture, data := s.whyNotPicture(index, want), s.whyNotData(index, want); picture != nil || data != nil {
			s.t.Fatalf("camera %d, grain %d of %d: video: %v; data: %v\n%s",
				want.camera, index-s.grainRate.Index(from), s.grainRate.Index(to)-s.grainRate.Index(from), picture, data, s.describe())
		}
	}
	shift := int64(sampleRate.Index(s.grainRate.Time(uint64(rtp.Abs(want.shift)))))
	if want.shift < 0 {
		shift = -shift
	}
	s.wantSound(from, to, func(index uint64, channel int) float32 {
		return want.camera.Sample(want.encoding, index+uint64(shift), channel)
	})
}

func (s *studio) wantSound(from, to int64, sample func(index uint64, channel int) float32) {
	s.t.Helper()
	first := sampleRate.Index(from)
	count := int(sampleRate.Index(to) - first)
	samples := make([]float32, count*channels)
	testkit.Must(s.t, s.audio.Read(first, samples, 0))
	for i, got := range samples {
		if want := sample(first+uint64(i%count), i/count); got != want {
			s.t.Fatalf("sample %d of %d is %g, want %g\n%s", i%count, count, got, want, s.describe())
		}
	}
}

func (s *studio) stats() (stats engine.FlowStats) {
	for _, f := range s.flows {
		f.Sample(&stats)
	}
	return stats
}

// faults gives the counters that a clean take must leave as they are.
func (s *studio) faults() (text string) {
	all := s.stats()
	for media, stats := range []rtp.Stats{all.Video.Stats, all.Audio.Stats, all.Ancillary.Stats} {
		text += fmt.Sprintf("%s: lost %d, discarded %d, late %d, of another sender %d; ",
			sdp.Media(media), stats.Lost, stats.Discarded.Count, stats.Dropped[rtp.Late].Count, stats.Dropped[rtp.OtherSender].Count)
	}
	v, d := all.Video, all.Ancillary
	return text + fmt.Sprintf("damaged %d and %d, missed %d and %d, withdrawn %d and %d", v.Damaged, d.Damaged, v.Missed, d.Missed, v.Withdrawn, d.Withdrawn)
}

func (s *studio) describe() string {
	return fmt.Sprintf("before: %s\nafter:  %s", s.startFaults, s.faults())
}
