package cat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// ring is a flow and its writer.
type ring struct {
	*grainpool.Writer
	t      testing.TB
	domain *grainpool.Domain
	spec   grainpool.Spec
}

func newRing(t testing.TB, spec grainpool.Spec) *ring {
	t.Helper()
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	spec.ID = uuid.New()
	spec.Label = "cam"
	spec.Layout = grainpool.Files
	r := &ring{t: t, domain: domain, spec: spec}
	r.Writer, err = domain.Create(spec)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, r.Close()) })
	return r
}

func (r *ring) put(index uint64, grain []byte) {
	copy(r.Claim(index), grain)
	r.Commit(index, r.spec.Slices)
	r.Wake(0)
}

// drain ends the writer, and returns the stream.
func (r *ring) drain() (string, Tally) {
	r.t.Helper()
	testkit.Must(r.t, r.Close())
	var out strings.Builder
	tally, err := Copy(r.t.Context(), &out, r.domain, r.spec.ID, Options{})
	testkit.Must(r.t, err)
	return out.String(), tally
}

// ffmpeg takes its input from a pipe, as from cat. INPUT stands for that.
func ffmpeg(t *testing.T, input, arguments string) testkit.Result {
	t.Helper()
	testkit.Need(t, "ffmpeg")
	path := testkit.Write(t, t.TempDir(), "input", input)
	result := testkit.Try(t, "sh", "-c", `cat "$0" | ffmpeg -hide_banner `+strings.Replace(arguments, "INPUT", "-i -", 1)+" -", path)
	if result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	return result
}

// planar is a frame of random samples: Y, Cb and Cr, by line.
type planar [3][][]uint16

func randomPlanar(random *rand.Rand, video grainpool.Video, across, down int) (frame planar) {
	for plane := range frame {
		width, height := video.Width, video.Height
		if plane > 0 && video.Sampling == "KEY" {
			break
		} else if plane > 0 {
			width /= across
			height /= down
		}
		for range height {
			line := make([]uint16, width)
			for x := range line {
				line[x] = uint16(4 + random.IntN(1<<video.Depth-8)) // FFmpeg's v210 clips the rest
			}
			frame[plane] = append(frame[plane], line)
		}
	}
	return frame
}

func (p planar) raw(depth int) (data []byte) {
	for _, sample := range slices.Concat(slices.Concat(p[:]...)...) {
		data = append(data, binary.LittleEndian.AppendUint16(nil, sample)[:(depth+7)/8]...)
	}
	return data
}

// pixelGroups packs a frame as ST 2110-20 does, a bit at a time.
func (p planar) pixelGroups(depth, across, down int) (data []byte) {
	var samples []uint16
	for y := 0; y < len(p[0]); y += down {
		for x := 0; x < len(p[0][y]); x += across {
			luma := p[0][y][x:][:across]
			if p[1] == nil {
				samples = append(samples, luma...)
				continue
			}
			cb, cr := p[1][y/down][x/across], p[2][y/down][x/across]
			if down == 2 {
				samples = append(samples, luma[0], luma[1], p[0][y+1][x], p[0][y+1][x+1], cb, cr)
			} else {
				samples = append(append(samples, cb, luma[0], cr), luma[1:]...)
			}
		}
	}
	data = make([]byte, len(samples)*depth/8)
	for bit := range len(samples) * depth {
		data[bit/8] |= byte(samples[bit/depth]>>(depth-1-bit%depth)&1) << (7 - bit%8)
	}
	return data
}

func TestFFmpegDecodesVideoBitForBit(t *testing.T) {
	const height, frames = 8, 3
	for _, c := range []struct {
		// codec is FFmpeg's encoder of the grains, where it has one.
		codec, sampling, pixels    string
		width, depth, across, down int
		interlaced                 bool
	}{
		{"v210", "YCbCr-4:2:2", "yuv422p10le", 1920, 10, 2, 1, false},
		{"v210", "YCbCr-4:2:2", "yuv422p10le", 1280, 10, 2, 1, false},
		{"v210", "YCbCr-4:2:2", "yuv422p10le", 100, 10, 2, 1, true},
		{"bitpacked", "YCbCr-4:2:2", "yuv422p10le", 96, 10, 2, 1, true},
		{"", "YCbCr-4:2:2", "yuv422p", 96, 8, 2, 1, false},
		{"", "YCbCr-4:2:2", "yuv422p12le", 96, 12, 2, 1, false},
		{"", "YCbCr-4:4:4", "yuv444p10le", 96, 10, 1, 1, false},
		{"", "YCbCr-4:2:0", "yuv420p", 96, 8, 2, 2, false},
		{"", "KEY", "gray16le", 96, 16, 1, 1, false},
	} {
		t.Run(fmt.Sprint(c.codec, c.pixels, c.width), func(t *testing.T) {
			video := grainpool.Video{
				MediaType: grainpool.MediaRaw, Width: c.width, Height: height, FrameRate: grainpool.Rate{Num: 30000, Den: 1001},
				Interlaced: c.interlaced, Sampling: c.sampling, Depth: c.depth,
			}
			random := rand.New(rand.NewPCG(1, 2))
			var want, packed []byte
			for range frames {
				frame := randomPlanar(random, video, c.across, c.down)
				want = append(want, frame.raw(c.depth)...)
				packed = append(packed, frame.pixelGroups(c.depth, c.across, c.down)...)
			}
			if c.codec != "" {
				packed = []byte(ffmpeg(t, string(want), fmt.Sprintf("-f rawvideo -pix_fmt %s -s %dx%d INPUT -c:v %s -f rawvideo", c.pixels, c.width, height, c.codec)).Stdout)
			}
			if c.codec == "v210" {
				video.MediaType = grainpool.MediaV210
			}
			fields, scan := 1, "progressive"
			if c.interlaced {
				fields, scan = 2, "top first"
			}
			rows := height / c.down
			stride := len(packed) / frames / rows
			r := newRing(t, grainpool.Spec{Video: video, Slices: rows / fields, SliceSize: stride, Grains: 8})
			for grain := range frames * fields {
				var payload []byte
				for row := grain % fields; row < rows; row += fields {
					payload = append(payload, packed[(grain/fields*rows+row)*stride:][:stride]...)
				}
				r.put(uint64(1006+grain), payload)
			}
			stream, _ := r.drain()
			got := ffmpeg(t, stream, "INPUT -f rawvideo")
			if got.Stdout != string(want) {
				t.Errorf("FFmpeg's %d bytes are not the %d that were sent", len(got.Stdout), len(want))
			}
			input, _, _ := strings.Cut(got.Stderr, "Output #0")
			for _, part := range []string{c.pixels + "(", scan, "29.97 fps"} {
				if !strings.Contains(input, part) {
					t.Errorf("%q is missing from:\n%s", part, input)
				}
			}
		})
	}
}

