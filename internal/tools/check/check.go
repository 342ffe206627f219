// Package check says what a config or an SDP means and what it would cost. It opens no device.
package check

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/memseg"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Config is a whole config as it was understood.
type Config struct {
	Domain    string     `json:"domain"`
	Ports     []Port     `json:"ports"`
	Flows     []Flow     `json:"flows"`
	Awaiting  []Awaiting `json:"awaiting"`
	RingBytes int        `json:"ring_bytes"`
	Memseg    struct {
		Limit    int `json:"limit"`
		Flows    int `json:"flows"`
		PerGrain int `json:"per_grain_would_need"`
	} `json:"memseg"`
	// Warnings name what cannot work, each with its fix.
	Warnings []string `json:"warnings"`
}

// Awaiting is a flow with neither sdp nor format. It has no id and no ring until it gets a source.
type Awaiting struct {
	Name  string `json:"name"`
	Media string `json:"media"`
	Group string `json:"group"`
}

// Port is a port and the media that it would carry.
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
	result = Config{Domain: c.Domain, Flows: []Flow{}, Awaiting: []Awaiting{}, Warnings: append([]string{}, plan.Warnings(c)...)}
	result.Memseg.Limit = dpdk.MemsegLimit
	gbps := map[string]float64{}
	for i := range plans {
		flow := describe(&plans[i])
		result.Flows = append(result.Flows, flow)
		result.RingBytes += flow.RingBytes
		if flow.Picture != nil {
			result.Memseg.Flows++
			result.Memseg.PerGrain += flow.Grains
		}
		for _, leg := range flow.Legs {
			gbps[leg.Via] += flow.Gbps
		}
		if len(flow.Legs) == 0 {
			for _, port := range plans[i].NamedPorts {
				gbps[port] += flow.Gbps // once it is connected
			}
		}
	}
	if err := (memseg.Budget{Limit: dpdk.MemsegLimit, EAL: 1, Free: dpdk.MemsegLimit - 1}).Fits(result.Memseg.Flows); err != nil {
		return Config{}, usage.Wrong(err)
	}
	videos := result.Memseg.Flows
	for _, flow := range c.Awaiting {
		result.Awaiting = append(result.Awaiting, Awaiting{flow.Name, flow.Carries().String(), flow.GroupName()})
		if flow.Carries() == sdp.Video {
			videos++
		}
	}
	if most := dpdk.MemsegLimit - 1; videos > most {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"there are %d flows of video, and at most %d can have a ring: move some to a second ingestd", videos, most))
	}
	for _, port := range c.Ports {
		result.Ports = append(result.Ports, Port{port.Name, port.Device + port.Interface, gbps[port.Name]})
	}
	return result, nil
}
