package video_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/test/testkit"

	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

// locked returns a camera with another's clock, SSRC and sequence numbers, and other pictures.
func locked(c *camera, seed uint64) *camera {
	other := *c
	other.random = newCamera(c.format, seed).random
	other.pictures = nil
	return &other
}

func from(packets []wirePacket, source byte) []wirePacket {
	return change(packets, func(_ int, p *wirePacket) { p.source = source })
}

func renumbered(packets []wirePacket, by uint32) []wirePacket {
	return change(packets, func(_ int, p *wirePacket) { p.sequence += by })
}

// disguises are the ways in which a second locked camera can be told from the first on one leg.
var disguises = map[string]func([]wirePacket) []wirePacket{
	"another source":     func(p []wirePacket) []wirePacket { return from(p, 2) },
	"other numbers":      func(p []wirePacket) []wirePacket { return renumbered(p, 50_000) },
	"both":               func(p []wirePacket) []wirePacket { return from(renumbered(p, 50_000), 2) },
	"one number further": func(p []wirePacket) []wirePacket { return renumbered(p, 1) },
	"five numbers back":  func(p []wirePacket) []wirePacket { return renumbered(p, 1<<32-5) },
}

// cameraAt names the camera of each good grain from the first's index on: a or b, - for none, and = for a repeat of the grain before.
func (r *rig) cameraAt(a, b *camera) string {
	r.t.Helper()
	var names []byte
	for _, p := range a.pictures {
		name := byte('-')
		if o := r.outcomes[p.index]; o.valid {
			is := func(s sent) bool { return s.index == p.index && slices.Equal(s.stored(r.format, r.raw), o.payload) }
			switch {
			case is(p):
				name = 'a'
			case slices.ContainsFunc(b.pictures, is):
				name = 'b'
			case slices.Equal(o.payload, r.outcomes[p.index-1].payload):
				name = '='
			default:
				name = '?'
			}
		}
		names = append(names, name)
	}
	return string(names)
}

func TestASwitchCostsOnlyThePictureThatItCuts(t *testing.T) {
	for name, disguise := range disguises {
		for cut, cameras := range map[int]string{0: "aaabbbbb", 1: "aaa-bbbb", 12: "aaa-bbbb", 23: "aaa-bbbb"} {
			for legs := 1; legs <= 2; legs++ {
				t.Run(fmt.Sprint(name, cut, legs), func(t *testing.T) {
					r, a := newRig(t, setup{format: small, anySource: true, legs: legs}), newCamera(small, 1)
					b := locked(a, 2)
					at := 3*perPicture + cut
					wire := slices.Concat(a.shoot(8)[:at], disguise(b.shoot(8))[at:])
					if legs == 2 {
						wire = append(wire, onLeg(wire, 1, 7*ms)...)
					}
					r.play(wire)
					stats := r.finish()
					r.good(a.pictures, b.pictures)
					want(t, "the cameras", r.cameraAt(a, b), cameras)
					want(t, "lost", stats.Lost+stats.Legs[0].Lost+stats.Legs[1].Lost, 0)
				})
			}
		}
	}
}

func TestANewConnectionForgetsTheSender(t *testing.T) {
	for conceal, cameras := range map[bool]string{false: "aaa---bbb", true: "aaa?==bbb"} {
		r, a := newRig(t, setup{format: small, conceal: conceal}), newCamera(small, 1)
		b := locked(a, 2)
		old, next := a.shoot(9), b.shoot(9)
		r.play(old[:3*perPicture+12])
		r.connect(1)
		// The rest of the cut picture comes at once, then nothing, then part of a picture.
		r.play(next[3*perPicture+12:4*perPicture], next[5*perPicture+6:])
		stats := r.finish()
		want(t, "the cameras", r.cameraAt(a, b), cameras)
		want(t, "complete, damaged and missed", [3]uint64{stats.Complete, stats.Damaged, stats.Missed}, [3]uint64{6, 2, 1})
		if conceal { // the cut picture is mended from its own camera
			half := len(r.outcomes[a.pictures[3].index].payload) / 2
			mended := slices.Concat(a.pictures[3].stored(small, false)[:half], a.pictures[2].stored(small, false)[half:])
			want(t, "the cut picture is of one camera", slices.Equal(r.outcomes[a.pictures[3].index].payload, mended), true)
		}
	}
}

