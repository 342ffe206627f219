package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func isAudio(f status.Flow) bool { return f.Media == sdp.Audio.String() }

// samplesOf is zero for a flow that has no ring yet.
func samplesOf(f status.Flow) status.Samples { return *cmp.Or(f.Samples, &status.Samples{}) }

func printFlows(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "STATE", "FORMAT", "PAYLOAD", "PATH", "RING", "PAGES", "NODE", "CORE", "ID"}}
	grouped := slices.ContainsFunc(flows, func(f status.Flow) bool { return f.Group != "" && f.Group != f.Name })
	if grouped {
		rows[0] = append(rows[0], "GROUP")
	}
	for _, f := range flows {
		ring := []any{"-", "-", "-", "-", "-"}
		if f.Ring.Bytes > 0 {
			ring = []any{f.Path, describeRing(f.Ring), describePageSize(f.PageSize), describeNode(f.Ring.Node), f.Core}
		}
		row := slices.Concat([]any{f.Name, f.State, orDash(f.Format), orDash(f.Payload)}, ring, []any{orDash(f.ID)})
		if grouped {
			row = append(row, f.Group)
		}
		rows = append(rows, row)
	}
	printTable(out, rows)
}

func describeRing(ring status.Ring) string {
	if ring.Samples > 0 {
		return fmt.Sprintf("%d samples, %s", ring.Samples, mebibytes(ring.Bytes))
	}
	return fmt.Sprintf("%d grains, %s", ring.Grains, mebibytes(ring.Bytes))
}

// printCounters prints a table for the flows that have grains, and one for those that have samples.
func printCounters(out io.Writer, flows []status.Flow) {
	grains := [][]any{{"FLOW", "COMPLETE", "DAMAGED", "MISSED", "PLACED", "IN PLACE", "DUPLICATE", "LOST", "DELAY", "DROPPED"}}
	samples := [][]any{{"FLOW", "SAMPLES", "SILENCED", "SLIPPED", "PLACED", "DUPLICATE", "LOST", "DELAY", "CHANNEL ORDER", "DROPPED"}}
	for _, f := range flows {
		g, s, p := f.Grains, samplesOf(f), f.Packets
		delay := fmt.Sprintf("%.1f ms", f.Clock.ArrivalDelayMS)
		dropped := describeDrops(p.Dropped)
		if isAudio(f) {
			order := orDash(s.ChannelOrder)
			samples = append(samples, []any{f.Name, s.Received, s.Silenced, s.Slipped, p.Placed, p.Duplicate, p.Lost, delay, order, dropped})
		} else {
			grains = append(grains, []any{f.Name, g.Complete, g.Damaged, g.Missed, p.Placed, p.InPlace, p.Duplicate, p.Lost, delay, dropped})
		}
	}
	if len(grains) == 1 && len(samples) > 1 {
		printTable(out, samples)
		return
	}
	printTable(out, grains)
	printFilledTable(out, samples)
}

// printFilledTable prints a table after an empty line, or nothing if it has only its heading.
func printFilledTable(out io.Writer, rows [][]any) {
	if len(rows) > 1 {
		fmt.Fprintln(out)
		printTable(out, rows)
	}
}

func printANC(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "DID/SDID", "KIND", "ANC PACKETS"}}
	for _, f := range flows {
		if f.ANC == nil {
			continue
		}
		for _, kind := range f.ANC.Kinds {
			rows = append(rows, []any{f.Name, fmt.Sprintf("%02X/%02X", kind.DID, kind.SDID), orDash(kind.Name), kind.Packets})
		}
		if f.ANC.Others > 0 {
			rows = append(rows, []any{f.Name, "-", "others", f.ANC.Others})
		}
	}
	printFilledTable(out, rows)
}

// printConnections lists the flows whose source is not the config's.
func printConnections(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "SWITCHED", "BY"}}
	for _, f := range flows {
		if c := f.Connection; c != nil {
			rows = append(rows, []any{f.Name, c.Time.Local().Format(time.DateTime), c.By})
		}
	}
	printFilledTable(out, rows)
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

// printReplication prints the targets of grains, and those of samples.
func printReplication(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "TARGET", "PROVIDER", "STATE", "LAG", "COMPLETE", "INVALID", "OVERWRITTEN", "SKIPPED", "ERROR"}}
	samples := [][]any{{"FLOW", "TARGET", "PROVIDER", "STATE", "SAMPLES", "SKIPPED", "ERROR"}}
	for _, f := range flows {
		if f.Replication == nil {
			continue
		}
		for _, t := range f.Replication.Targets {
			g := t.Grains
			row := []any{f.Name, cmp.Or(t.Address, t.TargetInfo), t.Provider, t.State}
			if isAudio(f) {
				samples = append(samples, append(row, t.Samples.Sent, t.Samples.Skipped, orDash(t.Error)))
			} else {
				rows = append(rows, append(row, t.Lag, g.Complete, g.Invalid, g.Overwritten, g.Skipped, orDash(t.Error)))
			}
		}
	}
	printFilledTable(out, rows)
	printFilledTable(out, samples)
}

// printFlowDetails prints the tables about flows, and their alarms.
func printFlowDetails(out io.Writer, flows []status.Flow) {
	printFlows(out, flows)
	fmt.Fprintln(out)
	printCounters(out, flows)
	printANC(out, flows)
	fmt.Fprintln(out)
	printLegs(out, flows)
	printConnections(out, flows)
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
		if f.ANC != nil && f.ANC.BadChecksums > 0 {
			note("%s has passed on %d ANC packet(s) with a bad checksum", f.Name, f.ANC.BadChecksums)
		}
		if f.ANC != nil && f.ANC.Overflowed > 0 {
			note("%s has had %d picture(s) with more data than a grain holds", f.Name, f.ANC.Overflowed)
		}
		for _, a := range f.Alarms {
			fmt.Fprint(out, separator)
			say(out, "ALARM %s %s: %s", f.Name, a.Code, a.Message)
			separator = ""
		}
	}
}
