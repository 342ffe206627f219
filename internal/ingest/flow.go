package ingest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/dma"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/memseg"
)

// flow is an admitted flow. It holds its parts in the order in which they were made.
type flow struct {
	plan  plan.Flow
	ports []*port // one for each leg
	core  int
	// whyDirect is why a flow that asks for zero_copy does not get it.
	whyDirect string

	writer       *grainpool.Writer
	registration *memseg.Registration
	mapping      *dma.Mapping
	engine       *video.Flow
	connection   *video.Connection

	admitted       time.Time
	node, pageSize int
	stats          video.Stats // what Status last saw
}

// admit claims all that a flow needs. If it fails, nothing new is left.
func (h *Host) admit(domain *grainpool.Domain, p plan.Flow, others []*flow, wanted []plan.Flow) (*flow, error) {
	f := &flow{plan: p, admitted: time.Now()}
	for _, name := range p.Ports {
		f.ports = append(f.ports, h.ports[slices.IndexFunc(h.config.Ports, func(p config.Port) bool { return p.Name == name })])
	}
	if p.ZeroCopy {
		f.whyDirect = f.whyNoPlacement(wanted)
	}
	var err error
	if f.core, err = h.chooseCore(f, others); err == nil {
		cpus.PreferNode(f.ports[0].Node(), func() { err = h.build(f, domain) })
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("flow %q: %w", p.Name, err), f.abandon())
	}
	return f, nil
}

func (h *Host) build(f *flow, domain *grainpool.Domain) (err error) {
	p, options := &f.plan, h.options
	if f.writer, err = domain.Create(p.Spec); err != nil {
		return err
	}
	if options.Replay && f.writer.Head() != 0 {
		f.writer.Reset()
	}
	f.node = cpus.NodeOf(f.writer.Memory())
	f.pageSize, _ = f.writer.PageSize()
	if f.registration, err = memseg.Register(f.writer.Memory(), p.Spec.Grains); err != nil {
		return err
	}
	if f.places() && f.ports[0].NeedsSplit() {
		if err := h.prepareSplit(f); err != nil {
			return err
		}
	}
	devices, maxFrame := []dma.Device{}, 0
	for _, port := range f.ports {
		devices, maxFrame = append(devices, port), max(maxFrame, port.MaxFrame())
	}
	if f.mapping, err = dma.Map(f.registration, devices...); err != nil {
		return err
	}
	layout, err := pixels.NewLayout(options.Kernel, p.Stream.Format, p.Raw())
	if err != nil {
		return err
	}
	var placement *rx.BufferPlan
	if f.places() {
		placement = f.ports[0].Plan()
	}
	f.engine, err = video.NewFlow(video.FlowConfig{
		Plan: placement, Permit: h.permit,
		Format: p.Stream.Format, Layout: layout, Writer: f.writer, Grains: p.Spec.Grains,
		SliceRows: p.Spec.CommitSlices, Conceal: p.OnLoss == "conceal", MaxConceal: p.MaxConceal, MaxSkew: p.MaxSkew, MaxFrame: maxFrame,
	})
	if err != nil {
		return err
	}
	f.connection, err = f.engine.NewConnection(p.Stream.Legs)
	return err
}

// release undoes build, and deletes the flow's files if asked. No core may have the flow.
// After a step that fails, the ring keeps its addresses, which a device may still reach.
func (f *flow) release(deleteFiles bool) error {
	if f.mapping != nil {
		if err := f.mapping.Close(); err != nil {
			return fmt.Errorf("flow %q: %w", f.plan.Name, err)
		}
	}
	if f.registration != nil {
		if err := f.registration.Close(); err != nil {
			return fmt.Errorf("flow %q: %w", f.plan.Name, err)
		}
	}
	switch {
	case f.writer == nil:
		return nil
	case deleteFiles:
		return f.writer.Remove()
	}
	return f.writer.Close()
}

// abandon releases a flow that never went on air. Files that were there before stay.
func (f *flow) abandon() error {
	return f.release(f.writer != nil && f.writer.Origin() != grainpool.Reused)
}

func (f *flow) sharesPacketsWith(other *flow) bool {
	for i, mine := range f.plan.Stream.Legs {
		for j, theirs := range other.plan.Stream.Legs {
			if f.ports[i] == other.ports[j] && mine.Destination == theirs.Destination {
				return true
			}
		}
	}
	return false
}

func (f *flow) announce(log *zap.Logger) {
	log = log.With(zap.String("flow", f.plan.Name))
	log.Info("flow admitted", zap.Stringer("id", f.plan.Spec.ID), zap.Stringer("format", f.plan.Stream.Format),
		zap.Int("grains", f.plan.Spec.Grains), zap.Bool("reused", f.writer.Origin() == grainpool.Reused))
	if f.writer.Origin() == grainpool.Replaced {
		log.Warn("the flow's format, grains or layout changed, so its folder was replaced: its readers must reopen it")
	}
	if _, shortfall := f.writer.PageSize(); shortfall != nil {
		log.Info("using small pages: " + shortfall.Error())
	}
	if f.whyDirect != "" {
		log.Warn("zero_copy is not possible, so the flow takes the direct path: " + f.whyDirect)
	}
	for _, note := range f.plan.Notes {
		log.Warn(note)
	}
}
