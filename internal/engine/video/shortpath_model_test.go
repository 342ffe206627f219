//go:build amd64 && !purego

package video_test

import (
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

func TestNearlyAllPacketsAreLikeAModel(t *testing.T) {
	hd := ycbcr(480, 200, st2110.Progressive)
	for name, c := range map[string]struct {
		setup
		quirks
		groups     int
		rowAligned bool
	}{
		"whole lines":                 {setup: setup{format: hd}, groups: 24},
		"across rows":                 {setup: setup{format: ycbcr(500, 200, st2110.Progressive)}, groups: 27},
		"a short packet ends the row": {setup: setup{format: hd}, groups: 54, rowAligned: true},
		"raw segments":                {setup: setup{format: ycbcr(512, 200, st2110.Segmented), raw: true}, groups: 27},
		"two legs":                    {setup: setup{format: ycbcr(480, 1000, st2110.Progressive), legs: 2}, groups: 24},
		"tags and extensions":         {setup: setup{format: hd, vlan: 100}, groups: 27, quirks: quirks{vlans: 2, csrcs: 1, extension: 2}},
		"more runs than a list holds": {setup: setup{format: hd, sharers: []byte{1, 1, 1}}, groups: 27, quirks: quirks{vlans: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.sliceRows = 50
			r, camera := newRig(t, c.setup), newCamera(c.format, 1)
			camera.quirks, camera.rowAligned, camera.groups = c.quirks, c.rowAligned, func() int { return c.groups }
			r.play(camera.shoot(2)) // these show how the sender numbers its rows
			before, wire := r.core.Stats().Modelled, camera.shoot(2)
			if r.legs == 2 {
				wire = append(wire, onLeg(wire, 1, 0)...)
			}
			r.play(polledEvery(wire, ms))
			if got := int(r.core.Stats().Modelled - before); got < len(wire)*95/100 {
				t.Errorf("%d of %d packets were like a model", got, len(wire))
			}
			r.finish()
			r.wantGood(camera.pictures)
			for _, other := range r.others {
				want(t, "a sharer has the same pixels", slices.Equal(other.writer.Payload(r.head), r.writer.Payload(r.head)), true)
			}
		})
	}
}

func TestNothingIsReadBeyondAFrame(t *testing.T) {
	s := setup{format: ycbcr(480, 12, st2110.Progressive), sliceRows: 12}
	r, c := newRig(t, s), newCamera(s.format, 1)
	c.quirks, c.groups = quirks{vlans: 2, csrcs: 1, extension: 1}, func() int { return 27 }
	packets := c.shoot(1)
	r.play(packets[:10])
	memory := testkit.Fenced(t)
	whole := packets[10].frame()
	for length := 1; length <= len(whole); length++ {
		frame := memory[len(memory)-length:]
		copy(frame, whole)
		r.poll(frame)
	}
	r.play(packets[11:])
	r.finish()
	r.wantGood(c.pictures)
}