func sampleAt(index uint64, channel int) float32 {
	return float32(math.Sin(float64(index*7 + uint64(channel))))
}

func (r *ring) putSamples(first, end uint64) {
	audio := r.spec.Audio
	for channel := range audio.Channels {
		for index := first; index < end; index++ {
			r.Samples()[channel*audio.Length+int(index)%audio.Length] = sampleAt(index, channel)
		}
	}
	r.CommitSamples(end)
	r.Wake(0)
}

func interleaved(first, end uint64, channels int) string {
	var data []byte
	for index := first; index < end; index++ {
		for channel := range channels {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(sampleAt(index, channel)))
		}
	}
	return string(data)
}

func TestFFmpegDecodesAudioBitForBit(t *testing.T) {
	for _, channels := range []int{1, 8, 64} {
		r := newRing(t, grainpool.Spec{Audio: grainpool.Audio{SampleRate: 96000, Channels: channels, Length: 4096}})
		r.putSamples(7000, 9048) // across the ring's end
		stream, tally := r.drain()
		got := ffmpeg(t, stream, "INPUT -f f32le")
		if got.Stdout != interleaved(7000, 9048, channels) || !strings.Contains(got.Stderr, "96000 Hz") || tally.Good != 2048 {
			t.Errorf("%d channels gave %d bytes, with %+v:\n%s", channels, len(got.Stdout), tally, got.Stderr)
		}
	}
}

func TestDataIsALineForEachGrainAndIsNeverRepeated(t *testing.T) {
	data := grainpool.Video{MediaType: grainpool.MediaData, FrameRate: grainpool.Rate{Num: 50, Den: 1}}
	r := newRing(t, grainpool.Spec{Video: data, Slices: grainpool.DataGrainSize, SliceSize: 1, Grains: 8})
	grain := testkit.DataPayload(3, testkit.ANC(9, 5, 0x41, 0x07, 0x08, 0x03))
	r.put(101, grain)
	r.put(103, []byte{0xff, 0xff, 1})
	r.put(104, testkit.DataPayload(0))
	want := `{"index":101,"time":"2:20000000","valid":true,"field":2,"packets":[` +
		`{"did":65,"sdid":7,"name":"SCTE 104","line":9,"offset":5,"data":"0803","words":[264,515],"checksum_ok":true}]}
{"index":102,"time":"2:40000000","valid":false,"packets":[]}
{"index":103,"time":"2:60000000","valid":false,"packets":[]}
{"index":104,"time":"2:80000000","valid":true,"packets":[]}
`
	if got, tally := r.drain(); got != want || tally.Bad != 2 {
		t.Errorf("got %+v, and\n%s", tally, got)
	}
}

func FuzzParseGrain(f *testing.F) {
	f.Add(testkit.DataPayload(2, testkit.ANC(9, 0, 0x60, 0x60, 1, 2, 3)))
	f.Fuzz(func(t *testing.T, grain []byte) {
		if line := parseGrain(grain); line.Valid && len(line.Packets) != int(grain[2]) {
			t.Errorf("%d packets of %d", len(line.Packets), grain[2])
		}
	})
}

func TestWhatCannotBeAStreamIsRefused(t *testing.T) {
	for want, change := range map[string]func(*grainpool.Video){
		"has no RGB":     func(v *grainpool.Video) { v.Sampling = "RGB" },
		"too small":      func(v *grainpool.Video) { v.Width *= 2 },
		"nothing good":   func(*grainpool.Video) {},
		"floating-point": func(v *grainpool.Video) { v.Float = true },
	} {
		spec := keySpec(4)
		change(&spec.Video)
		r := newRing(t, spec)
		testkit.Must(t, r.Close())
		var out bytes.Buffer
		if _, err := Copy(t.Context(), &out, r.domain, r.spec.ID, Options{}); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("want %q, got %v after %d bytes", want, err, out.Len())
		}
	}
}
