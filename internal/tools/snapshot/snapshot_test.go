package snapshot

import (
	"bytes"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// A picture is flat blocks, so that how chroma is scaled plays no part at their centres.
const width, height, block = 96, 32, 16

func newFlow(t *testing.T, dir, name string, video grainpool.Video, rows, rowSize int) (*grainpool.Writer, *grainpool.Reader) {
	t.Helper()
	domain, err := grainpool.OpenDomain(dir)
	testkit.Must(t, err)
	video.FrameRate = grainpool.Rate{Num: 25, Den: 1}
	id := uuid.New()
	w, err := domain.Create(grainpool.Spec{ID: id, Label: name, Video: video, Slices: rows, SliceSize: rowSize, Grains: 6, Layout: grainpool.Files})
	testkit.Must(t, err)
	r, err := domain.Open(id)
	testkit.Must(t, err)
	t.Cleanup(func() { r.Close(); testkit.Must(t, w.Close()) })
	return w, r
}

func TestColoursAreThoseThatFFmpegEncoded(t *testing.T) {
	testkit.Need(t, "ffmpeg")
	colourAt := func(x, y int) []byte {
		n := x/block + y/block*width/block
		return []byte{byte(n % 3 * 127), byte(n / 3 % 2 * 255), byte(n * 23)}
	}
	var source []byte
	for i := range width * height {
		source = append(source, colourAt(i%width, i/width)...)
	}
	dir := t.TempDir()
	input := testkit.Write(t, dir, "in.rgb", string(source))
	for i, c := range []struct {
		matrix, pixels, codec        string
		sampling, colorspace, limits string
		depth                        int
	}{
		{"bt709", "yuv422p10le", "v210", "YCbCr-4:2:2", "BT709", "NARROW", 10},
		{"bt601", "yuv422p10le", "v210", "YCbCr-4:2:2", "BT601", "NARROW", 10},
		{"bt2020", "yuv422p10le", "v210", "YCbCr-4:2:2", "BT2100", "NARROW", 10},
		{"bt709", "yuv422p10le", "bitpacked", "YCbCr-4:2:2", "BT709", "NARROW", 10},
		{"bt709:out_range=full", "uyvy422", "rawvideo", "YCbCr-4:2:2", "BT709", "FULL", 8},
		{"bt601", "rgb48be", "rawvideo", "RGB", "BT709", "FULL", 16},
	} {
		output := filepath.Join(dir, fmt.Sprint(i))
		testkit.Run(t, "ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", fmt.Sprintf("%dx%d", width, height), "-i", input,
			"-vf", "scale=flags=accurate_rnd:out_color_matrix="+c.matrix+",format="+c.pixels, "-c:v", c.codec, "-f", "rawvideo", output)
		grain, err := os.ReadFile(output)
		testkit.Must(t, err)
		video := grainpool.Video{MediaType: grainpool.MediaRaw, Width: width, Height: height, Sampling: c.sampling, Depth: c.depth, Colorspace: c.colorspace, Range: c.limits}
		if c.codec == "v210" {
			video.MediaType = grainpool.MediaV210
		}
		w, r := newFlow(t, testkit.Domain(t), "bars", video, height, len(grain)/height)
		copy(w.Claim(7), grain)
		w.Commit(7, height)
		picture, _, err := Newest(r)
		testkit.Must(t, err)
		for y := block / 2; y < height; y += block {
			for x := block / 2; x < width; x += block {
				got := picture.(*image.RGBA).RGBAAt(x, y)
				if !slices.EqualFunc([]byte{got.R, got.G, got.B}, colourAt(x, y), func(a, b byte) bool { return max(a, b)-min(a, b) <= 2 }) {
					t.Errorf("%+v at %d,%d: got %v, want %v", c, x, y, got, colourAt(x, y))
				}
			}
		}
	}
}

// leftColumn returns the newest picture's index, and the red of its first column.
func leftColumn(r *grainpool.Reader) string {
	picture, index, err := Newest(r)
	if err != nil {
		return err.Error()
	}
	text := fmt.Sprint(index, ":")
	for y := range picture.Bounds().Dy() {
		text += fmt.Sprint(" ", picture.(*image.RGBA).RGBAAt(0, y).R)
	}
	return text
}

func TestOnlyGoodFieldsAreWoven(t *testing.T) {
	video := grainpool.Video{MediaType: grainpool.MediaRaw, Width: 2, Height: 4, Interlaced: true, Sampling: "KEY", Depth: 8, Range: "FULL"}
	w, r := newFlow(t, testkit.Domain(t), "key", video, 2, 2)
	for _, step := range []struct {
		index uint64
		rows  int
		want  string
	}{
		{100, 1, "no good picture"},
		{101, 2, "101: 101 101 101 101"},
		{102, 2, "102: 102 102 102 102"},
		{103, 2, "103: 102 103 102 103"},
		{105, 2, "103: 102 103 102 103"},
		{106, 2, "103: 102 103 102 103"},
		{107, 1, "103: 102 103 102 103"},
		{107, 2, "107: 106 107 106 107"},
	} {
		copy(w.Claim(step.index), bytes.Repeat([]byte{byte(step.index)}, 4))
		if w.Commit(step.index, step.rows); !strings.Contains(leftColumn(r), step.want) {
			t.Errorf("after grain %d: got %q, want %q", step.index, leftColumn(r), step.want)
		}
	}
}

func TestRawSampleOrder(t *testing.T) {
	for _, c := range []struct {
		sampling string
		height   int
		row      []byte
		want     string
	}{
		{"YCbCr-4:2:0", 2, []byte{10, 20, 30, 40, 128, 128}, "1: 10 30"},
		{"YCbCr-4:4:4", 1, []byte{128, 50, 138, 128, 0, 128}, "1: 66"},
		{"RGB", 1, []byte{1, 2, 3}, "too small"},
	} {
		w, r := newFlow(t, testkit.Domain(t), "raw", grainpool.Video{MediaType: grainpool.MediaRaw, Width: 2, Height: c.height, Sampling: c.sampling, Depth: 8, Range: "FULL"}, 1, len(c.row))
		copy(w.Claim(1), c.row)
		if w.Commit(1, 1); !strings.Contains(leftColumn(r), c.want) {
			t.Errorf("%s: got %q, want %q", c.sampling, leftColumn(r), c.want)
		}
	}
}

func TestAudioAndDataHaveNoPicture(t *testing.T) {
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	data := grainpool.Video{MediaType: grainpool.MediaData, FrameRate: grainpool.Rate{Num: 50, Den: 1}}
	for says, spec := range map[string]grainpool.Spec{
		`"mic" holds audio`:          {Label: "mic", Audio: grainpool.Audio{SampleRate: 48000, Channels: 2, Length: 1024}},
		`"anc" holds ancillary data`: {Label: "anc", Video: data, Slices: grainpool.DataGrainSize, SliceSize: 1, Grains: 2, Layout: grainpool.Files},
	} {
		spec.ID = uuid.New()
		w, err := domain.Create(spec)
		testkit.Must(t, err)
		testkit.Must(t, w.Close())
		if _, err := Open(domain, spec.ID); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
