package replay

import (
	"net/netip"
	"slices"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
)

// judge times the legs as the capture is read. net_pcap would cut the times to microseconds,
// which is a whole packet at 2160p, and enough to fail a sender that keeps just inside its limits.
type judge struct {
	legs     map[netip.AddrPort][]*timedLeg
	splitter detect.Splitter
}

type timedLeg struct {
	*timing.Analyser
	flow    string
	number  int
	sources []netip.Addr
}

func newJudge(flows []config.Flow) *judge {
	j := &judge{legs: map[netip.AddrPort][]*timedLeg{}}
	for _, flow := range flows {
		for number, leg := range flow.Stream.Legs {
			if analyser := timing.New(flow.Stream, number); flow.Timing && analyser != nil {
				j.legs[leg.Destination] = append(j.legs[leg.Destination], &timedLeg{analyser, flow.Name, number, leg.Sources})
			}
		}
	}
	return j
}

func (j *judge) add(frame []byte, at int64) {
	if len(j.legs) == 0 {
		return
	}
	datagram, _ := j.splitter.Split(frame)
	for _, leg := range j.legs[datagram.Key.Destination()] {
		if len(leg.sources) == 0 || slices.Contains(leg.sources, datagram.Key.Source()) {
			leg.Captured(datagram.Payload, at)
		}
	}
}

// describe gives a flow its verdicts, and the alarm that follows from them.
func (j *judge) describe(flow *status.Flow, hasPollTimes bool) {
	for _, sharing := range j.legs {
		for _, leg := range sharing {
			switch {
			case leg.flow != flow.Name:
			case hasPollTimes:
				flow.Legs[leg.number].Timing = &status.Timing{Verdict: status.TimingUnknown, Reason: capture.WhyPollTimes}
			default:
				flow.Legs[leg.number].Timing = leg.Result()
			}
		}
	}
	flow.Alarms = append(flow.Alarms, alarm.SenderTiming(flow.Legs)...)
}
