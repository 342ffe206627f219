package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

func init() { register(newStatusCommand, newMemsegCommand) }

// staleAfter is the age at which a running daemon's status cannot be trusted.
const staleAfter = 5 * time.Second

func warnIfStale(out io.Writer, document *status.Document) {
	if age := time.Since(document.Time); age > staleAfter {
		say(out, "warning: this status is %s old, so the daemon is stopped or stuck", age.Round(time.Second))
	}
}

func readStatus(runtimeDir string) (*status.Document, error) {
	document, err := status.Read(runtimeDir)
	if err == nil {
		warnIfStale(os.Stderr, document)
	}
	return document, err
}

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status [FLOW...]", Short: "Show the daemon's ports, cores, flows and alarms, or only some flows"}
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.ValidArgsFunction = (&place{runtimeDir: dir}).complete
	command.RunE = func(_ *cobra.Command, names []string) error {
		d, err := readStatus(*dir)
		if err != nil {
			return err
		}
		if len(names) > 0 {
			if d.Flows, err = flowsNamed(d.Flows, names); err != nil {
				return err
			}
		}
		return report(*asJSON, d, func(out io.Writer) {
			if len(names) == 0 {
				printHost(out, d)
			}
			printFlowDetails(out, d.Flows)
			printVerdicts(out, d.Flows)
			printVerdictReasons(out, d.Flows)
			printHostAlarms(out, d.Alarms)
		})
	}
	return command
}

// flowsNamed picks flows by name or id.
func flowsNamed(flows []status.Flow, names []string) (picked []status.Flow, err error) {
	for _, name := range names {
		f, found := flowNamed(flows, name)
		if !found {
			return nil, usage.Wrong(fmt.Errorf("the daemon has no flow %q: \"ingestd flows\" lists them", name))
		}
		picked = append(picked, f)
	}
	return picked, nil
}

func flowNamed(flows []status.Flow, nameOrID string) (status.Flow, bool) {
	for _, f := range flows {
		if f.Name == nameOrID || f.ID != "" && strings.EqualFold(f.ID, nameOrID) {
			return f, true
		}
	}
	return status.Flow{}, false
}

func printHost(out io.Writer, d *status.Document) {
	say(out, "ingestd %s, pid %d, %s kernel, domain %s", d.Version, d.PID, d.Kernel, d.Domain)
	printBudget(out, d.Memseg)
	printNMOS(out, d.NMOS)
	if last := d.LastReload; last != nil {
		outcome := map[bool]string{true: "applied", false: "rejected"}[last.OK]
		say(out, "The last reload, at %s, was %s.", last.Time.Local().Format(time.DateTime), outcome)
	}
	fmt.Fprintln(out)
	printPorts(out, d.Ports)
	printPTPDetails(out, d)
	fmt.Fprintln(out)
	printCores(out, d.Cores)
	fmt.Fprintln(out)
}

func newMemsegCommand() *cobra.Command {
	command := &cobra.Command{Use: "memseg", Short: "Show the budget of DPDK's memseg lists", Args: cobra.NoArgs}
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(*cobra.Command, []string) error {
		d, err := readStatus(*dir)
		if err != nil {
			return err
		}
		return report(*asJSON, d.Memseg, func(out io.Writer) { printMemseg(out, d.Memseg) })
	}
	return command
}

func printMemseg(out io.Writer, m status.Memseg) {
	printTable(out, [][]any{
		{"MEMSEG LISTS", "COUNT"}, {"limit", m.Limit}, {"DPDK itself (EAL)", m.EAL}, {"video flows, one each", m.Flows},
		{"free", m.Free}, {"one per grain would need", m.PerGrain},
	})
	fmt.Fprintln(out)
	limit := func(u status.Usage, text any) any {
		if u.Limit == 0 {
			return "none"
		}
		return text
	}
	printTable(out, [][]any{
		{"OTHER BUDGETS", "USED", "LIMIT"},
		{"DPDK's VFIO maps", m.VFIOMaps.Used, m.VFIOMaps.Limit},
		{"kernel's dma_entry_limit", m.DMAEntries.Used, limit(m.DMAEntries, m.DMAEntries.Limit)},
		{"locked memory", mebibytes(m.LockedMemory.Used), limit(m.LockedMemory, mebibytes(m.LockedMemory.Limit))},
	})
}
