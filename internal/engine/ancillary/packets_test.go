package ancillary_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

func good(grains int) string { return strings.Repeat("g", grains) }

func dropped(s ancillary.Stats) (total uint64) {
	for _, reason := range s.Dropped {
		total += reason.Count
	}
	return total
}

func TestTheLoopNeedsNoRuntime(t *testing.T) {
	for _, function := range []any{
		(*ancillary.Leg).Take, (*ancillary.Leg).Overhear, (*ancillary.Connection).Tick, (*ancillary.Connection).Attach, (*ancillary.Flow).Stats,
	} {
		testkit.Must(t, unmanaged.Check(function))
	}
}

func TestEveryPictureButTheFirstIsGood(t *testing.T) {
	interlaced := setup{rate: st2110.Rate{Num: 25, Den: 1}, interlaced: true}
	for name, c := range map[string]camera{
		"a marker on the last packet":      {},
		"late markers":                     {habit: lateMarker},
		"one packet":                       {habit: allInOne},
		"keep-alives":                      {count: func(index uint64) int { return int(index % 3) }},
		"16 bits that wrap":                {sequence: 65500},
		"32 bits":                          {sequence: 65500, extendedSequences: true},
		"a clock offset":                   {setup: setup{clockOffset: 123456789}},
		"a clock of its own":               {behind: 3600_000 * ms},
		"fields":                           {setup: interlaced, habit: lateMarker},
		"fields without F":                 {setup: interlaced, noF: true},
		"fields with their frame's stamps": {setup: interlaced, sameStamps: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.setup)
			sent := c.send(start+1, 40)
			r.play(sent)
			r.expect(c, start+1, "-"+good(39))
			for _, p := range sent {
				if p.index > start+2 && p.place == p.last && r.publishedAt[p.index] != p.at {
					t.Fatalf("grain %d waited %d ns after its marker", p.index, r.publishedAt[p.index]-p.at)
				}
			}
			s := r.finish()
			if s.Complete != 39 || s.Damaged != 1 || s.Placed != uint64(len(sent)) || s.Locks != 1 ||
				s.Missed+s.Lost+s.Duplicate+dropped(s) != 0 || s.FrameTicks != 0 || s.ClockAgrees != (c.behind == 0) {
				t.Errorf("%+v", s)
			}
		})
	}
}

func TestLoss(t *testing.T) {
	const hit = start + 8
	for name, c := range map[string]struct {
		camera camera
		lose   func([]packet) []packet
		want   string
		lost   uint64
	}{
		"the first packet": {camera{}, func(p []packet) []packet { return without(p, hit, 0) }, "g-gg", 1},
		"a middle packet":  {camera{}, func(p []packet) []packet { return without(p, hit, 1) }, "g-gg", 1},
		"the marker":       {camera{}, func(p []packet) []packet { return without(p, hit, 2) }, "g-gg", 1},
		"a late marker":    {camera{habit: lateMarker}, func(p []packet) []packet { return without(p, hit, 3) }, "g-gg", 1},
		"a picture's only": {camera{habit: allInOne}, func(p []packet) []packet { return without(p, hit) }, "g-gg", 1},
		// These two cannot be told apart.
		"the last two":            {camera{}, func(p []packet) []packet { return without(p, hit, 1, 2) }, "g--g", 2},
		"a marker and the next":   {camera{}, func(p []packet) []packet { return without(without(p, hit, 2), hit+1, 0) }, "g--g", 2},
		"a picture, concealed":    {camera{setup: setup{conceal: true}, habit: allInOne}, func(p []packet) []packet { return without(p, hit) }, "gegg", 1},
		"a packet, concealed":     {camera{setup: setup{conceal: true}}, func(p []packet) []packet { return without(p, hit, 1) }, "gegg", 1},
		"a packet of no markers'": {camera{habit: noMarkers}, func(p []packet) []packet { return without(p, hit, 2) }, "g--g", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.camera.setup)
			r.play(c.lose(c.camera.send(start, 14)))
			s := r.finish()
			r.expect(c.camera, hit-1, c.want)
			if s.Lost != c.lost || s.Complete+s.Damaged+s.Missed != 14 {
				t.Errorf("%+v", s)
			}
		})
	}
}

// A gap in the numbers of a sender without keep-alives may be the start of the picture after it.
func TestASenderThatSkipsPicturesIsNotGivenTheBenefitOfTheDoubt(t *testing.T) {
	var c camera
	r := newRig(t, c.setup)
	r.play(c.send(start, 1))
	c.sequence = 3
	r.play(c.send(start+2, 8))
	c.sequence = 27
	r.play(without(c.send(start+11, 2), start+11, 0))
	r.finish()
	r.expect(c, start, "--"+good(8)+"--g")
}

func TestASenderThatMarksEveryPacket(t *testing.T) {
	c := camera{habit: allMarkers}
	r := newRig(t, c.setup)
	r.play(c.send(start, 6))
	r.expect(c, start, "-gggg")

	// Where that shows only later, the first part has gone out and is taken back.
	c.count = func(index uint64) int { return 1 + int(index-start)/3 }
	r = newRig(t, c.setup)
	r.play(c.send(start, 7))
	r.expect(c, start, "-ggwgg")
}

