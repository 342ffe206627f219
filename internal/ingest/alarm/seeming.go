package alarm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/status"
)

const formatMismatch = "format_mismatch"

func mismatchOf(flow *status.Flow) int {
	return slices.IndexFunc(flow.Alarms, func(a status.Alarm) bool { return a.Code == formatMismatch })
}

// HasMismatch reports whether it is worth a look at a flow's packets, to say what they are.
func HasMismatch(flow *status.Flow) bool { return mismatchOf(flow) >= 0 }

// Seeming says in a sentence what the largest of a flow's streams is. It is empty if packets have not shown that,
// or if they show the flow's own format.
func Seeming(flow *status.Flow, streams []detect.Stream) string {
	own := slices.DeleteFunc(slices.Clone(streams), func(s detect.Stream) bool {
		return s.Media == detect.Unknown || !slices.ContainsFunc(flow.Legs, func(leg status.Leg) bool { return receives(leg, s.Key) })
	})
	// Where only one leg is wrong, that is the one to name.
	own = slices.DeleteFunc(own, func(s detect.Stream) bool { return s.Words() == flow.Format })
	if len(own) == 0 {
		return ""
	}
	largest := slices.MaxFunc(own, func(a, b detect.Stream) int { return cmp.Compare(a.Packets, b.Packets) })
	text := "The stream seems to be " + largest.Words()
	if doubts := largest.Doubts(); doubts != "" {
		text += fmt.Sprintf(" (guessed: %s)", doubts)
	}
	return text + "."
}

func receives(leg status.Leg, key detect.Key) bool {
	allowed := leg.Source == "" || slices.Contains(strings.Split(leg.Source, ","), key.Source().String())
	return allowed && leg.Group == key.Destination().Addr().String() && leg.UDPPort == key.Destination().Port()
}

// AddSeeming ends a flow's format_mismatch, if that stands, with a sentence from Seeming.
func AddSeeming(flow *status.Flow, sentence string) {
	if at := mismatchOf(flow); at >= 0 && sentence != "" {
		flow.Alarms[at].Message += " " + sentence
	}
}
