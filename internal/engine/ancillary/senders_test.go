package ancillary_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

// others are senders that differ from camera{} in one sign each.
var others = map[string]camera{
	"another SSRC":    {id: 1, ssrc: 1},
	"another address": {id: 1, source: 1},
	"other numbers":   {id: 1, sequence: 30000},
	"another clock":   {id: 1, sequence: 30000, behind: 3600_000 * ms},
}

func TestASecondSenderIsShutOutEvenAcrossALoss(t *testing.T) {
	for name, other := range others {
		t.Run(name, func(t *testing.T) {
			c := camera{habit: allInOne}
			other.habit = allInOne
			r := newRig(t, c.setup)
			r.play(without(without(c.send(start, 30), start+15), start+16), onLeg(0, -ms/2, other.send(start+5, 25)))
			s := r.finish()
			r.expect(c, start, "-"+good(14)+"--"+good(13))
			if s.Locks != 1 || s.Dropped[rtp.OtherSender].Count != 25 {
				t.Errorf("%+v", s)
			}
		})
	}
}

func TestASenderThatTakesOverLosesOnePicture(t *testing.T) {
	for name, other := range others {
		for legs := 1; legs <= 2; legs++ {
			t.Run(name, func(t *testing.T) {
				sent := slices.Concat(camera{}.send(start, 10), other.send(start+10, 20))
				r := newRig(t, setup{legs: legs})
				r.play(sent, onLeg(1, 30*ms, sent)[:len(sent)*(legs-1)])
				s := r.finish()
				r.expect(camera{}, start, "-"+good(9))
				r.expect(other, start+10, "-"+good(19))
				if s.Locks != 2 || s.Lost != 0 || s.Split.Difference != rtp.NoDifference {
					t.Errorf("%+v", s)
				}
			})
		}
	}
}

func TestASendersClockSteps(t *testing.T) {
	for _, behind := range []int64{-37_000 * ms, 37_000 * ms} {
		stepped := camera{behind: behind, sequence: 30}
		r := newRig(t, setup{})
		r.play(camera{}.send(start, 10), stepped.send(start+10, 10))
		r.expect(stepped, start+10, "-"+good(9))
	}
}

func TestALoopedCaptureGoesOn(t *testing.T) {
	c := camera{behind: 3600_000 * ms}
	r := newRig(t, c.setup)
	for lap := range int64(4) {
		r.play(onLeg(0, lap*20*20*ms, c.send(start, 20)))
	}
	if s := r.finish(); s.Complete < 4*14 || s.Head != start+79 {
		t.Errorf("%+v", s)
	}
}

func TestTheHostsClockStepsBack(t *testing.T) {
	var c camera
	r := newRig(t, c.setup)
	r.play(c.send(start, 10))
	c.sequence = 30
	const earlier = start - 50*100
	r.now = c.grainRate().Time(earlier)
	r.connection.Tick(r.now, r.now)
	r.play(c.send(earlier, 10))
	r.expect(c, earlier, good(10))
	if s := r.finish(); s.ClockSteps.Count != 1 || s.Head != earlier+9 {
		t.Errorf("%+v", s)
	}
}

func TestAChangeOfConnection(t *testing.T) {
	// Locked cameras that no header tells apart.
	old, next := camera{}, camera{id: 1}
	t.Run("within a picture", func(t *testing.T) {
		r := newRig(t, setup{})
		r.play(old.send(start, 10)[:16])
		r.attach(r.newConnection(1))
		r.play(next.send(start, 10)[16:])
		r.finish()
		r.expect(old, start, "-gggg-")
		r.expect(next, start+5, "-gggg")
	})
	for _, overheard := range []int{15, 17} {
		t.Run("after an overheard marker", func(t *testing.T) {
			r := newRig(t, setup{})
			r.play(old.send(start, 10)[:16])
			connection := r.newConnection(1)
			sent := next.send(start, 10)
			for _, p := range sent[14:overheard] {
				connection.Leg(0).Overhear(p.datagram(), p.at)
			}
			r.attach(connection)
			r.play(sent[overheard:])
			s := r.finish()
			r.expect(old, start, "-gggg")
			r.expect(next, start+5, "ggggg")
			if s.Damaged != 1 || s.Missed+s.Lost != 0 {
				t.Errorf("%+v", s)
			}
		})
	}
}

