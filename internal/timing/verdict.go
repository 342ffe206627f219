package timing

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ingestd/ingestd/internal/status"
)

func (p Period) judgeVideo(t *status.Timing, clock Clock) {
	if p.pictures == 0 {
		t.Reason = cmp.Or(p.withheld, whyNoPicture)
		return
	}
	// shown is the class whose limits stand beside the figures.
	shown, _ := DeclaredClass(p.shape)
	whyNoClock := p.whyNoCommonClock(clock)
	if p.isCompressed {
		whyNoClock = "ST 2110-22 has no virtual receiver, so only Cinst is given."
	}
	if t.Reason = cmp.Or(p.withheld, whyNoClock); t.Reason == "" {
		shown = p.decide(t, clock)
	}

	standing := p.standings[shown]
	limits := p.model.Limits(shown, p.packets)
	t.Pictures = p.pictures
	t.PacketsPerPicture = p.packets
	t.Cinst = new(int(standing.cinst.sure))
	t.Cmax = limits.Cmax
	t.GapUS = p.gap.inMicroseconds()
	if t.Verdict != status.TimingUnknown && p.shape.Cmax != 0 && *t.Cinst > p.shape.Cmax {
		t.Reason = strings.TrimSpace(fmt.Sprintf("%s Cinst is above the SDP's own CMAX of %d.", t.Reason, p.shape.Cmax))
	}
	if whyNoClock != "" || p.placed == 0 {
		return
	}
	t.VRX = new(standing.vrx)
	t.VRXFull = limits.VRXFull
	t.ReadOffsetUS = microseconds(p.model.ReadOffset)
	t.ReadSpacingUS = microseconds(limits.Spacing)
	t.FirstPacketUS = p.firstPacket.inMicroseconds()
	t.RTPOffsetUS = p.rtpOffset.inMicroseconds()
	t.LatencyUS = p.latency.inMicroseconds()
	marginOf := func(firstPacketUS float64) float64 { return microseconds(p.model.ReadOffset - 1000*firstPacketUS) }
	t.MarginUS = &status.Range{Min: marginOf(t.FirstPacketUS.Max), Max: marginOf(t.FirstPacketUS.Min)}
}

// decide gives the best class that the sender surely keeps, if it surely breaks each better one.
// It returns the class by which the sender was judged.
func (p Period) decide(t *status.Timing, clock Clock) Class {
	clockError := int64(clock.Error)
	declared, isDeclared := DeclaredClass(p.shape)
	order := []Class{Narrow, NarrowLinear, Wide}
	if declared == NarrowLinear {
		order = []Class{NarrowLinear, Narrow, Wide} // a picture of few packets can keep both
	}
	var faults []string
	for i, class := range order {
		fault := p.fault(class, clock)
		switch {
		case fault == "" && p.keeps(class, clockError):
			t.Verdict = classNames[class].verdict
			t.Reason = strings.Join(faults, " ")
			return class
		case fault == "":
			t.Reason = strings.Join(append(faults, tooCoarse(t)), " ")
			if class != Wide && p.keeps(Wide, clockError) {
				t.Reason += " The sender is wide or better."
			}
			return declared
		case i == 0 || class == Wide || !isDeclared:
			faults = append(faults, fmt.Sprintf("Not %s: %s.", classNames[class].words, fault))
		}
	}
	t.Verdict = status.NotCompliant
	t.Reason = strings.Join(faults, " ")
	return Wide
}

// drainDoubt is what a clock's error can do to Cinst, by moving the drains.
func drainDoubt(clockError int64) int64 { return min(clockError, 1) }

// keeps reports whether the sender surely keeps a class.
func (p Period) keeps(class Class, clockError int64) bool {
	s := p.standings[class]
	return p.placed == p.pictures && s.cinstOver.possible+drainDoubt(clockError) <= 0 && max(s.late.possible, s.early.possible)+clockError <= 0
}

// fault says how the sender surely breaks a class, or is empty.
func (p Period) fault(class Class, clock Clock) string {
	clockError := int64(clock.Error)
	s := p.standings[class]
	limits := p.model.Limits(class, p.packets)
	var faults []string
	if s.cinstOver.sure > drainDoubt(clockError) {
		faults = append(faults, fmt.Sprintf("Cinst reached %d, and CMAX is %d", s.cinst.sure, s.cinst.sure-s.cinstOver.sure))
	}
	if s.early.sure > clockError+int64(clock.HiddenLag) {
		faults = append(faults, fmt.Sprintf("VRX reached %d, and VRXfull is %d", s.vrx, limits.VRXFull))
	}
	if s.late.sure > clockError {
		faults = append(faults, fmt.Sprintf("a packet came %.1f µs after its read", float64(s.late.sure-clockError)/1000))
	}
	return strings.Join(faults, "; ")
}
