package video_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/st2110"
)

// The first byte of a frame's MAC address, which the engine ignores, tells the model NIC what to do with it.
const failsChecksum, discarded = 0xf1, 0xf2

// placedStream is pictures of 24 packets that come in bursts of 12. Its victim is amid a burst that lands in place.
type placedStream struct {
	setup
	camera  *camera
	packets []wirePacket
}

const placedVictim = 4*24 + 18

func newPlacedStream(vlans int) placedStream {
	s := placedStream{setup: setup{format: ycbcr(96, 6, st2110.Progressive), raw: true, grains: 8, sliceRows: 2}}
	s.camera = newCamera(s.format, 1)
	s.camera.vlans, s.camera.groups = vlans, func() int { return 12 }
	s.packets = inBursts(s.camera.shoot(6), 12)
	return s
}

// withVictim returns the packets, with some frames in place of the victim.
func (s placedStream) withVictim(frames ...[]byte) []wirePacket {
	var instead []wirePacket
	for _, frame := range frames {
		instead = append(instead, wirePacket{at: s.packets[placedVictim].at, foreign: frame})
	}
	return slices.Concat(s.packets[:placedVictim], instead, s.packets[placedVictim+1:])
}

func (s placedStream) play(t *testing.T, wire []wirePacket, flags uint16) (*rig, video.Stats) {
	s.device = newModelNIC(0, 12)
	s.device.verdict = func(frame []byte) (uint16, bool) {
		if frame[0] == failsChecksum {
			return flags | rx.BadChecksum, false
		}
		return flags, frame[0] == discarded
	}
	r := newRig(t, s.setup)
	r.play(wire)
	return r, r.finish()
}

func (s placedStream) wantTheSameByBothPaths(t *testing.T, wire []wirePacket) *rig {
	t.Helper()
	short, shortStats := s.play(t, wire, 0)
	general, generalStats := s.play(t, wire, offTheShortPath)
	want(t, "the counters", shortStats, generalStats)
	want(t, "the port's drops", short.input.Stats().Dropped, general.input.Stats().Dropped)
	want(t, "the numbering", short.flow.Numbering(), general.flow.Numbering())
	want(t, "the same grains, at the same times", reflect.DeepEqual(short.outcomes, general.outcomes), true)
	want(t, "the same slices", reflect.DeepEqual(short.partial, general.partial), true)
	return short
}

func TestPlacementOverlooksNoBit(t *testing.T) {
	for _, vlans := range []int{0, 2} {
		s := newPlacedStream(vlans)
		if inPlace := s.wantTheSameByBothPaths(t, s.packets).flow.Stats().InPlace; inPlace < 3*24 {
			t.Fatalf("only %d packets landed in place", inPlace)
		}
		victim := s.packets[placedVictim]
		for bit := 8 * 12; bit < 8*(len(victim.frame())-len(victim.data)); bit++ {
			frame := victim.frame()
			frame[bit/8] ^= 1 << (bit % 8)
			t.Run("", func(t *testing.T) { s.wantTheSameByBothPaths(t, s.withVictim(frame)) })
		}
	}
}

func TestPlacementRefusesABadChecksumAmidABurst(t *testing.T) {
	s := newPlacedStream(0)
	frame := s.packets[placedVictim].frame()
	frame[0] = failsChecksum
	want(t, "damaged pictures", s.wantTheSameByBothPaths(t, s.withVictim(frame)).flow.Stats().Damaged, 1)
}

// The headers run on without a gap, but the pixels after the discarded frame lie one place too far.
func TestPlacementNoticesAFrameThatTheDriverDiscards(t *testing.T) {
	s := newPlacedStream(0)
	frame := s.packets[placedVictim].frame()
	junk := slices.Repeat([]byte{discarded}, len(frame))
	r := s.wantTheSameByBothPaths(t, s.withVictim(junk, frame))
	want(t, "good pictures", len(r.good(s.camera.pictures)), 6)
}

// After a loss, a packet that goes back may be of the next picture.
func TestPlacementNoticesASenderThatGoesBackAmidABurst(t *testing.T) {
	s := newPlacedStream(0)
	earlier := s.packets[placedVictim-3]
	earlier.sequence = s.packets[placedVictim].sequence
	r := s.wantTheSameByBothPaths(t, losing(s.withVictim(earlier.frame()), placedVictim-12))
	want(t, "dropped as repeated", r.flow.Stats().Dropped[rtp.Repeated].Count > 0, true)
}
