package watch

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

const epoch = int64(1_800_000_000e9)

// microphone sends a packet of sound each millisecond.
type microphone struct {
	Leg
	*sender.Audio
}

func newMicrophone(t testing.TB, name string, n int) microphone {
	stream := sender.DescribeAudio(st2110.AudioFormat{Encoding: st2110.L16, SampleRate: 48000, Channels: 1}, n, 1)
	audio, err := sender.NewAudio(stream, 0, 0, 0)
	testkit.Must(t, err)
	audio.Begin(audio.Rate.Index(epoch))
	return microphone{Leg{Flow: name, Stream: stream}, audio}
}

func (m microphone) next() (frame []byte, at int64) {
	frame = make([]byte, 200)
	at = m.Due()
	return frame[:m.Next(frame)], at
}

// send shows a watch so many packets, each from a poll within 10 µs of it.
func (m microphone) send(w *Watch, packets int) {
	for range packets {
		frame, at := m.next()
		show(w, frame, at)
	}
}

func show(w *Watch, frame []byte, at int64) {
	frames := []rx.Frame{{Data: &frame[0], Length: uint32(len(frame)), Time: at}}
	w.Observer(0)(&rx.Burst{Frames: frames, After: at - 10_000, By: at + 10_000})
}

func directly(_ int, request func()) error {
	request()
	return nil
}

// handDriven has no goroutine.
func handDriven(t testing.TB, port Port, legs ...Leg) *Watch {
	port.Cores = 1
	w := newWatch(port)
	testkit.Must(t, w.Follow(legs, directly))
	return w
}

func endSecond(w *Watch, leg Leg) *status.Timing {
	w.drain()
	w.endPeriod()
	w.endPeriod() // settles it
	return w.Report(leg, timing.Clock{})
}

func TestArrivalsAreBoundedByThePollsAndTheHold(t *testing.T) {
	m := newMicrophone(t, "mic", 0)
	w := handDriven(t, Port{Arrivals: status.ByPolls, Hold: 30 * time.Microsecond}, m.Leg)
	if got := w.Report(m.Leg, timing.Clock{}); got.Reason != whyNew {
		t.Errorf("at first: %+v", got)
	}
	m.send(w, 100)
	got := endSecond(w, m.Leg)
	if got.Verdict != status.Narrow || got.Arrivals != status.ByPolls || got.UncertaintyUS != 25 || *got.LatencyUS != (status.Range{Min: 960, Max: 1010}) {
		t.Errorf("got %+v", got)
	}
}

func TestNotesThatOverflowGiveNoVerdict(t *testing.T) {
	m := newMicrophone(t, "mic", 0)
	w := handDriven(t, Port{Arrivals: status.ByPolls}, m.Leg)
	m.send(w, ringNotes/2+100)
	w.drain()
	m.send(w, 10)
	if got := endSecond(w, m.Leg); got.Verdict != status.TimingUnknown || got.Reason != whyOverflow {
		t.Errorf("got %+v", got)
	}
	m.send(w, 10)
	if got := endSecond(w, m.Leg); got.Verdict != status.Narrow {
		t.Errorf("a second later: %+v", got)
	}
}

