package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/tools/screen"
)

func init() { register(newTopCommand) }

const barWidth = 20

func newTopCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "top",
		Short: "Watch rates, legs, loss, alarms and core load",
		Long: `Watch the daemon, across restarts. q quits; the arrow keys, j and k scroll.
When the output is not a terminal, it prints one view and ends.`,
		Args: cobra.NoArgs,
	}
	dir, once := addRuntimeDir(command), command.Flags().Bool("once", false, "print one view and end")
	var interval time.Duration
	addChecked(command, "interval", "TIME", "1s", "the time between views, over which rates are taken", func(text string) (err error) {
		if interval, err = time.ParseDuration(text); err != nil || interval < 100*time.Millisecond {
			return errors.New("give a time of at least 100ms, like 2s")
		}
		return nil
	})
	command.RunE = func(command *cobra.Command, _ []string) error {
		view := &topView{dir: *dir}
		if err := view.read(); err != nil {
			return err
		}
		if *once || !term.IsTerminal(int(os.Stdout.Fd())) {
			view.width, _, _ = term.GetSize(int(os.Stdout.Fd())) // a pipe has none
			return view.printOnce(command.Context(), interval)
		}
		return screen.Show(command.Context(), interval, func(out io.Writer, width int) {
			view.width = width
			if err := view.read(); err != nil {
				say(out, "%v", err)
			} else {
				view.print(out)
			}
		})
	}
	return command
}

// topView is the last two documents of one daemon. They are the same until it has published another.
type topView struct {
	dir         string
	before, now *status.Document
	// width is the terminal's, or 0 for no limit.
	width int
}

func (v *topView) read() error {
	next, err := status.Read(v.dir)
	switch {
	case err != nil:
		v.now = nil
	case v.now == nil || next.PID != v.now.PID:
		v.before, v.now = next, next
	case !next.Time.Equal(v.now.Time):
		v.before, v.now = v.now, next
	}
	return err
}

func (v *topView) printOnce(ctx context.Context, interval time.Duration) error {
	for waited := time.Duration(0); v.before == v.now && waited < staleAfter; waited += interval {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil
		}
		if err := v.read(); err != nil {
			return err
		}
	}
	var text strings.Builder
	v.print(&text)
	_, err := fmt.Println(strings.Join(screen.Wrap(text.String(), v.width), "\n"))
	return err
}

// rate is a counter's growth in a second. A counter that fell belongs to a flow that started anew.
func (v *topView) rate(before, now uint64) string {
	seconds := v.now.Time.Sub(v.before.Time).Seconds()
	if seconds <= 0 || now < before {
		return "-"
	}
	perSecond := float64(now-before) / seconds
	if perSecond >= 10_000 {
		return fmt.Sprintf("%.0fk", perSecond/1000)
	}
	return fmt.Sprintf("%.1f", perSecond)
}

func (v *topView) print(out io.Writer) {
	d, m := v.now, v.now.Memseg
	say(out, "ingestd %s, pid %d, %s", d.Version, d.PID, d.Time.Local().Format(time.TimeOnly))
	warnIfStale(out, d)
	gauges := [][]any{{"memseg", bar(1-float64(m.Free)/float64(m.Limit), barWidth), fmt.Sprintf("%d of %d lists; one a grain would need %d", m.Limit-m.Free, m.Limit, m.PerGrain)}}
	for _, c := range d.Cores {
		text := fmt.Sprintf("%.0f%%, %d flow(s), longest gap %.0f µs", 100*c.Load, c.Flows, c.LongestGapUS)
		if c.Stalled {
			text = "STALLED"
		}
		gauges = append(gauges, []any{fmt.Sprint("core ", c.CPU), bar(c.Load, barWidth), text})
	}
	printTable(out, gauges)
	printNMOS(out, d.NMOS)
	printHostAlarms(out, d.Alarms)
	fmt.Fprintln(out)
	v.printPorts(out)
	printPTP(out, d.Ports)
	fmt.Fprintln(out)
	v.printFlows(out)
	printVerdicts(out, d.Flows)
	printReplication(out, d.Flows)
	printAlarms(out, d.Flows)
}

func (v *topView) printPorts(out io.Writer) {
	rows := [][]any{{"PORT", "LINK", "PACKETS/S", "NIC MISSED/S", "NIC MISSED"}}
	for i, p := range v.now.Ports {
		before := p
		if i < len(v.before.Ports) {
			before = v.before.Ports[i]
		}
		rows = append(rows, []any{p.Name, describeLink(p.Link), v.rate(before.Received, p.Received), v.rate(before.RxMissed, p.RxMissed), p.RxMissed})
	}
	printTable(out, rows)
}

// goodAndBad counts a flow's grains or, for audio, its samples.
func goodAndBad(f status.Flow) (good, bad uint64) {
	if s := f.Samples; s != nil {
		return s.Received, s.Silenced
	}
	return f.Grains.Complete, f.Grains.Damaged + f.Grains.Missed
}

// printFlows puts flows with alarms first, so that they are on the screen however many there are.
func (v *topView) printFlows(out io.Writer) {
	rows := [][]any{{"FLOW", "STATE", "GOOD/S", "BAD", "LOST", "LEG", "PACKETS/S", "LEG LOST", "ALARMS"}}
	alarmed := func(f status.Flow) int { return min(len(f.Alarms), 1) }
	for _, f := range slices.SortedStableFunc(slices.Values(v.now.Flows), func(a, b status.Flow) int { return cmp.Compare(alarmed(b), alarmed(a)) }) {
		var before status.Flow
		if i := slices.IndexFunc(v.before.Flows, func(old status.Flow) bool { return old.Name == f.Name && old.ID == f.ID }); i >= 0 {
			before = v.before.Flows[i]
		}
		var codes []string
		for _, a := range f.Alarms {
			codes = append(codes, a.Code)
		}
		goodBefore, _ := goodAndBad(before)
		good, bad := goodAndBad(f)
		row := []any{f.Name, f.State, v.rate(goodBefore, good), bad, f.Packets.Lost}
		alarms := orDash(strings.Join(codes, ", "))
		if len(f.Legs) == 0 {
			rows = append(rows, append(row, "-", "-", "-", alarms))
		}
		for i, leg := range f.Legs {
			var received uint64
			if i < len(before.Legs) {
				received = before.Legs[i].Received
			}
			rows = append(rows, append(row, leg.Port, v.rate(received, leg.Received), leg.Lost, alarms))
			row, alarms = []any{"", "", "", "", ""}, ""
		}
	}
	v.printWithAlarms(out, rows)
}

// printWithAlarms prints a table whose last column has alarms. If that does not fit, each cell goes below its row.
func (v *topView) printWithAlarms(out io.Writer, rows [][]any) {
	var table strings.Builder
	printTable(&table, rows)
	if screen.Fits(table.String(), v.width) {
		fmt.Fprint(out, table.String())
		return
	}
	last := len(rows[0]) - 1
	var narrow [][]any
	for _, row := range rows {
		narrow = append(narrow, row[:last])
	}
	table.Reset()
	printTable(&table, narrow)
	for i, line := range slices.Collect(strings.Lines(table.String())) {
		fmt.Fprint(out, line)
		if alarms := rows[i][last]; i > 0 && alarms != "" && alarms != "-" {
			say(out, "  ! %s", alarms)
		}
	}
}
