package ingest

import (
	"slices"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// pictureClock is the rate of the RTP clock of video and data.
const pictureClock = 90000

// takesList reports whether the flow's ring is registered with DPDK. The CPU alone writes audio and data.
func (r route) takesList() bool { return r.plan.Carries() == sdp.Video }

// lists counts the memseg lists that some flows take.
func lists(flows ...*flow) int {
	return len(flowsWhere(flows, func(f *flow) bool { return f.takesList() }))
}

// assemble makes the engine, for frames from any port, since the flow may be connected to any.
func (h *Host) assemble(f *flow) (err error) {
	maxFrame := 0
	for _, port := range h.ports {
		maxFrame = max(maxFrame, port.MaxFrame())
	}
	var made engine.Flow
	switch f.plan.Carries() {
	case sdp.Video:
		made.Video, err = h.assembleVideo(f, maxFrame)
	case sdp.Audio:
		made.Audio, err = h.assembleAudio(f, maxFrame)
	case sdp.Data:
		made.Ancillary, err = assembleData(f, maxFrame)
	}
	if err != nil {
		return err
	}
	f.engine = &made
	f.connection, err = f.newConnection(&f.plan)
	return err
}

func (h *Host) assembleVideo(f *flow, maxFrame int) (*video.Flow, error) {
	p := &f.plan
	layout, err := pixels.NewLayout(h.options.Kernel, p.Stream.Format, p.Raw())
	if err != nil {
		return nil, err
	}
	var placement *rx.BufferPlan
	if f.places() {
		placement = f.placing.Plan()
	}
	f.group = rtp.NewGroup(pictureClock, p.Spec.Video.FrameRate)
	return video.NewFlow(video.FlowConfig{
		Plan: placement, Permit: h.permit, Group: f.group,
		Format: p.Stream.Format, Layout: layout, Writer: f.writer, Grains: p.Spec.Grains,
		SliceRows: p.Spec.CommitSlices, Conceal: p.OnLoss == "conceal", MaxConceal: p.MaxConceal, MaxSkew: p.MaxSkew, MaxFrame: maxFrame,
	})
}

func (h *Host) assembleAudio(f *flow, maxFrame int) (*audio.Flow, error) {
	sound := f.plan.Spec.Audio
	f.group = rtp.NewGroup(int64(sound.SampleRate), grainpool.Rate{})
	return audio.NewFlow(audio.FlowConfig{
		Writer: f.writer, SampleRate: sound.SampleRate, Channels: sound.Channels, MaxFrame: maxFrame,
		Group: f.group, Vector: h.options.Kernel.IsVector(), Replay: h.options.Replay,
	})
}

func assembleData(f *flow, maxFrame int) (*ancillary.Flow, error) {
	p := &f.plan
	f.group = rtp.NewGroup(pictureClock, grainpool.Rate{})
	return ancillary.NewFlow(ancillary.FlowConfig{
		Writer: f.writer, Grains: p.Spec.Grains, Rate: p.Stream.Format.Rate, Interlaced: p.Stream.Format.Scan == st2110.Interlaced,
		Conceal: p.OnLoss == "conceal", MaxSkew: p.MaxSkew, MaxFrame: maxFrame, Group: f.group,
	})
}

// newConnection prepares the flow's engine for the source of a plan.
func (f *flow) newConnection(p *plan.Flow) (c engine.Connection, err error) {
	switch e := f.engine; {
	case e.Video != nil:
		c.Video, err = e.Video.NewConnection(p.Stream)
	case e.Audio != nil:
		c.Audio, err = e.Audio.NewConnection(p.Stream, p.MaxSkew)
	default:
		c.Ancillary, err = e.Ancillary.NewConnection(p.Stream)
	}
	return c, err
}

// tieGroups has the flows of each group keep in step. Video leads, then audio, each in the config's order.
func tieGroups(flows []*flow) {
	flows = slices.Clone(flows)
	slices.SortStableFunc(flows, func(a, b *flow) int { return int(a.plan.Carries() - b.plan.Carries()) })
	groups := map[string][]*rtp.Group{}
	for _, f := range flows {
		groups[f.plan.Group] = append(groups[f.plan.Group], f.group)
	}
	for _, members := range groups {
		rtp.Tie(members)
	}
}
