package metrics

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestTiming(t *testing.T) {
	testkit.Need(t, "promtool")
	video := &status.Timing{
		Declared: status.Narrow, Verdict: status.Wide, Arrivals: status.ByNIC, UncertaintyUS: 7, Cinst: new(11), Cmax: 16, VRX: new(0), VRXFull: 863,
		FirstPacketUS: &status.Range{Min: 1, Max: 2}, RTPOffsetUS: &status.Range{Min: -3}, LatencyUS: &status.Range{Max: 4}, MarginUS: &status.Range{Min: 500},
	}
	audio := &status.Timing{Verdict: status.TimingUnknown, TSDFUS: new(250.0)}
	legs := []status.Leg{{Port: "red", Timing: video}, {Port: "red", Timing: audio}}
	_, text := get(serve(t, &status.Document{Flows: []status.Flow{{Name: "cam", Legs: legs}}}), "/metrics")
	for want := range strings.Lines(`timing_verdict{flow="cam",leg="1",port="red",state="wide"} 1
		timing_verdict{flow="cam",leg="1",port="red",state="unknown"} 0
		timing_info{arrivals="nic",declared="narrow",flow="cam",leg="1",port="red"} 1
		timing_uncertainty_seconds{flow="cam",leg="1",port="red"} 7e-06
		cinst_packets{flow="cam",leg="1",port="red"} 11
		cmax_packets{flow="cam",leg="1",port="red"} 16
		vrx_packets{flow="cam",leg="1",port="red"} 0
		vrx_full_packets{flow="cam",leg="1",port="red"} 863
		first_packet_seconds{bound="max",flow="cam",leg="1",port="red"} 2e-06
		rtp_offset_seconds{bound="min",flow="cam",leg="1",port="red"} -3e-06
		latency_seconds{bound="max",flow="cam",leg="1",port="red"} 4e-06
		margin_seconds{bound="min",flow="cam",leg="1",port="red"} 0.0005
		ts_df_seconds{flow="cam",leg="2",port="red"} 0.00025`) {
		if want = strings.TrimSpace(want); !strings.Contains(text, "\ningestd_leg_"+want+"\n") {
			t.Errorf("no line %s", want)
		}
		if name, _, _ := strings.Cut(want, "{"); !strings.Contains(read(t, "docs/status.md"), "`leg_"+name) {
			t.Errorf("docs/status.md lacks leg_%s", name)
		}
	}
	if unmeasured := regexp.MustCompile(`.*(cinst|vrx|margin).*leg="2".*`).FindString(text); unmeasured != "" {
		t.Errorf("a figure that was not measured gives %s", unmeasured)
	}
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
