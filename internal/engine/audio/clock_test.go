package audio

import (
	"slices"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

func TestDriftIsMetOneSampleAtATime(t *testing.T) {
	for _, ppm := range []float64{-800, 0, 800} {
		r := newRig(t, stereo, 2, nil)
		m := newMic(1, stereo, 48)
		m.clock = 1e13
		m.ppm = ppm
		events := m.send(15000)
		var first []event
		for i, e := range events {
			if i%7 != 3 {
				first = append(first, e) // the later leg must find each hole where it was
			}
		}
		r.play(first, onLeg(1, 30*ms, events))
		stats := r.drain()
		heard := r.stretches(m)
		for i, s := range heard[1:] {
			if step := (s.index - s.position) - (heard[i].index - heard[i].position); s.id == 0 || step != int64(-ppm/800) {
				t.Fatalf("at %v ppm, %+v follows %+v", ppm, s, heard[i])
			}
		}
		offBy := events[len(events)-1].at - r.flow.clock.timeOf(r.head())
		if stats.Slipped != uint64(len(heard)-1) || (stats.Slipped == 0) != (ppm == 0) || rtp.Abs(offBy) > 8*ms || stats.ClockAgrees {
			t.Errorf("at %v ppm, %d stretches, the head is %d µs off, and %+v", ppm, len(heard), offBy/1000, stats)
		}
	}
}

func TestTheFlowFollowsAStepOfTheHostsClock(t *testing.T) {
	for _, c := range []struct{ clock, step int64 }{{37000 * ms, 37000 * ms}, {0, 37000 * ms}, {0, -37000 * ms}, {0, -700 * ms}, {1e13, 3600e9}} {
		r := newRig(t, stereo, 1, nil)
		m := newMic(1, stereo, 48)
		m.clock = c.clock
		r.play(m.send(1500))
		r.now += c.step
		r.play(onLeg(0, c.step, m.send(500)))
		stats := r.drain()
		heard := r.stretches(m)
		last := heard[len(heard)-1]
		offBy := r.now - r.flow.clock.timeOf(r.head())
		if last.count < 48*390 || rtp.Abs(offBy) > 5*ms || stats.ClockAgrees != (c.clock == c.step) || (stats.ClockSteps.Count == 1) != (c.step < 0) {
			t.Errorf("%+v: heard %+v, %d ms off, with %+v", c, heard, offBy/ms, stats)
		}
	}
}

func TestASilentFlowFollowsAStepBack(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	r.runTo(epoch + 100*ms)
	r.now -= 37000 * ms
	r.runTo(r.now + 100*ms)
	if behind := r.now - r.flow.clock.timeOf(r.head()); behind < 0 || behind > 75*ms {
		t.Errorf("the head is %d ms behind", behind/ms)
	}
}

func TestABacklogKeepsItsIndexes(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m := newMic(1, stereo, 48)
	events := m.send(2000)
	r.play(events[:500])
	r.now = events[1300].at // the core did not run
	for i, e := range events[500:] {
		e.at = max(e.at, r.now+int64(i))
		r.take(e)
	}
	stats := r.drain()
	if offset := r.expectWhole(m); offset != 0 || stats.Slipped != 0 {
		t.Errorf("the offset is %d, with %+v", offset, stats)
	}
}

// camera gives pictures their indexes, as a video flow does.
type camera struct {
	rtp.Timeline
	rate    grainpool.Rate
	clock   int64
	ppm     float64
	latency int64
	picture uint64
	// indexes has the index of each picture.
	indexes map[uint64]uint64
}

func newCamera(rate grainpool.Rate, clock, start int64, ppm float64) *camera {
	c := &camera{Timeline: rtp.NewTimeline(90000, rate, false), rate: rate, clock: clock, ppm: ppm, picture: rate.Index(start+clock) + 1, indexes: map[uint64]uint64{}}
	c.Group = rtp.NewGroup(90000, rate)
	return c
}

func (c *camera) runTo(now int64) {
	for {
		at := epoch + int64(float64(c.rate.Time(c.picture)-c.clock-epoch)/(1+c.ppm/1e6)) + c.latency
		if at > now {
			return
		}
		arrival := rtp.Arrival{Key: rtp.Key{Stamp: st2110.Timestamp(c.rate.Time(c.picture)), Valid: true}, At: at, Grains: 1, NewSender: !c.Locked}
		if c.Locked {
			arrival.Next = int64(c.Newest.Index) + 1
		}
		c.indexes[c.picture], _ = c.Advance(arrival)
		c.picture++
	}
}

func TestSoundStaysOnItsPicture(t *testing.T) {
	ntsc := grainpool.Rate{Num: 60000, Den: 1001}
	for name, c := range map[string]struct {
		clock, videoAfter int64
		ppm               float64
		mayMove           bool
	}{
		"the video is first":    {clock: -3727_123 * ms, videoAfter: -100 * ms},
		"the sound is first":    {clock: 37_016 * ms, videoAfter: 300 * ms},
		"a clock from its boot": {clock: 5000e9 - epoch, videoAfter: -100 * ms},
		"a slow sender":         {clock: 37_004 * ms, ppm: -9000, mayMove: true},
		"a fast sender":         {clock: 37_004 * ms, ppm: 9000, mayMove: true},
	} {
		video := newCamera(ntsc, c.clock, epoch+c.videoAfter, c.ppm)
		data := newCamera(ntsc, c.clock, epoch+600*ms, c.ppm)
		video.latency, data.latency = 11*ms, 24*ms
		sound := rtp.NewGroup(48000, grainpool.Rate{})
		rtp.Tie([]*rtp.Group{video.Group, sound, data.Group})
		r := newRig(t, stereo, 1, func(config *FlowConfig) { config.Group = sound })
		m := newMic(1, stereo, 48)
		m.clock, m.ppm = c.clock, c.ppm
		for _, e := range m.send(8000) {
			video.runTo(e.at)
			data.runTo(e.at)
			r.take(e)
		}
		stats := r.drain()
		sample := func(picture uint64) int64 { return int64((picture*8008 + 5) / 10) }
		apart, dataApart := 0, 0
		for picture, index := range video.indexes {
			position := sample(picture)
			if position < m.first() || position >= m.first()+m.sent {
				continue
			}
			// A picture starts between two samples, so either may be the nearest.
			if !slices.ContainsFunc([]int64{-1, 0, 1}, func(d int64) bool { return r.holds(sample(index)+d, m, position) }) {
				apart++
			}
			if own, sent := data.indexes[picture]; sent && own != index {
				dataApart++
			}
		}
		moves := int(stats.Slipped+400) / 801
		if apart > 2*moves || dataApart > 0 || (moves > 0) != c.mayMove || stats.Slipped > uint64(801*moves) {
			t.Errorf("%s: %d pictures are without their sound and %d without their data, after %d slipped samples", name, apart, dataApart, stats.Slipped)
		}
	}
}

func TestOnlySendersWithOneClockShareAnOffset(t *testing.T) {
	var groups []*rtp.Group
	var rigs []*rig
	var mics []*mic
	var events [][]event
	for i, clock := range []int64{5e12, 1e13, 1e13} {
		groups = append(groups, rtp.NewGroup(48000, grainpool.Rate{}))
		rigs = append(rigs, newRig(t, stereo, 1, func(config *FlowConfig) { config.Group = groups[i] }))
		mics = append(mics, newMic(1, stereo, 48))
		mics[i].clock = clock
		events = append(events, onLeg(0, int64(2-i)*7*ms, mics[i].send(500)))
	}
	rtp.Tie(groups)
	var all []event
	for i := range events {
		all = append(all, onLeg(i, 0, events[i])...)
	}
	for _, e := range inOrder(all) {
		r := rigs[e.leg]
		e.leg = 0
		r.take(e)
	}
	var offsets []int64
	for i, r := range rigs {
		r.drain()
		offsets = append(offsets, r.expectWhole(mics[i]))
	}
	if offsets[1] != offsets[2] || rtp.Abs(offsets[0]+5e12*48/ms) > 48*20 {
		t.Errorf("the offsets are %v", offsets)
	}
}
