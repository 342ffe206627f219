package doctor

import (
	"fmt"
	"slices"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest/plan"
)

func (f *facts) configProblems() (findings []Finding) {
	if !f.configured {
		return nil
	}
	for _, problem := range plan.Problems(f.config) {
		findings = append(findings, failIf(problem.StopsStart, problem.Fix, "%s", problem.Cause)...)
	}
	for _, flow := range f.config.Flows {
		findings = append(findings, f.unicastToKernel(flow)...)
	}
	for _, note := range f.notes {
		findings = append(findings, warn(note.fix(), "flow %q: %s", note.flow, note.text)...)
	}
	if findings == nil {
		return ok("nothing in the config or its SDP files is known not to work")
	}
	return findings
}

func (n note) fix() string {
	if n.sdp == "" {
		return "if that is not meant, correct the flow's settings"
	}
	return "if that is not meant, correct " + n.sdp + " or the flow's settings"
}

// unicastToKernel checks what the config alone cannot show: the addresses of an interface.
func (f *facts) unicastToKernel(flow config.Flow) (findings []Finding) {
	for i, name := range flow.Ports {
		p := f.port(name)
		destination := flow.Stream.Legs[i].Destination.Addr()
		arrives := destination.IsMulticast() || destination.IsLoopback() || slices.Contains(p.nic.Addresses, destination)
		if p.nic.Exists && !p.Address.IsValid() && !arrives {
			findings = append(findings, warn(fmt.Sprintf("give the port address: %s, or have the sender send to the interface's address", destination),
				"flow %q is sent by unicast to %s, which is no address of %s", flow.Name, destination, p.Interface)...)
		}
	}
	return findings
}

func (f *facts) runtimeDirectory() []Finding {
	name, dir := f.config.RuntimeDir, f.runtimeDir
	switch {
	case !f.configured:
		return nil
	case !dir.IsDir:
		return fail("correct runtime_dir", "the runtime directory %s cannot be made: %s is not a directory", name, dir.Path)
	case !dir.Writable:
		// systemd makes it for the unit only while that runs.
		return failIf(dir.Path == name, "set runtime_dir to a directory of this user's; ingestd's unit makes "+config.DefaultRuntimeDir+" itself",
			"this user cannot write to %s, for the runtime directory", dir.Path)
	case f.running:
		return ok("an ingestd is running in %s, so a second needs its own runtime_dir", name)
	}
	return ok("the runtime directory %s can be written", name)
}
