package ingest

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/status"
)

func milliseconds(ns int64) float64 { return float64(ns/1000) / 1000 }

// judge gives the state and alarms. Silence is no fault in a flow that is parked, or not written.
func (f *flow) judge(facts alarm.Facts) (state string, alarms []status.Alarm) {
	if len(f.ports) == 0 || f.isStill {
		return status.Disconnected, []status.Alarm{}
	}
	return facts.State(), facts.Alarms()
}

// describeOffAir describes a flow that failed, or whose ring is still being made.
func (f *flow) describeOffAir() status.Flow {
	report := status.Flow{
		Name: f.plan.Name, Media: f.plan.Carries().String(), Group: cmp.Or(f.plan.Group, f.plan.Name), State: status.Waiting, Payload: f.plan.Payload, Core: noCore,
		Ring:    status.Ring{Node: -1},
		Packets: status.Packets{Dropped: map[string]uint64{}},
		Clock:   status.Clock{Source: "none"},
		Legs:    []status.Leg{},
		Alarms:  []status.Alarm{},
	}
	if id := f.plan.Spec.ID; id != uuid.Nil {
		report.ID = id.String()
	}
	report.Format = f.plan.Describe()
	if f.failure != nil {
		next := "Correct that, then reload."
		if !f.retryAt.IsZero() {
			next = fmt.Sprintf("It is tried again every %s.", retryInterval)
		}
		report.State = status.Failed
		report.Alarms = []status.Alarm{{Code: "not_admitted", Message: fmt.Sprintf("The flow is off the air: %s. %s", f.failure, next)}}
	}
	return report
}

func (f *flow) describe(facts alarm.Facts, cpu int) status.Flow {
	s, spec := facts.Stats, f.plan.Spec
	report := status.Flow{
		Name: f.plan.Name, ID: spec.ID.String(), Media: f.plan.Carries().String(), Group: f.plan.Group, Format: f.plan.Describe(),
		Path: "direct", Registrations: lists(f), PageSize: f.pageSize, Core: cpu, Legs: []status.Leg{},
		Ring:    status.Ring{Layout: string(spec.Layout), Grains: spec.Grains, Bytes: spec.RingSize(), Head: s.Head, Node: f.node, History: spec.Grains},
		Packets: status.Packets{Placed: s.Placed, Duplicate: s.Duplicate, Lost: s.Lost, Dropped: map[string]uint64{}},
		Clock: status.Clock{
			Source: "none", OffsetMS: milliseconds(s.ClockOffset), ArrivalDelayMS: milliseconds(s.Delay),
			SkippedIndexes: s.Skipped, Steps: s.ClockSteps.Count, SenderRestarts: max(s.Locks, 1) - 1,
		},
	}
	report.State, report.Alarms = f.judge(facts)
	report.MissingLeg = f.plan.Stream.MissingLeg
	switch {
	case s.Video != nil:
		f.describeVideo(&report, s.Video)
	case s.Audio != nil:
		f.describeAudio(&report, s.Audio)
	default:
		describeData(&report, s.Data)
	}
	addDrops(report.Packets.Dropped, &s.Dropped)
	if s.ClockAgrees {
		report.Clock.Source = "rtp"
	} else if s.Locks > 0 {
		report.Clock.Source = "host"
	}
	if s.SkewKnown {
		report.SkewMS = new(milliseconds(s.Skew))
	}
	for i, leg := range f.plan.Stream.Legs {
		report.Legs = append(report.Legs, status.Leg{
			Port: f.plan.Ports[i], Group: leg.Destination.Addr().String(), UDPPort: leg.Destination.Port(), Source: alarm.Sources(&f.plan, i),
			Dispatch: f.ports[i].dispatch(leg.Destination, f.core), Received: s.Legs[i].Received, Lost: s.Legs[i].Lost,
		})
	}
	return report
}
