package sender

import (
	"fmt"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// pace is how the packets of a picture leave, against the reads of ST 2110-21's receiver. Its times are in nanoseconds.
type pace struct {
	class   timing.Class
	spacing float64
	// lead is how long before its read the first packet of each burst leaves.
	lead  float64
	burst int
}

// newPace returns one that earns a verdict, with room on both sides.
func newPace(model timing.Model, verdict string, packets int) (pace, error) {
	class, _ := timing.DeclaredClass(sdp.Shape{Type: timing.SenderType(verdict)})
	limits := model.Limits(class, packets)
	p := pace{class: class, spacing: limits.Spacing, burst: 1}
	p.lead = min(float64(limits.VRXFull)/2*limits.Spacing, model.ReadOffset/2)
	switch verdict {
	case status.Wide:
		p.burst = limits.Cmax * 3 / 4
		if packets < p.burst {
			return p, fmt.Errorf("a picture of %d packets is too short for a wide sender's bursts of %d: choose smaller packets, or a larger format", packets, p.burst)
		}
	case status.NotCompliant:
		p.burst = limits.Cmax * 4
		p.lead = -p.lead
	}
	return p, nil
}

// offset is from the first read of a picture to one of its packets.
func (p pace) offset(packet int) float64 {
	const burstSpeed = 16
	inBurst := packet % p.burst
	return (float64(packet-inBurst)+float64(inBurst)/burstSpeed)*p.spacing - p.lead
}

// videoTrack paces each frame, field or segment.
type videoTrack struct {
	*Sender
	span
	model timing.Model
	// paces has one for each segment of PsF, and else just one.
	paces []pace
	// next is the grain to begin, and sent counts the packets of the segment.
	next uint64
	sent int
}

func newVideoTrack(video *Sender, stream *sdp.Stream, s span, verdict string) (*videoTrack, error) {
	t := &videoTrack{Sender: video, span: s, model: timing.NewModel(stream.Format, stream.Shape), next: s.first}
	for _, packets := range video.segmentPackets() {
		p, err := newPace(t.model, verdict, packets)
		if err != nil {
			return nil, err
		}
		t.paces = append(t.paces, p)
	}
	return t, nil
}

func (t *videoTrack) due() (int64, bool) {
	if t.Done() {
		if t.next == t.end {
			return 0, false
		}
		t.Begin(t.next)
		t.next++
	}
	picture := t.index
	p := t.paces[0]
	if t.scan == st2110.Segmented {
		picture = 2*t.index + uint64(t.field)
		p = t.paces[t.field]
	}
	return t.model.Rate.Time(picture) + int64(t.model.FirstRead(p.class, picture)+p.offset(t.sent)), true
}

func (t *videoTrack) Next(buffer []byte) int {
	field := t.field
	length := t.Sender.Next(buffer)
	t.sent++
	if t.field != field {
		t.sent = 0
	}
	return length
}

func (t *videoTrack) overtaken(share float64) int64 { return overtaken(t.paces[0].spacing, share) }