func TestAParkedFlowMissesNothing(t *testing.T) {
	for conceal, parked := range map[bool]string{false: "-", true: "e"} {
		c := camera{setup: setup{conceal: conceal}}
		r := newRig(t, c.setup)
		r.play(c.send(start, 5))
		r.attach(r.newConnection(0))
		r.waitUntil(c.grainRate().Time(start + 35))
		r.attach(r.newConnection(1))
		r.play(c.send(start+35, 5))
		r.expect(c, start+25, strings.Repeat(parked, 11)+"gggg")
		if s := r.finish(); s.Missed != 0 || s.Concealed > 2 {
			t.Errorf("%+v", s)
		}
	}
}

func TestAFlowThatConcealsGoesOnThroughASilence(t *testing.T) {
	c := camera{setup: setup{conceal: true}}
	r := newRig(t, c.setup)
	r.play(c.send(start, 5))
	r.waitUntil(c.grainRate().Time(start + 30))
	r.expect(c, start, "egggg"+strings.Repeat("e", 22))
	r.waitUntil(c.grainRate().Time(start + 1_000_000))
	r.waitUntil(r.now + 2*ms)
	if s := r.flow.Stats(); s.Head != start+1_000_000-4 || s.Missed != s.Head-start-4 {
		t.Errorf("%+v", s)
	}
}

func TestEachLegFillsTheOthersHoles(t *testing.T) {
	for _, sequence := range []uint16{0, 1, 40000} {
		var c camera
		first := without(without(c.send(start, 20), start+5, 0), start+9)
		second := without(without(camera{sequence: sequence}.send(start, 20), start+5, 2), start+12, 1)
		r := newRig(t, setup{legs: 2})
		r.play(first, onLeg(1, 30*ms, second))
		s := r.finish()
		r.expect(c, start, "-"+good(19))
		if s.Lost != 0 || s.Legs[0].Lost != 4 || s.Legs[1].Lost != 2 || s.Skew != 30*ms || s.Split.Difference != rtp.NoDifference {
			t.Errorf("%+v", s)
		}
	}
}

func TestALegThatDiesCostsNothing(t *testing.T) {
	for dead := range 2 {
		var c camera
		r := newRig(t, setup{legs: 2})
		r.play(onLeg(dead, int64(dead)*40*ms, c.send(start, 10)), onLeg(1-dead, int64(1-dead)*40*ms, c.send(start, 40)))
		r.expect(c, start, "-"+good(39))
		if s := r.finish(); !s.LegDown(dead) || s.Locks != 1 || s.Lost != 0 {
			t.Errorf("%+v", s)
		}
	}
}

func TestLegsThatAreNotCopies(t *testing.T) {
	for name, c := range map[string]struct {
		other camera
		how   rtp.Difference
	}{
		"the same headers": {camera{id: 1, sequence: 15}, rtp.OtherPayloads},
		"other numbers":    {camera{id: 1, sequence: 30000}, rtp.OtherPayloads},
		"another phase":    {camera{id: 1, behind: 3 * ms}, rtp.OtherTimestamps},
		"another clock":    {camera{id: 1, behind: 3600_000 * ms}, rtp.OtherStreams},
	} {
		for right := range 2 {
			t.Run(name, func(t *testing.T) {
				// The wrong leg comes later, and is the quicker. It is put right after 30 pictures.
				var own camera
				sent := own.send(start, 70)
				r := newRig(t, setup{legs: 2})
				r.play(onLeg(right, 0, without(sent[:105], start+20, 1)), onLeg(1-right, -ms/2, c.other.send(start+5, 30)))
				if s := r.flow.Stats(); s.Split != (rtp.Split{Difference: c.how, Followed: right}) {
					t.Errorf("%+v", s.Split)
				}
				r.play(onLeg(right, 0, without(sent[105:], start+60)), onLeg(1-right, -ms/2, sent[120:]))
				s := r.finish()
				r.expect(own, start, "-"+good(19)+"-"+good(49))
				if s.Split.Difference != rtp.NoDifference {
					t.Errorf("%+v", s.Split)
				}
			})
		}
	}
}

func TestWhatALegGaveAfterItChangedUnseenIsTakenBack(t *testing.T) {
	var own camera
	other := camera{id: 1, sequence: 30}
	r := newRig(t, setup{legs: 2})
	r.play(onLeg(0, 30*ms, own.send(start, 20)), onLeg(1, 0, slices.Concat(own.send(start, 10), other.send(start+10, 10))))
	s := r.finish()
	r.expect(own, start, "-"+good(9)+"ww"+good(8))
	if s.Withdrawn != 2 || !bytes.Equal(r.first[start+10], other.grain(start+10)) {
		t.Errorf("%+v", s)
	}
}
