package e2e

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// The sample is ten fields from broadcast equipment, cut to 128 bytes a packet.
const (
	sampleCapture, sampleSDP    = "eemebe_t_1080i59.pcap", "eemebe_t_1080i59.sdp"
	sampleFields, samplePackets = 10, 21600
	sampleFirstIndex            = 90923451198
)

func TestCutCaptureGivesNoGoodGrain(t *testing.T) {
	document, grains := replay(t, testkit.Sample(t, sampleCapture), testkit.Sample(t, sampleSDP))
	flow := document.Flows[0]
	if !hasAlarm(flow, "truncated_packets") || flow.Packets.Dropped["truncated"] != samplePackets || flow.Grains.Complete > 0 || len(grains) > 0 {
		t.Errorf("the files offer %d good grains, and the status is %+v", len(grains), flow)
	}
}

func TestFilledCaptureLandsOnItsOwnIndexes(t *testing.T) {
	reader, err := capture.Open(testkit.Sample(t, sampleCapture))
	testkit.Must(t, err)
	defer reader.Close()
	var records []record
	var wire []byte
	for noise := rand.NewChaCha8([32]byte{}); ; {
		frame, at, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		rest := make([]byte, 14+int(binary.BigEndian.Uint16(frame[16:]))-len(frame))
		_, _ = noise.Read(rest) // it never fails
		frame = slices.Concat(frame, rest)
		// The packets are in order, and each has one row header.
		records, wire = append(records, record{frame, at}), append(wire, frame[62:]...)
	}

	document, grains := replay(t, writeCapture(t, records), testkit.Sample(t, sampleSDP), "--grains", "12")
	flow := document.Flows[0]
	checkWhole(t, flow, grains, sampleFields, samplePackets)
	if grains[0].index != sampleFirstIndex || flow.Clock.Source != "rtp" || len(flow.Alarms) > 0 {
		t.Errorf("the first field is at %d, want %d by RTP time and no alarm: %+v", grains[0].index, sampleFirstIndex, flow)
	}
	if delay := flow.Clock.ArrivalDelayMS; delay < 0.6 || delay > 0.63 {
		t.Errorf("the arrival delay is %v ms, and the fields start about 0.61 ms after their time", delay)
	}
	const planar = "-f rawvideo -pix_fmt yuv422p10le pipe:1"
	checkEqual(t, ffmpeg(t, weave(t, clip{height: 540, frames: sampleFields}, grains), "-f v210 -video_size 1920x540", planar),
		ffmpeg(t, wire, "-f bitpacked -pixel_format yuv422p10 -video_size 1920x540", planar))
}
