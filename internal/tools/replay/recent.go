package replay

import (
	"time"

	"github.com/ingestd/ingestd/internal/network/detect"
)

// stretch is long enough to show a format, and short enough to have only one.
const stretch = int64(time.Second)

// recent knows what the streams are at the end of a capture, which is when its alarms are read.
type recent struct {
	current, before *detect.Detector
	since, now      int64
}

func (r *recent) add(frame []byte, at int64) {
	if r.current == nil || at-r.since > stretch {
		r.before = r.current
		r.current = &detect.Detector{FormatsOnly: true}
		r.since = at
	}
	r.now = at
	r.current.Add(frame, at)
}

func (r *recent) streams() []detect.Stream {
	if r.before != nil && r.now-r.since < stretch/4 {
		return r.before.Streams()
	}
	return r.current.Streams()
}
