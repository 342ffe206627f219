package video_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// during keeps the pictures [first, end).
func during(packets []wirePacket, first, end int) []wirePacket {
	return without(packets, func(_ int, p wirePacket) bool { return p.picture < first || p.picture >= end })
}

func wantCameras(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		t.Fatalf("the cameras are %s, want %s", got, pattern)
	}
}

// wrongCameras are what a leg may be patched to by mistake.
var wrongCameras = map[string]func(b *camera){
	"its twin":            func(*camera) {},
	"another SSRC":        func(b *camera) { b.ssrc++ },
	"other numbers":       func(b *camera) { b.sequence += 20_000 },
	"other packets":       func(b *camera) { b.groups = func() int { return 21 } },
	"a tick later":        func(b *camera) { b.stampOffset++ },
	"a tick earlier":      func(b *camera) { b.stampOffset-- },
	"a clock of its own":  func(b *camera) { b.stampOffset += 1<<29 + 700 },
	"and an SSRC as well": func(b *camera) { b.stampOffset, b.ssrc = b.stampOffset+1<<29, 99 },
}

func forWrongCameras(t *testing.T, test func(t *testing.T, r *rig, a, b *camera, skew int64)) {
	for name, edit := range wrongCameras {
		for _, skew := range []int64{-30 * ms, -ms, 0, ms, 30 * ms} {
			t.Run(fmt.Sprint(name, "/", skew/ms), func(t *testing.T) {
				r, a := newRig(t, setup{format: small, legs: 2, grains: 12}), newCamera(small, 1)
				b := locked(a, 2)
				edit(b)
				test(t, r, a, b, skew)
			})
		}
	}
}

func TestLegsThatNeverAgreedFollowTheFirst(t *testing.T) {
	forWrongCameras(t, func(t *testing.T, r *rig, a, b *camera, skew int64) {
		if unrelated := b.stampOffset+1 > 2; unrelated {
			skew = max(skew, -ms) // any sooner, and it would have been on air
		}
		r.play(losing(during(a.shoot(40), 0, 20), 10*perPicture+5), onLeg(b.shoot(40), 1, skew))
		stats := r.finish()
		wantCameras(t, r.cameraAt(a, b), "[-a]{4}a{6}-a{9}-{20}")
		want(t, "the leg that is not used", stats.Split.Distrusts(1), true)
	})
}

func TestTheLegThatWasOnAirIsFollowed(t *testing.T) {
	forWrongCameras(t, func(t *testing.T, r *rig, a, b *camera, skew int64) {
		r.play(onLeg(during(a.shoot(40), 0, 20), 1, 0), onLeg(during(b.shoot(40), 6, 40), 0, skew))
		stats := r.finish()
		wantCameras(t, r.cameraAt(a, b), "a{6}[-a]{3}a{11}-{20}")
		want(t, "the leg that is not used", stats.Split.Distrusts(0), true)
	})
}

func TestAWrongPatchIsShutOutUntilItIsUndone(t *testing.T) {
	for patched := range 2 {
		forWrongCameras(t, func(t *testing.T, r *rig, a, b *camera, skew int64) {
			right, wrong := a.shoot(50), b.shoot(50)
			// The cable is out for two pictures each time. Each leg has a hole while they differ, and later.
			steady := onLeg(losing(right, 20*perPicture+5, 45*perPicture+5), 1-patched, 0)
			moved := onLeg(slices.Concat(during(right, 0, 10), during(wrong, 12, 30), during(right, 32, 50)), patched, skew)
			wire := slices.Concat(steady, moved)
			middle := func(_ int, p wirePacket) bool { return p.at < right[25*perPicture].at }
			r.play(without(wire, func(i int, p wirePacket) bool { return !middle(i, p) }))
			want(t, "the leg that is not used", r.flow.Stats().Split.Distrusts(patched), true)
			r.play(without(wire, middle))
			stats := r.finish()
			wantCameras(t, r.cameraAt(a, b), "a{12}[-a]{4}a{4}-a{29}")
			want(t, "the split", stats.Split, rtp.Split{})
		})
	}
}

