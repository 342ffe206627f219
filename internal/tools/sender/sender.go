// Package sender makes ST 2110 packets of a test pattern, a tone and a time code, for demo, gen and bench.
package sender

import (
	"encoding/binary"
	"fmt"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// Overhead is the most that a frame holds besides pixels: headers, with three for rows.
	Overhead = rtpStart + 14 + 3*6
	// MaxPacketSize keeps a frame within a jumbo MTU.
	MaxPacketSize = 8900
)

// Sender cuts one leg's pictures into Ethernet frames. It does not allocate.
type Sender struct {
	// Rate is the rate of grains: of fields, for interlace.
	Rate grainpool.Rate

	wire
	pattern *Pattern
	scan    st2110.Scan
	raster  st2110.Raster
	size    int

	index uint64
	// The next pixels: a field, a row of it, and bytes into that row.
	field, row, offset int
	pixels             []byte // of that row
	done               bool
}

// New returns a sender of pattern whose packets hold size bytes of pixels, or what whole groups fit in that.
func New(stream *sdp.Stream, leg int, pattern *Pattern, size int) (*Sender, error) {
	raster, err := stream.Format.Raster()
	if err != nil {
		return nil, err
	}
	if size < raster.GroupBytes || size > MaxPacketSize {
		return nil, fmt.Errorf("a packet size of %d is outside %d to %d", size, raster.GroupBytes, MaxPacketSize)
	}
	return &Sender{
		Rate: grainRate(stream.Format), wire: newWire(stream, leg), pattern: pattern,
		scan: stream.Format.Scan, raster: raster, size: size - size%raster.GroupBytes, done: true,
	}, nil
}

// Begin starts the grain with an index, stamped with that index's own time.
func (s *Sender) Begin(index uint64) {
	s.index, s.field, s.row, s.offset, s.done = index, 0, 0, 0, false
	if s.scan == st2110.Interlaced {
		s.field = int(index & 1)
	}
	s.stampGrain(s.Rate, index)
}

// Done reports whether the grain's last packet has been made.
func (s *Sender) Done() bool { return s.done }

// Packets is the number of packets in a grain.
func (s *Sender) Packets() (count int) {
	for _, packets := range s.segmentPackets() {
		count += packets
	}
	return count
}

// segmentPackets counts those of each segment of PsF, or else of the whole grain.
func (s *Sender) segmentPackets() (counts []int) {
	trial, buffer := *s, make([]byte, Overhead+s.size)
	for trial.Begin(0); !trial.Done(); trial.Next(buffer) {
		if trial.field == len(counts) {
			counts = append(counts, 0)
		}
		counts[trial.field]++
	}
	return counts
}

func (s *Sender) fieldRows() int {
	if s.scan == st2110.Progressive {
		return s.raster.Rows
	}
	return (s.raster.Rows + 1 - s.field) / 2
}

// Next writes the next frame into buffer, which must hold Overhead and the packet size, and returns its length.
func (s *Sender) Next(buffer []byte) int {
	var runs [3][]byte
	count, at, rowBytes := 0, rtpStart+14, s.raster.RowBytes()
	for room := s.size; room > 0 && count < len(runs) && s.row < s.fieldRows(); count, at = count+1, at+6 {
		if s.offset == 0 {
			s.pixels = s.pattern.Row(s.index, s.grainRow())
		}
		length := min(room, rowBytes-s.offset)
		runs[count] = s.pixels[s.offset:][:length]
		place := s.offset / s.raster.GroupBytes * s.raster.GroupWidth
		room -= length
		binary.BigEndian.PutUint16(buffer[at:], uint16(length))
		binary.BigEndian.PutUint16(buffer[at+2:], uint16(s.field<<15|s.row))
		binary.BigEndian.PutUint16(buffer[at+4:], uint16(1<<15|place))
		if s.offset += length; s.offset == rowBytes {
			s.row, s.offset = s.row+1, 0
		}
	}
	buffer[at-2] &^= 0x80 // no header follows the last
	for _, run := range runs[:count] {
		at += copy(buffer[at:], run)
	}
	binary.BigEndian.PutUint16(buffer[payloadStart:], uint16(s.sequence>>16))
	s.finish(buffer[:at], s.row == s.fieldRows())
	if s.row == s.fieldRows() {
		s.done = s.scan != st2110.Segmented || s.field == 1 || s.raster.Rows == 1
		s.field, s.row = s.field+1, 0
	}
	return at
}

func (s *Sender) grainRow() int {
	if s.scan == st2110.Segmented {
		return 2*s.row + s.field
	}
	return s.row
}
