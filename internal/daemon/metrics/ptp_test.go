package metrics

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

func TestPTP(t *testing.T) {
	document := everything()
	document.Ports = append(document.Ports, status.Port{Name: "deaf", PTP: &status.PTP{State: status.PTPNone, OtherDomains: []int{0, 42}}})
	_, text := get(serve(t, document), "/metrics")
	for want := range strings.Lines(`ptp_state{port="red",state="locked"} 1
		ptp_state{port="deaf",state="none"} 1
		ptp_other_domains{port="deaf"} 2
		ptp_info{domain="127",grandmaster="0A",port="red",timescale="ptp"} 1
		ptp_offset_seconds{port="red"} -0.00025
		ptp_clock_class{port="red"} 6
		ptp_grandmaster_changes_total{port="red"} 61
		ptp_relayed_messages_total{port="red",result="blocked"} 64
		flow_clock_reference_matches{flow="cam"} 0`) {
		if want = strings.TrimSpace(want); !strings.Contains(text, "\ningestd_"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	if strings.Contains(text, `ptp_offset_seconds{port="deaf"}`) {
		t.Error("a port that hears nothing has an offset")
	}
}

// A restart would not bring a grandmaster back.
func TestLostPTPLeavesTheDaemonHealthy(t *testing.T) {
	document := &status.Document{Time: time.Now(), Alarms: []status.Alarm{{Code: status.AlarmPTPLost}}}
	if code, text := get(serve(t, document), "/healthz"); code != http.StatusOK {
		t.Error(code, text)
	}
}
