package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// PTP4L is a ptp4l that cannot touch the machine's clock.
type PTP4L struct {
	*Process
	in          Namespace
	dir, domain string
}

// StartPTP4L runs ptp4l at ST 2059-2's rates, free-running and without CAP_SYS_TIME. Its time is the machine's UTC.
func StartPTP4L(t testing.TB, n Namespace, domain string, options ...string) *PTP4L {
	t.Helper()
	Need(t, "ptp4l", "pmc", "setpriv")
	dir, err := os.MkdirTemp("", "ptp4l") // t.TempDir can be too long for a socket's name
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	program := strings.Fields("setpriv --pdeathsig KILL --bounding-set -sys_time --inh-caps -sys_time ptp4l -m -q -S")
	rates := strings.Fields("--logAnnounceInterval -2 --logSyncInterval -3 --logMinDelayReqInterval -3")
	patient := strings.Fields("--sanity_freq_limit 0 --tx_timestamp_timeout 1000 --fault_reset_interval ASAP --announceReceiptTimeout 10")
	// These come last, so that nothing overrides them. The servo ntpshm would feed the machine's own chronyd.
	harmless := []string{"--free_running", "1", "--clock_servo", "pi", "--uds_address", filepath.Join(dir, "ptp4l"), "--domainNumber", domain}
	return &PTP4L{Start(t, n.Command(slices.Concat(program, rates, patient, options, harmless)...)...), n, dir, domain}
}

// Manage sends a management message, and returns the first word of each field of the answer. That is empty while ptp4l starts.
func (p *PTP4L) Manage(message string) map[string]string {
	p.t.Helper()
	answer := Try(p.t, p.in.Command("pmc", "-u", "-b", "0", "-d", p.domain, "-s", filepath.Join(p.dir, "ptp4l"), "-i", filepath.Join(p.dir, "pmc"), message)...)
	fields := map[string]string{}
	for line := range strings.Lines(answer.Stdout) {
		if words := strings.Fields(line); len(words) >= 2 {
			fields[words[0]] = words[1]
		}
	}
	return fields
}

// ClaimTAI has a grandmaster announce PTP's timescale. It is not traceable, which is the harder case for a follower.
func (p *PTP4L) ClaimTAI() {
	p.t.Helper()
	Eventually(p.t, "ptp4l to take its settings", func() bool {
		return p.Manage("SET GRANDMASTER_SETTINGS_NP clockClass 6 clockAccuracy 0x21 offsetScaledLogVariance 0xffff currentUtcOffset 37" +
			" leap61 0 leap59 0 currentUtcOffsetValid 1 ptpTimescale 1 timeTraceable 0 frequencyTraceable 0 timeSource 0xa0")["ptpTimescale"] == "1"
	})
}
