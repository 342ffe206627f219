package ptp

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const syncInterval = 125 * time.Millisecond

var (
	// smpteTLV is ST 2059-2's synchronization metadata, with empty values.
	smpteTLV   = slices.Concat([]byte{0, 3, 0, 48, 0x68, 0x97, 0xe8, 0, 0, 1}, make([]byte, 42))
	unknownTLV = []byte{0x7f, 0xf0, 0, 2, 0xff, 0xff}
)

// source makes a leader's messages. Its offsets are those of IEEE 1588, and not the parser's constants.
type source struct {
	port, grandmaster, priority, domain byte
	flags                               uint16
	announceExponent                    int8
	tlvs                                []byte
}

var house = source{port: 1, grandmaster: 0xa, priority: 128, domain: 127, flags: 0x18, announceExponent: -2}

func (s source) message(kind byte, length int, sequence uint16, origin time.Time, correction time.Duration) []byte {
	m := append(make([]byte, length), s.tlvs...)
	m[0], m[1], m[4], m[27], m[33] = kind, 0x12, s.domain, s.port, 0xfd
	binary.BigEndian.PutUint16(m[2:], uint16(len(m)))
	binary.BigEndian.PutUint16(m[6:], s.flags)
	binary.BigEndian.PutUint64(m[8:], uint64(correction<<16))
	binary.BigEndian.PutUint16(m[30:], sequence)
	binary.BigEndian.PutUint32(m[36:], uint32(origin.Unix()))
	binary.BigEndian.PutUint32(m[40:], uint32(origin.Nanosecond()))
	return m
}

func (s source) announce() []byte {
	m := s.message(0xb, 64, 0, time.Unix(0, 0), 0)
	m[33], m[45], m[47], m[48], m[60] = byte(s.announceExponent), 37, s.priority, 6, s.grandmaster
	return m
}

// rig is a port's watcher, in simulated time.
type rig struct {
	*Watcher
	judge Judge
	now   time.Time
	// ahead is the error of the host's clock, and gap the time between its polls.
	ahead, gap time.Duration
	report     Report
	alarms     []status.Alarm
}

func newRig() *rig {
	r := &rig{Watcher: NewWatcher(config.PTP{Domain: 127, MaxOffset: time.Millisecond}), now: time.Unix(1_800_000_000, 0)}
	r.run(syncInterval)
	return r
}

func (r *rig) hear(messages ...[]byte) {
	came := r.now.Add(r.ahead).UnixNano()
	for _, m := range messages {
		r.Hear(m, rx.Gap{From: came, To: came + int64(r.gap)}, r.now)
	}
}

// run lets time pass, while some one-step leaders send.
func (r *rig) run(duration time.Duration, leaders ...source) {
	for range duration / syncInterval {
		r.now = r.now.Add(syncInterval)
		for _, s := range leaders {
			r.hear(s.announce(), s.message(0, 44, 0, r.now, 0))
		}
		r.report = r.Report(r.now)
		r.alarms = r.judge.Alarms([]Report{r.report}, r.now)
	}
}

// expectAlarm takes the code and some words of the only alarm, or nothing.
func expectAlarm(t *testing.T, alarms []status.Alarm, words ...string) {
	t.Helper()
	lacks := func(word string) bool { return !strings.Contains(fmt.Sprint(alarms), word) }
	if len(alarms) != min(len(words), 1) || slices.ContainsFunc(words, lacks) {
		t.Errorf("the alarms are %v, want %q", alarms, words)
	}
}

func TestEachWayToSendTheTimeGivesTheOffset(t *testing.T) {
	const us = time.Microsecond
	for _, tlvs := range [][]byte{nil, smpteTLV, slices.Concat(unknownTLV, smpteTLV)} {
		r := newRig()
		oneStep := house
		oneStep.tlvs = tlvs
		twoStep := oneStep
		twoStep.flags |= 0x200
		sent := r.now.Add(-100 * us)
		sync, followUp := twoStep.message(0, 44, 7, time.Unix(0, 0), 40*us), twoStep.message(8, 44, 7, sent, -10*us)
		for name, messages := range map[string][][]byte{
			"one step":         {oneStep.message(0, 44, 7, sent, 30*us)},
			"two steps":        {sync, followUp},
			"Follow_Up first":  {followUp, sync},
			"a lost Sync":      {twoStep.message(8, 44, 6, r.now, 0), sync, followUp},
			"the least of two": {sync, followUp, oneStep.message(0, 44, 8, sent.Add(-500*us), 0)},
		} {
			r := newRig()
			r.hear(oneStep.announce())
			r.hear(messages...)
			want := status.PTP{
				State: status.PTPLocked, Grandmaster: "00-00-00-00-00-00-00-0A", Domain: 127, ClockClass: 6,
				Timescale: "ptp", Traceable: true, UTCOffset: 37, OffsetUS: 70,
			}
			if got := r.Report(r.now).PTP; fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s, with %d bytes of TLVs: %+v", name, len(tlvs), got)
			}
		}
	}
}

func TestAGrandmasterIsLostAfterThreeIntervalsAndASecond(t *testing.T) {
	for exponent, patience := range map[int8]time.Duration{-2: 1750 * time.Millisecond, 1: 7 * time.Second} {
		r, leader := newRig(), house
		leader.announceExponent = exponent
		r.run(time.Second, leader)
		r.run(patience)
		expectAlarm(t, r.alarms)
		r.run(syncInterval)
		expectAlarm(t, r.alarms, "ptp_lost", "The last was 00-00-00-00-00-00-00-0A")
		r.run(syncInterval, leader)
		expectAlarm(t, r.alarms)
	}
}

