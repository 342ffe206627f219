package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/st2110"
)

// Media is a kind of stream.
type Media string

// The kinds. Compressed is JPEG XS.
const (
	Video      Media = "video"
	Audio      Media = "audio"
	Data       Media = "data"
	Compressed Media = "compressed"
	Unknown    Media = "unknown"
)

// Stream is what one sender's packets to one address show.
type Stream struct {
	Key
	Description
	PayloadType uint8
	VLANs       []uint16
	// Packets counts all that came, with the Duplicates and those that a snap length has Cut.
	Packets, Lost, Duplicates, Reordered, Cut uint64
	// Bytes counts UDP payloads as they were on the wire, and Longest is the longest.
	Bytes           uint64
	Longest         int
	FirstAt, LastAt int64
	// Pair numbers the two legs of an ST 2022-7 pair, from 1. It is 0 for a stream by itself.
	Pair int

	isRTCP bool
}

// Description is what a stream seems to be. The legs of a pair have one format.
type Description struct {
	Media Media
	// Format is whole for video. Data has a rate and a scan, and JPEG XS a size too. What packets did not show is zero.
	Format st2110.Format
	Audio  st2110.AudioFormat
	// PacketSamples is the length of audio's packets, or 0 if that varies.
	PacketSamples int
	// Guessed names what the packets cannot show, by the keys of "ingestd check --json".
	Guessed []string
	// Notes are whole sentences.
	Notes []string
	// Refusal says why ingestd cannot receive the stream, or is empty.
	Refusal string
}

func (d *Description) guess(keys ...string) {
	for _, key := range keys {
		if !slices.Contains(d.Guessed, key) {
			d.Guessed = append(d.Guessed, key)
		}
	}
}

func (d *Description) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// refuse keeps the first reason.
func (d *Description) refuse(reason string) {
	if d.Refusal == "" {
		d.Refusal = reason
	}
}

// absorb adds the packets of another unknown stream at the same address. The larger one describes both.
func (s *Stream) absorb(other Stream) {
	if other.Packets > s.Packets {
		*s, other = other, *s
	}
	s.Packets += other.Packets
	s.Bytes += other.Bytes
	s.Cut += other.Cut
	s.FirstAt = min(s.FirstAt, other.FirstAt)
	s.LastAt = max(s.LastAt, other.LastAt)
	if s.Refusal == whyFew && s.Packets >= fewPackets {
		s.Refusal = "it is not RTP, or its SSRC keeps changing"
	}
}

// Words gives the format as a flow's status has it, or is empty for an unknown stream.
func (d *Description) Words() string {
	format := d.Format
	size := fmt.Sprintf("%dx%d", format.Width, format.Height)
	timing := map[st2110.Scan]string{st2110.Progressive: "p", st2110.Interlaced: "i", st2110.Segmented: "psf"}[format.Scan] + "?"
	if format.Rate != (st2110.Rate{}) {
		timing = spelling.Timing(format)
	}
	switch {
	case d.Media == Audio:
		return d.Audio.String()
	case d.Media == Data:
		return "ancillary data " + timing
	case d.Media == Compressed && format.Width == 0:
		return "JPEG XS " + timing
	case d.Media == Compressed:
		return "JPEG XS " + size + timing
	case d.Media == Video && format.Sampling == "":
		return fmt.Sprintf("?x%d%s", format.Height, timing)
	case d.Media == Video:
		return fmt.Sprintf("%s%s %s %d-bit", size, timing, format.Sampling, format.Depth)
	}
	return ""
}

// Doubts names the parts of Words that are guessed, or is empty.
func (d *Description) Doubts() string {
	shown := []string{"media", "width", "height", "rate", "interlace", "sampling", "depth", "encoding", "channels", "sample_rate"}
	doubts := slices.DeleteFunc(shown, func(key string) bool { return !slices.Contains(d.Guessed, key) })
	return strings.Join(doubts, ", ")
}
