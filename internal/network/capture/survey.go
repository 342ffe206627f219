package capture

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/network/ipv4"
	"github.com/ingestd/ingestd/st2110"
)

const maxStreams, namedStreams = 4096, 8

type streamKey struct {
	source, destination uint32
	port                uint16
}

// Survey notes which UDP streams a capture holds, to help with a wrong SDP.
type Survey struct {
	Frames  int
	streams map[streamKey]*int
}

// Add counts a frame.
func (s *Survey) Add(frame []byte) {
	s.Frames++
	var d st2110.Datagram
	if d.Parse(frame); d.Port == 0 {
		return
	}
	if s.streams == nil {
		s.streams = map[streamKey]*int{}
	}
	key := streamKey{d.Source, d.Destination, d.Port}
	if count := s.streams[key]; count != nil {
		*count++
	} else if len(s.streams) < maxStreams {
		s.streams[key] = new(1)
	}
}

// String names the largest streams.
func (s *Survey) String() string {
	if len(s.streams) == 0 {
		return fmt.Sprintf("%d frames, and no IPv4 UDP whose headers are whole", s.Frames)
	}
	keys := slices.SortedFunc(maps.Keys(s.streams), func(a, b streamKey) int {
		return cmp.Or(*s.streams[b]-*s.streams[a], cmp.Compare(a.destination, b.destination), cmp.Compare(a.port, b.port), cmp.Compare(a.source, b.source))
	})
	var parts []string
	for _, key := range keys[:min(len(keys), namedStreams)] {
		parts = append(parts, fmt.Sprintf("%s:%d from %s (%d packets)", ipv4.Address(key.destination), key.port, ipv4.Address(key.source), *s.streams[key]))
	}
	if len(keys) > namedStreams {
		parts = append(parts, fmt.Sprintf("and %d more", len(keys)-namedStreams))
	}
	return strings.Join(parts, ", ")
}