func TestAParkedFlowMissesNothing(t *testing.T) {
	for _, conceal := range []bool{false, true} {
		r, c := newRig(t, setup{format: small, conceal: conceal}), newCamera(small, 1)
		r.play(c.shoot(3))
		r.connect(0)
		c.index += 30
		r.idle(c.rate().Time(c.index))
		r.poll()
		r.connect(2)
		r.play(c.shoot(3))
		stats := r.finish()
		want(t, "complete and missed", [2]uint64{stats.Complete, stats.Missed}, [2]uint64{6, 0})
	}
}

func TestHolesAreNotConcealedFromAnotherCamera(t *testing.T) {
	for name, disguise := range disguises {
		t.Run(name, func(t *testing.T) {
			r, a := newRig(t, setup{format: small, anySource: true, conceal: true}), newCamera(small, 1)
			b := locked(a, 2)
			r.play(a.shoot(8)[:3*perPicture], losing(disguise(b.shoot(8))[3*perPicture:], 20, 40))
			r.finish()
			want(t, "the cameras", r.cameraAt(a, b), "aaa==bbb")
		})
	}
}

func TestALockedCameraBesideTheFirstIsShutOut(t *testing.T) {
	for _, name := range []string{"another source", "other numbers", "both"} {
		for _, delay := range []int64{-ms, 0, ms} {
			t.Run(fmt.Sprint(name, delay), func(t *testing.T) {
				r, a := newRig(t, setup{format: small, anySource: true}), newCamera(small, 1)
				b := locked(a, 2)
				r.play(a.shoot(20)[:12*perPicture], onLeg(disguises[name](b.shoot(20))[3*perPicture:], 0, delay))
				r.finish()
				r.good(a.pictures, b.pictures)
				// If it starts first, it passes for a switch until the first goes on.
				cameras := r.cameraAt(a, b)
				want(t, "the cameras", cameras[:3]+cameras[4:12]+cameras[14:], "aaaaaaaaaaabbbbbb")
			})
		}
	}
}

func TestARepeatedTimestampFillsNoHole(t *testing.T) {
	for name, lost := range map[string][]int{"the top": {0}, "the top and the marker": {0, 23}, "the middle": {9}, "all but the end": {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}} {
		t.Run(name, func(t *testing.T) {
			r, c := newRig(t, setup{format: small}), newCamera(small, 1)
			r.play(c.shoot(2), losing(c.shoot(1), lost...))
			c.index--
			r.play(onLeg(c.shoot(1), 0, 20*ms))
			c.index++
			r.play(c.shoot(2))
			r.finish()
			r.wantOnTime(c.pictures, 2, 3)
		})
	}
}

func TestASenderMayStartAtTheBottom(t *testing.T) {
	r, c := newRig(t, setup{format: small}), newCamera(small, 1)
	for range 4 {
		packets := c.shoot(1)
		r.play(change(packets, func(i int, p *wirePacket) {
			mirror := packets[len(packets)-1-i]
			p.rows, p.data = mirror.rows, mirror.data
		}))
	}
	r.idle(r.now + 100*ms)
	r.wantOnTime(c.pictures)
}

