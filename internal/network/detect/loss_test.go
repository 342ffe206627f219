package detect_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func TestLossIsTheNumbersThatNeverCame(t *testing.T) {
	for _, stream := range []*sdp.Stream{video(t, "192x108i50", 1), audio(st2110.L24, 48000, 2, 1), data(t, "720p50", 1)} {
		for seed := range uint64(8) {
			records := generate(t, sender.Recipe{Stream: stream, Pictures: 20, Loss: 0.05 * float64(seed), Duplicate: 0.1, Reorder: 0.3, Seed: seed})
			var numbers []int
			for _, r := range records {
				numbers = append(numbers, int(binary.BigEndian.Uint16(r.frame[sequenceAt:])))
			}
			slices.Sort(numbers)
			numbers = slices.Compact(numbers)
			lost := numbers[len(numbers)-1] - numbers[0] + 1 - len(numbers)
			s := only(t, edited(records, func(_ int, r *record) { add16(r.frame, sequenceAt, -15) })) // the numbers wrap
			if int(s.Lost) != lost || int(s.Duplicates) != len(records)-len(numbers) || int(s.Packets) != len(records) {
				t.Errorf("seed %d: want %d lost and %d duplicates, got %+v", seed, lost, len(records)-len(numbers), s)
			}
		}
	}
}

// continued is more of a stream that has 216 packets in each picture, so many pictures on.
func continued(records []record, pictures, numbers int) []record {
	return edited(records, func(_ int, r *record) {
		add16(r.frame, sequenceAt, numbers)
		add32(r.frame, stampAt, pictures*1800)
	})
}

func TestAnOutageIsLossAndARestartIsNot(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1), PacketSize: 240, Pictures: 40})
	for _, c := range []struct{ pictures, numbers, lost int }{
		{45, 45 * 216, 5 * 216}, {240, 240 * 216, 200 * 216}, {740, 740 * 216, 700 * 216}, // the last two are over half of 16 bits, and over all
		{45, 30000, 0}, {45, 0, 0}, {-90000, 20000, 0}, {500, 40 * 216, 0},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := only(t, slices.Concat(records, continued(records, c.pictures, c.numbers)))
			expect(t, s, "192x108p50 YCbCr-4:2:2 10-bit", "")
			if int(s.Lost) != c.lost || s.Duplicates != 0 {
				t.Errorf("%+v", s)
			}
		})
	}
}

func TestWhatTheRecorderDroppedIsNotLost(t *testing.T) {
	var detector detect.Detector
	for i, r := range generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1)}) {
		switch {
		case i >= 100 && i < 400:
			detector.Unrecorded++
		case i != 500:
			detector.Add(r.frame, r.at)
		}
	}
	if s := detector.Streams()[0]; s.Lost != 1 {
		t.Errorf("%+v", s)
	}
}
