package cat

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// BenchmarkVideo gives the speed at 1080p59.94 as a multiple of real time: of the unpacking alone, and through a pipe into FFmpeg.
// Then it follows a live flow into FFmpeg, and gives the share of frames that were no stand-ins.
func BenchmarkVideo(b *testing.B) {
	const grains = 11
	video := grainpool.Video{
		MediaType: grainpool.MediaV210, Width: 1920, Height: 1080, FrameRate: grainpool.Rate{Num: 60000, Den: 1001}, Sampling: "YCbCr-4:2:2", Depth: 10,
	}
	r := newRing(b, grainpool.Spec{Video: video, Slices: 1080, SliceSize: pixels.V210Stride(1920), Grains: grains})
	noise := make([]byte, r.spec.Slices*r.spec.SliceSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for index := range uint64(grains) {
		r.put(1+index, noise)
	}
	from, err := openSource(r.domain, r.spec.ID)
	testkit.Must(b, err)
	defer from.Close()
	measure := func(b *testing.B, play func(frame []byte)) {
		for n := uint64(0); b.Loop(); n++ {
			frame, _, err := from.read(1+n%grains, 1, 0)
			testkit.Must(b, err)
			play(frame)
		}
		b.ReportMetric(float64(time.Duration(video.FrameRate.Time(uint64(b.N))))/float64(b.Elapsed()), "x-real-time")
	}
	b.Run("unpack", func(b *testing.B) { measure(b, func([]byte) {}) })
	b.Run("ffmpeg", func(b *testing.B) {
		out := pipeToFFmpeg(b)
		write := func(data []byte) {
			_, err := out.Write(data)
			testkit.Must(b, err)
		}
		widenPipe(out)
		write(from.header(unknownLength))
		awaitPlayer(b.Context(), out)
		measure(b, write)
	})
	b.Run("live", func(b *testing.B) {
		ctx, stop := context.WithCancel(b.Context())
		var camera sync.WaitGroup
		defer camera.Wait()
		defer stop()
		camera.Go(func() {
			for index := video.FrameRate.Index(grainpool.Now()); ctx.Err() == nil; index++ {
				time.Sleep(time.Duration(video.FrameRate.Time(index) - grainpool.Now()))
				r.put(index, noise)
			}
		})
		tally, err := Copy(ctx, pipeToFFmpeg(b), r.domain, r.spec.ID, Options{Duration: time.Duration(video.FrameRate.Time(uint64(b.N)))})
		testkit.Must(b, err)
		b.ReportMetric(100*float64(tally.Good)/float64(b.N), "%-good")
	})
}

func pipeToFFmpeg(b *testing.B) *os.File {
	testkit.Need(b, "ffmpeg")
	in, out, err := os.Pipe()
	testkit.Must(b, err)
	defer in.Close()
	player := exec.Command("ffmpeg", "-v", "error", "-i", "-", "-f", "null", "-")
	player.Stdin = in
	testkit.Must(b, player.Start())
	b.Cleanup(func() {
		out.Close()
		testkit.Must(b, player.Wait())
	})
	return out
}