func TestAnnounceAloneIsNoTime(t *testing.T) {
	r := newRig()
	for range 40 {
		r.hear(house.announce())
		r.run(syncInterval)
	}
	expectAlarm(t, r.alarms, "ptp_lost", "no Sync")
}

func TestOtherDomainsAreNamedWhileTheyAreHeard(t *testing.T) {
	r, first, second := newRig(), house, house
	first.domain, second.domain = 42, 0
	r.run(5*time.Second, first, second)
	expectAlarm(t, r.alarms, "ptp_lost", "hears domain 0, 42")
	r.run(2 * time.Second)
	expectAlarm(t, r.alarms, "ptp_lost", "224.0.1.129")
}

func TestAnOffsetMustLastAndNamesItsFix(t *testing.T) {
	arbitrary := house
	arbitrary.flags = 0
	for _, c := range []struct {
		ahead  time.Duration
		leader source
		words  string
	}{
		{-37 * time.Second, house, "leapsectz"},
		{37 * time.Second, arbitrary, `add "tai"`},
		{37 * time.Second, house, "sends UTC"},
		{-2 * time.Millisecond, house, "2ms behind"},
	} {
		r := newRig()
		r.ahead = c.ahead
		r.run(5*time.Second, c.leader)
		expectAlarm(t, r.alarms)
		r.run(syncInterval, c.leader)
		expectAlarm(t, r.alarms, "ptp_offset", c.words)
		r.ahead = 0
		r.run(time.Second, c.leader)
		expectAlarm(t, r.alarms)
	}
}

func TestSlowPollsAreNotBlamedOnTheClock(t *testing.T) {
	r := newRig()
	r.gap = 10 * time.Millisecond
	r.run(10*time.Second, house)
	expectAlarm(t, r.alarms)
}

func TestAChangeIsOfTheGrandmasterAndNotOfTheSwitch(t *testing.T) {
	r, otherSwitch, better := newRig(), house, house
	otherSwitch.port = 2
	better.port, better.grandmaster, better.priority = 3, 0xb, 1
	r.run(time.Second, house)
	r.run(3*time.Second, otherSwitch)
	r.run(time.Second, better, otherSwitch)
	if r.report.Changes != 1 || !strings.HasSuffix(r.report.Grandmaster, "0B") {
		t.Errorf("%+v", r.report)
	}
}

func TestASplitMustLast(t *testing.T) {
	red, blue, other := newRig(), newRig(), house
	other.grandmaster = 0xb
	var judge Judge
	after := func(seconds int, onBlue source) (alarms []status.Alarm) {
		for range seconds {
			red.run(time.Second, house)
			blue.run(time.Second, onBlue)
			alarms = judge.Alarms([]Report{red.report, blue.report}, red.now)
		}
		return alarms
	}
	expectAlarm(t, after(9, other))
	expectAlarm(t, after(1, house))
	expectAlarm(t, after(10, other))
	expectAlarm(t, after(1, other), "ptp_split", "-0A", "-0B")
}

func TestAnSDPsClockIsCompared(t *testing.T) {
	r := newRig()
	r.run(time.Second, house)
	heard := []*status.PTP{{State: status.PTPNone}, &r.report.PTP}
	const ptp, ours, theirs = "ptp=IEEE1588-2008:", "00-00-00-00-00-00-00-0a", "00-00-00-00-00-00-00-0B"
	for clocks, want := range map[string]string{
		ptp + ours + ":127":             "true",
		ptp + ours:                      "true",
		ptp + "traceable":               "true",
		ptp + theirs + " " + ptp + ours: "true",
		ptp + ours + ":0":               "false",
		ptp + theirs + ":127":           "false",
		"localmac=02-00-00-00-00-01":    "unknown",
	} {
		text := "v=0\nm=video 5004 RTP/AVP 96\nc=IN IP4 233.252.0.1/64\na=rtpmap:96 raw/90000\n" +
			"a=fmtp:96 sampling=YCbCr-4:2:2; width=1920; height=1080; exactframerate=50; depth=10\n"
		for clock := range strings.FieldsSeq(clocks) {
			text += "a=ts-refclk:" + clock + "\n"
		}
		stream, err := sdp.Parse([]byte(text), sdp.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := "unknown"
		reference, matches := Compare(stream.Clocks, heard)
		if matches != nil {
			got = fmt.Sprint(*matches)
		}
		if got != want || !strings.HasSuffix(clocks, reference) {
			t.Errorf("%s: %s is %s, want %s", clocks, reference, got, want)
		}
		if _, matches := Compare(stream.Clocks, heard[:1]); matches != nil {
			t.Errorf("%s is judged with no grandmaster", clocks)
		}
	}
}

func FuzzWatcher(f *testing.F) {
	twoStep := house
	twoStep.flags, twoStep.tlvs = 0x200, smpteTLV
	then := time.Unix(1_800_000_000, 0)
	f.Add(house.announce(), house.message(0, 44, 1, then, 5), unknownTLV)
	f.Add(twoStep.announce(), twoStep.message(0, 44, 1, then, 5), twoStep.message(8, 44, 1, then, -5))
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		r := newRig()
		r.hear(slices.Clip(first), slices.Clip(second), slices.Clip(third))
		r.run(syncInterval)
		// Nothing that was heard may keep the watcher from a sound grandmaster for long.
		r.now = r.now.Add(time.Minute)
		r.run(2*time.Second, house)
		if r.report.State != status.PTPLocked || r.report.OffsetUS != 0 || len(r.leaders) != 1 || len(r.report.OtherDomains) > 0 {
			t.Errorf("%+v", r.report)
		}
	})
}
