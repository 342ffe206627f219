package pixels

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

func TestAppendedPacketsMakeThePicture(t *testing.T) {
	const rows = 3
	random, memory, packets, batch := rand.New(rand.NewPCG(2, 2)), testkit.Fenced(t), testkit.Fenced(t), NewBatch()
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
		canvas := onTheHeap[Canvas](t)
		canvas.Begin(kept(t, layout), memory[:rowStep*rows*layout.Stride], rowStep)
		for _, cut := range cuts {
			from, to := cut[0], cut[1]
			// A read outside the packet faults at one end or the other.
			packet := packets[random.IntN(2)*(len(packets)-(to-from)):][:to-from]
			copy(packet, wire[from:])
			if canvas.IsAt(int32(from)) && len(packet) >= LeastAppend {
				canvas.Append(list, int32(to), vmem.Address(packet), len(packet))
				appended++
			} else {
				for at := from; at < to; {
					inRow := min(rowBytes-at%rowBytes, to-at)
					canvas.Put(list, at/rowBytes*rowStep, at%rowBytes, packet[at-from:][:inRow], int32(at+inRow))
					at += inRow
				}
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

// More runs are appended than a list holds, for several pictures at once.
func TestAFullListWritesItself(t *testing.T) {
	const pictures, runBytes = 3, 85
	format := st2110.Format{Width: 100, Height: 4 * ListJobs, Rate: st2110.Rate{Num: 1, Den: 1}, Sampling: "YCbCr-4:2:2", Depth: 10}
	for _, kernel := range Kernels() {
		layout, err := NewLayout(kernel, format, false)
		testkit.Must(t, err)
		list, canvases := NewList(unmanaged.NewPermit(), layout), onTheHeap[[pictures]Canvas](t)
		wire := noise(5, make([]byte, format.Height*layout.rowBytes/runBytes*runBytes))
		grains := make([]byte, pictures*format.Height*layout.Stride)
		for i, grain := range slices.Collect(slices.Chunk(grains, len(grains)/pictures)) {
			canvases[i].Begin(kept(t, layout), kept(t, grain), 1)
			canvases[i].Put(list, 0, 0, wire[:runBytes], Nowhere)
		}
		for at := runBytes; at < len(wire); at += runBytes {
			for i := range canvases {
				canvases[i].Append(list, Nowhere, vmem.Address(wire[at:]), runBytes)
			}
		}
		list.Write()

		want := make([]byte, len(grains)/pictures)
		for row, pixels := range slices.Collect(slices.Chunk(wire, layout.rowBytes)) {
			layout.merge(want[row*layout.Stride:], 0, pixels)
		}
		for i := range canvases {
			if canvases[i].Flush(); !bytes.Equal(canvases[i].grain, want) {
				t.Errorf("the %s kernel made picture %d wrong", kernel.Name, i)
			}
		}
	}
}
