package alarm_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// For audio, a packet's picture counts 20 ms.
func soundPackets(t *testing.T, format st2110.AudioFormat, legs, count int, edit func(*packet)) (packets []packet) {
	for leg := range legs {
		source, err := sender.NewAudio(sender.DescribeAudio(format, 0, legs), leg, 0, time.Millisecond)
		testkit.Must(t, err)
		source.Begin(source.Rate.Index(1_800_000_000e9))
		for number := range count {
			frame := make([]byte, 1500)
			at := time.Unix(0, source.Due())
			p := packet{frame[:source.Next(frame)], at, leg, number / 20, number}
			if edit(&p); p.frame != nil {
				packets = append(packets, p)
			}
		}
	}
	return packets
}

func TestEachCauseIsNamedForAudio(t *testing.T) {
	const sourceAt, payloadTypeAt, samplesAt = 29, 43, 54
	stereo := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}
	aes3 := st2110.AudioFormat{Encoding: st2110.AM824, SampleRate: 48000, Channels: 2}
	none := func(*packet) {}
	late := func(by time.Duration) func(*packet) { return func(p *packet) { p.at = p.at.Add(by) } }
	only := func(when func(*packet) bool, edit func(*packet)) func(*packet) {
		return func(p *packet) {
			if when(p) {
				edit(p)
			}
		}
	}
	lose := func(p *packet) { p.frame = nil }
	second := func(p *packet) bool { return p.leg == 1 }
	setFlags := func(p *packet) {
		for at := samplesAt; at < len(p.frame); at += 4 {
			p.frame[at] |= 0x04
		}
	}
	for name, c := range map[string]struct {
		stated, sent  st2110.AudioFormat
		legs, packets int
		edit          func(*packet)
		codes         string
		says          []string
	}{
		"all well":        {legs: 2, edit: none},
		"PCM in AES3":     {stated: aes3, edit: none},
		"data in AES3":    {stated: aes3, edit: setFlags, codes: "not_pcm", says: []string{"channels 1, 2"}},
		"more channels":   {sent: st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 8}, edit: none, codes: "format_mismatch", says: []string{"L24/48000/8 or L16/48000/12", "L24/48000/2"}},
		"no whole frames": {stated: st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 5}, sent: stereo, edit: none, codes: "format_mismatch", says: []string{"288 bytes"}},
		"another rate":    {sent: st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 44100, Channels: 2}, packets: 1400, edit: none, codes: "format_mismatch clock_offset", says: []string{"44100 samples"}},
		"another source":  {edit: func(p *packet) { p.frame[sourceAt] = 9 }, codes: "no_packets wrong_source", says: []string{"192.0.2.9"}},
		"another type":    {edit: func(p *packet) { p.frame[payloadTypeAt]++ }, codes: "wrong_payload_type"},
		"a snap length":   {edit: func(p *packet) { p.frame = p.frame[:128] }, codes: "truncated_packets"},
		"a UTC host":      {edit: late(-37 * time.Second), codes: "clock_offset", says: []string{"samples are timed", "TAI offset"}},
		"far ahead":       {edit: late(-300 * time.Millisecond), codes: "clock_offset", says: []string{"present sample has already left", "history"}},
		"loss":            {edit: only(func(p *packet) bool { return p.number == 50 }, lose), codes: "packet_loss"},
		"a late packet":   {edit: only(func(p *packet) bool { return p.number == 50 }, late(30*time.Millisecond)), codes: "pictures_dropped", says: []string{"silence", "20ms"}},
		"a cut leg":       {legs: 2, edit: only(func(p *packet) bool { return second(p) && p.number > 50 }, lose), codes: "leg_down", says: []string{"leg 2"}},
		"a late leg":      {legs: 2, edit: only(second, late(65*time.Millisecond)), codes: "excess_skew", says: []string{"65ms"}},
		"other samples":   {legs: 2, edit: only(second, func(p *packet) { p.frame[samplesAt]++ }), codes: "second_sender", says: []string{"samples differ"}},
	} {
		t.Run(name, func(t *testing.T) {
			stated := cmp.Or(c.stated, stereo)
			legs := cmp.Or(c.legs, 1)
			packets := soundPackets(t, cmp.Or(c.sent, stated), legs, cmp.Or(c.packets, 240), c.edit)
			expectAlarms(t, replayPackets(t, packets, sender.DescribeAudio(stated, 0, legs)), c.codes, c.says)
		})
	}
}
