package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/tools/probe"
)

func printProbe(out io.Writer, found *probe.Report, sdpDir string) {
	rows := [][]any{{"#", "DESTINATION", "SOURCE", "MEDIA", "FORMAT", "PACKETS", "LOST", "PAIR"}}
	sources := found.Sources()
	for i, legs := range sources {
		for leg, s := range legs {
			format := orDash(s.Format)
			if s.Doubts() != "" {
				format += " (?)"
			}
			rows = append(rows, []any{i + 1, fmt.Sprintf("%s:%d", s.Group, s.Port), s.Source, s.Media, format, s.Packets, s.Lost, describeLeg(legs, leg)})
		}
	}
	if len(sources) > 0 {
		printTable(out, rows)
	}
	for i, legs := range sources {
		fmt.Fprintln(out)
		for _, line := range describeSource(legs) {
			say(out, "#%d %s", i+1, line)
		}
	}
	timing.WriteTable(out, found.TimingLegs())
	if len(sources) > 0 {
		fmt.Fprintln(out)
	}
	summary := fmt.Sprintf("%d frames read.", found.Frames)
	if found.NotUDP > 0 {
		summary = fmt.Sprintf("%d frames read, of which %d are not IPv4 UDP.", found.Frames, found.NotUDP)
	}
	if sdpDir == "" && slices.ContainsFunc(found.Streams, func(s *probe.Stream) bool { return s.NotReceivable == "" }) {
		summary += " --sdp-dir writes the SDPs."
	}
	say(out, "%s", summary)
}

func describeLeg(legs []*probe.Stream, leg int) string {
	switch {
	case len(legs) == 1:
		return "-"
	case slices.Contains(legs[0].Guessed, "pair"):
		return fmt.Sprintf("leg %d (?)", leg+1)
	}
	return fmt.Sprintf("leg %d", leg+1)
}

// describeSource gives the lines below the table, for a stream or a pair.
func describeSource(legs []*probe.Stream) (lines []string) {
	for i, s := range legs {
		if facts := describePackets(s); facts != "" && len(legs) > 1 {
			lines = append(lines, fmt.Sprintf("Leg %d: %s.", i+1, facts))
		} else if facts != "" {
			lines = append(lines, facts+".")
		}
	}
	first := legs[0]
	if len(first.Guessed) > 0 {
		lines = append(lines, fmt.Sprintf("Guessed or unknown: %s.", strings.Join(first.Guessed, ", ")))
	}
	lines = append(lines, first.Notes...)
	if first.NotReceivable != "" {
		lines = append(lines, fmt.Sprintf("No SDP: %s.", first.NotReceivable))
	} else if first.SDP != "" {
		lines = append(lines, "SDP: "+first.SDP)
	}
	return lines
}

func describePackets(s *probe.Stream) string {
	var facts []string
	if len(s.VLANs) > 0 {
		facts = append(facts, "VLAN "+strings.ReplaceAll(strings.Trim(fmt.Sprint(s.VLANs), "[]"), " ", " and "))
	}
	if s.SSRC != nil {
		facts = append(facts, fmt.Sprintf("SSRC %#08x, payload type %d", *s.SSRC, *s.PayloadType))
	}
	if s.PacketTimeMS != 0 {
		facts = append(facts, fmt.Sprintf("packets of %g ms", s.PacketTimeMS))
	}
	for _, count := range []struct {
		packets uint64
		what    string
	}{{s.Duplicates, " duplicates"}, {s.Reordered, " out of order"}, {s.Truncated, " cut to their headers"}} {
		if count.packets > 0 {
			facts = append(facts, strconv.FormatUint(count.packets, 10)+count.what)
		}
	}
	return strings.Join(facts, ", ")
}
