package ingest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/usage"
)

// A NIC with buffer split is set up before any packet is seen, so for the usual
// packing: one row header, and this many bytes of pixels.
const splitHeaders, splitPayload = 62, 1200

// places reports whether the device writes the flow's payloads into the ring.
func (r route) places() bool { return r.placing != nil }

// choosePath decides whether a new flow that asks for zero_copy gets it, among all the flows.
func (r *route) choosePath(all []plan.Flow) {
	if r.whyDirect = r.whyNoPlacement(all); r.whyDirect == "" {
		r.placing = r.ports[0]
	}
}

// keepsPlacingPort reports whether a flow that places can have the source of a plan.
func (r route) keepsPlacingPort(p plan.Flow) bool {
	return len(p.Ports) == 0 || slices.Equal(p.Ports, []string{r.placing.settings.Name})
}

// whyNoPlacement says what rules out zero_copy for a flow among others, or is empty.
func (r route) whyNoPlacement(all []plan.Flow) string {
	p := &r.plan
	if len(r.ports) == 0 {
		return "it had no source when its ring was made; connect it, and then restart ingestd"
	}
	port := r.ports[0]
	shared := slices.IndexFunc(all, func(other plan.Flow) bool {
		return other.Name != p.Name && slices.Contains(other.Ports, port.settings.Name)
	})
	switch {
	case p.WhyNoPlacement() != "":
		return p.WhyNoPlacement()
	case port.WhyNoPlacement() != "":
		return port.WhyNoPlacement()
	case shared >= 0:
		return fmt.Sprintf("it shares the queue of port %s with the flow %s", port.settings.Name, all[shared].Name)
	case !port.options.Placement:
		return "several polling cores share the port's queue"
	case port.NeedsSplit() && p.Raster.RowBytes()%splitPayload != 0:
		return fmt.Sprintf("the NIC splits off payloads of %d bytes, which do not divide this format's rows", splitPayload)
	}
	return ""
}

// mustWaitFor reports whether a new flow needs a leaving one to be off its port, or out of its files, first.
func (f *flow) mustWaitFor(leaving *flow) bool {
	sameFiles := f.writer.Origin() == grainpool.Reused && f.plan.Spec.ID == leaving.plan.Spec.ID
	return sameFiles || leaving.ownsPortOf(f.route) || f.ownsPortOf(leaving.route)
}

func (r route) ownsPortOf(other route) bool {
	return r.places() && (slices.Contains(other.ports, r.placing) || other.placing == r.placing)
}

// checkPlacing refuses two flows on a queue whose buffers point into the ring of one.
func checkPlacing(r route, others []route) error {
	for _, other := range others {
		for _, pair := range [][2]route{{other, r}, {r, other}} {
			owner, guest := pair[0], pair[1]
			if owner.ownsPortOf(guest) {
				return usage.Wrong(fmt.Errorf("flow %q would disturb the zero_copy flow %q: port %q must stop to take its buffers back; use another port, or turn that flow's zero_copy off in the same change",
					guest.plan.Name, owner.plan.Name, owner.placing.settings.Name))
			}
		}
	}
	return nil
}

// silence stands in for a queue that must not be read.
func silence() ([]rx.Frame, int64) { return nil, grainpool.Now() }

// mutePlacing stops the polling of queues whose buffers point into these flows' rings.
func (h *Host) mutePlacing(flows []*flow) error {
	var errs []error
	for _, f := range flows {
		if f.places() {
			errs = append(errs, h.cores[0].SetQueue(f.placing.number, rx.NewQueue(h.permit, silence)))
		}
	}
	return errors.Join(errs...)
}

func (p *port) holdsBuffers() bool { return p.NeedsSplit() || p.Plan() != nil && p.Plan().Depth > 0 }

// takeBuffersBack halts the port of a flow that places, if its device holds buffers between bursts.
func (f *flow) takeBuffersBack() error {
	if !f.places() || !f.placing.holdsBuffers() {
		return nil
	}
	return f.placing.stop()
}

// drain settles the pictures of a flow that no core is receiving.
func (f *flow) drain(now int64) error {
	if err := f.takeBuffersBack(); err != nil {
		return fmt.Errorf("flow %q: %w", f.plan.Name, err)
	}
	if f.onAir {
		f.engine.Drain(now)
	}
	return nil
}

// retire gives back all that a flow holds, and puts its port back in service.
// Its files stay, unless they are only the remains of a ring that was removed.
func (h *Host) retire(f *flow) error {
	if err := f.drain(grainpool.Now()); err != nil {
		return err // the device may still write, so the ring must stay
	}
	err := f.release(f.ringRemoved)
	if f.places() {
		err = errors.Join(err, h.revive(f.placing, nil))
	}
	return err
}
