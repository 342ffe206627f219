package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

// programme is a camera's three flows after so many seconds, and an audio flow that was not admitted.
func programme(seconds uint64) *status.Document {
	return &status.Document{
		Time: time.Unix(int64(seconds), 0), Memseg: status.Memseg{Limit: 128},
		NMOS: &status.NMOS{ID: "n", State: status.NMOSRegistered, Registry: "http://192.0.2.1", Activations: 3, Forbidden: 1, Limited: 1},
		Flows: []status.Flow{{
			Name: "cam", Media: "video", Group: "cam", Ring: status.Ring{Grains: 5, Bytes: 1 << 20},
		}, {
			Name: "mic", Media: "audio", Group: "cam", Ring: status.Ring{Samples: 19456, Bytes: 1 << 19},
			Samples:     &status.Samples{Received: 48000 * seconds, Silenced: 96, Slipped: 2, ChannelOrder: "ST\x1b[2J"},
			Connection:  &status.Connection{By: "uid 0", Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.Local)},
			Replication: &status.Replication{Targets: []status.Target{{TargetInfo: "b.json", Samples: status.TargetSamples{Sent: 480, Skipped: 7}}}},
		}, {
			Name: "anc", Media: "data", Group: "cam", Ring: status.Ring{Grains: 10, Bytes: 1 << 17}, Grains: status.Grains{Complete: 50 * seconds},
			ANC: &status.ANC{Kinds: []status.ANCKind{{DID: 0x41, SDID: 7, Name: "SCTE 104", Packets: 8}}, BadChecksums: 9},
		}, {
			Name: "out", Media: "audio", Group: "out", State: status.Failed,
		}},
	}
}

func TestEachMediaIsPrintedInItsOwnTerms(t *testing.T) {
	var out strings.Builder
	printFlowDetails(&out, programme(1).Flows)
	(&topView{before: programme(1), now: programme(3)}).print(&out)
	for _, want := range []string{
		`ID +GROUP\ncam .* 5 grains, 1.0 MiB .* cam\nmic .* 19456 samples, 0.5 MiB .* cam\nanc .* 10 grains, .*\nout +failed( +-){8} +out\n`,
		`COMPLETE .*\ncam .*\nanc +50 .*\n\nFLOW +SAMPLES .*\nmic +48000 +96 +2 .* ST.*\nout +0 `,
		`anc +41/07 +SCTE 104 +8\n`, `NOTE anc has passed on 9 `, `mic +2030-01-02 03:04:05 +uid 0\n`, `mic +b.json +480 +7 `,
		`GOOD/S.*\ncam .*\nmic +48k +96 .*\nanc +50.0 `, `registered with http://192.0.2.1. Activations: 3 made, 0 failed. Requests refused: 2.`, `^[^\x1b]*$`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no %s in:\n%s", want, out.String())
		}
	}
}

func TestVideoAloneIsPrintedWithoutTheTablesOfOtherMedia(t *testing.T) {
	var out strings.Builder
	printFlowDetails(&out, programme(1).Flows[:1])
	if text := out.String(); strings.Count(text, "FLOW") != 3 || strings.Contains(text, "GROUP") {
		t.Error(text)
	}
}
