package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// everything is a status that gives each metric, with a value of its own where two could be confused.
func everything() *status.Document {
	return &status.Document{
		Version: "1.2.3", Kernel: "avx2", Time: time.Unix(1700000000, 0),
		Alarms: []status.Alarm{{Code: "reload_rejected"}}, LastReload: &status.Reload{Time: time.Unix(1500, 0)},
		Memseg: status.Memseg{
			Limit: 128, EAL: 4, Flows: 2, Free: 122, PerGrain: 16,
			VFIOMaps: status.Usage{Used: 2, Limit: 256}, DMAEntries: status.Usage{Used: 3, Limit: 65535}, LockedMemory: status.Usage{Used: 4096, Limit: 8192},
		},
		Cores: []status.Core{{CPU: 3, Flows: 2, BusySeconds: 1.5, LongestGapUS: 250}},
		Ports: []status.Port{{
			Name: "red", Device: "net_pcap0,rx_pcap=\xff", Link: true, Received: 21, HandedOn: 20, RxMissed: 22, RxErrors: 23, Dropped: map[string]uint64{"no_flow": 24},
			PTP: &status.PTP{
				State: status.PTPLocked, Grandmaster: "0A", Domain: 127, Timescale: "ptp", ClockClass: 6, OffsetUS: -250, Changes: 61,
				Relay: &status.PTPRelay{Delivered: 62, Sent: 63, Blocked: 64},
			},
		}},
		Flows: []status.Flow{{
			Name: "cam", State: status.Lost, MissingLeg: 2, SkewMS: new(-20.0), Alarms: []status.Alarm{{Code: "leg_down"}},
			Grains:  status.Grains{Complete: 1, Damaged: 2, Missed: 3, Concealed: 4, Withdrawn: 18},
			Packets: status.Packets{Placed: 5, InPlace: 6, Duplicate: 7, Lost: 8, Dropped: map[string]uint64{"late": 9}},
			Clock:   status.Clock{Source: "rtp", OffsetMS: 37000, ArrivalDelayMS: 2, ReferenceMatches: new(false)},
			Legs:    []status.Leg{{Port: "red", Received: 10, Lost: 11}, {Port: "red", Received: 12, Lost: 13}},
			Replication: &status.Replication{Registrations: 1, Targets: []status.Target{
				{TargetInfo: "/b.json", State: status.TargetStalled, Lag: 14, Bytes: 15, Grains: status.TargetGrains{Complete: 16, Skipped: 17}},
			}},
		}, {Name: `a "b" \ {c="d"} é`, State: status.Waiting}, {
			Name: "mic", Media: "audio", Group: "cam", Ring: status.Ring{Samples: 19456},
			Samples:     &status.Samples{Received: 31, Silenced: 32, Slipped: 33, ChannelOrder: "SMPTE2110.(ST)\xff", NotPCM: []int{3, 4}},
			Connection:  &status.Connection{By: "uid 0", Time: time.Unix(1600, 0)},
			Replication: &status.Replication{Targets: []status.Target{{TargetInfo: "/c.json", Samples: status.TargetSamples{Sent: 34, Skipped: 35}}}},
		}, {
			Name: "anc", Media: "data", Grains: status.Grains{Complete: 41},
			ANC: &status.ANC{Kinds: []status.ANCKind{{DID: 0x61, SDID: 1, Name: "captions", Packets: 42}, {DID: 0xe7}}, Others: 43, BadChecksums: 44, Overflowed: 45},
		}},
		NMOS: &status.NMOS{
			ID: "n", Registry: "http://192.0.2.1", State: status.NMOSRefused,
			Registrations: 51, RegistryFailures: 52, Activations: 53, FailedActivations: 54, Forbidden: 55, Limited: 56,
		},
	}
}

func serve(t *testing.T, document *status.Document) http.Handler {
	t.Helper()
	return Handler(func() *status.Document { return document }, func() bool { return true })
}

func get(handler http.Handler, route string) (int, string) {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, route, nil))
	return answer.Code, answer.Body.String()
}

