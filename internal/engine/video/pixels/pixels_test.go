package pixels

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// onTheHeap returns a value that stays where it is, as jobs hold its address.
func onTheHeap[T any](t *testing.T) *T { return kept(t, new(T)) }

// kept keeps a value alive to the test's end, which a canvas does not do for its layout and grain.
func kept[T any](t *testing.T, value T) T {
	t.Cleanup(func() { runtime.KeepAlive(value) })
	return value
}

func noise(seed byte, data []byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestKernelsMatchTheirTwinAndStayInBounds(t *testing.T) {
	in, out, twin := noise(1, testkit.Fenced(t)), testkit.Fenced(t), testkit.Fenced(t)
	baseline := onTheHeap[Baseline](t)
	for _, kernel := range Kernels() {
		t.Log("checking", kernel.Name)
		for i, wireLine := range []int{60, 48, 64, 60} {
			pick := func(k *Kernel) jobFunc { return []jobFunc{k.from10, k.from8, k.copy, k.cached}[i] }
			for lines := 1; lines <= 128; lines++ {
				for _, atEnd := range []int{0, 1} {
					src, dst := in[atEnd*(len(in)-lines*wireLine):], out[atEnd*(len(out)-lines*LineBytes):]
					want := twin[:lines*LineBytes]
					noise(2, dst[:len(want)])
					baseline.run(pick(plain), twin, src[:lines*wireLine])
					baseline.run(pick(kernel), dst, src[:lines*wireLine])
					if !bytes.Equal(dst[:len(want)], want) {
						t.Fatalf("%s function %d differs from its twin on %d lines", kernel.Name, i, lines)
					}
				}
			}
		}
	}
}

// FFmpeg decodes the wire's packing and encodes v210 with no code of ours.
func TestTheTwinMatchesFFmpeg(t *testing.T) {
	testkit.Need(t, "ffmpeg")
	const width = 1280 // a row ends inside a line
	wire := noise(3, make([]byte, width/2*5))
	for group := 0; group < len(wire); group += 5 {
		// FFmpeg's encoder clips to 4..1019, so the top two bits of each sample become 01.
		for sample := range 4 {
			wire[group+sample] = wire[group+sample]&^(0xc0>>(2*sample)) | 0x40>>(2*sample)
		}
	}
	ffmpeg := exec.Command("ffmpeg", "-v", "error", "-f", "bitpacked", "-pixel_format", "yuv422p10", "-video_size", fmt.Sprint(width, "x1"), "-i", "-", "-c:v", "v210", "-f", "rawvideo", "-")
	ffmpeg.Stdin, ffmpeg.Stderr = bytes.NewReader(wire), os.Stderr
	want, err := ffmpeg.Output()
	testkit.Must(t, err)
	got := make([]byte, V210Stride(width))
	if ConvertRow(got, wire); !bytes.Equal(got, want) {
		t.Fatalf("the rows differ:\n% x\n% x", got[:32], want[:min(32, len(want))])
	}
}

func TestRunsInAnyOrderMakeThePicture(t *testing.T) {
	const rows = 3
	random, memory, wires := rand.New(rand.NewPCG(1, 1)), testkit.Fenced(t), testkit.Fenced(t)
	for range 2000 {
		format := st2110.Format{Width: 2 + 2*random.IntN(200), Height: rows, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: "YCbCr-4:2:2", Depth: 8 + 2*random.IntN(2)}
		raster, _ := format.Raster()
		kernel, raw := Kernels()[random.IntN(len(Kernels()))], random.IntN(3) == 0
		layout, err := NewLayout(kernel, format, raw)
		testkit.Must(t, err)
		clear(memory)
		canvas, list := onTheHeap[Canvas](t), NewList(unmanaged.NewPermit(), layout)
		// The second picture goes over the first, as in a ring.
		for picture := range byte(2) {
			wire := noise(picture, wires[:rows*raster.RowBytes()])
			var runs [][3]int
			for at := 0; at < len(wire); {
				offset := at % raster.RowBytes()
				length := min(raster.GroupBytes*(1+random.IntN(80)), raster.RowBytes()-offset)
				runs, at = append(runs, [3]int{at, offset, length}), at+length
			}
			if random.IntN(2) == 0 {
				random.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
			}
			canvas.Begin(kept(t, layout), memory[:rows*layout.Stride], 1)
			for _, run := range runs {
				canvas.Put(list, run[0]/raster.RowBytes(), run[1], wire[run[0]:][:run[2]], Nowhere)
			}
			canvas.Flush()
			want := make([]byte, len(memory))
			for row, pixels := range slices.Collect(slices.Chunk(wire, raster.RowBytes())) {
				layout.merge(want[row*layout.Stride:], 0, pixels)
			}
			if !bytes.Equal(memory, want) {
				t.Fatalf("%s, raw %v, %s kernel, runs %v", format, raw, kernel.Name, runs)
			}
		}
	}
}
