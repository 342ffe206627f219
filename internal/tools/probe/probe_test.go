package probe_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/probe"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func addCaptures(f *testing.F) {
	format, err := spelling.Video("16x4i50")
	testkit.Must(f, err)
	for _, stream := range []*sdp.Stream{
		sender.Describe(format, 0, 2),
		sender.DescribeData(format, 0, 1),
		sender.DescribeAudio(st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 1}, 0, 1),
	} {
		recipe := sender.Recipe{Stream: stream, PacketSize: 20, Pictures: 4, Start: time.Unix(1_800_000_000, 0)}
		if stream.Media == sdp.Audio {
			recipe.Pictures = 1
		}
		var file bytes.Buffer
		_, err := sender.Generate(f.Context(), &file, recipe)
		testkit.Must(f, err)
		f.Add(file.Bytes())
	}
}

// FuzzFile holds probe to its word: whatever the capture, each SDP that it writes can be read, and says what it listed.
func FuzzFile(f *testing.F) {
	addCaptures(f)
	f.Fuzz(func(t *testing.T, file []byte) {
		dir := testkit.Domain(t)
		report, err := probe.File(t.Context(), probe.Options{Capture: testkit.Write(t, dir, "fuzz.pcap", string(file)), Timing: true})
		if err != nil {
			return
		}
		testkit.Must(t, report.WriteSDPs(dir))
		_, err = json.Marshal(report)
		testkit.Must(t, err)
		for _, legs := range report.Sources() {
			if legs[0].NotReceivable == "" {
				checkSDP(t, legs)
			}
		}
	})
}

func checkSDP(t *testing.T, legs []*probe.Stream) {
	listed := legs[0]
	text, err := os.ReadFile(listed.SDP)
	testkit.Must(t, err)
	stream, err := sdp.Select(text, sdp.Choice{AnyMedia: true}, sdp.Options{})
	if err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	var format string
	switch stream.Media {
	case sdp.Video:
		format = stream.Format.String()
	case sdp.Audio:
		format = stream.Audio.String()
	default:
		format = "ancillary data " + spelling.Timing(stream.Format)
	}
	if format != listed.Format || len(stream.Legs) != len(legs) {
		t.Errorf("%d legs of %s were listed, and this is read as %d of %s:\n%s", len(legs), listed.Format, len(stream.Legs), format, text)
	}
}
