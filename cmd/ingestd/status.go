package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/status"
)

func init() { register(newStatusCommand, newFlowsCommand, newMemsegCommand) }

// staleAfter is the age at which a running daemon's status cannot be trusted.
const staleAfter = 5 * time.Second

func warnIfStale(out io.Writer, document *status.Document) {
	if age := time.Since(document.Time); age > staleAfter {
		say(out, "warning: this status is %s old, so the daemon is stopped or stuck", age.Round(time.Second))
	}
}

// newViewCommand makes a command that shows part of the daemon's status.
func newViewCommand(name, short string, part func(*status.Document) any, forPeople func(io.Writer, *status.Document)) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(*cobra.Command, []string) error {
		document, err := status.Read(*dir)
		if err != nil {
			return err
		}
		warnIfStale(os.Stderr, document)
		return report(*asJSON, part(document), func(out io.Writer) { forPeople(out, document) })
	}
	return command
}

func newStatusCommand() *cobra.Command {
	return newViewCommand("status", "Show the daemon's ports, cores, flows and alarms",
		func(d *status.Document) any { return d },
		func(out io.Writer, d *status.Document) {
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
			printFlowDetails(out, d.Flows)
			printHostAlarms(out, d.Alarms)
		})
}

func newFlowsCommand() *cobra.Command {
	return newViewCommand("flows", "List the daemon's flows",
		func(d *status.Document) any { return d.Flows },
		func(out io.Writer, d *status.Document) {
			printFlows(out, d.Flows)
			printConnections(out, d.Flows)
			printAlarms(out, d.Flows)
		})
}

func newMemsegCommand() *cobra.Command {
	return newViewCommand("memseg", "Show the budget of DPDK's memseg lists",
		func(d *status.Document) any { return d.Memseg },
		func(out io.Writer, d *status.Document) {
			m := d.Memseg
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
		})
}
