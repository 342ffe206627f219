// Package sender makes ST 2110-20 packets of a test pattern, for demo, gen and bench.
package sender

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// Overhead is the most that a frame holds besides pixels: headers, with three for rows.
	Overhead = rtpStart + 14 + 3*6
	// MaxPacketSize keeps a frame within a jumbo MTU.
	MaxPacketSize = 8900

	ipStart, udpStart, rtpStart = 14, 34, 42
)

// ParseFormat reads a video format such as "1080p59.94".
func ParseFormat(text string) (st2110.Format, error) { return spelling.Video(text) }

// Describe returns stream number n in a format, with addresses that are set aside for documentation.
func Describe(format st2110.Format, n, legs int) *sdp.Stream {
	stream := &sdp.Stream{Format: format}
	for i := range byte(legs) {
		stream.Legs = append(stream.Legs, sdp.Leg{
			Destination: netip.AddrPortFrom(netip.AddrFrom4([4]byte{233, 252, 0, byte(1+n%120*2) + i}), uint16(5004+n/120*2)),
			Sources:     []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, 1 + i})},
			PayloadType: 96,
		})
	}
	return stream
}

// SDP writes a stream's description.
func SDP(stream *sdp.Stream) []byte {
	f := stream.Format
	text := fmt.Appendf(nil, "v=0\no=- 1 1 IN IP4 %s\ns=ingestd test pattern\nt=0 0\n", stream.Legs[0].Sources[0])
	if len(stream.Legs) == 2 {
		text = append(text, "a=group:DUP leg1 leg2\n"...)
	}
	scan := map[st2110.Scan]string{st2110.Interlaced: " interlace;", st2110.Segmented: " interlace; segmented;"}[f.Scan]
	for i, l := range stream.Legs {
		text = fmt.Appendf(text, "m=video %d RTP/AVP %d\nc=IN IP4 %s/64\na=source-filter: incl IN IP4 %[3]s %s\na=rtpmap:%[2]d raw/90000\n",
			l.Destination.Port(), l.PayloadType, l.Destination.Addr(), l.Sources[0])
		text = fmt.Appendf(text, "a=fmtp:%d sampling=%s; width=%d; height=%d; exactframerate=%s; depth=%d;%s TCS=%s; colorimetry=%s; PM=2110GPM; SSN=ST2110-20:2017; TP=2110TPNL\n",
			l.PayloadType, f.Sampling, f.Width, f.Height, strings.TrimSuffix(f.Rate.String(), "/1"), f.Depth, scan, f.Transfer, f.Colorimetry)
		text = fmt.Appendf(text, "a=ts-refclk:ptp=IEEE1588-2008:traceable\na=mediaclk:direct=%d\na=mid:leg%d\n", l.ClockOffset, i+1)
	}
	return text
}

// Sender cuts one leg's pictures into Ethernet frames. It does not allocate.
type Sender struct {
	// Rate is the rate of grains: of fields, for interlace.
	Rate grainpool.Rate

	pattern *Pattern
	scan    st2110.Scan
	raster  st2110.Raster
	size    int
	headers [rtpStart + 12]byte

	sequence uint32
	index    uint64
	// The next pixels: a field, a row of it, and bytes into that row.
	field, row, offset int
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
	video := grainpool.Video{FrameRate: grainpool.Rate(stream.Format.Rate), Interlaced: stream.Format.Scan == st2110.Interlaced}
	s := &Sender{Rate: video.GrainRate(), pattern: pattern, scan: stream.Format.Scan, raster: raster, size: size - size%raster.GroupBytes, done: true}
	l := stream.Legs[leg]
	port := binary.BigEndian.AppendUint16(nil, l.Destination.Port())
	copy(s.headers[:], slices.Concat(
		ipstack.GroupMAC(l.Destination.Addr()), []byte{2, 0, 0, 0, 0, byte(1 + leg), 8, 0},
		[]byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, 17, 0, 0}, l.Sources[0].AsSlice(), l.Destination.Addr().AsSlice(),
		port, port, []byte{0, 0, 0, 0},
		[]byte{0x80, l.PayloadType, 0, 0, 0, 0, 0, 0, 0x21, 0x10, 0, 0x20}))
	return s, nil
}

// Begin starts the grain with an index, stamped with that index's own time.
func (s *Sender) Begin(index uint64) {
	s.index, s.field, s.row, s.offset, s.done = index, 0, 0, 0, false
	if s.scan == st2110.Interlaced {
		s.field = int(index & 1)
	}
	// Time rounds to the nanosecond, which could otherwise cost a whole tick.
	binary.BigEndian.PutUint32(s.headers[rtpStart+4:], st2110.Timestamp(s.Rate.Time(index)+1))
}

// Done reports whether the grain's last packet has been made.
func (s *Sender) Done() bool { return s.done }

// Packets is the number of packets in a grain.
func (s *Sender) Packets() (count int) {
	trial, buffer := *s, make([]byte, Overhead+s.size)
	for trial.Begin(0); !trial.Done(); count++ {
		trial.Next(buffer)
	}
	return count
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
		length, grainRow := min(room, rowBytes-s.offset), s.row
		if s.scan == st2110.Segmented {
			grainRow = 2*s.row + s.field
		}
		runs[count] = s.pattern.Row(s.index, grainRow)[s.offset:][:length]
		binary.BigEndian.PutUint16(buffer[at:], uint16(length))
		binary.BigEndian.PutUint16(buffer[at+2:], uint16(s.field<<15|s.row))
		binary.BigEndian.PutUint16(buffer[at+4:], uint16(1<<15|s.offset/s.raster.GroupBytes*s.raster.GroupWidth))
		if room, s.offset = room-length, s.offset+length; s.offset == rowBytes {
			s.row, s.offset = s.row+1, 0
		}
	}
	buffer[at-2] &^= 0x80 // no header follows the last
	for _, run := range runs[:count] {
		at += copy(buffer[at:], run)
	}
	s.writeHeaders(buffer[:at], s.row == s.fieldRows())
	if s.row == s.fieldRows() {
		s.done = s.scan != st2110.Segmented || s.field == 1 || s.raster.Rows == 1
		s.field, s.row = s.field+1, 0
	}
	return at
}

func (s *Sender) writeHeaders(frame []byte, marker bool) {
	copy(frame, s.headers[:])
	binary.BigEndian.PutUint16(frame[ipStart+2:], uint16(len(frame)-ipStart))
	binary.BigEndian.PutUint16(frame[ipStart+10:], ipstack.Checksum(frame[ipStart:udpStart]))
	binary.BigEndian.PutUint16(frame[udpStart+4:], uint16(len(frame)-udpStart))
	binary.BigEndian.PutUint16(frame[rtpStart+2:], uint16(s.sequence))
	binary.BigEndian.PutUint16(frame[rtpStart+12:], uint16(s.sequence>>16))
	s.sequence++
	if marker {
		frame[rtpStart+1] |= 0x80
	}
}