// PTP's offset shows a change a second late, and a clock that has settled was out a moment ago.
func TestASecondIsJudgedByTheWorstClockAroundIt(t *testing.T) {
	m := newMicrophone(t, "mic", 0)
	w := handDriven(t, Port{Arrivals: status.ByPolls}, m.Leg)
	var got []string
	for _, why := range []string{"", "", "", "off", "", "", "", ""} {
		m.send(w, 10)
		w.drain()
		got = append(got, w.Report(m.Leg, timing.Clock{WhyUnknown: why}).Reason)
		w.endPeriod()
	}
	if want := []string{whyNew, whyNew, "", "off", "off", "off", "", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheFirstPollsOfACoreBoundNothing(t *testing.T) {
	m := newMicrophone(t, "mic", 0)
	w := handDriven(t, Port{Arrivals: status.ByPolls}, m.Leg)
	frame, at := m.next()
	w.Observer(0)(&rx.Burst{Frames: []rx.Frame{{Data: &frame[0], Length: uint32(len(frame))}}, By: at})
	m.send(w, 10)
	if got := endSecond(w, m.Leg); got.Verdict != status.Narrow || got.UncertaintyUS != 10 {
		t.Errorf("got %+v", got)
	}
}

func TestAChangeOfLegsLeavesTheOthersAlone(t *testing.T) {
	steady, old, next := newMicrophone(t, "steady", 0), newMicrophone(t, "taken", 1), newMicrophone(t, "taken", 2)
	twin := Leg{Flow: "twin", Stream: steady.Stream}
	w := handDriven(t, Port{Arrivals: status.ByPolls}, steady.Leg, old.Leg)
	steady.send(w, 10)
	old.send(w, 7) // these notes are still in the ring when their slot is reused

	legs := []Leg{next.Leg, steady.Leg, twin}
	if w.Follow(legs, func(int, func()) error { return errors.New("stalled") }) == nil {
		t.Error("a core's error was lost")
	}
	testkit.Must(t, w.Follow(legs, directly))
	old.send(w, 10)
	next.send(w, 10)
	steady.next() // is lost
	steady.send(w, 10)
	endSecond(w, steady.Leg)
	for leg, want := range map[Leg]string{steady.Leg: "lost", twin: "", next.Leg: "", old.Leg: whyNew} {
		if got := w.Report(leg, timing.Clock{}); !strings.Contains(got.Reason, want) || (got.Verdict == status.Narrow) != (want == "") {
			t.Errorf("%s at %s: got %+v", leg.Flow, leg.Stream.Legs[0].Destination, got)
		}
	}
}

func tagged(frame []byte, tags ...byte) []byte {
	return slices.Insert(slices.Clone(frame), 12, tags...)
}

// FuzzRecord holds both of the recorder's paths to the engine's own parser.
func FuzzRecord(f *testing.F) {
	m := newMicrophone(f, "mic", 0)
	frame, _ := m.next()
	options := slices.Insert(slices.Clone(frame), 34, 1, 1, 1, 1)
	options[14]++
	options[17] += 4
	seeds := [][]byte{
		frame, frame[:54], frame[:53], options,
		tagged(frame, 0x81, 0, 0, 5), tagged(frame, 0x81, 0, 0, 6), tagged(frame, 0x81, 0, 0xa0, 0), tagged(frame, 0x88, 0xa8, 0, 6, 0x81, 0, 0, 5),
	}
	for _, at := range []int{12, 20, 21, 23, 29, 33, 37, 42} {
		for _, flip := range []byte{0x01, 0x20, 0xc0} {
			changed := slices.Clone(frame)
			changed[at] ^= flip
			seeds = append(seeds, changed)
		}
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	w := handDriven(f, Port{VLAN: 5}, m.Leg)
	r := w.recorders[0]
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) == 0 {
			return
		}
		r.next = 0
		show(w, frame, 1)
		var d st2110.Datagram
		fault := d.Parse(slices.Concat(frame, make([]byte, 1<<16))) // as it was before any snap length
		if fault == st2110.Malformed || fault == st2110.OK && len(d.Payload) < timing.PlainHeaderLength {
			return // the lengths are not the recorder's concern
		}
		var cut st2110.Datagram
		cut.Parse(frame)
		isOurs := d.Source == 0xc0000201 && d.Destination == 0xe9fc0001 && d.Port == 5004 && (d.VLANs == [2]uint16{} || slices.Contains(d.VLANs[:], 5))
		want := fault == st2110.OK && isOurs && cut.Port != 0 && len(d.Payload)-cut.Missing >= 12 && d.Payload[0]>>6 == 2
		if isNoted := r.next == 2; isNoted != want || want && r.notes[1].rtp != binary.BigEndian.Uint64(d.Payload) {
			t.Errorf("%d notes of %x", r.next, frame)
		}
	})
}

func TestAStepOfTheHostsClockLeavesNoFigure(t *testing.T) {
	m := newMicrophone(t, "mic", 0)
	w := handDriven(t, Port{Arrivals: status.ByPolls}, m.Leg)
	var step int64
	check := &clockCheck{reference: func() int64 { return grainpool.Now() - step }}
	w.checkClock(time.Now(), check)
	m.send(w, 10)
	step = 30e6
	for range 10 {
		frame, at := m.next()
		show(w, frame, at+step)
	}
	w.drain()
	w.checkClock(time.Now(), check)
	if got := endSecond(w, m.Leg); got.Verdict != status.TimingUnknown || got.Reason != whyMoved || got.TSDFUS != nil {
		t.Errorf("got %+v", got)
	}
	m.send(w, 10)
	w.drain()
	w.checkClock(time.Now().Add(stepShadow), check)
	if got := endSecond(w, m.Leg); got.Verdict != status.Narrow {
		t.Errorf("a second later: %+v", got)
	}
}

func TestAClockHasMovedIfItStepsOrIsSlewedFast(t *testing.T) {
	steps, slews := newClockChecks()
	for range 1000 {
		if steps.hasMoved() {
			t.Fatal("the clock has not stepped")
		}
	}
	for ppm, want := range map[int64]bool{0: false, 500: false, -500: false, 83_333: true, -83_333: true} {
		origin := grainpool.Now()
		check := clockCheck{tolerance: slews.tolerance, reference: func() int64 { return 1 + (grainpool.Now()-origin)*(1e6+ppm)/1e6 }}
		hasMoved := false
		for range 5 { // the thread may lose its CPU within a reading
			hasMoved = check.hasMoved() || hasMoved
			time.Sleep(drainInterval)
		}
		if hasMoved != want {
			t.Errorf("a slew of %d ppm counts: %t", ppm, hasMoved)
		}
	}
}