func TestABadPacketSpoilsOnlyItsPicture(t *testing.T) {
	for name, spoil := range map[string]func(udp []byte){
		"Length":    func(udp []byte) { udp[15] -= 4 },
		"ANC_Count": func(udp []byte) { udp[16]++ },
		"F":         func(udp []byte) { udp[17] = 0x40 },
		"padding":   func(udp []byte) { udp[len(udp)-1] = 1 },
	} {
		for place := range 3 {
			t.Run(fmt.Sprint(name, place), func(t *testing.T) {
				var c camera
				sent := c.send(start, 5)
				spoil(find(sent, start+2, place).udp)
				r := newRig(t, c.setup)
				r.play(sent)
				s := r.finish()
				r.expect(c, start, "-g-gg")
				if s.Dropped[rtp.Malformed].Count != 1 || s.Lost != 0 {
					t.Errorf("%+v", s)
				}
			})
		}
	}
}

func TestAStrayTimestampMovesNothing(t *testing.T) {
	for _, behind := range []int64{-3600_000 * ms, -300 * ms, 300 * ms} {
		for place := range 2 {
			var c camera
			sent := c.send(start, 9)
			stray := camera{behind: behind}.send(start, 9)
			*find(sent, start+5, place) = *find(stray, start+5, place)
			r := newRig(t, c.setup)
			r.play(sent)
			s := r.finish()
			r.expect(c, start, "-gggg-ggg")
			if s.Locks != 1 || s.Head != start+8 || dropped(s) != 1 {
				t.Errorf("%+v", s)
			}
		}
	}
}

func TestAPictureThatDoesNotFitAGrainIsFlagged(t *testing.T) {
	// Each ANC packet has 20 bytes, so that 204 fit.
	c := camera{count: func(index uint64) int { return []int{1, 204, 205, 1}[index-start] }}
	r := newRig(t, c.setup)
	r.play(c.send(start, 4))
	r.expect(c, start, "-g-g")
	if s := r.finish(); s.Overflowed.Count != 1 || s.Overflowed.Length != 4100 {
		t.Errorf("%+v", s)
	}

	small := slices.Repeat([][]byte{testkit.ANC(9, 0, 0x50, 1)}, 128)
	sent := camera{count: func(uint64) int { return 2 }}.send(start, 3)
	for place := range 2 {
		p := find(sent, start+1, place)
		p.udp = append(p.udp[:14], testkit.DataPayload(0, small...)...)
	}
	r = newRig(t, c.setup)
	r.play(sent)
	if s := r.finish(); s.Overflowed.Count != 1 || r.first[start+1] != nil || r.first[start+2] == nil {
		t.Errorf("with 256 ANC packets: %+v", s)
	}
}

func TestTypesAndChecksumsAreCountedOnce(t *testing.T) {
	var c camera
	sent := c.send(start, 5)
	flipped := find(sent, start+2, 0)
	flipped.udp[29] ^= 1
	var many [][]byte
	for sdid := range uint8(33) {
		many = append(many, testkit.ANC(9, 0, 0x50, sdid), testkit.ANC(9, 0, 0xe7, sdid))
	}
	last := find(sent, start+4, 2)
	last.udp = append(last.udp[:14], testkit.DataPayload(0, many...)...)
	r := newRig(t, setup{legs: 2})
	r.play(sent, onLeg(1, ms, sent))
	s := r.finish()
	if !strings.Contains(string(r.first[start+2]), string(flipped.udp[20:])) || s.BadChecksums != 1 {
		t.Errorf("a bad checksum was not counted and passed on: %d", s.BadChecksums)
	}
	var got string
	for _, count := range s.Types[:4] {
		got += fmt.Sprintf("%x/%x %d %s;", count.DID, count.SDID, count.Packets, ancillary.TypeName(count.DID, count.SDID))
	}
	if got != "60/60 9 time code;61/60 5 ;50/0 1 ;e7/0 33 ;" || s.OtherTypes != 4 {
		t.Errorf("%s and %d others", got, s.OtherTypes)
	}
}

func TestAScanOrRateThatIsNotTheSenders(t *testing.T) {
	rate25 := st2110.Rate{Num: 25, Den: 1}
	fields := camera{setup: setup{rate: rate25, interlaced: true}}

	t.Run("fields in a progressive flow at their rate", func(t *testing.T) {
		r := newRig(t, setup{})
		r.play(fields.send(start, 10))
		r.expect(fields, start, "-"+good(9))
		if s := r.finish(); s.FrameTicks != 0 || s.Fields.Count != 30 {
			t.Errorf("%+v", s)
		}
	})
	t.Run("fields in a progressive flow at the rate of frames", func(t *testing.T) {
		r := newRig(t, setup{rate: rate25})
		r.play(fields.send(start, 40))
		if s := r.finish(); s.FrameTicks != 1800 || s.Surplus < 15 || s.Discarded.Reason != rtp.Surplus || s.Head > start/2+21 {
			t.Errorf("%+v", s)
		}
	})
	t.Run("segments in a progressive flow", func(t *testing.T) {
		segments := fields
		segments.sameStamps = true
		r := newRig(t, setup{rate: rate25})
		r.play(segments.send(start, 10))
		want := testkit.DataPayload(0, append(segments.packetsOf(start+4), segments.packetsOf(start+5)...)...)
		if got := r.last[start/2+2]; !slices.Equal(got, want) {
			t.Errorf("the frame is % x", got)
		}
	})
	t.Run("a slower sender", func(t *testing.T) {
		r := newRig(t, setup{})
		r.play(camera{setup: setup{rate: rate25}}.send(start/2, 10))
		if s := r.finish(); s.FrameTicks != 3600 || s.Complete != 9 || s.Missed != 9 {
			t.Errorf("%+v", s)
		}
	})
}
