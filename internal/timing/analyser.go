// Package timing judges a sender by when its packets arrive: video by ST 2110-21 and RP 2110-25, and audio by TS-DF.
//
// An arrival is known only to lie between two times. So each figure is what the sender surely
// did, and a verdict is given only if it holds wherever in its bounds each packet came.
package timing

import (
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// stepBack is how far time must go back to count as a step. A capture of several queues is less out of order.
const stepBack = int64(time.Millisecond)

// The reasons to withhold a verdict that an analyser finds by itself.
const (
	whyLoss      = "Packets were lost, repeated or out of order."
	whyStep      = "The clock that timed the packets stepped."
	whyJump      = "The sender's timestamps jumped."
	whyUneven    = "A picture had far more or fewer packets than the last, as when a source is switched."
	whyHuge      = "A picture had more packets than any format has."
	whyNoPicture = "No whole picture has come."
	whyNoSound   = "No sound has come."
	whyNoPTP     = "The SDP's ts-refclk says that the sender does not follow PTP."
)

// Arrival bounds the TAI time, in nanoseconds, at which a packet came.
type Arrival struct{ Earliest, Latest int64 }

// Analyser measures one leg. It holds the times of one picture.
type Analyser struct {
	video *video // or else
	audio *audio

	shape       sdp.Shape
	isFreeRun   bool
	payloadType int // -1 for any
	summary     summary

	last        Header
	lastArrival Arrival
	// follows is false if the packet before the next is unknown.
	follows bool
}

// New returns an analyser for a leg of video or audio, and nil for data. The stream need not have that leg.
func New(stream *sdp.Stream, leg int) *Analyser {
	isPTP := func(clock sdp.ReferenceClock) bool { return clock.PTP }
	a := &Analyser{shape: stream.Shape, payloadType: -1}
	a.isFreeRun = len(stream.Clocks) > 0 && !slices.ContainsFunc(stream.Clocks, isPTP)
	var clockOffset uint32
	if leg < len(stream.Legs) {
		a.payloadType = int(stream.Legs[leg].PayloadType)
		clockOffset = stream.Legs[leg].ClockOffset
	}
	switch stream.Media {
	case sdp.Video:
		model := NewModel(stream.Format, stream.Shape)
		a.video = &video{model: model, summary: &a.summary, clockOffset: clockOffset, isSegmented: stream.Format.Scan == st2110.Segmented}
	case sdp.Audio:
		a.audio = &audio{summary: &a.summary, clockOffset: clockOffset, sampleRate: int64(stream.Audio.SampleRate)}
	default:
		return nil
	}
	return a
}

// NewCompressed returns an analyser for ST 2110-22, which has only Cinst.
func NewCompressed(rate st2110.Rate, interlaced bool) *Analyser {
	format := st2110.Format{Rate: rate}
	if interlaced {
		format.Scan = st2110.Interlaced
	}
	a := New(&sdp.Stream{Format: format}, 0)
	a.video.isCompressed = true
	return a
}

// Captured takes the leg's next packet with a capture's time. rtp is its UDP payload, cut anywhere after 12 bytes.
func (a *Analyser) Captured(rtp []byte, at int64) {
	if header, isRTP := ReadHeader(rtp); isRTP {
		a.Take(header, Arrival{at, at})
	}
}

// Take takes the leg's next packet.
func (a *Analyser) Take(h Header, at Arrival) {
	if h.isRTCP() || a.payloadType >= 0 && int(h.payloadType()) != a.payloadType {
		return
	}
	switch {
	case !a.follows:
	case at.Latest < a.lastArrival.Earliest-stepBack:
		a.stepped()
	case h.sequence() != a.last.sequence()+1:
		a.Interrupt(whyLoss)
	}
	a.summary.widest = max(a.summary.widest, at.Latest-at.Earliest)
	if a.video != nil {
		a.video.take(h, at, a.follows)
	} else {
		a.audio.take(h, at, a.follows)
	}
	a.last = h
	a.lastArrival = at
	a.follows = true
}

// Doubt says that the arrivals may all be out by some nanoseconds, though they are right among themselves.
func (a *Analyser) Doubt(sharedError int64) {
	a.summary.sharedError = max(a.summary.sharedError, sharedError)
}

// Interrupt says that the next packet may not be the one after the last. why is a sentence, for the verdict that is withheld.
func (a *Analyser) Interrupt(why string) {
	a.summary.withhold(why)
	a.follows = false
}

// Discard is Interrupt for when the times that the period has had so far may be wrong. It drops their figures.
func (a *Analyser) Discard(why string) {
	a.EndPeriod()
	a.Interrupt(why)
}

func (a *Analyser) stepped() {
	a.Interrupt(whyStep)
	if a.audio != nil {
		a.audio.endWindow()
	}
}

// Result judges all that a capture has given so far.
func (a *Analyser) Result() *status.Timing {
	if a.video != nil {
		a.video.endIfMarked()
	}
	timing := a.period().Judge(Clock{})
	timing.Arrivals = status.ByCapture
	return timing
}

// EndPeriod returns what has been measured since the last call.
func (a *Analyser) EndPeriod() Period {
	period := a.period()
	a.summary = summary{}
	if a.audio != nil {
		a.audio.endWindow()
	}
	return period
}

func (a *Analyser) period() Period {
	p := Period{summary: a.summary, shape: a.shape, isFreeRun: a.isFreeRun, isAudio: a.audio != nil}
	if a.video != nil {
		p.model = a.video.model
		p.isCompressed = a.video.isCompressed
	}
	return p
}
