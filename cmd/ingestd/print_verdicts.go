package main

import (
	"fmt"
	"io"

	"github.com/ingestd/ingestd/internal/status"
)

// printVerdicts prints a row for each leg whose timing is judged.
func printVerdicts(out io.Writer, flows []status.Flow) {
	rows := [][]any{{"FLOW", "LEG", "TIMING", "DECLARED", "CINST", "VRX", "TS-DF"}}
	for _, f := range flows {
		for _, leg := range f.Legs {
			t := leg.Timing
			if t == nil {
				continue
			}
			delayFactor := "-"
			if t.TSDFUS != nil {
				delayFactor = fmt.Sprintf("%.0f µs", *t.TSDFUS)
			}
			rows = append(rows, []any{f.Name, leg.Port, t.Verdict, orDash(t.Declared), describePeak(t.Cinst, t.Cmax), describePeak(t.VRX, t.VRXFull), delayFactor})
		}
	}
	printFilledTable(out, rows)
}

func describePeak(peak *int, limit int) string {
	switch {
	case peak == nil:
		return "-"
	case limit == 0:
		return fmt.Sprint(*peak)
	}
	return fmt.Sprintf("%d of %d", *peak, limit)
}

func printVerdictReasons(out io.Writer, flows []status.Flow) {
	for _, f := range flows {
		for _, leg := range f.Legs {
			if t := leg.Timing; t != nil && t.Reason != "" {
				say(out, "NOTE %s on %s is %s: %s", f.Name, leg.Port, t.Verdict, t.Reason)
			}
		}
	}
}
