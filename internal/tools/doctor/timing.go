package doctor

import (
	"fmt"
	"slices"
	"time"
)

// taiLessUTC has held since 2017. A later leap second may move it by one.
const taiLessUTC = 37 * time.Second

func (f *facts) taiOffset() []Finding {
	const fix = "have chronyd steer the clock, with \"leapsectz right/UTC\": phc2sys sets the offset only under a traceable grandmaster"
	switch offset := f.clock.TAIOffset; {
	case f.clockErr != nil:
		return warn("run outside the sandbox that forbids this call", "the clock's state cannot be read: %v", f.clockErr)
	case (offset - taiLessUTC).Abs() > time.Second:
		return warn(fix, "the kernel's TAI offset is %.0f s and should be %.0f s, so grain indexes will not match those of other hosts", offset.Seconds(), taiLessUTC.Seconds())
	}
	return ok("the kernel's TAI offset is %.0f s", f.clock.TAIOffset.Seconds())
}

func (f *facts) clockSync() []Finding {
	switch {
	case f.clockErr != nil:
		return nil
	case !f.clock.Synchronised:
		return warn("run ptp4l and chronyd, as time.md shows; a port on vfio-pci needs ptp_tap for that", "no time daemon keeps the system clock in step")
	}
	return ok("a time daemon has set the system clock; only the check ptp shows whether it is still right")
}

func (f *facts) numa() (findings []Finding) {
	if f.nodes == 1 {
		return ok("the host has one NUMA node")
	}
	for _, p := range f.ports {
		if p.node >= 0 && !slices.ContainsFunc(f.cores, func(c core) bool { return c.node == p.node }) {
			findings = append(findings, warn(fmt.Sprintf("add a core of node %d to cores; lscpu lists them", p.node),
				"port %s is on NUMA node %d, and no polling core is", p.Name, p.node)...)
		}
	}
	if findings == nil {
		return ok("of %d NUMA nodes, each that is known to have a port has a polling core", f.nodes)
	}
	return findings
}

func (f *facts) pollingCores() (findings []Finding) {
	for i, c := range f.cores {
		twin := slices.IndexFunc(f.cores[:i], func(other core) bool { return c.siblings != "" && other.siblings == c.siblings })
		switch {
		case c.absent != nil:
			findings = append(findings, fail("correct cores in the config", "%v", c.absent)...)
		case twin >= 0:
			findings = append(findings, warn("poll on one thread of each core; lscpu -e lists them", "cores %d and %d are threads of one physical core", f.cores[twin].cpu, c.cpu)...)
		case !c.isolated:
			findings = append(findings, warn(fmt.Sprintf("add isolcpus=%d nohz_full=%[1]d rcu_nocbs=%[1]d to the kernel's command line, and name the core in cores", c.cpu),
				"polling core %d is not isolated, so other work can delay it", c.cpu)...)
		default:
			findings = append(findings, ok("polling core %d is isolated", c.cpu)...)
		}
	}
	return findings
}

func (f *facts) pixelKernel() []Finding {
	if f.kernel == "go" {
		return warn("use a CPU with AVX2 or AVX-512; give a virtual machine the host's CPU model", "this CPU gets the plain Go pixel kernel, which is the slowest")
	}
	return ok("pixels are converted by the %s kernel", f.kernel)
}
