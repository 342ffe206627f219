package replicate

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// payloadOffset is where a slot's pixels start.
	payloadOffset = 8192
	// headerSize is the part of a grain's header that has fields.
	headerSize = 28
	// maxSlots is what the completion data can name.
	maxSlots = 1 << 16

	headerVersion = 1
	headerRoom    = 4096
	flagInvalid   = 1
)

// header is a grain's header as it travels.
type header struct {
	version, room    uint32
	index            uint64
	flags, grainSize uint32
	total, valid     uint16
}

func (h header) put(to []byte) {
	order := binary.NativeEndian
	order.PutUint32(to[0:], h.version)
	order.PutUint32(to[4:], h.room)
	order.PutUint64(to[8:], h.index)
	order.PutUint32(to[16:], h.flags)
	order.PutUint32(to[20:], h.grainSize)
	order.PutUint16(to[24:], h.total)
	order.PutUint16(to[26:], h.valid)
}

func headerOf(slot []byte) header {
	order := binary.NativeEndian
	return header{
		order.Uint32(slot[0:]), order.Uint32(slot[4:]), order.Uint64(slot[8:]),
		order.Uint32(slot[16:]), order.Uint32(slot[20:]), order.Uint16(slot[24:]), order.Uint16(slot[26:]),
	}
}

// blankHeader has the fields that are the same in every grain of a flow.
func blankHeader(slices, grainSize int) header {
	return header{version: headerVersion, room: headerRoom, grainSize: uint32(grainSize), total: uint16(slices)}
}

func (h header) invalid() bool { return h.flags&flagInvalid != 0 }

// A write's completion data says which slot has how many slices.
func packData(slot int, slices uint16) uint32 { return uint32(slot) | uint32(slices)<<16 }

func unpackData(data uint32) (slot int, slices uint16) { return int(data & 0xffff), uint16(data >> 16) }

// MXL's peers exchange nothing when they connect, and ignore a greeting. Between two of ours, it
// proves that the description is current and the formats agree, before anything is written.
const (
	greetingMark = "ingestd1"

	refusedStale  = 's'
	refusedFormat = 'f' // followed by the receiver's format
	refusedBusy   = 'b'
)

// formatName says all that two flows must share for one's grains or samples to mean the same in the other.
func formatName(v grainpool.Video, audio grainpool.Audio) string {
	if audio.Channels > 0 {
		return fmt.Sprintf("%d/%d %s", audio.SampleRate, audio.Channels, grainpool.MediaAudio)
	}
	if v.MediaType == grainpool.MediaData {
		rate := v.GrainRate()
		return fmt.Sprintf("%s %s", big.NewRat(rate.Num, max(rate.Den, 1)).RatString(), v.MediaType)
	}
	scan, depth := "p", ""
	if v.Interlaced {
		scan = "i"
	}
	if v.Float {
		depth = "f"
	}
	name := fmt.Sprintf("%dx%d%s%s %s", v.Width, v.Height, scan, big.NewRat(v.FrameRate.Num, max(v.FrameRate.Den, 1)).RatString(), v.MediaType)
	if v.MediaType == grainpool.MediaRaw {
		name += fmt.Sprintf(" %s %d%s-bit", v.Sampling, v.Depth, depth)
	}
	return fmt.Sprintf("%s %s %s %s", name, cmp.Or(v.Colorspace, "BT709"), cmp.Or(v.Transfer, "SDR"), cmp.Or(v.Range, "NARROW"))
}

func greeting(targetID uint64, format string) []byte {
	digest := sha256.Sum256([]byte(format))
	return append(binary.BigEndian.AppendUint64([]byte(greetingMark), targetID), digest[:16]...)
}

func isOurs(message []byte) bool { return bytes.HasPrefix(message, []byte(greetingMark)) }

// refusal returns why a greeting of ours is not the wanted one, or nil. Verbs pads it with zeros.
func refusal(got []byte, targetID uint64, format string) []byte {
	wanted := greeting(targetID, format)
	switch {
	case !bytes.HasPrefix(got, wanted[:len(greetingMark)+8]):
		return append([]byte(greetingMark), refusedStale)
	case !bytes.HasPrefix(got, wanted):
		return fmt.Appendf(nil, "%s%c%.120s", greetingMark, refusedFormat, format)
	}
	return nil
}

// fitRefusal shortens a format's name to what the provider can carry: on verbs, 55 bytes in all.
func fitRefusal(reason []byte, room int) []byte {
	const cut = "..."
	if len(reason) > room {
		reason = bytes.Replace(reason, []byte("video/"), nil, 1)
	}
	if len(reason) > room {
		reason = append(reason[:max(room-len(cut), 0)], cut...)
	}
	return reason
}

// mismatchError is a failure that trying again will not cure until a description or a flow changes.
type mismatchError struct{ error }

func (e mismatchError) Unwrap() error { return e.error }

func explainRefusal(reason []byte, format string) error {
	code, ours := bytes.CutPrefix(bytes.TrimRight(reason, "\x00"), []byte(greetingMark))
	switch {
	case !ours || len(code) == 0:
	case code[0] == refusedStale:
		return mismatchError{errors.New("the description is stale: another receiver, or a restarted one, has that address; copy its description again")}
	case code[0] == refusedFormat:
		return mismatchError{fmt.Errorf("its flow has another format, %q, and this one is %q: start the receiver with this flow's flow_def.json", code[1:], format)}
	case code[0] == refusedBusy:
		return errors.New("another sender is writing to it: stop that one, or start another receiver")
	}
	return errors.New("it rejected the connection: see its log")
}
