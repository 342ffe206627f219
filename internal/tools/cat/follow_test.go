package cat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const (
	keySide = 256
	black   = 16
)

// keySpec is 50 pictures a second of a byte for each pixel.
func keySpec(grains int) grainpool.Spec {
	video := grainpool.Video{MediaType: grainpool.MediaRaw, Width: keySide, Height: keySide, FrameRate: grainpool.Rate{Num: 50, Den: 1}, Sampling: "KEY", Depth: 8}
	return grainpool.Spec{Video: video, Slices: keySide, SliceSize: keySide, Grains: grains}
}

// paint writes pictures whose every pixel is the low byte of their index.
func (r *ring) paint(indexes ...uint64) {
	for _, index := range indexes {
		r.put(index, bytes.Repeat([]byte{byte(index)}, keySide*keySide))
	}
}

// player is called with each write of a stream.
type player func(data []byte)

func (p player) Write(data []byte) (int, error) {
	p(data)
	return len(data), nil
}

// follow starts a follower at the head. Only then does begin run, and after each write, play.
// The ring is written from these, so the outcome does not depend on the machine's speed.
func (r *ring) follow(units uint64, begin func(), play player) (Tally, error) {
	r.t.Helper()
	reopen := func() (source, error) { return openSource(r.domain, r.spec.ID) }
	from, err := reopen()
	testkit.Must(r.t, err)
	s := newStream(from, play, 0)
	defer func() { s.Close() }()
	s.limit = units
	f := newFollower(s, reopen, nil)
	begin()
	err = f.run(r.t.Context())
	return s.tally, err
}

// watch gives the shade of each frame. steps[n] runs once n have been seen.
func (r *ring) watch(frames uint64, steps map[int]func()) (shades []byte, tally Tally, err error) {
	tally, err = r.follow(frames, steps[0], func(frame []byte) {
		shades = append(shades, frame[len(frame)-1])
		if step := steps[len(shades)]; step != nil {
			step()
		}
	})
	return shades, tally, err
}

func TestTheStreamStaysInTime(t *testing.T) {
	for name, c := range map[string]struct {
		steps func(*ring) map[int]func()
		want  []byte
		tally Tally
	}{
		"flagged and skipped": {
			func(r *ring) map[int]func() {
				return map[int]func(){0: func() {
					r.paint(101, 102)
					r.Invalidate(102)
					r.paint(104)
				}}
			},
			[]byte{101, 101, 101, 104}, Tally{Good: 2, Bad: 2},
		},
		"a player that stalls": {
			func(r *ring) map[int]func() {
				return map[int]func(){0: func() { r.paint(101) }, 1: func() { r.paint(102, 103, 104, 105, 106, 107) }}
			},
			[]byte{101, 101, 101, 104, 105, 106, 107}, Tally{Good: 5, Overwritten: 2},
		},
		"a clock that steps back": {
			func(r *ring) map[int]func() {
				return map[int]func(){0: func() { r.paint(101) }, 1: func() {
					r.Reset()
					r.paint(40)
				}, 2: func() { r.paint(41) }}
			},
			[]byte{101, 40, 41}, Tally{Good: 3, Steps: 1},
		},
	} {
		r := newRing(t, keySpec(4))
		r.paint(100)
		got, tally, err := r.watch(uint64(len(c.want)), c.steps(r))
		c.tally.Unit = "frames"
		if !bytes.Equal(got, c.want) || tally != c.tally || err != nil {
			t.Errorf("%s: got %v, %+v, %v", name, got, tally, err)
		}
	}
}

func TestAHeadThatWasOldIsNoGap(t *testing.T) {
	r := newRing(t, keySpec(4))
	r.paint(100)
	got, tally, err := r.watch(1, map[int]func(){0: func() { r.paint(1<<20 + 7) }})
	if !bytes.Equal(got, []byte{7}) || tally.Faults() != 0 || err != nil {
		t.Errorf("got %v, %+v, %v", got, tally, err)
	}
}

