package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// maxFlows is for all media together. Video has a lower limit of its own, in DPDK's memseg lists.
const maxFlows = 512

// entry is one item of a config's flows while they are read.
type entry struct {
	Flow
	node *yaml.Node
	// given has the value of each option that the flow sets.
	given map[string]*yaml.Node
	// failure is why the flow cannot be received, though the config's own text is sound.
	failure error
}

// fail notes an error, if there is one, with its line.
func (e *entry) fail(err error) {
	if err != nil && !errors.As(err, &placedError{}) {
		err = errorAt(e.node, "flow %q: %w", e.Name, err)
	}
	e.failure = err
}

// readFlows sorts the items of flows into Flows and Awaiting. With partly, one that fails goes into Failed.
func (c *Config) readFlows(nodes []*yaml.Node, dir string, partly bool) error {
	if len(nodes) > maxFlows {
		return errorAt(nodes[maxFlows], "there are %d flows, and the limit is %d: share them among several daemons", len(nodes), maxFlows)
	}
	entries := make([]entry, len(nodes))
	for i, node := range nodes {
		entries[i].node = node
		if err := c.readFlow(&entries[i], dir); err != nil {
			return err
		}
		if failure := entries[i].failure; failure != nil && !partly {
			return failure
		}
	}
	followGroups(entries)
	for position, e := range entries {
		switch {
		case e.failure != nil && !partly:
			return e.failure
		case e.failure != nil:
			c.Failed = append(c.Failed, FailedFlow{Name: e.Name, ID: e.ID, Position: position, Err: e.failure})
		case e.Stream == nil:
			c.Awaiting = append(c.Awaiting, AwaitingFlow{e.Flow, position})
		default:
			c.Flows = append(c.Flows, e.Flow)
		}
	}
	return checkEntriesDistinct(entries)
}

// readFlow returns an error only for a fault in the config's own text.
func (c *Config) readFlow(e *entry, dir string) error {
	if err := c.readKeys(e, dir); err != nil {
		return err
	}
	switch {
	case e.Name == "" || e.SDP == "" && e.Format == "" && c.NMOS == nil:
		return errorAt(e.node, "a flow needs a name and an sdp file, or a format in place of the file")
	case e.SDP == "" && e.Format == "" && e.ID != uuid.Nil:
		return errorAt(e.node, "flow %q has an id and no sdp, so it needs a format: an id stands for one ring", e.Name)
	}
	if e.SDP == "" || e.Media != "" {
		if err := e.checkOptionsFit(); err != nil {
			return err
		}
	}
	e.fail(c.loadSource(e))
	return nil
}

func (c *Config) readKeys(e *entry, dir string) error {
	e.Options = DefaultOptions()
	e.given = map[string]*yaml.Node{}
	readers := map[string]reader{
		"name": scalar(name(&e.Name)),
		"sdp":  scalar(pathIn(dir, &e.SDP)),
		"ports": list(scalar(func(text string) error {
			e.NamedPorts = append(e.NamedPorts, text)
			return c.checkPortName(text)
		})),
		"replicate": list(func(node *yaml.Node) error {
			replica, err := readReplica(node, dir)
			e.Replicate = append(e.Replicate, replica)
			return err
		}),
	}
	for key, set := range e.setters() {
		readers[key] = func(node *yaml.Node) error {
			e.given[key] = node
			return scalar(set)(node)
		}
	}
	err := mapping(e.node, "a flow", readers)
	e.MaxSkewSet = e.given["max_skew"] != nil
	return err
}

func (c *Config) loadSource(e *entry) (err error) {
	switch {
	case e.SDP != "":
		err = e.loadSDP()
	case e.Format != "":
		err = e.withoutSource()
	}
	if err == nil {
		err = e.checkOptionsFit() // only the SDP may have shown the media
	}
	if err == nil {
		err = c.namePorts(&e.Flow)
	}
	if err == nil && e.Stream != nil {
		e.assignPorts()
	}
	return err
}

// onlyFor has the options that do not fit every media, each with those that it fits.
var onlyFor = []struct {
	keys  []string
	media []sdp.Media
}{
	{[]string{"payload", "slice_rows", "zero_copy", "max_conceal", "hugepages", "colorimetry", "transfer", "range"}, []sdp.Media{sdp.Video}},
	{[]string{"grains", "layout", "rate", "on_loss"}, []sdp.Media{sdp.Video, sdp.Data}},
}

func (e *entry) checkOptionsFit() error {
	media := e.Carries()
	for _, options := range onlyFor {
		for _, key := range options.keys {
			if node := e.given[key]; node != nil && !slices.Contains(options.media, media) {
				return errorAt(node, "%s does not fit %s: remove it from flow %q", key, media, e.Name)
			}
		}
	}
	if e.Format == "" || e.HasFormat() {
		return nil
	}
	fix := "write it like 1080p50, or add \"media: audio\""
	if media == sdp.Audio {
		fix = "write it like 48000/8, or correct media"
	}
	return errorAt(e.given["format"], "format %s does not fit the %s of flow %q: %s", textfile.Excerpt(e.Format), media, e.Name, fix)
}

// followGroups gives each data flow the rate and scan of its group's video, wherever that stands.
func followGroups(entries []entry) {
	var sound []Flow
	var doubtful []entry
	for _, e := range entries {
		switch {
		case e.failure == nil:
			sound = append(sound, e.Flow)
		case e.Carries() == sdp.Video:
			doubtful = append(doubtful, e)
		}
	}
	for i := range entries {
		e := &entries[i]
		if e.failure != nil || e.Carries() != sdp.Data || e.HasFormat() {
			continue
		}
		// To go on without the video could make a ring of frames for what are fields.
		video := slices.IndexFunc(doubtful, func(other entry) bool { return other.GroupName() == e.GroupName() })
		if video >= 0 && len(e.groupVideos(sound)) == 0 {
			e.fail(fmt.Errorf("it takes its rate from the video of its group, and flow %q has failed: correct that flow", doubtful[video].Name))
			continue
		}
		flow, err := e.AmongFlows(sound)
		e.Flow = flow
		e.fail(err)
	}
}

// checkEntriesDistinct blames a flow without a ring, if one of the two has none.
func checkEntriesDistinct(entries []entry) error {
	var whole, others []entry
	var flows []Flow
	names := map[string]bool{}
	for _, e := range entries {
		if e.failure != nil || e.Stream == nil {
			others = append(others, e)
			continue
		}
		whole = append(whole, e)
		flows = append(flows, e.Flow)
		names[e.Name] = true
	}
	if at, err := firstClash(flows); err != nil {
		return errorAt(whole[at].node, "%w", err)
	}
	for _, e := range others {
		if names[e.Name] {
			return errorAt(e.node, "%w", errSameName(e.Name))
		}
		names[e.Name] = true
	}
	return nil
}
