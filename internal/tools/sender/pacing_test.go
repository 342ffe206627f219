package sender_test

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/gopacket/gopacket/pcapgo"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const rtpStart = 42

// judge reads back a recipe's SDP, and its capture in whole microseconds, as tcpdump would keep it.
func judge(t *testing.T, recipe sender.Recipe) *status.Timing {
	var file bytes.Buffer
	_, err := sender.Generate(t.Context(), &file, recipe)
	testkit.Must(t, err)
	stream, err := sdp.Parse(recipe.SDP(recipe.Stream), sdp.Options{})
	testkit.Must(t, err)
	reader, err := pcapgo.NewReader(&file)
	testkit.Must(t, err)
	analyser := timing.New(stream, 0)
	for frame, info, err := reader.ZeroCopyReadPacketData(); !errors.Is(err, io.EOF); frame, info, err = reader.ZeroCopyReadPacketData() {
		testkit.Must(t, err)
		analyser.Captured(frame[rtpStart:], info.Timestamp.Truncate(time.Microsecond).UnixNano())
	}
	return analyser.Result()
}

func TestEachPacingEarnsItsVerdict(t *testing.T) {
	for _, name := range []string{"1080p59.94", "720p50", "1080i50", "1080psf25", "720x486i59.94", "720x576i50", "3840x1080p119.88", "320x180p25"} {
		format, err := sender.ParseFormat(name)
		testkit.Must(t, err)
		for _, pacing := range []string{status.Narrow, status.NarrowLinear, status.Wide, status.NotCompliant} {
			stream := sender.Describe(format, 0, 1)
			stream.Shape.Type = cmp.Or(timing.SenderType(pacing), stream.Shape.Type)
			got := judge(t, sender.Recipe{Stream: stream, Pacing: pacing, Pictures: 2, PacketSize: 1200, Start: time.Unix(1_800_000_000, 0)})
			if got.Verdict != pacing || got.Pictures < 2 || got.IsWorseThanDeclared() != (pacing == status.NotCompliant) {
				t.Errorf("%s, %s: got %+v", name, pacing, got)
			}
		}
	}
}

func TestAnSDPKeepsItsShape(t *testing.T) {
	format, err := sender.ParseFormat("1080p50")
	testkit.Must(t, err)
	stream := sender.Describe(format, 0, 1)
	stream.Shape = sdp.Shape{Type: "2110TPNL", ReadOffset: 2500 * time.Microsecond, HasReadOffset: true, Cmax: 3, MaxUDP: 8960}
	read, err := sdp.Parse(sender.SDP(stream), sdp.Options{})
	testkit.Must(t, err)
	if read.Shape != stream.Shape {
		t.Errorf("got %+v", read.Shape)
	}
	got := judge(t, sender.Recipe{Stream: stream, Pacing: status.NarrowLinear, Pictures: 2, PacketSize: 8400, Start: time.Unix(1_800_000_000, 0)})
	if got.Verdict != status.NarrowLinear || got.ReadOffsetUS != 2500 || got.VRXFull != 1 {
		t.Errorf("got %+v", got)
	}
}
