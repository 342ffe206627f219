package detect

import "fmt"

// enoughHeaders is a snap length that shows the payload's header behind a VLAN tag and an RTP extension.
const enoughHeaders = 128

// A stream with under fewPackets is refused with whyFew.
const (
	fewPackets = 3
	whyFew     = "it has too few packets to show what it is"
)

// tracker follows one stream. It tries each packet as every kind, and decides at the end.
type tracker struct {
	key                    Key
	packets, bytes         uint64
	cut, fragments, rtcp   uint64
	firstAt, lastAt        int64
	longest                int
	vlans                  tally[uint16]
	payloadTypes           tally[uint8]
	distinct, headerHidden uint64
	// unrecorded is the detector's count when the newest packet came.
	unrecorded uint64

	sequence sequence
	cadence  cadence
	video    videoWatch
	data     dataWatch
	xs       xsWatch
	audio    audioWatch
	prints   fingerprints
}

func (t *tracker) add(d *Datagram, at int64, unrecorded uint64, forPairs bool) {
	t.count(d, at)
	if !t.key.RTP {
		return
	}
	p, payload := readPacket(d, at)
	how := t.sequence.add(&p, unrecorded-t.unrecorded)
	if how == repeated {
		return
	}
	t.distinct++
	if p.cut && len(payload) < dataHeaderLength {
		t.headerHidden++
	}
	t.payloadTypes.add(p.payloadType)
	t.video.add(&p, payload)
	t.data.add(&p)
	t.xs.add(&p, payload)
	if forPairs {
		t.prints.add(&p, payload)
	}
	newest := &t.sequence.newest
	if how == follows || how == skips {
		t.cadence.add(&p, newest)
		t.video.advance(&p, newest, how)
		t.data.advance(&p, newest)
		t.xs.advance(&p, newest, how)
		t.audio.advance(&p, newest, how, payload)
	}
	if how != late {
		*newest = p
		t.unrecorded = unrecorded
	}
}

func (t *tracker) count(d *Datagram, at int64) {
	if t.packets == 0 {
		t.firstAt = at
	}
	t.packets++
	t.bytes += uint64(d.length)
	t.lastAt = at
	t.longest = max(t.longest, d.length)
	t.vlans.add(d.vlan)
	switch {
	case d.fragment:
		t.fragments++
	case d.isRTCP():
		t.rtcp++
	case d.isCut():
		t.cut++
	}
}

func (t *tracker) describe() Stream {
	s := Stream{
		Key: t.key, Description: Description{Media: Unknown}, PayloadType: t.payloadTypes.winner().value,
		Packets: t.packets, Lost: t.sequence.lost(), Duplicates: t.sequence.duplicates, Reordered: t.sequence.reordered,
		Cut: t.cut, Bytes: t.bytes, Longest: t.longest, FirstAt: t.firstAt, LastAt: t.lastAt,
	}
	for _, vlan := range t.vlans {
		if vlan.value != 0 {
			s.VLANs = append(s.VLANs, vlan.value)
		}
	}
	// The order matters: silence can pass for empty data, and all data for video.
	switch {
	case t.audio.fits(s.PayloadType):
		t.audio.describe(&s)
	case t.distinct > 1 && nearlyAll(t.data.packets, t.distinct):
		t.data.describe(&s, &t.cadence)
	case t.distinct > 1 && nearlyAll(t.video.packets, t.distinct):
		t.video.describe(&s, &t.cadence)
	case t.xs.fits(t.cut > 0):
		t.xs.describe(&s, &t.cadence)
	default:
		s.isRTCP = nearlyAll(t.rtcp, t.packets)
		s.refuse(t.whyUnknown())
		return s
	}
	s.guess("reference_clock")
	t.noteOddities(&s)
	return s
}

func (t *tracker) noteOddities(s *Stream) {
	if t.sequence.restarts > 0 {
		s.note("Its sequence numbers jump %d time(s), as when a sender restarts. That is not counted as loss.", t.sequence.restarts)
	}
	if len(t.vlans) > 1 {
		s.note("It comes on more than one VLAN, and the copies count as duplicates.")
	}
	if t.payloadTypes.isSplit() {
		s.note("Its payload type changes. Most packets have %d.", s.PayloadType)
	}
}

func (t *tracker) whyUnknown() string {
	const ptpEvent, ptpGeneral = 319, 320
	switch {
	case t.key.port == ptpEvent || t.key.port == ptpGeneral:
		return "it is on a port of PTP"
	case nearlyAll(t.rtcp, t.packets):
		return "it is RTCP"
	case nearlyAll(t.fragments, t.packets):
		return "it comes in IP fragments; lower the sender's packet size, or raise the network's MTU"
	case t.key.RTP && nearlyAll(t.headerHidden, t.distinct), !t.key.RTP && nearlyAll(t.cut, t.packets):
		return fmt.Sprintf("its packets are cut, and show no headers of ST 2110; if the snap length is below %d, raise it", enoughHeaders)
	case !t.key.RTP:
		return "it is not RTP"
	case t.distinct < fewPackets:
		return whyFew
	}
	return fmt.Sprintf("it is RTP of payload type %d, but not ST 2110 video, audio or ancillary data", t.payloadTypes.winner().value)
}
