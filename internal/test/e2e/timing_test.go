package e2e

import (
	"math"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

// The stand-in's sender has a TS-DF of 250 µs, behind polls that stall for 20 ms.
func TestANICsTimestampsShowWhatPollsCannot(t *testing.T) {
	library := testkit.StandIn(t, "stamping")
	stream := sender.DescribeAudio(st2110.AudioFormat{Encoding: st2110.L16, SampleRate: 48000, Channels: 1}, 0, 1)
	for name, c := range map[string]struct {
		environment, arrivals string
		isTimedAtFirst        bool
		leastUS, mostUS       float64 // of the uncertainty
	}{
		"a clock that can be read": {"STANDIN_READS_CLOCK=1", status.ByNIC, true, 1, 10},
		"stamps alone":             {"STANDIN_OTHER=1", status.ByNIC, true, 17, 80},
		"timed after the start":    {"STANDIN_OTHER=1", status.ByPolls, false, 10_000, math.Inf(1)},
	} {
		t.Run(name, func(t *testing.T) {
			s := new(studio).withOwnFiles(t)
			testkit.Write(t, s.dir, "mic.sdp", string(sender.SDP(stream)))
			const flow, timed = "name: mic, sdp: mic.sdp", "name: mic, sdp: mic.sdp, timing: true"
			s.configure(t, []string{standInPort}, map[bool]string{false: flow, true: timed}[c.isTimedAtFirst])
			d := testkit.StartDaemon(t, s.config, s.runtime, "env", "LD_PRELOAD="+library, c.environment)
			s.reloadPorts(t, []string{standInPort}, timed)
			testkit.Eventually(t, "the figures", func() bool {
				got := d.Status().Flows[0].Legs[0].Timing
				if got == nil || got.TSDFUS == nil || got.Arrivals != c.arrivals || got.UncertaintyUS < c.leastUS || got.UncertaintyUS > c.mostUS {
					return false
				}
				if *got.TSDFUS > 250+2*min(got.UncertaintyUS, 80) {
					t.Fatalf("the sender is blamed for a TS-DF of %v µs: %+v", *got.TSDFUS, got)
				}
				return c.arrivals == status.ByPolls || math.Abs(*got.TSDFUS-250) < 5
			})
			if strings.Contains(d.Output(), "timestamps are on") != c.isTimedAtFirst {
				t.Error("the NIC should stamp only if a flow is timed at the start")
			}
			if code := d.Stop(syscall.SIGTERM); code != 0 {
				t.Errorf("the daemon's exit status is %d", code)
			}
		})
	}
}
