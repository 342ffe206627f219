package check

import (
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Flow is one flow as it was understood. The parts that its media lacks are nil.
type Flow struct {
	Name      string `json:"name"`
	ID        string `json:"id"`
	Media     string `json:"media"`
	Group     string `json:"group"`
	GroupHint string `json:"group_hint"`
	Format    string `json:"format"`
	*Picture
	*GrainRing
	*Sound
	Legs      []Leg   `json:"legs"`
	RingBytes int     `json:"ring_bytes"`
	Gbps      float64 `json:"gbps"`
	// Warnings include the media that were skipped.
	Warnings []string `json:"warnings"`
}

// Picture is for video.
type Picture struct {
	Width       int    `json:"width"`
	Height      int    `json:"height"`
	Sampling    string `json:"sampling"`
	Depth       int    `json:"depth"`
	Colorimetry string `json:"colorimetry"`
	Transfer    string `json:"transfer"`
	Range       string `json:"range"`
	Payload     string `json:"payload"`
}

// GrainRing is for video and data.
type GrainRing struct {
	Rate      string `json:"rate"`
	Interlace bool   `json:"interlace"`
	Segmented bool   `json:"segmented"`
	Layout    string `json:"layout"`
	Grains    int    `json:"grains"`
}

// Sound is for audio.
type Sound struct {
	// Encoding is empty for a flow with no source.
	Encoding     st2110.Encoding `json:"encoding"`
	SampleRate   int             `json:"sample_rate"`
	Channels     int             `json:"channels"`
	ChannelOrder string          `json:"channel_order"`
	RingSamples  int             `json:"ring_samples"`
}

// Leg is one network's copy of a flow.
type Leg struct {
	Group       string `json:"group"`
	Port        uint16 `json:"port"`
	Source      string `json:"source"`
	PayloadType uint8  `json:"payload_type"`
	ClockOffset uint32 `json:"clock_offset"`
	// Via is the name of the config's port.
	Via string `json:"via,omitempty"`
}

func describe(p *plan.Flow) Flow {
	flow := Flow{
		Name: p.Name, ID: p.Spec.ID.String(), Media: p.Carries().String(), Group: p.Group, GroupHint: p.GroupHint(), Format: p.Describe(),
		Legs: []Leg{}, RingBytes: p.Spec.RingSize(), Gbps: p.BitRate() / 1e9, Warnings: p.Doubts(),
	}
	for i, l := range p.Stream.Legs {
		flow.Legs = append(flow.Legs, Leg{l.Destination.Addr().String(), l.Destination.Port(), alarm.Sources(p, i), l.PayloadType, l.ClockOffset, p.Ports[i]})
	}
	if p.Carries() == sdp.Audio {
		ring := p.Spec.Audio
		flow.Sound = &Sound{SampleRate: ring.SampleRate, Channels: ring.Channels, ChannelOrder: ring.ChannelOrder, RingSamples: ring.Length}
		if len(flow.Legs) > 0 {
			flow.Encoding = p.Stream.Audio.Encoding
		}
		return flow
	}
	f := p.Stream.Format
	flow.GrainRing = &GrainRing{
		Rate: f.Rate.String(), Interlace: f.Scan == st2110.Interlaced, Segmented: f.Scan == st2110.Segmented,
		Layout: string(p.Spec.Layout), Grains: p.Spec.Grains,
	}
	if p.Carries() == sdp.Video {
		flow.Picture = &Picture{
			Width: f.Width, Height: f.Height, Sampling: f.Sampling, Depth: f.Depth,
			Colorimetry: f.Colorimetry, Transfer: f.Transfer, Range: f.Range, Payload: p.Payload,
		}
	}
	return flow
}