func TestAMixThatWasPublishedIsWithdrawn(t *testing.T) {
	for _, conceal := range []bool{false, true} {
		r, a := newRig(t, setup{format: small, legs: 2, conceal: conceal}), newCamera(small, 1)
		b := locked(a, 2)
		right, wrong := a.shoot(10), b.shoot(10)
		r.play(losing(right, 5*perPicture, 6*perPicture+9), onLeg(slices.Concat(during(right, 0, 5), during(wrong, 5, 10)), 1, 25*ms))
		want(t, "withdrawn", r.finish().Withdrawn, 1)
		want(t, "the cameras", r.cameraAt(a, b), "aaaaa--aaa")
	}
}

func TestADifferenceAnywhereIsFoundInTime(t *testing.T) {
	format := ycbcr(1920, 280, st2110.Progressive)
	for _, column := range []int{0, 230, 450, 1890} {
		r, c := newRig(t, setup{format: format, legs: 2, sliceRows: 280, raw: true}), newCamera(format, 1)
		c.groups = func() int { return 240 }
		packets := c.shoot(1)
		for range 60 {
			// A caption of 30 by 20 pixels is on one leg only.
			captioned := change(packets, func(_ int, p *wirePacket) {
				if h := p.rows[0]; h.Row >= 100 && h.Row < 120 && column/480 == h.Offset/480 {
					p.data = slices.Clone(p.data)
					clear(p.data[column%480/2*5:][:75])
				}
			})
			r.play(polledEvery(slices.Concat(packets, onLeg(captioned, 1, 0)), 5*ms))
			if r.flow.Stats().Split.Distrusts(1) {
				break
			}
			packets = change(packets, func(_ int, p *wirePacket) {
				p.at, p.stamp, p.sequence = p.at+20*ms, p.stamp+1800, p.sequence+uint32(len(packets))
			})
		}
		want(t, fmt.Sprint("a caption at ", column, " is found"), r.flow.Stats().Split.Distrusts(1), true)
	}
}

// In a large picture the legs compare stretches of many packets.
func TestASwitchWithinAStretchIsFlagged(t *testing.T) {
	format := ycbcr(1920, 140, st2110.Progressive)
	const packets = 4 * 140
	for _, cut := range []int{1, 3, 300, packets - 1} {
		for switched := range 2 {
			r, a := newRig(t, setup{format: format, legs: 2, sliceRows: 140, raw: true}), newCamera(format, 1)
			a.groups = func() int { return 240 }
			b := locked(a, 2)
			right, wrong := a.shoot(3), b.shoot(3)
			mixed := slices.Concat(right[:packets+cut], wrong[packets+cut:])
			right = losing(right, packets) // a first packet would agree by itself
			r.play(polledEvery(slices.Concat(onLeg(mixed, switched, 0), onLeg(right, 1-switched, 3*ms)), ms))
			want(t, "the difference", r.finish().Split.Difference, rtp.OtherPayloads)
			wantCameras(t, r.cameraAt(a, b), "a-[-ab]")
		}
	}
}

func TestCopiesWithNumbersOfTheirOwnMendEachOther(t *testing.T) {
	for _, offset := range []uint32{1, 50, 20_000, 1<<32 - 3} {
		for _, skew := range []int64{-33 * ms, 0, 33 * ms} {
			t.Run(fmt.Sprint(offset, "/", skew/ms), func(t *testing.T) {
				r, c := newRig(t, setup{format: small, legs: 2}), newCamera(small, 1)
				packets := c.shoot(60)
				r.play(losing(packets, 300, 301, 700), onLeg(losing(renumbered(packets, offset), 500, 700), 1, skew))
				stats := r.finish()
				r.wantOnTime(c.pictures, 700/perPicture)
				want(t, "lost", [3]uint64{stats.Lost, stats.Legs[0].Lost, stats.Legs[1].Lost}, [3]uint64{1, 3, 2})
				if general := r.input.Stats().Unforeseen; general > 60*6 {
					t.Errorf("%d packets took the general path", general)
				}
			})
		}
	}
}

