package timing

import (
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Leg is one part of a table.
type Leg struct {
	// Name is like "cam1, 233.252.0.1:5004 from 192.0.2.1".
	Name   string
	Timing *status.Timing
}

// LegsOf names the legs of some flows.
func LegsOf(flows []status.Flow) (legs []Leg) {
	for _, flow := range flows {
		for _, leg := range flow.Legs {
			address := strings.TrimSuffix(fmt.Sprintf("%s:%d from %s", leg.Group, leg.UDPPort, leg.Source), " from ")
			legs = append(legs, Leg{fmt.Sprintf("%s, %s, %s", flow.Name, flow.Format, address), leg.Timing})
		}
	}
	return legs
}

// WriteTable writes each leg's verdict and figures in the standards' own terms, for the sender's maker.
// It leaves out the legs with no Timing. Each of the others follows an empty line.
func WriteTable(w io.Writer, legs []Leg) {
	var text strings.Builder
	for _, leg := range legs {
		if leg.Timing != nil {
			fmt.Fprintf(&text, "\nTiming of %s\n", textfile.Printable(leg.Name))
			writeVerdict(&text, leg.Timing)
			writeFigures(&text, leg.Timing)
		}
	}
	for line := range strings.Lines(text.String()) {
		_, _ = fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// Words gives a verdict as a person says it.
func Words(verdict string) string { return strings.ReplaceAll(verdict, "_", " ") }

func writeVerdict(w *strings.Builder, t *status.Timing) {
	fmt.Fprintf(w, "  Verdict, as received: %s", Words(t.Verdict))
	if t.Declared != "" {
		fmt.Fprintf(w, ". The SDP declares %s", Words(t.Declared))
	}
	w.WriteString(".\n")
	if t.Reason != "" {
		fmt.Fprintf(w, "  %s\n", strings.ReplaceAll(textfile.Printable(t.Reason), ". ", ".\n  "))
	}
	if t.Pictures > 0 {
		fmt.Fprintf(w, "  Pictures: %d, of %d packets.", t.Pictures, t.PacketsPerPicture)
		if t.VRX != nil {
			fmt.Fprintf(w, " TRO: %.3f µs. TRS: %.3f µs.", t.ReadOffsetUS, t.ReadSpacingUS)
		}
		w.WriteString("\n")
	}
	if t.UncertaintyUS > 0 {
		fmt.Fprintf(w, "  Times of arrival are known to %.1f µs either way.\n", t.UncertaintyUS)
	}
}

func writeFigures(w *strings.Builder, t *status.Timing) {
	if t.Cinst == nil && t.TSDFUS == nil {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name, least, greatest, limit string) {
		_, _ = fmt.Fprintf(table, "  %s\t%8s\t%8s\t%s\n", name, least, greatest, limit)
	}
	span := func(name string, r *status.Range, limit string) {
		if r != nil {
			row(name+", µs", fmt.Sprintf("%.1f", r.Min), fmt.Sprintf("%.1f", r.Max), limit)
		}
	}
	row("FIGURE", "MIN", "MAX", "LIMIT")
	if t.TSDFUS != nil {
		row("TS-DF, µs", "", fmt.Sprintf("%.1f", *t.TSDFUS), fmt.Sprintf("%.0f narrow, %.0f wide", narrowTSDF*t.PacketTimeUS, wideTSDF*t.PacketTimeUS))
		span("Latency", t.LatencyUS, "")
		_ = table.Flush()
		return
	}
	row("Cinst, packets", "", fmt.Sprint(*t.Cinst), fmt.Sprintf("%d (CMAX)", t.Cmax))
	if t.VRX != nil {
		row("VRX, packets", "", fmt.Sprint(*t.VRX), fmt.Sprintf("%d (VRXfull)", t.VRXFull))
	}
	const tickUS = 1000.0 / 90
	span("First packet time", t.FirstPacketUS, fmt.Sprintf("%.1f (TRO)", t.ReadOffsetUS))
	span("Margin", t.MarginUS, "")
	span("RTP offset", t.RTPOffsetUS, fmt.Sprintf("usually %.1f to %.1f", -tickUS, (math.Ceil(t.ReadOffsetUS/tickUS)+1)*tickUS))
	span("Latency", t.LatencyUS, "usually 0 to 1000")
	span("Gap", t.GapUS, "")
	_ = table.Flush()
}
