package audio

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/st2110"
)

func TestEveryFormatComesOutAtItsTimestamp(t *testing.T) {
	for _, c := range []struct {
		encoding       st2110.Encoding
		rate, channels int
		sizes          []int
	}{
		{st2110.L16, 48000, 2, []int{48}},
		{st2110.L16, 44100, 1, []int{44, 44, 45}},
		{st2110.L24, 48000, 8, []int{6}},
		{st2110.L24, 48000, 2, []int{231, 231, 100, 7}},
		{st2110.L24, 96000, 32, []int{12}},
		{st2110.L24, 48000, 3, []int{192}},
		{st2110.AM824, 48000, 80, []int{4}},
	} {
		format := st2110.AudioFormat{Encoding: c.encoding, SampleRate: c.rate, Channels: c.channels}
		t.Run(fmt.Sprint(format, c.sizes), func(t *testing.T) {
			r := newRig(t, format, 1, asReplay)
			m := newMic(1, format, c.sizes...)
			m.start += 3 * 20833 // no sample is special
			r.play(m.send(c.rate / 2 / c.sizes[0]))
			stats := r.drain()
			for position := m.first(); position < m.first()+m.sent; position++ {
				if !r.holds(position, m, position) {
					t.Fatalf("sample %d of %d is wrong", position-m.first(), m.sent)
				}
			}
			if r.head() != m.first()+m.sent || stats.Received != uint64(m.sent) || stats.Silenced+stats.Slipped+stats.Lost != 0 || !stats.ClockAgrees {
				t.Errorf("the head is %d after the last sample, with %+v", r.head()-m.first()-m.sent, stats)
			}
		})
	}
}

func TestTimestampsWrap(t *testing.T) {
	for _, latency := range []int64{0, 60 * ms} { // with the second, the host's time has wrapped before the first packet
		r := newRig(t, stereo, 1, asReplay)
		m := newMic(1, stereo, 48)
		m.start = r.flow.clock.timeOf(m.first()|(1<<32-1)) - 50*ms
		r.now = m.start
		r.play(onLeg(0, latency, m.send(100)))
		r.drain()
		if offset := r.expectWhole(m); offset != 0 {
			t.Errorf("the offset is %d", offset)
		}
	}
}

func TestReadersAreWokenAboutOnceAMillisecond(t *testing.T) {
	for _, size := range []int{6, 48} {
		r := newRig(t, stereo, 1, nil)
		m := newMic(1, stereo, size)
		r.play(m.send(4800 / size))
		before := r.wakes
		r.play(m.send(48000 / size))
		if wakes := r.wakes - before; wakes < 900 || wakes > 1100 {
			t.Errorf("%d wakes in a second with packets of %d", wakes, size)
		}
		if behind := m.first() + m.sent - r.head(); behind > 54 {
			t.Errorf("the head is %d samples behind with packets of %d", behind, size)
		}
	}
}

func TestAHoleWaitsAndThenIsSilence(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m := newMic(1, stereo, 48)
	events := m.send(1000) // the ring has gone round by the holes
	events[600].at += 15 * ms
	events[700].at += 25 * ms
	r.play(slices.Delete(events, 800, 801))
	stats := r.drain()
	at := func(packet int64) int64 { return m.first() + 48*packet }
	want := []stretch{{1, at(0), at(0), 48 * 700}, {0, at(700), 0, 48}, {1, at(701), at(701), 48 * 99}, {0, at(800), 0, 48}, {1, at(801), at(801), 48 * 199}}
	if got := r.stretches(m); !slices.Equal(got, want) {
		t.Errorf("heard %+v, want %+v", got, want)
	}
	if stats.Lost != 1 || dropped(stats, rtp.Late) != 1 || stats.Received != 48*998 || stats.Silenced != 96 {
		t.Errorf("%+v", stats)
	}
}

