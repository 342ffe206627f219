// Package doctor checks a host's set-up. It gathers facts first, by reading
// alone, and then judges them, so that each check is a function of the facts.
package doctor

import "fmt"

// The levels of a finding.
const (
	OK = "ok"
	// Warn means that ingestd would run, but less well, or that the check cannot be sure.
	Warn = "warn"
	// Fail means that ingestd would not start.
	Fail = "fail"
)

// Finding is one check's verdict. All but those that are OK have a fix.
type Finding struct {
	Check   string `json:"check"`
	Level   string `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Examine checks this host, for a config file or, with "", for any use.
func Examine(configPath string) ([]Finding, error) {
	f, err := gather(configPath)
	if err != nil {
		return nil, err
	}
	return f.judge(), nil
}

func (f *facts) judge() (findings []Finding) {
	for _, check := range []struct {
		name  string
		judge func() []Finding
	}{
		{"config", f.configProblems},
		{"iommu", f.iommu}, {"iommu_group", f.iommuGroups}, {"driver", f.drivers},
		{"locked_memory", f.lockedMemory}, {"hugepages", f.hugepages}, {"domain", f.domain}, {"runtime_dir", f.runtimeDirectory},
		{"state_dir", f.stateDirectory}, {"nmos", f.nmos},
		{"tai_offset", f.taiOffset}, {"clock_sync", f.clockSync}, {"ptp", f.ptp}, {"ptp_tap", f.taps},
		{"numa", f.numa}, {"cores", f.pollingCores}, {"kernel", f.pixelKernel}, {"budget", f.budget},
	} {
		for _, finding := range check.judge() {
			finding.Check = check.name
			findings = append(findings, finding)
		}
	}
	return findings
}

func ok(format string, args ...any) []Finding {
	return []Finding{{Level: OK, Message: fmt.Sprintf(format, args...)}}
}

func warn(fix, format string, args ...any) []Finding {
	return []Finding{{Level: Warn, Message: fmt.Sprintf(format, args...), Fix: fix}}
}

func fail(fix, format string, args ...any) []Finding {
	return []Finding{{Level: Fail, Message: fmt.Sprintf(format, args...), Fix: fix}}
}

// failIf is a failure where the config needs the thing, and otherwise a warning.
func failIf(needed bool, fix, format string, args ...any) []Finding {
	if needed {
		return fail(fix, format, args...)
	}
	return warn(fix, format, args...)
}