func TestADistrustedLegLeavesTheOtherOnTheShortPath(t *testing.T) {
	r, a := newRig(t, setup{format: small, legs: 2}), newCamera(small, 1)
	b := locked(a, 2)
	r.play(onLeg(a.shoot(20), 0, ms), onLeg(b.shoot(20), 1, 0))
	if general := int(r.input.Stats().Unforeseen); general > 20*(perPicture+4) {
		t.Errorf("%d packets took the general path", general)
	}
}

// Two locked cameras come and go on either leg, at any packet, and queues hold them up.
func TestEveryGoodGrainIsOnePictureOfOneSender(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, seed uint64) {
		s := randomSetup(random)
		s.legs, s.anySource, s.grains = 1+random.IntN(2), true, 12
		s.format.Width += testkit.Pick(random, 40, 40, 400) // a wide picture has several packets in a stretch
		a := newCamera(s.format, seed)
		a.stampOffset = testkit.Pick(random, 0, 0, uint32(1<<30))
		size := 8 + random.IntN(20)
		a.groups, a.shortNumbers = func() int { return size }, random.IntN(2) == 0
		b := locked(a, seed+1000)
		// On one leg something must tell the cameras apart. Two legs can also be compared.
		source := testkit.Pick(random, byte(1), 2)
		b.ssrc += testkit.Pick(random, uint32(0), 0, 1)
		b.sequence += testkit.Pick[uint32](random, 0, 1, 1<<32-7, 20_000)
		told := source != 1 || b.ssrc != a.ssrc || b.sequence != a.sequence
		if !told && s.legs == 1 {
			source = 2
		}
		const pictures = 30
		sent := [2][]wirePacket{a.shoot(pictures), from(b.shoot(pictures), source)}
		loss, total := testkit.Pick(random, 0, 0, 0.005, 0.03), len(sent[0])

		var wire []wirePacket
		for leg := range s.legs {
			var packets []wirePacket
			switch cut := total/6 + random.IntN(total/2); {
			case random.IntN(4) == 0 || !told && s.legs == 2 && leg == 0:
				packets = sent[0]
			case random.IntN(5) == 0:
				packets = sent[1]
			case random.IntN(4) == 0 && (told || s.legs == 1):
				packets = slices.Concat(sent[0], sent[1][cut:]) // a second sender
			default:
				packets = slices.Concat(sent[0][:cut], sent[1][cut:]) // a switch
			}
			// A lost packet leaves room for a jump in the numbers, or for the copy that would have differed.
			packets = without(packets, func(int, wirePacket) bool { return random.Float64() < loss })
			wire = append(wire, onLeg(packets, leg, random.Int64N(40*ms)*oneIf(s.legs == 2))...)
		}
		if random.IntN(3) == 0 {
			stall := sent[0][random.IntN(total/2)].at
			end := stall + random.Int64N(200*ms)
			slices.SortStableFunc(wire, func(p, q wirePacket) int { return int(p.at - q.at) })
			wire = change(wire, func(_ int, p *wirePacket) { p.at += (end - p.at) * oneIf(p.at > stall && p.at < end) })
		}
		r := newRig(t, s)
		r.play(wire)
		r.finish()
		clear(r.partial) // slices may be offered before a difference can be seen
		found := r.good(a.pictures, b.pictures)
		for i, index := range found {
			if own := slices.Concat(a.pictures, b.pictures)[i].index; a.stampOffset == 0 && index != own {
				t.Fatalf("picture %d is %d from its own index", i, int64(index-own))
			}
		}
		if loss == 0 && len(found) < pictures*2/3 {
			t.Fatalf("only %s is good: %s", strings.TrimRight(r.cameraAt(a, b), "-"), r.describe())
		}
		wantTheSameByBothPaths(t, s, polledEvery(wire, 3*ms))
	})
}
