package video_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
)

// heldUntil delivers the packets from before a time at that time, in order.
func heldUntil(packets []wirePacket, end int64) []wirePacket {
	return change(packets, func(i int, p *wirePacket) { p.at = max(p.at, end+int64(i/rx.BurstSize)) })
}

func TestPicturesThatWaitedForTheStartDoNotPassForThePresent(t *testing.T) {
	for _, waited := range []int{10, 27, 100} {
		for _, room := range []int{1, 2, 8, 1000} { // pictures that the queue holds
			t.Run(fmt.Sprint(waited, "/", room), func(t *testing.T) {
				r, c := newRig(t, setup{format: small}), newCamera(small, 1)
				packets := c.shoot(waited + 10)
				start := packets[waited*perPicture].at
				r.play(heldUntil(slices.Concat(during(packets, 0, min(room, waited)), during(packets, waited, waited+10)), start))
				stats := r.finish()
				found := r.good(c.pictures)
				for i, p := range c.pictures {
					if index, good := found[i]; good && index != p.index || !good && i >= waited {
						t.Fatalf("picture %d: good %v, %d from its own index\n%s", i, good, int64(index-p.index), r.describe())
					}
				}
				want(t, "steps and senders", [2]uint64{stats.ClockSteps.Count, stats.Locks}, [2]uint64{0, 1})
			})
		}
	}
}

func TestOneLegsBacklogIsNotTheOthersLoss(t *testing.T) {
	for overflowed := range 2 {
		for _, waited := range []int{15, 40} {
			t.Run(fmt.Sprint(overflowed, "/", waited), func(t *testing.T) {
				r, c := newRig(t, setup{format: small, legs: 2}), newCamera(small, 1)
				packets := c.shoot(waited + 60)
				start := packets[waited*perPicture].at
				full := without(packets, func(i int, p wirePacket) bool { return i >= 7*perPicture+13 && p.picture < waited })
				r.play(heldUntil(onLeg(full, overflowed, 0), start), heldUntil(onLeg(packets[5*perPicture:], 1-overflowed, 0), start))
				stats := r.finish()
				for i, index := range r.good(c.pictures) {
					want(t, "a picture's index", index, c.pictures[i].index)
				}
				want(t, "the other leg's loss", stats.Legs[1-overflowed].Lost, 0)
				want(t, "the loss of the leg that overflowed", int(stats.Legs[overflowed].Lost), len(packets)-len(full))
				want(t, "steps and senders", [2]uint64{stats.ClockSteps.Count, stats.Locks}, [2]uint64{0, 1})
				want(t, "the split", stats.Split, rtp.Split{})
			})
		}
	}
}

func TestAFreeRunningSenderKeepsItsIndexesThroughAStall(t *testing.T) {
	for _, stall := range []int{6, 15, 50} {
		for _, room := range []int{2, 1000} {
			t.Run(fmt.Sprint(stall, "/", room), func(t *testing.T) {
				r, c := newRig(t, setup{format: small}), newCamera(small, 1)
				c.stampOffset = 1 << 30
				packets := c.shoot(10 + stall)
				r.play(during(packets, 0, 5))
				r.now = packets[(5+stall)*perPicture].at // the polling thread is what stalled
				r.play(heldUntil(slices.Concat(during(packets, 5, 5+min(room, stall)), during(packets, 5+stall, 10+stall)), r.now))
				r.finish()
				found := r.good(c.pictures)
				for i, index := range found {
					want(t, "a picture's index", index, c.pictures[i].index)
				}
				want(t, "whole pictures", int(r.flow.Stats().Complete), 10+min(room, stall))
			})
		}
	}
}

func TestNoPixelIsConcealedForLongerThanTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		lost  func(picture, packet int) bool
		valid int
	}{
		"only the last packet comes": {func(_, packet int) bool { return packet < perPicture-1 }, 10},
		"one packet never comes":     {func(_, packet int) bool { return packet == 7 }, 10},
		"a hole, and then silence":   {func(picture, packet int) bool { return packet == 7 || picture > 5 }, 10},
		"the hole moves":             {func(picture, packet int) bool { return packet == picture%20 }, 28},
	} {
		t.Run(name, func(t *testing.T) {
			r, camera := newRig(t, setup{format: small, conceal: true}), newCamera(small, 1)
			r.play(without(camera.shoot(30), func(i int, p wirePacket) bool { return p.picture >= 2 && c.lost(p.picture, i%perPicture) }))
			r.idle(camera.rate().Time(camera.index) + 100*ms)
			for i, p := range camera.pictures[2:] {
				o, settled := r.outcomes[p.index]
				want(t, fmt.Sprint("concealed grain ", i, " is valid"), [2]bool{settled, o.valid}, [2]bool{true, i < c.valid})
			}
		})
	}
}