func TestStraysCostNoRunOfPictures(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := setup{format: small, legs: 1 + random.IntN(2), anySource: true, grains: 12}
		r, c := newRig(t, s), newCamera(small, seed)
		c.stampOffset = testkit.Pick(random, uint32(0), 1<<30, 1<<32-7*90000)
		packets := c.shoot(40)
		first := testkit.Pick(random, 0, random.IntN(15*perPicture), 5*perPicture)
		shift, renumber := testkit.Pick[uint32](random, 1<<31, 700, 1000, 1800, 2*1800, 5*1800, 15*1800, 27000, 1<<32-20*1800, 90000), testkit.Pick(random, 0, 20_000, 15*perPicture)
		otherSSRC, twoStamps, together := random.Uint32N(2), random.Uint32N(2), random.IntN(2) == 0
		if first == 0 {
			twoStamps = 0 // with no stream to go by, they would pass for a sender
		}
		strays := change(packets[first:][:2+random.IntN(8)], func(i int, p *wirePacket) {
			p.stamp += shift + 1800*twoStamps*uint32(i/4)
			p.sequence += uint32(renumber)
			p.ssrc += otherSSRC
			if p.data = make([]byte, len(p.data)); together {
				p.at = packets[first].at
			}
		})
		wire := slices.Concat(strays, packets)
		if s.legs == 2 {
			wire = append(wire, onLeg(testkit.Pick(random, wire, packets), 1, random.Int64N(40*ms))...)
		}
		r.play(wire)
		stats := r.finish()
		clear(r.partial) // nothing tells the strays from the start of a picture until it is flagged
		if good := len(r.good(c.pictures)); good < 40-4 {
			t.Fatalf("only %d of 40 pictures are good after %d strays at %d, stamped %d on: %s", good, len(strays), first, shift, r.describe())
		}
		want(t, "clock steps", stats.ClockSteps.Count, 0)
	})
}

func TestALoopedCaptureIsPlayed(t *testing.T) {
	for _, length := range []int{1, 2, 7, 20, 40} {
		for legs := 1; legs <= 2; legs++ {
			t.Run(fmt.Sprint(length, legs), func(t *testing.T) {
				r, c := newRig(t, setup{format: small, legs: legs}), newCamera(small, 1)
				c.stampOffset = 1 << 30
				lap, laps := c.shoot(length), 120/length
				var wire []wirePacket
				for i := range laps * legs {
					wire = append(wire, onLeg(lap, i%legs, int64(i/legs*length)*20*ms+int64(i%legs)*3*ms)...)
				}
				r.play(wire)
				stats := r.finish()
				want(t, "all the lap's pictures are good", len(r.good(c.pictures)), length)
				if stats.Complete+5 < uint64(laps*length) || stats.Loops.Count == 0 || stats.Lost > 0 {
					t.Errorf("%d signs of a loop, %s", stats.Loops.Count, r.describe())
				}
			})
		}
	}
}

func TestACopyOfTheStreamIsNoLoop(t *testing.T) {
	for _, delay := range []int64{0, 20 * ms, 50 * ms} {
		r, c := newRig(t, setup{format: small}), newCamera(small, 1)
		c.stampOffset = 1 << 30
		packets := c.shoot(20)
		r.play(packets, onLeg(packets[:16*perPicture], 0, delay))
		stats := r.finish()
		r.wantConsecutive(c.pictures)
		want(t, "loops and discarded pictures", stats.Loops.Count+stats.Discarded.Count+stats.Dropped[rtp.OtherSender].Count, 0)
	}
}

func TestAV210RingTakesSourcesOfEitherDepthInTurn(t *testing.T) {
	for _, kernel := range pixels.Kernels() {
		r := newRig(t, setup{format: small, kernel: kernel})
		index := newCamera(small, 1).index
		for turn, depth := range []int{10, 8, 10} {
			r.format.Depth = depth
			r.connect(1)
			c := newCamera(r.format, uint64(turn))
			c.index = index
			r.play(c.shoot(4)[:3*perPicture+2]) // the next source cuts into the fourth picture
			for _, p := range c.pictures[:3] {
				o := r.outcomes[p.index]
				want(t, fmt.Sprint("a picture of turn ", turn), o.valid && slices.Equal(o.payload, p.stored(r.format, false)), true)
			}
			want(t, "the picture before it is good", r.outcomes[index-1].valid, false)
			index = c.index
		}
	}
}
