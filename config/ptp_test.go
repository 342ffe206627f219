package config

import (
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestPTP(t *testing.T) {
	read := func(text string) (*Config, error) {
		return Load(testkit.Write(t, t.TempDir(), "c.yaml", onePort+text+"\nflows: []\n"))
	}
	const relay = "    address: 192.0.2.10/24\n    ptp_tap: ptp0\n"
	for text, want := range map[string]PTP{
		"ptp:":                               {127, time.Millisecond},
		relay + "ptp: {}":                    {127, time.Millisecond},
		"ptp: {domain: 0, max_offset: 50us}": {0, 50 * time.Microsecond},
	} {
		if c, err := read(text); err != nil || *c.PTP != want || strings.Contains(text, "ptp0") != (c.Ports[0].PTPTap == "ptp0") {
			t.Errorf("%s: %+v, %v", text, c, err)
		}
	}
	for text, want := range map[string]string{
		"ptp: {domain: 256}":            "255",
		"ptp: {max_offset: 0s}":         "like 1ms",
		"ptp: {domian: 1}":              "domain",
		relay:                           "no ptp section",
		"    ptp_tap: ptp0\nptp: {}":    "needs address",
		"    ptp_tap: ../eth0\nptp: {}": "not the name of a TAP",
		relay + "  - name: blue\n    device: net_null1\n" + relay + "ptp: {}": "give each its own",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