func TestValues(t *testing.T) {
	_, text := get(serve(t, everything()), "/metrics")
	for want := range strings.Lines(`ready 1
		alarms 1
		alarm{code="reload_rejected"} 1
		last_reload_ok 0
		last_reload_time_seconds 1500
		flow_state{flow="cam",state="disconnected"} 0
		flow_state{flow="cam",state="failed"} 0
		memseg_lists{use="free"} 122
		memseg_lists_per_grain_would_need 16
		locked_memory_limit_bytes 8192
		core_busy_seconds_total{core="3"} 1.5
		core_longest_gap_seconds{core="3"} 0.00025
		port_link_up{port="red"} 1
		port_handed_on_packets_total{port="red"} 20
		port_missed_packets_total{port="red"} 22
		port_dropped_packets_total{port="red",reason="no_flow"} 24
		flow_state{flow="cam",state="lost"} 1
		flow_state{flow="cam",state="receiving"} 0
		flow_state{flow="a \"b\" \\ {c=\"d\"} é",state="waiting"} 1
		flow_alarm{code="leg_down",flow="cam"} 1
		flow_withdrawn_grains_total{flow="cam"} 18
		flow_missing_leg{flow="cam"} 2
		flow_grains_total{flow="cam",result="damaged"} 2
		flow_grains_total{flow="cam",result="missed"} 3
		flow_in_place_packets_total{flow="cam"} 6
		flow_lost_packets_total{flow="cam"} 8
		flow_dropped_packets_total{flow="cam",reason="late"} 9
		flow_dropped_packets_total{flow="cam",reason="conflict"} 0
		flow_clock_offset_seconds{flow="cam"} 37
		flow_skew_seconds{flow="cam"} -0.02
		leg_lost_packets_total{flow="cam",leg="2",port="red"} 13
		flow_media_info{flow="mic",group="cam",media="audio"} 1
		flow_ring_samples{flow="mic"} 19456
		flow_samples_total{flow="mic",result="received"} 31
		flow_samples_total{flow="mic",result="silenced"} 32
		flow_slipped_samples_total{flow="mic"} 33
		flow_not_pcm{channel="4",flow="mic"} 1
		flow_connection_time_seconds{by="uid 0",flow="mic"} 1600
		replication_samples_total{flow="mic",result="sent",target="/c.json"} 34
		replication_samples_total{flow="mic",result="skipped",target="/c.json"} 35
		flow_grains_total{flow="anc",result="complete"} 41
		flow_anc_packets_total{did="0x61",flow="anc",kind="captions",sdid="0x01"} 42
		flow_anc_other_packets_total{flow="anc"} 43
		flow_anc_bad_checksums_total{flow="anc"} 44
		flow_overflowed_grains_total{flow="anc"} 45
		nmos_info{id="n",registry="http://192.0.2.1"} 1
		nmos_state{state="refused"} 1
		nmos_registrations_total 51
		nmos_registry_failures_total 52
		nmos_activations_total{result="made"} 53
		nmos_activations_total{result="failed"} 54
		nmos_refused_requests_total{reason="forbidden"} 55
		nmos_refused_requests_total{reason="limited"} 56
		replication_registrations{flow="cam"} 1
		replication_target_state{flow="cam",state="stalled",target="/b.json"} 1
		replication_lag_grains{flow="cam",target="/b.json"} 14
		replication_grains_total{flow="cam",result="skipped",target="/b.json"} 17`) {
		if want = strings.TrimSpace(want); !strings.Contains(text, "\ningestd_"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	if grains := regexp.MustCompile(`.*grains.*flow="mic".*`).FindString(text); grains != "" {
		t.Errorf("an audio flow has %s", grains)
	}
	if other := regexp.MustCompile(`(?m)^(go|process)_.*`).FindString(text); other != "" {
		t.Errorf("%s does not come from the status", other)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	testkit.Need(t, "promtool")
	code, text := get(serve(t, everything()), "/metrics")
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil || code != http.StatusOK {
		t.Fatalf("HTTP %d, %v: %s", code, err, out)
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(testkit.Root(), path))
	testkit.Must(t, err)
	return string(text)
}

func TestRulesAndManualNameTheRealMetrics(t *testing.T) {
	_, text := get(serve(t, everything()), "/metrics")
	for _, name := range regexp.MustCompile(`ingestd_\w+`).FindAllString(read(t, "deploy/prometheus/alerts.yaml"), -1) {
		if !strings.Contains(text, "# TYPE "+name+" ") {
			t.Errorf("a rule uses %s, which does not exist", name)
		}
	}
	manual := read(t, "docs/status.md")
	for _, match := range regexp.MustCompile(`# TYPE ingestd_(\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") && !strings.Contains(manual, "`"+match[1]+"{") {
			t.Errorf("docs/status.md lacks %s", match[1])
		}
	}
}

func TestTheRulesOfSoundDataAndRoutingFireButNotWhenParked(t *testing.T) {
	testkit.Need(t, "promtool")
	testkit.Run(t, "promtool", "test", "rules", "testdata/alerts.yaml")
}
