package snapshot

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// A snapshot's colours are held to FFmpeg's, so a thumbnail's are held to a snapshot's.
func TestAThumbnailHasTheSnapshotsPixels(t *testing.T) {
	const wide, high, shrink = 144, 60, 3
	noise := rand.New(rand.NewPCG(1, 2))
	var videos []grainpool.Video
	for _, colorspace := range []string{"BT601", "BT709", "BT2020"} {
		for _, limits := range []string{"NARROW", "FULL"} {
			video := grainpool.Video{MediaType: grainpool.MediaV210, Sampling: "YCbCr-4:2:2", Depth: 10, Colorspace: colorspace, Range: limits}
			video.Interlaced = colorspace == "BT601"
			videos = append(videos, video)
		}
	}
	for _, sampling := range []string{"YCbCr-4:2:2", "YCbCr-4:2:0", "YCbCr-4:4:4", "RGB", "KEY"} {
		for _, depth := range []int{8, 10, 12, 16} {
			videos = append(videos, grainpool.Video{MediaType: grainpool.MediaRaw, Sampling: sampling, Depth: depth, Colorspace: "BT709"})
		}
	}
	for _, video := range videos {
		video.Width, video.Height = wide, high
		raster, err := st2110.Format{Width: wide, Height: high, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: video.Sampling, Depth: video.Depth}.Raster()
		testkit.Must(t, err)
		rows, rowSize := raster.Rows, raster.RowBytes()
		if video.MediaType == grainpool.MediaV210 {
			rowSize = pixels.V210Stride(wide)
		}
		if video.Interlaced {
			rows /= 2
		}
		w, r := newFlow(t, testkit.Domain(t), "noise", video, rows, rowSize)
		grain := w.Claim(8)
		for i := range grain {
			grain[i] = byte(noise.Uint32())
		}
		w.Commit(8, rows)
		whole, _, err := Newest(r)
		testkit.Must(t, err)
		thumbnailer, err := NewThumbnailer(r.Info(), image.Pt(wide/shrink, 1000))
		testkit.Must(t, err)
		var small image.RGBA
		thumbnailer.Draw(&small, grain)
		if small.Rect.Size() != image.Pt(wide/shrink, high/shrink) {
			t.Fatalf("%+v: the thumbnail is %v", video, small.Rect)
		}
		for i := range len(small.Pix) / 4 {
			x, y := i%small.Rect.Dx(), i/small.Rect.Dx()
			line := shrink*y + 1
			if rows < high {
				line &^= 1
			}
			got, want := small.RGBAAt(x, y), whole.(*image.RGBA).RGBAAt(shrink*x+1, line)
			if !slices.EqualFunc([]byte{got.R, got.G, got.B, got.A}, []byte{want.R, want.G, want.B, 255}, func(a, b byte) bool { return max(a, b)-min(a, b) <= 1 }) {
				t.Fatalf("%+v at %d,%d: got %v, want %v", video, x, y, got, want)
			}
		}
	}
}