func TestTheHeadGoesOnWithSilence(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	isNearThePresent := func(when string) {
		if behind := r.now - r.flow.clock.timeOf(r.head()); behind < 0 || behind > 75*ms {
			t.Errorf("%s, the head is %d ms behind", when, behind/ms)
		}
	}
	r.runTo(epoch + 500*ms)
	isNearThePresent("before any sender")
	m := newMic(1, stereo, 48)
	m.start = r.now
	r.play(m.send(500))
	if silenced := r.flow.Stats().Silenced; silenced != 0 {
		t.Errorf("%d samples before the first sender count as silenced", silenced)
	}
	r.runTo(r.now + 1000*ms)
	isNearThePresent("after the sender")
	silenced := r.flow.Stats().Silenced
	r.connect(0)
	r.runTo(r.now + 500*ms)
	isNearThePresent("parked")
	r.expectWhole(m)
	if now := r.flow.Stats().Silenced; now != silenced || silenced < 46000 || silenced > 48000 {
		t.Errorf("%d samples were silenced in a second, and %d once parked", silenced, now)
	}
}

func TestBurstsAreNotTakenForHoles(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m := newMic(1, stereo, 243, 243, 243, 243, 52)
	m.sequence = 0
	m.clock = 777 * 1000 * ms
	events := m.send(1000)
	for i := range events {
		events[i].at = events[i-i%10].at // 43 ms at once
	}
	r.play(events)
	r.runTo(r.now + 200*ms)
	r.expectWhole(m)
}

func TestAnotherFormatIsSilence(t *testing.T) {
	eight := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 8}
	for name, c := range map[string]struct {
		encoding       st2110.Encoding
		channels, size int
	}{
		"fewer channels":  {st2110.L24, 2, 48},
		"more channels":   {st2110.L24, 16, 48},
		"the same length": {st2110.L24, 16, 24},
		"16 bits":         {st2110.L16, 8, 48},
		"AM824":           {st2110.AM824, 8, 48},
		"no whole frames": {st2110.L24, 7, 6},
	} {
		for _, goodFirst := range []int{0, 100} {
			r := newRig(t, eight, 1, nil)
			m := newMic(1, eight, 48)
			r.play(m.send(goodFirst))
			wrong := *m
			wrong.format = st2110.AudioFormat{Encoding: c.encoding, SampleRate: 48000, Channels: c.channels}
			wrong.sizes = []int{c.size}
			events := wrong.send(300)
			r.play(slices.Delete(events, 1, 2))
			r.runTo(r.now + 100*ms)
			if goodFirst > 0 {
				r.expectWhole(m)
			} else if heard := r.stretches(); len(heard) > 0 {
				t.Errorf("%s: heard %+v", name, heard)
			}
			if stats := r.flow.Stats(); dropped(stats, rtp.WrongFormat) < 290 || stats.Received != uint64(m.sent) {
				t.Errorf("%s after %d good packets: %+v", name, goodFirst, stats)
			}
		}
	}
}

func TestAnotherSampleRateIsFound(t *testing.T) {
	for _, rate := range []int{44100, 48000, 96000} {
		r := newRig(t, stereo, 1, nil)
		format := stereo
		format.SampleRate = rate
		m := newMic(1, format, 48)
		r.play(m.send(rate * 3 / 2 / 48))
		before := r.flow.Stats().Received
		r.play(m.send(100))
		stats := r.flow.Stats()
		if wrong := rate != 48000; wrong != (stats.SampleRate == rate) || wrong != (stats.Received == before) {
			t.Errorf("at %d: rate %d, and %d more samples", rate, stats.SampleRate, stats.Received-before)
		}
	}
}

func TestDataInAM824IsReported(t *testing.T) {
	format := st2110.AudioFormat{Encoding: st2110.AM824, SampleRate: 48000, Channels: 6}
	r := newRig(t, format, 1, nil)
	m := newMic(1, format, 6)
	dataPair := 1
	m.flags = func(position int64, channel int) (flags byte) {
		switch frame := (position + int64(channel/2)*29) % 192; {
		case frame == 0 && channel%2 == 0:
			return blockStartFlag | channelStatusFlag
		case frame == 1 && channel/2 != dataPair:
			return 0
		}
		return channelStatusFlag
	}
	r.play(m.send(800))
	if stats := r.flow.Stats(); !slices.Equal(stats.ChannelsNotPCM(6), []int{3, 4}) {
		t.Errorf("the channels with data are %v", stats.ChannelsNotPCM(6))
	}
	dataPair = -1
	r.play(m.send(800))
	if stats := r.drain(); stats.NotPCM != 0 {
		t.Errorf("the report stays: %b", stats.NotPCM)
	}
	r.expectWhole(m)
}

