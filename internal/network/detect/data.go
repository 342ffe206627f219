package detect

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/st2110"
)

const (
	dataHeaderLength = 8
	// An ANC packet has from 0 to 255 user words.
	shortestANC, longestANC = 12, 328
	reservedBits            = 1<<22 - 1
)

// dataHeader is a payload read as RFC 8331.
type dataHeader struct {
	fits  bool
	field st2110.Field
}

func (h dataHeader) fieldNumber() int {
	if h.field == st2110.SecondField {
		return 1
	}
	return 0
}

func readDataHeader(p *packet, payload []byte) dataHeader {
	if len(payload) < dataHeaderLength {
		return dataHeader{}
	}
	length := int(binary.BigEndian.Uint16(payload[2:]))
	count := int(payload[4])
	field := st2110.Field(payload[5] >> 6)
	room := p.length - dataHeaderLength
	// Some senders pad a packet without saying so. Silence, which is all zeros, must not pass for that.
	padded := length < room && (p.mayBePadded || count > 0 || p.marker)
	fits := (length == room || padded) && length >= count*shortestANC && length <= count*longestANC &&
		field != 1 && binary.BigEndian.Uint32(payload[4:])&reservedBits == 0
	return dataHeader{fits, field}
}

// dataWatch gathers what ST 2110-40 packets show.
type dataWatch struct{ fields }

func (w *dataWatch) add(p *packet) {
	if p.data.fits {
		w.count(p.data.fieldNumber())
	}
}

func (w *dataWatch) advance(p, newest *packet) {
	if p.data.fits && newest.data.fits {
		w.step(newest.data.fieldNumber(), p.data.fieldNumber(), p.ticksSince(newest))
	}
}

func (w *dataWatch) describe(s *Stream, c *cadence) {
	s.Media = Data
	c.describe(s, &w.fields)
	switch {
	case !w.areTwo():
		s.guess("interlace") // an F of 0 means progressive, or not stated
	case w.shareStamps():
		s.Format.Scan = st2110.Segmented
	}
}
