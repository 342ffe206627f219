package timing

import (
	"cmp"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Class is one of ST 2110-21's types of sender.
type Class int

// The classes, from the strictest.
const (
	Narrow Class = iota
	NarrowLinear
	Wide
	classes
)

var classNames = [classes]struct{ verdict, senderType, words string }{
	Narrow:       {status.Narrow, "2110TPN", "narrow"},
	NarrowLinear: {status.NarrowLinear, "2110TPNL", "narrow linear"},
	Wide:         {status.Wide, "2110TPW", "wide"},
}

// DeclaredClass is the one that an SDP's TP names.
func DeclaredClass(shape sdp.Shape) (_ Class, isDeclared bool) {
	for class := range classes {
		if classNames[class].senderType == shape.Type {
			return class, true
		}
	}
	return Wide, false
}

// SenderType is the TP that a verdict earns, or is empty.
func SenderType(verdict string) string {
	for _, names := range classNames {
		if names.verdict == verdict {
			return names.senderType
		}
	}
	return ""
}

// lineSystem is the SDI raster whose blanking a gapped sender keeps. Its figures are lines of a frame.
type lineSystem struct{ total, active, beforeFirstRead int64 }

func lineSystemOf(format st2110.Format) lineSystem {
	height := int64(format.Height)
	switch isProgressive := format.Scan == st2110.Progressive; {
	case isProgressive && height >= 1080:
		return lineSystem{1125, 1080, 43}
	case isProgressive:
		return lineSystem{750, 720, 28}
	case height >= 480 && height <= 487:
		return lineSystem{525, height, 20}
	case height == 576:
		return lineSystem{625, height, 26}
	}
	return lineSystem{1125, 1080, 22}
}

// Model is ST 2110-21's receiver of one format. Its times are in nanoseconds.
type Model struct {
	// Rate is that of pictures: frames, or else fields or segments.
	Rate grainpool.Rate
	// Period is a picture's, and ReadOffset is TRO.
	Period, ReadOffset float64

	lines    lineSystem
	halfLine float64 // 0 for progressive video
	maxUDP   int64
}

// NewModel returns the model for a format, and what the sender declares.
func NewModel(format st2110.Format, shape sdp.Shape) Model {
	const standardUDP = 1500 // as the standard's formulas have it
	m := Model{Rate: grainpool.Rate(format.Rate), lines: lineSystemOf(format), maxUDP: int64(cmp.Or(shape.MaxUDP, standardUDP))}
	m.Period = 1e9 * float64(m.Rate.Den) / float64(m.Rate.Num)
	line := m.Period / float64(m.lines.total)
	m.ReadOffset = line * float64(m.lines.beforeFirstRead)
	if shape.HasReadOffset {
		m.ReadOffset = float64(shape.ReadOffset)
	}
	if format.Scan != st2110.Progressive {
		m.Rate.Num *= 2
		m.Period /= 2
		m.halfLine = line / 2
	}
	return m
}

// Limits are a class's, for some number of packets in a picture.
type Limits struct {
	Cmax, VRXFull int
	// Spacing is TRS.
	Spacing float64
}

// Limits rounds down, as the standard does.
func (m Model) Limits(class Class, packets int) Limits {
	perSecondOver := func(divisor int64) int { return int(int64(packets) * m.Rate.Num / (m.Rate.Den * divisor)) }
	inStandardPackets := func(count int64) int { return int(max(1, 1500*count/m.maxUDP)) }
	limits := Limits{
		Cmax:    max(4, perSecondOver(43200)),
		VRXFull: max(inStandardPackets(8), perSecondOver(27000)),
		Spacing: m.Period / float64(packets),
	}
	switch class {
	case Narrow:
		limits.Cmax = max(4, int(int64(packets)*m.Rate.Num*m.lines.total/(m.Rate.Den*43200*m.lines.active)))
		limits.Spacing *= float64(m.lines.active) / float64(m.lines.total)
	case Wide:
		limits.Cmax = max(16, perSecondOver(21600))
		limits.VRXFull = max(inStandardPackets(720), perSecondOver(300))
	default:
	}
	return limits
}

// FirstRead is how long after a picture's own time its first packet is read.
func (m Model) FirstRead(class Class, picture uint64) float64 {
	if class == Narrow && picture%2 == 1 {
		return m.ReadOffset + m.halfLine
	}
	return m.ReadOffset
}

// pictureAt is the picture whose reading begins nearest to a time.
func (m Model) pictureAt(at int64) uint64 { return m.Rate.Index(at - int64(m.ReadOffset)) }
