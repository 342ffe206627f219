package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

// report prints a value as JSON, or else has forPeople describe it.
func report(asJSON bool, value any, forPeople func(out io.Writer)) error {
	var text strings.Builder
	if asJSON {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(value); err != nil {
			return err
		}
	} else {
		forPeople(&text)
	}
	_, err := os.Stdout.WriteString(text.String())
	return err
}

// say prints a line that cannot act on the terminal, whatever text is in it.
func say(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, textfile.Printable(fmt.Sprintf(format, args...)))
}

// printTable aligns rows of cells in columns.
func printTable(out io.Writer, rows [][]any) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = textfile.Printable(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
}

func mebibytes[T int | uint64](bytes T) string {
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

func describeDrops(dropped map[string]uint64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(dropped)) {
		parts = append(parts, fmt.Sprintf("%s=%d", reason, dropped[reason]))
	}
	return orDash(strings.Join(parts, " "))
}

func printFlows(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "STATE", "FORMAT", "PAYLOAD", "PATH", "RING", "PAGES", "NODE", "CORE", "ID"}}
	for _, f := range flows {
		if f.Registrations == 0 { // it has no ring
			rows = append(rows, []any{f.Name, f.State, orDash(f.Format), orDash(f.Payload), "-", "-", "-", "-", "-", orDash(f.ID)})
			continue
		}
		rows = append(rows, []any{f.Name, f.State, f.Format, f.Payload, f.Path, fmt.Sprintf("%d grains, %s", f.Ring.Grains, mebibytes(f.Ring.Bytes)),
			describePageSize(f.PageSize), describeNode(f.Ring.Node), f.Core, f.ID})
	}
	printTable(out, rows)
}

func printCounters(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "COMPLETE", "DAMAGED", "MISSED", "PLACED", "IN PLACE", "DUPLICATE", "LOST", "DELAY", "DROPPED"}}
	for _, f := range flows {
		g, p := f.Grains, f.Packets
		rows = append(rows, []any{f.Name, g.Complete, g.Damaged, g.Missed, p.Placed, p.InPlace, p.Duplicate, p.Lost, fmt.Sprintf("%.1f ms", f.Clock.ArrivalDelayMS), describeDrops(p.Dropped)})
	}
	printTable(out, rows)
}

func printLegs(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "PORT", "DESTINATION", "SOURCE", "RECEIVED", "LOST", "SKEW"}}
	for _, f := range flows {
		for i, l := range f.Legs {
			skew := "-"
			if i == 1 && f.SkewMS != nil {
				skew = fmt.Sprintf("%+.1f ms", *f.SkewMS)
			}
			rows = append(rows, []any{f.Name, l.Port, fmt.Sprintf("%s:%d", l.Group, l.UDPPort), orDash(l.Source), l.Received, l.Lost, skew})
		}
	}
	printTable(out, rows)
}

// printReplication prints a table of targets after an empty line, or nothing if there are none.
func printReplication(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "TARGET", "PROVIDER", "STATE", "LAG", "COMPLETE", "INVALID", "OVERWRITTEN", "SKIPPED", "ERROR"}}
	for _, f := range flows {
		if f.Replication == nil {
			continue
		}
		for _, t := range f.Replication.Targets {
			g := t.Grains
			rows = append(rows, []any{f.Name, cmp.Or(t.Address, t.TargetInfo), t.Provider, t.State, t.Lag, g.Complete, g.Invalid, g.Overwritten, g.Skipped, orDash(t.Error)})
		}
	}
	if len(rows) > 1 {
		fmt.Fprintln(out)
		printTable(out, rows)
	}
}

// printFlowDetails prints the tables about flows, and their alarms.
func printFlowDetails(out io.Writer, flows []status.Flow) {
	for i, printSome := range []func(io.Writer, []status.Flow){printFlows, printCounters, printLegs} {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printSome(out, flows)
	}
	printReplication(out, flows)
	printAlarms(out, flows)
}

func printAlarms(out io.Writer, flows []status.Flow) {
	separator := "\n"
	note := func(format string, args ...any) {
		fmt.Fprint(out, separator)
		say(out, "NOTE "+format, args...)
		separator = ""
	}
	for _, f := range flows {
		if f.PathReason != "" {
			note("%s is on the %s path: %s", f.Name, f.Path, f.PathReason)
		}
		if f.MissingLeg != 0 {
			note("%s is unprotected: its SDP lacks leg %d, or switches it off", f.Name, f.MissingLeg)
		}
		if f.Grains.Withdrawn > 0 {
			note("%s has flagged %d grain(s) that it had published as good, because they may mix two senders", f.Name, f.Grains.Withdrawn)
		}
		for _, a := range f.Alarms {
			fmt.Fprint(out, separator)
			say(out, "ALARM %s %s: %s", f.Name, a.Code, a.Message)
			separator = ""
		}
	}
}

// printHostAlarms prints them after an empty line, or nothing if there are none.
func printHostAlarms(out io.Writer, alarms []status.Alarm) {
	if len(alarms) > 0 {
		fmt.Fprintln(out)
	}
	for _, a := range alarms {
		say(out, "HOST ALARM %s: %s", a.Code, a.Message)
	}
}

func printPorts(out io.Writer, ports []status.Port) {
	rows := [][]any{{"PORT", "DEVICE", "DRIVER", "LINK", "DMA MAP", "NODE", "RECEIVED", "NIC MISSED", "DROPPED"}}
	for _, p := range ports {
		rows = append(rows, []any{p.Name, p.Device, p.Driver, describeLink(p.Link), p.DMAMap, describeNode(p.Node), p.Received, p.RxMissed, describeDrops(p.Dropped)})
	}
	printTable(out, rows)
}

func describeLink(up bool) string { return map[bool]string{true: "up", false: "down"}[up] }

func describePageSize(bytes int) string {
	if bytes >= 1<<20 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}

func describeNode(node int) any {
	if node < 0 {
		return "-"
	}
	return node
}

func printCores(out io.Writer, cores []status.Core) {
	rows := [][]any{{"CORE", "NODE", "FLOWS", "LOAD", "LONGEST GAP"}}
	for _, c := range cores {
		load := fmt.Sprintf("%.0f%%", 100*c.Load)
		if c.Stalled {
			load = "stalled"
		}
		rows = append(rows, []any{c.CPU, describeNode(c.Node), c.Flows, load, fmt.Sprintf("%.0f µs", c.LongestGapUS)})
	}
	printTable(out, rows)
	if slices.ContainsFunc(cores, func(c status.Core) bool { return !c.Unmanaged }) {
		say(out, "The cores poll as goroutines, so Go's pauses can cost packets. The log says why.")
	}
}

func printBudget(out io.Writer, m status.Memseg) {
	say(out, "Memseg lists: %d for flows, %d for DPDK itself, %d of %d free. One for each grain would need %d.", m.Flows, m.EAL, m.Free, m.Limit, m.PerGrain)
}
