package pixels

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

func TestAppendedPacketsMakeThePicture(t *testing.T) {
	const rows = 3
	random, memory, packets, batch := rand.New(rand.NewPCG(2, 2)), fenced(t), fenced(t), NewBatch()
	appended := 0
	for range 3000 {
		format := st2110.Format{Width: 2 + 2*random.IntN(200), Height: rows, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: "YCbCr-4:2:2", Depth: 8 + 2*random.IntN(2)}
		raster, _ := format.Raster()
		kernel, raw, rowStep := Kernels()[random.IntN(len(Kernels()))], random.IntN(3) == 0, 1+random.IntN(2)
		layout, err := NewLayout(kernel, format, raw)
		testkit.Must(t, err)
		list, rowBytes := batch.Like(NewList(unmanaged.NewPermit(), layout)), raster.RowBytes()
		wire := noise(4, make([]byte, rows*rowBytes))
		var cuts [][2]int
		for at := 0; at < len(wire); {
			to := min(at+raster.GroupBytes*(1+random.IntN(150)), len(wire))
			cuts, at = append(cuts, [2]int{at, to}), to
		}
		if random.IntN(3) == 0 {
			i, j := random.IntN(len(cuts)), random.IntN(len(cuts))
			cuts[i], cuts[j] = cuts[j], cuts[i]
		}

		clear(memory)
		var canvas Canvas
		canvas.Begin(layout, memory[:rowStep*rows*layout.Stride])
		for _, cut := range cuts {
			from, to := cut[0], cut[1]
			// A read outside the packet faults at one end or the other.
			packet := packets[random.IntN(2)*(len(packets)-(to-from)):][:to-from]
			copy(packet, wire[from:])
			if to < len(wire) && canvas.Append(list, int32(from), int32(to), packet) {
				appended++
			} else {
				for at := from; at < to; {
					inRow := min(rowBytes-at%rowBytes, to-at)
					canvas.Put(list, at/rowBytes*rowStep, at%rowBytes, packet[at-from:][:inRow])
					at += inRow
				}
				canvas.Seek(int32(to), to/rowBytes*rowStep, to%rowBytes, rowStep)
			}
			batch.Write()
			if random.IntN(20) == 0 {
				canvas.Flush()
			}
		}
		canvas.Flush()

		want := make([]byte, len(memory))
		for row := range rows {
			layout.merge(want[row*rowStep*layout.Stride:], 0, wire[row*rowBytes:][:rowBytes])
		}
		if !bytes.Equal(memory, want) {
			t.Fatalf("%s, raw %v, rows %d apart, %s kernel, packets %v", format, raw, rowStep, kernel.Name, cuts)
		}
	}
	if appended < 2000 {
		t.Fatalf("only %d packets were appended", appended)
	}
}
