package monitor

import (
	"bytes"
	"fmt"
	"image/color"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const (
	rows = 16
	none = -1
)

var rate = grainpool.Rate{Num: 50, Den: 1}

// stage has one ring of flat grey pictures, and makes the passes by hand.
type stage struct {
	t      *testing.T
	domain *grainpool.Domain
	spec   grainpool.Spec
	writer *grainpool.Writer
	photographer
	whole, now time.Time
}

func newStage(t *testing.T, interlaced bool) *stage {
	debug.SetPanicOnFault(true)
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	s := &stage{t: t, domain: domain, photographer: photographer{serial: new(uint64)}, now: time.Now()}
	s.spec = grainpool.Spec{ID: uuid.New(), Label: "cam", Slices: rows, SliceSize: 32, Grains: 6, Layout: grainpool.Files}
	s.spec.Video = grainpool.Video{MediaType: grainpool.MediaRaw, Width: 32, Height: rows, FrameRate: rate, Sampling: "KEY", Depth: 8, Range: "FULL"}
	if interlaced {
		s.spec.Video.Interlaced = true
		s.spec.Video.Height *= 2
	}
	s.create()
	t.Cleanup(s.close)
	return s
}

func (s *stage) create() {
	writer, err := s.domain.Create(s.spec)
	testkit.Must(s.t, err)
	s.t.Cleanup(func() { testkit.Must(s.t, writer.Close()) })
	s.writer = writer
}

func (s *stage) write(index uint64, grey byte, slices int) {
	payload := s.writer.Claim(index)
	copy(payload, bytes.Repeat([]byte{grey}, len(payload)))
	s.writer.Commit(index, slices)
	s.whole = time.Now()
}

func (s *stage) subjects() Subjects {
	return Subjects{Domain: s.domain.Dir(), Video: []Subject{{Name: "cam", ID: s.spec.ID.String(), Whole: s.whole}}}
}

// look makes the pass of a second later.
func (s *stage) look() Picture {
	s.now = s.now.Add(time.Second)
	s.credit = 0
	for _, flow := range s.flows {
		flow.failedAt = time.Time{}
	}
	if pictures := s.pass(s.subjects(), s.now).Pictures; len(pictures) > 0 {
		return pictures[0]
	}
	return Picture{}
}

func (s *stage) expect(grey int, when string) Picture {
	s.t.Helper()
	picture := s.look()
	got := none
	if picture.JPEG != nil {
		decoded, err := jpeg.Decode(bytes.NewReader(picture.JPEG))
		testkit.Must(s.t, err)
		got = int(color.GrayModel.Convert(decoded.At(8, 8)).(color.Gray).Y)
	}
	if got < grey-2 || got > grey+2 {
		s.t.Fatalf("%s, the picture is %d, and should be %d: %s", when, got, grey, picture.Problem)
	}
	return picture
}

func (s *stage) isMapped() bool {
	maps, err := os.ReadFile("/proc/self/maps")
	testkit.Must(s.t, err)
	return slices.ContainsFunc(strings.Split(string(maps), "\n"), func(line string) bool {
		return strings.Contains(line, " r--s ") && strings.Contains(line, s.domain.Dir())
	})
}

func TestOnlyAWholeValidGrainIsShown(t *testing.T) {
	s := newStage(t, false)
	index := rate.Index(grainpool.Now())
	s.write(index, 20, rows-1)
	s.expect(none, "with a grain that is not finished")
	s.write(index, 40, rows)
	s.write(index+1, 60, rows)
	s.writer.Invalidate(index + 1)
	s.write(index+2, 80, rows/2)
	s.expect(40, "behind a flagged grain and an unfinished one")
	s.writer.Invalidate(index)
	s.expect(none, "after its grain was withdrawn")
	s.write(index+3, 100, rows)
	s.expect(100, "with a good grain")
	s.whole = time.Time{}
	s.expect(none, "after a change of source")
}

func TestAGrainThatIsOverwrittenWhileDrawnIsNotUsed(t *testing.T) {
	s := newStage(t, false)
	s.write(100, 1, rows)
	s.write(101, 2, rows)
	reader, err := s.domain.Open(s.spec.ID)
	testkit.Must(t, err)
	defer reader.Close()
	grain, found := drawNewest(reader, func([]byte) { s.writer.Claim(107) })
	if !found || grain.Index != 100 {
		t.Errorf("got the grain %d, %v", grain.Index, found)
	}
}

func TestInterlacedVideoShowsItsFirstField(t *testing.T) {
	s := newStage(t, true)
	s.write(101, 30, rows)
	s.expect(30, "with only a second field")
	s.write(102, 60, rows)
	s.write(103, 90, rows)
	s.expect(60, "with both fields")
}

func TestAPictureIsNeverYoungerThanItIs(t *testing.T) {
	s := newStage(t, false)
	present := rate.Index(grainpool.Now())
	s.write(present-500, 10, rows)
	if age := time.Since(s.expect(10, "at first").Time); age < 9*time.Second {
		t.Errorf("a grain of 10 s ago is %s old", age)
	}

	// Concealment repeats the last whole picture at new indexes.
	s = newStage(t, false)
	s.write(present, 10, rows)
	whole := time.Now().Add(-10 * time.Second)
	s.whole = whole
	first := s.expect(10, "at first")
	s.write(present+1, 50, rows)
	s.whole = whole
	if later := s.expect(10, "with no new whole grain"); time.Since(first.Time) < 9*time.Second || !later.Time.Equal(first.Time) {
		t.Errorf("concealed grains were dated %s and %s", first.Time, later.Time)
	}
}

func TestAFrozenPictureIsCountedAndNotSentAgain(t *testing.T) {
	s := newStage(t, false)
	present := rate.Index(grainpool.Now())
	s.write(present-250, 10, rows)
	first := s.look()
	s.write(present-50, 10, rows)
	if same := s.look(); same.Serial != first.Serial || same.Still.Round(time.Second) != 4*time.Second {
		t.Errorf("the same picture 4 s later has the serial %d, and is still for %s", same.Serial, same.Still)
	}
	s.write(present, 11, rows)
	if moved := s.look(); moved.Serial <= first.Serial || moved.Still != 0 {
		t.Errorf("a new picture has the serial %d, and is still for %s", moved.Serial, moved.Still)
	}
}

func TestARingMayBeReplacedOrRemoved(t *testing.T) {
	s := newStage(t, false)
	s.write(100, 10, rows)
	s.expect(10, "at first")
	testkit.Must(t, s.writer.Remove())
	s.expect(none, "once the ring is removed")
	if s.isMapped() {
		t.Error("the removed ring is still mapped")
	}
	s.spec.Video.Width = 64
	s.spec.SliceSize = 64
	s.create()
	s.write(50, 200, rows)
	if picture := s.expect(200, "from the new ring"); picture.Problem != "" {
		t.Error(picture.Problem)
	}
	s.pass(Subjects{}, s.now)
	if s.isMapped() {
		t.Error("the ring of a flow that has left is still mapped")
	}
}

func truncate(t *testing.T, dir, pattern string, size int64) {
	files, err := filepath.Glob(filepath.Join(dir, "*.mxl-flow", pattern))
	if err != nil || len(files) == 0 {
		t.Fatal("nothing matches", pattern)
	}
	for _, file := range files {
		testkit.Must(t, os.Truncate(file, size))
	}
}

func TestATruncatedRingIsAProblemAndNoCrash(t *testing.T) {
	for _, cut := range []struct {
		files string
		size  int64
	}{{"data", 0}, {"grains/*", 0}, {"grains/*", 8192}} {
		s := newStage(t, false)
		s.write(100, 10, rows)
		whole := s.subjects()
		m := Start(func() Subjects {
			whole.Video[0].Whole = time.Now()
			return whole
		})
		testkit.Eventually(t, "a picture", func() bool { return len(m.Gallery().Pictures) == 1 })
		truncate(t, s.domain.Dir(), cut.files, cut.size)
		testkit.Eventually(t, fmt.Sprint("a problem with ", cut), func() bool {
			pictures := m.Gallery().Pictures
			return len(pictures) == 1 && pictures[0].Problem != "" && pictures[0].JPEG == nil
		})
		m.Close()
	}
}

func TestRingsAreReadOnlyWhileSomeoneLooks(t *testing.T) {
	s := newStage(t, false)
	s.write(100, 10, rows)
	m := Start(s.subjects)
	defer m.Close()
	time.Sleep(3 * passInterval)
	if s.isMapped() {
		t.Fatal("the ring is read before anyone has asked")
	}
	testkit.Eventually(t, "a picture", func() bool { return len(m.Gallery().Pictures) == 1 })
	if !s.isMapped() {
		t.Fatal("the test cannot see the reader")
	}
	testkit.Eventually(t, "the ring to be given back", func() bool { return !s.isMapped() && len(m.gallery.Load().Pictures) == 0 })
}

func TestManyFlowsTakeTurnsWithinTheBudget(t *testing.T) {
	s := newStage(t, false)
	s.write(100, 10, rows)
	subjects := s.subjects()
	for i := range 119 {
		subjects.Video = append(subjects.Video, Subject{Name: fmt.Sprint(i), ID: s.spec.ID.String(), Whole: s.whole})
	}
	var gallery *Gallery
	for pass := 1; pass <= 30; pass++ {
		gallery = s.pass(subjects, s.now.Add(time.Duration(pass)*passInterval))
		if pass == 10 && len(gallery.Pictures) != 40 {
			t.Errorf("%d thumbnails were made in a second", len(gallery.Pictures))
		}
	}
	if len(gallery.Pictures) != 120 || gallery.Interval != 3*time.Second {
		t.Errorf("%d flows have a picture, each %s", len(gallery.Pictures), gallery.Interval)
	}
}

func TestMeters(t *testing.T) {
	s := newStage(t, false)
	const length = 20480
	s.spec = grainpool.Spec{ID: uuid.New(), Label: "mic", Audio: grainpool.Audio{SampleRate: 48000, Channels: 4, Length: length}}
	s.create()
	var sound meters
	defer sound.close()
	head := uint64(10 * length)
	expect := func(advance uint64, want, when string) {
		t.Helper()
		head += advance
		s.writer.CommitSamples(head)
		levels := sound.pass(Subjects{Domain: s.domain.Dir(), Audio: []Subject{{Name: "mic", ID: s.spec.ID.String()}}})
		if got := fmt.Sprint(levels["mic"]); got != want {
			t.Errorf("%s, the levels are %s, and should be %s", when, got, want)
		}
	}
	samples := s.writer.Samples()
	samples[length-1] = 1
	expect(0, "[]", "with old sound in the ring")
	expect(0, "[]", "while the ring stands still")
	samples[0] = -0.5
	samples[length+4799] = 0.1
	samples[2*length+7] = float32(math.NaN())
	expect(4800, "[-6 -20 0 -100]", "with one sample in each channel")
	expect(4800, "[-6 -20 0 -100]", "a pass later")
	expect(4800, "[-6 -20 0 -100]", "two passes later")
	expect(4800, "[-100 -100 -100 -100]", "in silence")
	truncate(t, s.domain.Dir(), "channels", 0)
	expect(4800, "[]", "once the ring is cut short")
}
