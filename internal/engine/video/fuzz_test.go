package video_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

var fuzzSetups = []setup{
	{format: ycbcr(26, 4, st2110.Progressive)},
	{format: ycbcr(26, 4, st2110.Progressive), legs: 2, conceal: true},
	{format: ycbcr(26, 4, st2110.Interlaced), legs: 2},
	{format: ycbcr(26, 5, st2110.Segmented), raw: true, conceal: true},
	{format: ycbcr(26, 4, st2110.Progressive), raw: true, device: &modelNIC{}},
	{format: ycbcr(48, 4, st2110.Progressive), legs: 2},
	{format: ycbcr(8, 16, st2110.Progressive), sharers: []byte{1}},
	// Only packets of these are long enough to be models.
	{format: ycbcr(100, 6, st2110.Progressive), sliceRows: 6, sharers: []byte{1}},
	{format: ycbcr(100, 6, st2110.Progressive), sliceRows: 6, legs: 2},
}

// playBytes delivers frames, each of which is a delay, a length and its bytes.
func (r *rig) playBytes(input []byte) video.Stats {
	for r.now = startTime; len(input) > 3; {
		length := min(max(int(binary.BigEndian.Uint16(input[1:])), 1), len(input)-3, modelRoom)
		r.now += int64(input[0]) * int64(input[0]) * ms / 5
		r.poll(slices.Clone(input[3 : 3+length]))
		input = input[3+length:]
	}
	return r.finish()
}

func FuzzFrames(f *testing.F) {
	for i, s := range fuzzSetups {
		for _, q := range []quirks{{}, {vlans: 1}, {vlans: 2, csrcs: 1, extension: 1}, {2, 1, 1, 1, 3, 4}} {
			c := newCamera(s.format, 1)
			c.quirks, c.groups = q, func() int { return max(9+3*int(oneIf(s.format.Width%48 == 0)), s.format.Width/5) }
			packets := c.shoot(3)
			var input []byte
			for i := range len(packets) * max(s.legs, 1) {
				p := packets[i/max(s.legs, 1)]
				p.leg = i % max(s.legs, 1)
				input = append(binary.BigEndian.AppendUint16(append(input, 3), uint16(len(p.frame()))), p.frame()...)
			}
			f.Add(uint8(i), input)
		}
	}
	domain := testkit.Domain(f)
	f.Fuzz(func(t *testing.T, choice uint8, input []byte) {
		s := fuzzSetups[int(choice)%len(fuzzSetups)]
		if s.grains, s.domain = 4, domain; s.device != nil {
			s.device = newModelNIC(4, 12)
		}
		r := newRig(t, s)
		defer os.RemoveAll(domain) //nolint:errcheck // the next input fails if it stays
		before := slices.Clone(r.writer.Memory())
		stats := r.playBytes(input)
		if s.device == nil {
			s.domain = filepath.Join(domain, "general")
			general := newRig(t, s)
			general.flags = offTheShortPath
			want(t, "the general path's counters", general.playBytes(input), stats)
			want(t, "the general path makes the same ring", bytes.Equal(general.writer.Memory(), r.writer.Memory()), true)
		}
		// Only a slot's payload, and the index, flags and slice count of its header, may change.
		stride, payload := len(before)/s.grains, len(r.writer.Payload(0))
		for slot := range s.grains {
			for _, part := range [][2]int{{0, 8}, {20, 26}, {28, 8192}, {8192 + payload, stride}} {
				if from, to := slot*stride+part[0], slot*stride+part[1]; !bytes.Equal(before[from:to], r.writer.Memory()[from:to]) {
					t.Fatalf("slot %d changed in bytes %v", slot, part)
				}
			}
		}
	})
}
