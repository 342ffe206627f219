package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/tools/bench"
	"github.com/ingestd/ingestd/internal/usage"
)

type liveFlags struct {
	on bool
	bench.LiveOptions
}

func addLive(command *cobra.Command) *liveFlags {
	var live liveFlags
	command.Flags().BoolVar(&live.on, "live", false, "also run at the real rate; without --flows, find the most that this host keeps up with")
	command.Flags().BoolVar(&live.Readers, "readers", false, "with --live: block a reader on each flow")
	addDuration(command, &live.Duration, "10s", "with --live: how long to send")
	return &live
}

func (live *liveFlags) run(command *cobra.Command, workload bench.Workload, rounds int) (bench.Result, error) {
	given := command.Flags().Changed
	switch {
	case live.on:
		if live.Search = !given("flows"); live.Search {
			workload.Flows = max(workload.Flows/workload.Share, 1) * workload.Share
		}
		return bench.RunLive(command.Context(), workload, rounds, live.LiveOptions)
	case given("readers") || given("duration"):
		return bench.Result{}, usage.Wrong(errors.New("--readers and --duration are for a run at the real rate: add --live"))
	}
	return bench.Run(command.Context(), workload, rounds)
}

func printLive(out io.Writer, live *bench.Live) {
	trials := []bench.Trial{live.Trial}
	if live.Search != nil {
		trials = live.Search.Trials
	}
	printTrials(out, trials)
	fmt.Fprintln(out)
	printStalls(out, live)
	fmt.Fprintln(out)
	say(out, "%d flows are %.2f million packets a second, which fill the queue of %d in %.2f ms. A gap of over %.2f ms is a stall.",
		live.Flows, live.Sender.PacketsPerSecond/1e6, live.Queue.Size, live.Queue.LastsUS/1e3, live.Stalls.OverUS/1e3)
	say(out, "Core %d was busy for %.0f ns a packet, %.2f× as long as from a full queue, in bursts of %.1f. %d pictures were checked.",
		live.CPU, live.BusyNsPerPacket, live.BusyAgainstEngine, live.Burst, live.PicturesChecked)
	say(out, "The sender, on core %d, was at most %.1f ms late.", live.Sender.CPU, live.Sender.MostLateUS/1e3)
	if live.Readers > 0 {
		say(out, "%d readers woke %.0f times a second in all.", live.Readers, float64(live.Wakes)/live.Seconds)
	}
	if !live.Unmanaged {
		say(out, "This build polls under Go's scheduler, whose pauses are among the stalls.")
	}
	say(out, "%s", describeVerdict(live.Trial))
	if live.Search != nil {
		say(out, "%s", describeSearch(live.Search, live.Verdict))
	}
}

func printTrials(out io.Writer, trials []bench.Trial) {
	rows := [][]any{{"FLOWS", "SECONDS", "RATE MADE", "LOAD", "NS/PACKET", "QUEUE 50%/99%/MAX", "LOST PACKETS", "LOST PICTURES", "STALLS", "VERDICT"}}
	for _, t := range trials {
		rows = append(rows, []any{
			t.Flows, fmt.Sprintf("%.1f", t.Seconds), fmt.Sprintf("%.1f%%", 100*t.Sender.Share), fmt.Sprintf("%.0f%%", 100*t.Load),
			fmt.Sprintf("%.1f", t.BusyNsPerPacket), fmt.Sprintf("%d/%d/%d", t.Queue.Median, t.Queue.P99, t.Queue.Max),
			t.Packets.Lost, fmt.Sprintf("%d of %d", t.Pictures.Lost, t.Pictures.Sent), t.Stalls.Count, t.Verdict,
		})
	}
	printTable(out, rows)
}

func printStalls(out io.Writer, live *bench.Live) {
	row := func(loop string, s bench.Stalls) []any {
		return []any{loop, fmt.Sprintf("%.1f", s.Seconds), s.Count, fmt.Sprintf("%.2f ms", s.TotalUS/1e3), fmt.Sprintf("%.2f ms", s.LongestGapUS/1e3)}
	}
	printTable(out, [][]any{
		{fmt.Sprint("ON CORE ", live.CPU), "SECONDS", "STALLS", "IN ALL", "LONGEST GAP"},
		row("the polling thread", live.Stalls),
		row("an empty loop", live.EmptyLoop),
	})
}

func describeVerdict(t bench.Trial) string {
	switch t.Verdict {
	case bench.NoLoss:
		return "Nothing was lost."
	case bench.LostInStalls:
		return "The core kept up between stalls, and the losses came with them. If the empty loop stalls too, they are the machine's: isolate the core."
	case bench.LostPictures:
		return "Every packet arrived, yet pictures were lost. A sender that is late by tens of milliseconds does that; if this one was not, please report it."
	case bench.Overloaded:
		return "The core did not keep up: it lost more packets than came during its stalls."
	}
	return fmt.Sprintf("The sender could not keep the rate: it made that of %.1f flows. This run does not show that the core keeps up with %d.", t.Sender.Share*float64(t.Flows), t.Flows)
}

func describeSearch(s *bench.Search, verdict string) string {
	subject := "One core"
	if verdict == bench.LostInStalls {
		subject = "Between stalls, one core"
	}
	switch {
	case s.MostFlows == 0:
		return "No trial of the whole duration kept up, even with the fewest flows."
	case s.LimitedBy == bench.Overloaded:
		return fmt.Sprintf("%s keeps up with %d flows.", subject, s.MostFlows)
	case s.LimitedBy == "":
		return fmt.Sprintf("%s keeps up with at least %d flows, which is the most that can be tried.", subject, s.MostFlows)
	}
	return fmt.Sprintf("%s keeps up with at least %d flows. The sender could not make more on time.", subject, s.MostFlows)
}
