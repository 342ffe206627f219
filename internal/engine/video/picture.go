package video

import (
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
)

type state uint8

const (
	unused     state = iota
	filling          // takes packets
	concealing       // past its deadline, and being filled from the grain before
	complete         // published whole
	concealed        // published with its holes filled
	failed           // published as invalid
	refused          // has no slot; its packets are dropped
)

// picture is a frame, or a field, that is being assembled or was recently.
type picture struct {
	rtp.Key
	state state
	// marked is set by any marker, and endMarked by one on the picture's last pixels.
	marked, endMarked bool
	epoch             uint32 // 0 if it is not of a sender that was followed
	sliceEnd          int32  // the position that completes the next slice
	packets           int32
	slot              int32
	serial            int64 // grains that the sender has sent before it
	got               spans
	last              int64 // when it last gained pixels
	canvas            pixels.Canvas

	id      uint64 // tells it from other pictures that have used its memory
	index   uint64
	began   int64
	reason  rtp.Reason // why it was refused
	bounced int32      // the end of what waits in the bounce queue
	earlyAt int32      // where a marker stood before the end, or 0
	senders rtp.Senders
	// shot is that of the run which began it.
	shot       uint32
	deliveries [2]delivery
	// offered is true once readers have had some of its slices, and agreed once the legs have agreed on some of it.
	offered, agreed bool
}

// refuse starts a picture, which has no slot until it is attached to one.
func (p *picture) refuse(key rtp.Key, reason rtp.Reason, now int64) {
	p.Key = key
	p.state = refused
	p.reason = reason
	p.began, p.last = now, now
}

// nothing stands in for a picture that is gone. It is never written.
var nothing picture

// pictureRef names a picture for as long as the history has it.
type pictureRef struct {
	picture *picture
	id      uint64
}

func (r *pictureRef) set(p *picture) { unmanaged.Store(r, pictureRef{p, p.id}) }

func (r *pictureRef) clear() { r.set(&nothing) }

func (r *pictureRef) get() *picture {
	if r.picture == nil || r.picture.id != r.id {
		return &nothing
	}
	return r.picture
}
