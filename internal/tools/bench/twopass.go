package bench

import (
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/st2110"
)

// staging is the usual way to make v210: copy each payload into a staging
// picture, then convert the picture. It is spared the engine's flow lookup,
// checks, counters and wake-ups, so the comparison is in its favour.
type staging struct {
	worker           *worker
	rowBytes, stride int
	flows            []stagedFlow
	turn             int
}

type stagedFlow struct {
	pictures [2][]byte
	packets  int
	count    uint64
}

func newStaging(w *worker) *staging {
	s := &staging{worker: w, rowBytes: w.Format.Width / 2 * 5, stride: pixels.V210Stride(w.Format.Width)}
	for range w.flows {
		size := w.rows * s.rowBytes
		s.flows = append(s.flows, stagedFlow{pictures: [2][]byte{vmem.Touched[byte](size), vmem.Touched[byte](size)}})
	}
	return s
}

func (s *staging) pollAll() {
	for more := true; more; {
		more = s.poll() > 0
	}
}

func (s *staging) poll() int {
	w := s.worker
	frames, _ := w.queue.Receive()
	for i := range frames {
		var datagram st2110.Datagram
		var packet st2110.Packet
		datagram.Parse(frames[i].Bytes())
		packet.Parse(datagram.Payload)
		flow := &s.flows[s.turn]
		picture, data := flow.pictures[flow.count%2], packet.Data
		for row := range packet.NumRows() {
			h := packet.Row(row)
			data = data[copy(picture[h.Row*s.rowBytes+h.Offset/2*5:][:h.Length], data):]
		}
		if flow.packets++; flow.packets == w.packets {
			grain := w.host.Ring(w.flows[s.turn]).Payload(flow.count)
			for row := range w.rows {
				w.baseline.ConvertRow(grain[row*s.stride:], picture[row*s.rowBytes:][:s.rowBytes])
			}
			flow.packets, flow.count = 0, flow.count+1
		}
		if s.turn++; s.turn == len(s.flows) {
			s.turn = 0
		}
	}
	return len(frames)
}
