package engine

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
)

// observers are those who watch an input's frames and take none.
type observers struct {
	list []unmanaged.Func[rx.Observer]
	kept []unmanaged.Func[rx.Observer] // list, where the collector cannot miss it
	// burst is what they are shown. Its After is a time before the last poll that emptied the queue.
	burst rx.Burst
}

// SetObservers replaces the observers of an input. Once it returns nil, the old ones are not called again.
func (c *Core) SetObservers(input int, all []rx.Observer) error {
	var list []unmanaged.Func[rx.Observer]
	for _, observer := range all {
		list = append(list, unmanaged.Install(c.permit, observer))
	}
	o := &c.inputs[input].observers
	err := c.Do(func() { unmanaged.Store(&o.list, list) })
	if err == nil {
		o.kept = list
	}
	return err
}

// show leaves out the frames that another core has handed on, since that core's observers have seen them.
func (o *observers) show(frames []rx.Frame, by int64) {
	for len(frames) > 0 && frames[0].Flags&rx.HandedOn != 0 {
		frames = frames[1:]
	}
	if len(frames) == 0 {
		return
	}
	unmanaged.Store(&o.burst.Frames, frames)
	o.burst.By = by
	for _, observer := range o.list {
		unmanaged.CallAbout(observer, &o.burst)
	}
}