func TestASecondSenderIsNotHeard(t *testing.T) {
	for name, edit := range map[string]func(*mic){
		"another SSRC":    func(*mic) {},
		"another address": func(m *mic) { m.ssrc, m.source = 0x1001, 2 },
		"strays ahead":    func(m *mic) { m.ssrc, m.clock = 0x1001, 300*ms },
	} {
		r := newRig(t, stereo, 2, nil)
		m, other := newMic(1, stereo, 48), newMic(2, stereo, 48)
		other.start += 100 * ms
		edit(other)
		intruders := other.send(300)
		for i := range intruders {
			intruders[i].at = intruders[i-i%5].at + ms/3
		}
		own := m.send(500)
		r.play(own, onLeg(1, ms, own), intruders)
		stats := r.drain()
		r.expectWhole(m, other)
		if refused := dropped(stats, rtp.OtherSender) + dropped(stats, rtp.Stray); refused != 300 || stats.Locks != 1 || stats.Lost != 0 {
			t.Errorf("%s: %+v", name, stats)
		}
	}
}

func TestARestartedSenderIsHeardFromItsFirstPacket(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, pause int64
		sameSSRC             bool
	}{
		"on PTP, at once":         {},
		"on PTP, after a pause":   {pause: 700 * ms, sameSSRC: true},
		"on its own clock":        {before: 1e13, after: -2e12},
		"from the same timestamp": {before: 1e13, after: 1e13 - 1000*ms, sameSSRC: true},
		"a little further on":     {before: 1e13, after: 1e13 + 300*ms, sameSSRC: true},
		"onto PTP":                {before: 1e13, pause: 5 * ms},
	} {
		r := newRig(t, stereo, 1, nil)
		m, next := newMic(1, stereo, 48), newMic(2, stereo, 48)
		m.clock = c.before
		next.clock = c.after
		next.start += 1000*ms + c.pause
		if c.sameSSRC {
			next.ssrc = m.ssrc
		}
		r.play(m.send(1000), next.send(300))
		stats := r.drain()
		heard := slices.DeleteFunc(r.stretches(m, next), func(s stretch) bool { return s.id == 0 })
		if len(heard) != 2 || heard[0].count != m.sent || heard[1].count != next.sent || stats.Locks != 2 || stats.Lost != 0 {
			t.Errorf("%s: heard %+v, with %+v", name, heard, stats)
		}
	}
}

func TestASecondSenderDoesNotHoldUpTheHead(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m, other := newMic(1, stereo, 48), newMic(2, stereo, 48)
	other.start += 50 * ms
	r.play(slices.Delete(m.send(150), 100, 101), onLeg(0, 1, other.send(100)))
	if behind := m.first() + m.sent - r.head(); behind > 48 {
		t.Errorf("the head is %d samples behind", behind)
	}
}

func TestALegThatIsOnlyBehindHasLostNothing(t *testing.T) {
	r := newRig(t, stereo, 2, nil)
	events := newMic(1, stereo, 48).send(300)
	r.play(events, onLeg(1, 30*ms, events[:270]))
	if stats := r.drain(); stats.Legs[1].Lost != 0 {
		t.Errorf("it has lost %d", stats.Legs[1].Lost)
	}
}

func TestPacketsOfAnotherFormatAreNotLost(t *testing.T) {
	r := newRig(t, stereo, 1, asReplay)
	m := newMic(1, stereo, 6)
	r.play(m.send(100))
	m.format.Channels = 4
	r.play(m.send(70000))
	if stats := r.drain(); stats.Lost != 0 {
		t.Errorf("%d count as lost", stats.Lost)
	}
}

