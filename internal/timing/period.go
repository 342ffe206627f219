package timing

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Period is what an analyser measured over some time.
type Period struct {
	summary
	model                            Model
	shape                            sdp.Shape
	isAudio, isCompressed, isFreeRun bool
}

// Judge gives the period's figures, and a verdict if that is sure.
func (p Period) Judge(clock Clock) *status.Timing {
	clock.Error += time.Duration(p.sharedError)
	t := &status.Timing{Verdict: status.TimingUnknown, UncertaintyUS: microseconds(float64(p.widest/2 + int64(clock.Error)))}
	if class, isDeclared := DeclaredClass(p.shape); isDeclared {
		t.Declared = classNames[class].verdict
	}
	if p.isAudio {
		p.judgeAudio(t, clock)
	} else {
		p.judgeVideo(t, clock)
	}
	return t
}

// whyNoCommonClock is empty if arrivals and timestamps are both in PTP's time.
func (p Period) whyNoCommonClock(clock Clock) string {
	const leap = 37 * time.Second
	switch late := time.Duration(p.offClock); {
	case clock.WhyUnknown != "":
		return clock.WhyUnknown
	case p.isFreeRun:
		return whyNoPTP
	case late == 0:
		return ""
	case (late + leap).Abs() < time.Second:
		return "The packets were timed 37 s before their RTP time, so in UTC. A verdict needs times in PTP's TAI."
	case late < 0:
		return fmt.Sprintf("Packets came %s before their RTP time, so the sender and the clock that timed them are not both on PTP.", roughly(late))
	default:
		return fmt.Sprintf("Packets came %s after their RTP time, so the sender and the clock that timed them may not both be on PTP.", roughly(late))
	}
}

func roughly(d time.Duration) time.Duration { return d.Abs().Round(time.Millisecond) }

// The limits of TS-DF, in packet times.
const narrowTSDF, wideTSDF = 1, 17

func (p Period) judgeAudio(t *status.Timing, clock Clock) {
	if p.packetTime == 0 {
		t.Reason = cmp.Or(p.withheld, whyNoSound)
		return
	}
	t.PacketTimeUS = microseconds(float64(p.packetTime))
	t.TSDFUS = new(microseconds(float64(p.tsdf.sure)))
	whyNot := p.whyNoCommonClock(clock)
	if whyNot == "" {
		t.LatencyUS = p.latency.inMicroseconds()
	}
	if t.Reason = cmp.Or(p.withheld, whyNot); t.Reason != "" {
		return
	}
	wander := 2 * int64(clock.Error) // in a second, that error may go from one end to the other
	verdict := p.verdictOnTSDF(p.tsdf.sure - wander)
	if verdict != p.verdictOnTSDF(p.tsdf.possible+wander) {
		t.Reason = tooCoarse(t)
		return
	}
	t.Verdict = verdict
	if verdict != status.Narrow {
		t.Reason = fmt.Sprintf("TS-DF is %.1f packet times: %d is good, and %d the limit.", float64(p.tsdf.sure)/float64(p.packetTime), narrowTSDF, wideTSDF)
	}
}

func (p Period) verdictOnTSDF(tsdf int64) string {
	switch {
	case tsdf <= narrowTSDF*p.packetTime:
		return status.Narrow
	case tsdf <= wideTSDF*p.packetTime:
		return status.Wide
	}
	return status.NotCompliant
}

func tooCoarse(t *status.Timing) string {
	return fmt.Sprintf("The times of arrival are known only to %.0f µs either way, which is too coarse for a verdict.", max(1, t.UncertaintyUS))
}
