package connection

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
)

// auto leaves a parameter to the node. It stays in /staged, and is resolved in /active.
const auto = "auto"

// parameters are the transport parameters of one leg. A value is a string, an int, a bool or nil.
type parameters map[string]any

// settings are what /staged or /active holds. Their legs are never changed in place.
type settings struct {
	// peer is the id of a receiver's sender, or of a sender's receiver.
	peer       string
	enabled    bool
	sdp        string
	legs       []parameters
	activation activation
}

type activation struct {
	mode, requested string
	// time is when it happened or will happen, and 0 if there is none.
	time tai.Time
}

func (a activation) scheduled() bool { return a.mode == absolute || a.mode == relative }

// constraints has the only value that a parameter can have, for each parameter of a leg that has but one.
type constraints map[string]string

// merge lays a patch over the settings, all but its activation. fromFile has the legs of its SDP, if it has one.
func (s settings) merge(p patch, fromFile []parameters) (settings, error) {
	if p.legs != nil && len(p.legs) != len(s.legs) {
		return s, fmt.Errorf("the length of transport_params is %d, and must be %d: one object for each leg of /constraints", len(p.legs), len(s.legs))
	}
	if p.peer != nil {
		s.peer = *p.peer
	}
	if p.enabled != nil {
		s.enabled = *p.enabled
	}
	if p.sdp != nil {
		s.sdp = *p.sdp
	}
	s.legs = slices.Clone(s.legs)
	for i := range s.legs {
		s.legs[i] = maps.Clone(s.legs[i])
		if fromFile != nil {
			maps.Copy(s.legs[i], fromFile[i])
		}
		if p.legs != nil {
			maps.Copy(s.legs[i], p.legs[i])
		}
	}
	return s, nil
}

// checkChanges holds the parameters that differ from the old ones to the constraints.
func (s settings) checkChanges(old settings, legs []constraints) error {
	for i, leg := range legs {
		for _, name := range slices.Sorted(maps.Keys(leg)) {
			if value := s.legs[i][name]; !slices.Contains([]any{nil, auto, leg[name], old.legs[i][name]}, value) {
				return fmt.Errorf("leg %d: %s is %v, and can only be %s or %s", i+1, name, value, leg[name], auto)
			}
		}
	}
	return nil
}

// render is the body of /staged or /active.
func (f form) render(s settings) map[string]any {
	var when any
	if s.activation.time != 0 {
		when = s.activation.time.String()
	}
	body := map[string]any{
		f.peerKey:          resource.Nullable(s.peer),
		"master_enable":    s.enabled,
		"transport_params": s.legs,
		"activation": map[string]any{
			"mode":            resource.Nullable(s.activation.mode),
			"requested_time":  resource.Nullable(s.activation.requested),
			"activation_time": when,
		},
	}
	if f.hasFile {
		file := map[string]any{"data": nil, "type": nil}
		if s.sdp != "" {
			file = map[string]any{"data": s.sdp, "type": sdpType}
		}
		body["transport_file"] = file
	}
	return body
}

// renderConstraints is the body of /constraints, which names every parameter.
func (f form) renderConstraints(legs []constraints) []map[string]any {
	var body []map[string]any
	for _, leg := range legs {
		entry := map[string]any{}
		for name := range f.parameters {
			entry[name] = struct{}{}
		}
		for name, only := range leg {
			entry[name] = map[string]any{"enum": []string{only}}
		}
		body = append(body, entry)
	}
	return body
}