func TestStragglersOfTheLastSenderDoNotTakeOver(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m, next := newMic(1, stereo, 48), newMic(2, stereo, 48)
	m.clock, next.clock = 1e13, 2e13
	next.start += 100 * ms
	old := m.send(100)
	r.play(old, next.send(60), onLeg(0, 150*ms, old[90:]))
	r.drain()
	if heard := r.stretches(m, next); heard[len(heard)-1].id != next.id {
		t.Errorf("heard %+v", heard)
	}
}

func TestALongOutageCountsAsLoss(t *testing.T) {
	r := newRig(t, stereo, 1, asReplay)
	m := newMic(1, stereo, 6)
	events := m.send(40200)
	r.play(events[:100], events[40100:])
	if stats := r.drain(); stats.Lost != 40000 || stats.Locks != 1 || stats.Silenced != 240000 || !r.holds(events[40100].position, m, events[40100].position) {
		t.Errorf("%+v", stats)
	}
}

func TestLegsThatAreNoCopiesAreNotMixed(t *testing.T) {
	for name, c := range map[string]struct {
		clock      int64
		difference rtp.Difference
	}{
		"a locked microphone": {0, rtp.OtherPayloads},
		"other timestamps":    {100*ms + ms/2, rtp.OtherTimestamps},
		"an unrelated stream": {1e12, rtp.OtherStreams},
	} {
		r := newRig(t, stereo, 2, nil)
		m, other := newMic(1, stereo, 48), newMic(2, stereo, 48)
		other.ssrc = m.ssrc
		other.clock = c.clock
		own := m.send(1000)
		r.play(slices.Delete(own, 900, 901), onLeg(1, ms/4, other.send(2000)))
		split := r.flow.Stats().Split
		heard := r.stretches(m, other)
		fromOther := slices.IndexFunc(heard, func(s stretch) bool { return s.id == other.id && s.index > m.first()+48*200 })
		if split != (rtp.Split{Difference: c.difference}) || fromOther >= 0 || !r.isSilent(m.first()+48*900) || !r.holds(m.first()+48*999, m, m.first()+48*999) {
			t.Errorf("%s: %+v, and heard %+v", name, split, heard)
		}
	}
}

func TestLegsAreTrustedAgainOnceTheyAgree(t *testing.T) {
	r := newRig(t, stereo, 2, nil)
	m, other := newMic(1, stereo, 48), newMic(2, stereo, 48)
	events := m.send(1000)
	r.play(slices.Delete(slices.Clone(events), 900, 910), onLeg(1, 5*ms, other.send(300)), onLeg(1, 5*ms, events[300:]))
	stats := r.drain()
	r.expectWhole(m, other)
	if stats.Split != (rtp.Split{}) || stats.Skew != 5*ms || stats.Legs[0].Lost != 10 || stats.Lost != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestATakeCutsAtItsSample(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m, next := newMic(1, stereo, 48), newMic(2, stereo, 48)
	next.ssrc = m.ssrc
	cut := m.first() + 4817
	r.connection.EndAt(r.flow.clock.timeOf(cut))
	old := m.send(105)
	r.play(old[:100])
	if r.connection.Reached(r.flow.clock.timeOf(cut)) {
		t.Error("the cut is reached a packet early")
	}
	r.play(old[100:])
	if !r.connection.Reached(r.flow.clock.timeOf(cut)) {
		t.Error("the cut is not reached")
	}
	r.connect(1)
	r.play(onLeg(0, ms, next.send(200)[100:]))
	r.drain()
	want := []stretch{{1, m.first(), m.first(), 4817}, {2, cut, cut, 9600 - 4817}}
	if got := r.stretches(m, next); !slices.Equal(got, want) {
		t.Errorf("heard %+v, want %+v", got, want)
	}
}

func TestATakeDoesNotFillTheOldSourcesHoles(t *testing.T) {
	r := newRig(t, stereo, 1, nil)
	m, next := newMic(1, stereo, 48), newMic(2, stereo, 48)
	cut := m.first() + 4817
	r.connection.EndAt(r.flow.clock.timeOf(cut))
	r.play(m.send(100))
	r.connect(1)
	r.play(next.send(200)[100:])
	r.drain()
	if heard := r.stretches(m, next); heard[len(heard)-1].index != cut {
		t.Errorf("heard %+v", heard)
	}
}
