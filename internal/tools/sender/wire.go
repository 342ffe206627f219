package sender

import (
	"encoding/binary"
	"slices"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Where the parts of a frame start.
const (
	ipStart      = 14
	udpStart     = 34
	rtpStart     = 42
	payloadStart = 54
)

// wire has one leg's headers, from Ethernet to RTP.
type wire struct {
	headers  [payloadStart]byte
	sequence uint32
	// length is that of the frame for which the headers have their lengths and checksum.
	length int
}

func newWire(stream *sdp.Stream, leg int) (w wire) {
	l := stream.Legs[leg]
	port := binary.BigEndian.AppendUint16(nil, l.Destination.Port())
	copy(w.headers[:], slices.Concat(
		ipstack.GroupMAC(l.Destination.Addr()), []byte{2, 0, 0, 0, 0, byte(1 + leg), 8, 0},
		[]byte{0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, 17, 0, 0}, l.Sources[0].AsSlice(), l.Destination.Addr().AsSlice(),
		port, port, []byte{0, 0, 0, 0},
		[]byte{0x80, l.PayloadType, 0, 0, 0, 0, 0, 0, 0x21, 0x10, 0, 0x20}))
	return w
}

// SetSSRC replaces the SSRC, which is otherwise the same for every sender.
func (w *wire) SetSSRC(ssrc uint32) { binary.BigEndian.PutUint32(w.headers[rtpStart+8:], ssrc) }

func (w *wire) stamp(timestamp uint32) {
	binary.BigEndian.PutUint32(w.headers[rtpStart+4:], timestamp)
}

func (w *wire) stampGrain(rate grainpool.Rate, index uint64) {
	// Time rounds to the nanosecond, which could otherwise cost a whole tick.
	w.stamp(st2110.Timestamp(rate.Time(index) + 1))
}

// finish puts the headers before a frame's payload, and counts it.
func (w *wire) finish(frame []byte, marker bool) {
	if len(frame) != w.length {
		w.setLength(len(frame))
	}
	*(*[payloadStart]byte)(frame) = w.headers
	binary.BigEndian.PutUint16(frame[rtpStart+2:], uint16(w.sequence))
	w.sequence++
	if marker {
		frame[rtpStart+1] |= 0x80
	}
}

func (w *wire) setLength(length int) {
	w.length = length
	h := w.headers[:]
	binary.BigEndian.PutUint16(h[ipStart+2:], uint16(length-ipStart))
	binary.BigEndian.PutUint16(h[ipStart+10:], 0)
	binary.BigEndian.PutUint16(h[ipStart+10:], ipstack.Checksum(h[ipStart:udpStart]))
	binary.BigEndian.PutUint16(h[udpStart+4:], uint16(length-udpStart))
}

func grainRate(format st2110.Format) grainpool.Rate {
	return grainpool.Video{FrameRate: grainpool.Rate(format.Rate), Interlaced: format.Scan == st2110.Interlaced}.GrainRate()
}
