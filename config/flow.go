package config

import (
	"fmt"
	"strconv"
	"strings"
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

// Flow is one stream to receive.
type Flow struct {
	Name string
	// SDP is the path of the flow's SDP file, or is empty if it has none.
	SDP string
	// Stream has no legs if the flow has only a format.
	Stream *sdp.Stream
	// Ports names the port of each leg.
	Ports []string
	// Replicate lists the hosts that get a copy.
	Replicate []Replica
	Options

	// SDPText is what the SDP file held, in UTF-8. WithSDP leaves it alone.
	SDPText string
	// NamedPorts are the one or two ports that the config gives the flow, however many legs it has now.
	NamedPorts []string
	// MaxSkewSet says that MaxSkew was asked for, and is not just the default, which differs for audio.
	MaxSkewSet bool

	// groupTiming is the rate and scan of the video in a data flow's group, if there is one.
	groupTiming st2110.Format
}

// AwaitingFlow has no Stream, and so no id and no ring, until WithSDP gives it a source.
type AwaitingFlow struct {
	Flow
	// Position is its place among all the config's flows, from 0.
	Position int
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

// LoadFlow reads an SDP file and returns its flow, without ports. It ignores options that do not fit the flow's media.
// A data flow may have no rate until AmongFlows gives it one.
func LoadFlow(name, sdpPath string, options Options) (Flow, error) {
	flow := Flow{Name: name, SDP: sdpPath, Options: options}
	if err := flow.loadSDP(); err != nil {
		return Flow{}, err
	}
	if err := checkName(name); err != nil {
		return Flow{}, err
	}
	return flow, nil
}

func (f *Flow) loadSDP() error {
	data, err := readFile(f.SDP)
	if err != nil {
		return err
	}
	if err := f.readSDP(data, sdp.Choice{Media: f.Carries(), AnyMedia: f.Media == "", Section: f.Section}); err != nil {
		return fmt.Errorf("%s: %w", f.SDP, err)
	}
	f.SDPText = textfile.Decode(data)
	return nil
}

func name(target *string) setter {
	return func(text string) error {
		*target = text
		return checkName(text)
	}
}

func checkName(name string) error {
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || textfile.Printable(name) != name {
		return fmt.Errorf("%s cannot be a name: use 1 to %d characters, and no control characters", textfile.Excerpt(name), maxNameLength)
	}
	return nil
}

// FlowID is the id option, or else a UUIDv5 of the name and format. Addresses play
// no part, and nor does audio's encoding, so a new source of the same format keeps its ring.
func (f Flow) FlowID() uuid.UUID {
	if f.ID != uuid.Nil || f.Stream == nil {
		return f.ID
	}
	format := f.stored(f.Stream.Format)
	var fields []string
	switch f.Stream.Media {
	case sdp.Video:
		fields = []string{f.Name, sizeOf(format), format.Rate.String(), scanOf(format), format.Sampling, depthOf(format), f.Payload}
	case sdp.Audio:
		fields = []string{f.Name, "audio", strconv.Itoa(f.Stream.Audio.SampleRate), strconv.Itoa(f.Stream.Audio.Channels)}
	case sdp.Data:
		fields = []string{f.Name, "data", format.Rate.String(), scanOf(format)}
	}
	return uuid.NewSHA1(idNamespace, []byte(strings.Join(fields, "\n")))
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

func errSameName(name string) error {
	return fmt.Errorf("two flows have the name %q: give each its own", name)
}
