package timing_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const rtpStart = 42

// judgeSample analyses the EBU's capture, cut to a snap length, as a clock that is ahead would have timed it.
func judgeSample(t *testing.T, snapLength int, ahead time.Duration) *status.Timing {
	text, err := os.ReadFile(testkit.Sample(t, "eemebe_t_1080i59.sdp"))
	testkit.Must(t, err)
	stream, err := sdp.Parse(text, sdp.Options{})
	testkit.Must(t, err)
	reader, err := capture.Open(testkit.Sample(t, "eemebe_t_1080i59.pcap"))
	testkit.Must(t, err)
	defer reader.Close()
	analyser := timing.New(stream, 0)
	for frame, at, err := reader.Next(); !errors.Is(err, io.EOF); frame, at, err = reader.Next() {
		testkit.Must(t, err)
		analyser.Captured(frame[rtpStart:snapLength], at.Add(ahead).UnixNano())
	}
	return analyser.Result()
}

// EBU LIST publishes the same verdict, peaks, TRO, TRS, first packet time and gap.
func TestTheEBUSample(t *testing.T) {
	const want = `
Timing of the sample
  Verdict, as received: narrow. The SDP declares narrow.
  Pictures: 10, of 2160 packets. TRO: 652.504 µs. TRS: 7.415 µs.
  FIGURE                      MIN       MAX  LIMIT
  Cinst, packets                          1  4 (CMAX)
  VRX, packets                            7  8 (VRXfull)
  First packet time, µs     606.7     622.0  652.5 (TRO)
  Margin, µs                 30.5      45.8
  RTP offset, µs            -11.1      -5.6  usually -11.1 to 666.7
  Latency, µs               617.8     627.6  usually 0 to 1000
  Gap, µs                   662.0     693.0
`
	for _, snapLength := range []int{128, 62} {
		var got strings.Builder
		timing.WriteTable(&got, []timing.Leg{{Name: "the sample", Timing: judgeSample(t, snapLength, 0)}, {Name: "data"}})
		if got.String() != want {
			t.Errorf("with %d bytes of each packet:%s", snapLength, &got)
		}
	}
}

func TestTheEBUSampleByOtherClocks(t *testing.T) {
	for ahead, want := range map[time.Duration]string{
		-10 * time.Microsecond: status.Narrow,
		-12 * time.Microsecond: status.Wide,
		44 * time.Microsecond:  status.Narrow,
		46 * time.Microsecond:  status.NotCompliant,
		-37 * time.Second:      status.TimingUnknown,
	} {
		if got := judgeSample(t, 54, ahead); got.Verdict != want || got.Cinst == nil {
			t.Errorf("%s ahead: got %+v, want %s", ahead, got, want)
		}
	}
}
