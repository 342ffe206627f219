package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

// report prints a value as JSON, or else has forPeople describe it.
func report(asJSON bool, value any, forPeople func(out io.Writer)) error {
	return reportTo(os.Stdout, asJSON, value, forPeople)
}

func reportTo(file *os.File, asJSON bool, value any, forPeople func(out io.Writer)) error {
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
	_, err := file.WriteString(text.String())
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

// describeAge is of a time against the host's clock. That of a replay can be ahead.
func describeAge(seconds float64) string {
	const day = 24 * time.Hour
	age := time.Duration(seconds * float64(time.Second))
	side := "old"
	if age < 0 {
		side = "ahead"
	}
	switch age = age.Abs(); {
	case age >= 2*day:
		return fmt.Sprintf("%d days %s", age/day, side)
	case age >= time.Second:
		return fmt.Sprint(age.Round(time.Second), " ", side)
	}
	return fmt.Sprint(age.Round(time.Millisecond), " ", side)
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

// printHostAlarms prints them after an empty line, or nothing if there are none.
func printHostAlarms(out io.Writer, alarms []status.Alarm) {
	if len(alarms) > 0 {
		fmt.Fprintln(out)
	}
	for _, a := range alarms {
		say(out, "HOST ALARM %s: %s", a.Code, a.Message)
	}
}

// printNMOS prints a line about the node, if there is one.
func printNMOS(out io.Writer, n *status.NMOS) {
	if n == nil {
		return
	}
	state := "is " + n.State
	switch n.State {
	case status.NMOSOff:
		state = "uses no registry"
	case status.NMOSSearching:
		state = "is searching for a registry"
	case status.NMOSRegistered:
		state = "is registered with " + n.Registry
	case status.NMOSRefused:
		state = "is refused by " + n.Registry
	}
	say(out, "NMOS node %s %s. Activations: %d made, %d failed. Requests refused: %d.",
		n.ID, state, n.Activations, n.FailedActivations, n.Forbidden+n.Limited)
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
