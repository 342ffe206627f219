package detect_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Where the parts of an untagged frame are.
const (
	sourceAt, groupAt                    = 29, 33
	sequenceAt, stampAt, ssrcAt          = 44, 46, 50
	payloadAt, firstRowAt, firstPixelsAt = 54, 58, 62
)

var start = time.Unix(1_800_000_000, 0)

type record struct {
	frame []byte
	at    int64
}

func video(t testing.TB, text string, legs int) *sdp.Stream {
	format, err := spelling.Video(text)
	testkit.Must(t, err)
	return sender.Describe(format, 0, legs)
}

func data(t testing.TB, text string, legs int) *sdp.Stream {
	return sender.DescribeData(video(t, text, 1).Format, 0, legs)
}

func audio(encoding st2110.Encoding, rate, channels, legs int) *sdp.Stream {
	return sender.DescribeAudio(st2110.AudioFormat{Encoding: encoding, SampleRate: rate, Channels: channels}, 0, legs)
}

func readRecords(t testing.TB, path string) (records []record) {
	reader, err := capture.Open(path)
	testkit.Must(t, err)
	defer reader.Close()
	for {
		frame, at, err := reader.Next()
		if err != nil {
			return records
		}
		records = append(records, record{slices.Clone(frame), at.UnixNano()})
	}
}

func generate(t testing.TB, recipe sender.Recipe) []record {
	recipe.Start = start
	if recipe.PacketSize == 0 {
		recipe.PacketSize = 200
	}
	if recipe.Pictures == 0 {
		recipe.Pictures = 8
	}
	var file bytes.Buffer
	_, err := sender.Generate(t.Context(), &file, recipe)
	testkit.Must(t, err)
	path := testkit.Write(t, t.TempDir(), "test.pcap", file.String())
	defer os.Remove(path) //nolint:errcheck // the directory goes with the test
	return readRecords(t, path)
}

// edited returns a copy in which a function has changed each record. A nil frame is lost.
func edited(records []record, edit func(i int, r *record)) (changed []record) {
	for i, r := range records {
		r.frame = slices.Clone(r.frame)
		edit(i, &r)
		if r.frame != nil {
			changed = append(changed, r)
		}
	}
	return changed
}

func snapped(records []record, length int) []record {
	return edited(records, func(_ int, r *record) { r.frame = r.frame[:min(len(r.frame), length)] })
}

func add16(frame []byte, at, n int) {
	binary.BigEndian.PutUint16(frame[at:], binary.BigEndian.Uint16(frame[at:])+uint16(n))
}

func add32(frame []byte, at, n int) {
	binary.BigEndian.PutUint32(frame[at:], binary.BigEndian.Uint32(frame[at:])+uint32(n))
}

func tag(r *record, vlan byte) { r.frame = slices.Insert(r.frame, 12, 0x81, 0, 0, vlan) }

// rtpFrame makes a frame by hand, for payloads that the test sender does not have.
func rtpFrame(sequence int, stamp uint32, marker bool, payload []byte) []byte {
	frame := slices.Concat(make([]byte, 12), []byte{8, 0, 0x45, 0, 0, 28 + 12, 0, 0, 0, 0, 64, 17, 0, 0, 192, 0, 2, 1, 233, 252, 0, 1},
		[]byte{0x13, 0x8c, 0x13, 0x8c, 0, 8 + 12, 0, 0, 0x80, 96}, make([]byte, 10), payload)
	add16(frame, 16, len(payload))
	add16(frame, 38, len(payload))
	add16(frame, sequenceAt, sequence)
	add32(frame, stampAt, int(stamp))
	if marker {
		frame[43] |= 0x80
	}
	return frame
}

func detected(captures ...[]record) []detect.Stream {
	records := slices.Concat(captures...)
	if len(captures) > 1 {
		slices.SortStableFunc(records, func(a, b record) int { return int(a.at - b.at) })
	}
	var detector detect.Detector
	for _, r := range records {
		detector.Add(r.frame, r.at)
	}
	return detector.Streams()
}

func only(t *testing.T, records []record) detect.Stream {
	t.Helper()
	streams := detected(records)
	if len(streams) != 1 {
		t.Fatalf("want one stream, got %+v", streams)
	}
	return streams[0]
}

func expect(t *testing.T, s detect.Stream, words, doubts string) {
	t.Helper()
	if s.Words() != words || s.Doubts() != doubts {
		t.Errorf("want %q with the doubts %q, got %q with %q: %+v", words, doubts, s.Words(), s.Doubts(), s)
	}
}

func says(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is missing from %q", part, text)
	}
}
