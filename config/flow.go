package config

import (
	"fmt"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const maxNameLength = 200

// idNamespace is the UUIDv5 namespace of flow ids. It can never change.
var idNamespace = uuid.MustParse("6f1d3c52-8a47-4b0e-9d21-2110a5e0c7b3")

// readFile is a variable so that the fuzzer opens only files of its own.
var readFile = textfile.Read

// Flow is one video stream to receive.
type Flow struct {
	Name string
	// SDP is the path of the file that Stream was read from.
	SDP    string
	Stream *sdp.Stream
	// Ports names the port of each leg.
	Ports []string
	// Replicate lists the hosts that get a copy.
	Replicate []Replica
	Options
}

// FailedFlow is a flow of a config that cannot be received as it stands.
type FailedFlow struct {
	Name string
	// ID is the id option, if there is one.
	ID uuid.UUID
	// Position is its place among all the config's flows, from 0.
	Position int
	Err      error
}

// LoadFlow reads an SDP file and returns its flow, without ports.
func LoadFlow(name, sdpPath string, options Options) (Flow, error) {
	data, err := readFile(sdpPath)
	if err != nil {
		return Flow{}, err
	}
	stream, err := sdp.Parse(data, sdp.Options{Rate: options.Rate})
	if err != nil {
		return Flow{}, fmt.Errorf("%s: %w", sdpPath, err)
	}
	if err := checkName(name); err != nil {
		return Flow{}, err
	}
	return Flow{Name: name, SDP: sdpPath, Stream: stream, Options: options}, nil
}

func checkName(name string) error {
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || textfile.Printable(name) != name {
		return fmt.Errorf("%s cannot be a name: use 1 to %d characters, and no control characters", textfile.Excerpt(name), maxNameLength)
	}
	return nil
}

// FlowID is the id option, or else a UUIDv5 of the name and format. Addresses play
// no part, so a new source of the same format keeps its ring.
func (f Flow) FlowID() uuid.UUID {
	if f.ID != uuid.Nil {
		return f.ID
	}
	format, scan, depth := f.Stream.Format, "progressive", ""
	if format.Scan == st2110.Interlaced {
		scan = "interlaced"
	}
	if format.Float {
		depth = "f"
	}
	return uuid.NewSHA1(idNamespace, fmt.Appendf(nil, "%s\n%dx%d\n%s\n%s\n%s\n%d%s\n%s",
		f.Name, format.Width, format.Height, format.Rate, scan, format.Sampling, format.Depth, depth, f.Payload))
}

// CheckDistinct refuses flows that share a name or an id.
func CheckDistinct(flows []Flow) error {
	_, err := firstClash(flows)
	return err
}

// firstClash finds the first flow that has the name or id of an earlier one.
func firstClash(flows []Flow) (int, error) {
	names, ids := map[string]bool{}, map[uuid.UUID]string{}
	for i, flow := range flows {
		if names[flow.Name] {
			return i, errSameName(flow.Name)
		}
		id := flow.FlowID()
		if other, taken := ids[id]; taken {
			return i, fmt.Errorf("the flows %q and %q have the same id, %s: give each its own, or leave the id out", other, flow.Name, id)
		}
		names[flow.Name], ids[id] = true, flow.Name
	}
	return 0, nil
}

// firstFailedClash finds the position of the first failed flow that has the name of another flow.
func (c *Config) firstFailedClash() (int, error) {
	names := map[string]bool{}
	for _, flow := range c.Flows {
		names[flow.Name] = true
	}
	for _, failed := range c.Failed {
		if names[failed.Name] {
			return failed.Position, errSameName(failed.Name)
		}
		names[failed.Name] = true
	}
	return 0, nil
}

func errSameName(name string) error {
	return fmt.Errorf("two flows have the name %q: give each its own", name)
}
