// Package check says what a config or an SDP means and what it would cost. It opens no device.
package check

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/memseg"
	"github.com/ingestd/ingestd/st2110"
)

// Flow is one flow as it was understood.
type Flow struct {
	Name        string  `json:"name"`
	ID          string  `json:"id"`
	Format      string  `json:"format"`
	Width       int     `json:"width"`
	Height      int     `json:"height"`
	Rate        string  `json:"rate"`
	Interlace   bool    `json:"interlace"`
	Segmented   bool    `json:"segmented"`
	Sampling    string  `json:"sampling"`
	Depth       int     `json:"depth"`
	Colorimetry string  `json:"colorimetry"`
	Transfer    string  `json:"transfer"`
	Range       string  `json:"range"`
	Legs        []Leg   `json:"legs"`
	Payload     string  `json:"payload"`
	Layout      string  `json:"layout"`
	Grains      int     `json:"grains"`
	RingBytes   int     `json:"ring_bytes"`
	Gbps        float64 `json:"gbps"`
	// Warnings include the media that were skipped.
	Warnings []string `json:"warnings"`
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

// Config is a whole config as it was understood.
type Config struct {
	Domain    string `json:"domain"`
	Ports     []Port `json:"ports"`
	Flows     []Flow `json:"flows"`
	RingBytes int    `json:"ring_bytes"`
	Memseg    struct {
		Limit    int `json:"limit"`
		Flows    int `json:"flows"`
		PerGrain int `json:"per_grain_would_need"`
	} `json:"memseg"`
	// Warnings name what cannot work, each with its fix.
	Warnings []string `json:"warnings"`
}

// Port is a port and the video that it would carry.
type Port struct {
	Name   string  `json:"name"`
	Device string  `json:"device"`
	Gbps   float64 `json:"gbps"`
}

var sdpLine = regexp.MustCompile(`(?m)^\s*[vm]=`)

// IsSDP tells an SDP from a config by its extension or, failing that, its text.
func IsSDP(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".sdp":
		return true
	case ".yaml", ".yml":
		return false
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return true // it can be read only once, and a config needs a directory for its paths
	}
	data, _ := textfile.Read(path) // whoever reads it next reports the error
	return sdpLine.MatchString(textfile.Decode(data))
}

// SDP describes a flow by itself, as it would be in a domain with no options.
func SDP(flow config.Flow) (Flow, error) {
	flow.Ports = []string{"first", "second"}[:len(flow.Stream.Legs)]
	plans, err := plan.All(&config.Config{Flows: []config.Flow{flow}}, new(grainpool.Domain), "")
	if err != nil {
		return Flow{}, err
	}
	plans[0].Ports = []string{"", ""}
	return describe(&plans[0]), nil
}

// File describes a config. It refuses more flows than could fit on any host.
func File(path string) (result Config, err error) {
	c, err := config.Load(path)
	if err != nil {
		return result, usage.Wrong(err)
	}
	domain, err := grainpool.OpenDomain(c.Domain)
	if err != nil {
		return result, err
	}
	plans, err := plan.All(c, domain, "")
	if err != nil {
		return result, err
	}
	if err := (memseg.Budget{Limit: dpdk.MemsegLimit, EAL: 1, Free: dpdk.MemsegLimit - 1}).Fits(len(plans)); err != nil {
		return result, usage.Wrong(err)
	}
	result.Domain, result.Flows, result.Memseg.Limit, result.Memseg.Flows = c.Domain, []Flow{}, dpdk.MemsegLimit, len(plans)
	result.Warnings = append([]string{}, plan.Warnings(c)...)
	gbps := map[string]float64{}
	for i := range plans {
		flow := describe(&plans[i])
		result.Flows = append(result.Flows, flow)
		result.RingBytes += flow.RingBytes
		result.Memseg.PerGrain += flow.Grains
		for _, leg := range flow.Legs {
			gbps[leg.Via] += flow.Gbps
		}
	}
	for _, port := range c.Ports {
		result.Ports = append(result.Ports, Port{port.Name, port.Device + port.Interface, gbps[port.Name]})
	}
	return result, nil
}

func describe(p *plan.Flow) Flow {
	f := p.Stream.Format
	flow := Flow{
		Name: p.Name, ID: p.Spec.ID.String(), Format: f.String(), Width: f.Width, Height: f.Height, Rate: f.Rate.String(),
		Interlace: f.Scan == st2110.Interlaced, Segmented: f.Scan == st2110.Segmented, Sampling: f.Sampling, Depth: f.Depth,
		Colorimetry: f.Colorimetry, Transfer: f.Transfer, Range: f.Range, Payload: p.Payload, Layout: string(p.Spec.Layout),
		Grains: p.Spec.Grains, RingBytes: p.Spec.RingSize(), Gbps: p.BitRate() / 1e9, Warnings: p.Doubts(),
	}
	for i, l := range p.Stream.Legs {
		flow.Legs = append(flow.Legs, Leg{l.Destination.Addr().String(), l.Destination.Port(), alarm.Sources(p, i), l.PayloadType, l.ClockOffset, p.Ports[i]})
	}
	return flow
}