func TestADeadFeedTurnsBlackInRealTime(t *testing.T) {
	t.Parallel()
	r := newRing(t, keySpec(4))
	r.paint(100)
	started := time.Now()
	got, tally, err := r.watch(53, map[int]func(){0: func() { r.paint(101) }})
	want := append(bytes.Repeat([]byte{101}, 51), black, black)
	if !bytes.Equal(got, want) || tally.Bad != 52 || err != nil || time.Since(started) < time.Second {
		t.Errorf("after %s: got %v, %+v, %v", time.Since(started), got, tally, err)
	}
}

func TestAFlowThatIsMadeAnewIsFollowedIfItIsTheSame(t *testing.T) {
	for _, width := range []int{keySide, keySide / 2} {
		r := newRing(t, keySpec(4))
		r.paint(100)
		got, _, err := r.watch(2, map[int]func(){0: func() { r.paint(101) }, 1: func() {
			testkit.Must(t, r.Remove())
			r.spec.Video.Width = width
			var err error
			r.Writer, err = r.domain.Create(r.spec)
			testkit.Must(t, err)
			r.paint(102)
		}})
		isFollowed := err == nil && bytes.Equal(got, []byte{101, 102})
		if width == keySide && !isFollowed || width != keySide && !strings.Contains(fmt.Sprint(err), "another format") {
			t.Errorf("with a width of %d: got %v, %v", width, got, err)
		}
	}
}

func TestNoFrameIsTornByAWriterThatLapsTheReader(t *testing.T) {
	t.Parallel()
	r := newRing(t, keySpec(2))
	r.paint(100)
	from, err := openSource(r.domain, r.spec.ID)
	testkit.Must(t, err)
	defer from.Close()
	planes := from.(*videoSource).planes
	if _, _, err := from.read(100, 1, 0); err != nil {
		t.Fatal(err)
	}
	r.paint(101)
	unpackRow := planes.unpackRow
	lap := sync.OnceFunc(func() { clear(r.Claim(103)) })
	planes.unpackRow = func(to *lines, row []byte) {
		unpackRow(to, row)
		lap()
	}
	if _, _, err := from.read(101, 1, 0); err == nil {
		t.Error("a frame whose slot was taken is good")
	}
	if standIn, _ := from.fill(101, 1); bytes.Count(standIn, []byte{100}) != keySide*keySide {
		t.Error("the stand-in is not the last good frame")
	}
}

func TestAPlayerThatCannotKeepUpStillSeesTheFlow(t *testing.T) {
	t.Parallel()
	r := newRing(t, keySpec(4))
	head := uint64(100)
	r.paint(head)
	var shades []byte
	tally, err := r.follow(600, func() { r.paint(head + 1) }, func(frame []byte) {
		shades = append(shades, frame[len(frame)-1])
		time.Sleep(20 * time.Millisecond)
		for range 6 {
			head++
			r.paint(head + 1)
		}
	})
	if err != nil || tally.Skipped == 0 || tally.Good < 10 || tally.written()+tally.Skipped != 600 || int(tally.written()) != len(shades) {
		t.Errorf("%+v, %v, with %v", tally, err, slices.Compact(shades))
	}
}

func TestLiveAudioHasSilenceForWhatLeftTheRing(t *testing.T) {
	r := newRing(t, grainpool.Spec{Audio: grainpool.Audio{SampleRate: 48000, Channels: 2, Length: 1920}})
	r.putSamples(1000, 1048)
	var got []byte
	stall := sync.OnceFunc(func() { r.putSamples(1096, 1096+480+960) })
	tally, err := r.follow(48+480+960, func() { r.putSamples(1048, 1096) }, func(data []byte) {
		got = append(got, data...)
		stall()
	})
	testkit.Must(t, err)
	want := interleaved(1048, 1096, 2) + strings.Repeat("\x00", 480*2*sampleBytes) + interleaved(1576, 2536, 2)
	endless := string((&audioSource{audio: r.spec.Audio}).header(unknownLength))
	if ffmpeg(t, endless+string(got), "INPUT -f f32le").Stdout != want || tally.Overwritten != 480 {
		t.Errorf("the sound is wrong, with %+v", tally)
	}
}
