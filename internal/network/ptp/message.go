// Package ptp watches IEEE 1588 on a port, and relays it to a TAP device, where ptp4l can follow it.
// It has no follower of its own, and never sets a clock. docs/time.md describes both jobs.
package ptp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// Group is where PTP is sent.
var Group = netip.AddrFrom4([4]byte{224, 0, 1, 129})

// The UDP ports of messages that are timed, and of the others.
const (
	eventPort   = 319
	generalPort = 320
)

type kind byte

const (
	kindSync          kind = 0x0
	kindDelayRequest  kind = 0x1
	kindFollowUp      kind = 0x8
	kindDelayResponse kind = 0x9
	kindAnnounce      kind = 0xb
)

// Where the fields of a message begin. Any TLVs follow its body, and are not read.
const (
	atVersion    = 1
	atLength     = 2
	atDomain     = 4
	atFlags      = 6
	atCorrection = 8
	atSource     = 20
	atSequence   = 30
	atInterval   = 33
	atTimestamp  = 34
	// An Announce goes on.
	atUTCOffset   = 44
	atRank        = 47
	atClockClass  = 48
	atGrandmaster = 53
	atSteps       = 61
)

const (
	flagTimescale       = 0x0008
	flagTimeTraceable   = 0x0010
	flagAlternateLeader = 0x0100
	flagTwoStep         = 0x0200
)

// bodyEnds has the least length of each kind of message that is read.
var bodyEnds = map[kind]int{kindSync: 44, kindDelayRequest: 44, kindFollowUp: 44, kindDelayResponse: 54, kindAnnounce: 64}

var errUnreadable = errors.New("not a whole PTP version 2 message of a kind that is read")

// identity names a clock.
type identity [8]byte

// String spells an identity as an SDP does.
func (i identity) String() string { return strings.ReplaceAll(fmt.Sprintf("% X", i[:]), " ", "-") }

// portIdentity is a clock's identity, and the number of one of its ports.
type portIdentity [10]byte

// message is the bytes of one that parse has accepted.
type message []byte

func parse(payload []byte) (message, error) {
	if len(payload) < atTimestamp || payload[atVersion]&0xf != 2 {
		return nil, errUnreadable
	}
	length := int(binary.BigEndian.Uint16(payload[atLength:]))
	least, known := bodyEnds[kindOf(payload)]
	if !known || length < least || length > len(payload) {
		return nil, errUnreadable
	}
	return message(payload[:length]), nil
}

func kindOf(payload []byte) kind { return kind(payload[0] & 0xf) }

func (m message) kind() kind           { return kindOf(m) }
func (m message) domain() int          { return int(m[atDomain]) }
func (m message) source() portIdentity { return portIdentity(m[atSource:]) }
func (m message) sequence() uint16     { return binary.BigEndian.Uint16(m[atSequence:]) }
func (m message) has(flag uint16) bool { return binary.BigEndian.Uint16(m[atFlags:])&flag != 0 }

// correction is the time, in nanoseconds, that the message has spent in the devices that say so.
func (m message) correction() int64 { return int64(binary.BigEndian.Uint64(m[atCorrection:])) >> 16 }

func (m message) addCorrection(nanoseconds int64) {
	sum := int64(binary.BigEndian.Uint64(m[atCorrection:])) + nanoseconds<<16
	binary.BigEndian.PutUint64(m[atCorrection:], uint64(sum))
}

// interval is how often the message is sent. One that says nothing credible, as by unicast, is taken to say 1 s.
func (m message) interval() time.Duration {
	const shortest, longest = -7, 4
	exponent := int(int8(m[atInterval]))
	if exponent < shortest || exponent > longest {
		return time.Second
	}
	return time.Second << (exponent - shortest) >> -shortest
}

// timestamp is in nanoseconds. One beyond the year 2242 is refused, so that differences cannot overflow.
func (m message) timestamp() (nanoseconds int64, valid bool) {
	seconds := int64(binary.BigEndian.Uint64(m[atTimestamp:]) >> 16)
	fraction := int64(binary.BigEndian.Uint32(m[atTimestamp+6:]))
	if seconds >= 1<<33 || fraction >= 1e9 {
		return 0, false
	}
	return seconds*1e9 + fraction, true
}

// announcement is what an Announce says of the grandmaster.
type announcement struct {
	grandmaster identity
	// rank is the fields by which the best grandmaster is chosen, in their order. Less is better.
	rank                  [16]byte
	clockClass, utcOffset int
	steps                 int
	isTAI, isTraceable    bool
}

func (m message) announcement() announcement {
	return announcement{
		grandmaster: identity(m[atGrandmaster:]),
		rank:        [16]byte(m[atRank:]),
		clockClass:  int(m[atClockClass]),
		utcOffset:   int(int16(binary.BigEndian.Uint16(m[atUTCOffset:]))),
		steps:       int(binary.BigEndian.Uint16(m[atSteps:])),
		isTAI:       m.has(flagTimescale),
		isTraceable: m.has(flagTimeTraceable),
	}
}
