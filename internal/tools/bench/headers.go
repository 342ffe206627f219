package bench

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/internal/network/ipstack"
)

// Where the parts of a sender's frame start.
const (
	etherTypeAt = 12
	ipAt        = 14
	udpAt       = 34
	rtpAt       = 42
	payloadAt   = 54
)

var (
	vlanTags = []byte{0x88, 0xa8, 0, 20, 0x81, 0x00, 0, 10}
	// rtpExtension has one element of eight bytes, in the form of RFC 8285.
	rtpExtension = []byte{0xbe, 0xde, 0, 3, 0x17, 1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0}
)

// Headers are the optional parts of each video packet.
type Headers struct {
	VLANTags     int
	RTPExtension bool
}

func (h Headers) tags() []byte { return vlanTags[len(vlanTags)-4*h.VLANTags:] }

func (h Headers) size() int {
	if h.RTPExtension {
		return len(h.tags()) + len(rtpExtension)
	}
	return len(h.tags())
}

// addTo completes a frame whose plain form starts size bytes into it.
func (h Headers) addTo(frame []byte) {
	plain := frame[h.size():]
	tagged := frame[len(h.tags()):]
	if h.RTPExtension {
		copy(tagged, plain[:payloadAt])
		copy(tagged[payloadAt:], rtpExtension)
		tagged[rtpAt] |= 0x10
		binary.BigEndian.PutUint16(tagged[ipAt+2:], uint16(len(tagged)-ipAt))
		binary.BigEndian.PutUint16(tagged[ipAt+10:], 0)
		binary.BigEndian.PutUint16(tagged[ipAt+10:], ipstack.Checksum(tagged[ipAt:udpAt]))
		binary.BigEndian.PutUint16(tagged[udpAt+4:], uint16(len(tagged)-udpAt))
	}
	if h.VLANTags > 0 {
		copy(frame, tagged[:etherTypeAt])
		copy(frame[etherTypeAt:], h.tags())
	}
}
