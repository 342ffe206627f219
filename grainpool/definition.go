package grainpool

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

const (
	tagGroupHint    = "urn:x-nmos:tag:grouphint/v1.0"
	tagVersion      = "urn:x-ingestd:tag:format-version"
	tagOwner        = "urn:x-ingestd:tag:owner"
	tagChannelOrder = "urn:x-ingestd:tag:channel-order"
	// tagGrain says "field" in a data flow that has a grain for each field. MXL has no word for that.
	tagGrain = "urn:x-ingestd:tag:grain"
	// formatVersion changes when a release could not take over an earlier one's files.
	formatVersion = "1"

	formatPrefix = "urn:x-nmos:format:"
)

// commonKeys start every flow_def.json.
type commonKeys struct {
	ID          string              `json:"id"`
	Label       string              `json:"label"`
	Description string              `json:"description"`
	Parents     []string            `json:"parents"`
	Format      string              `json:"format"`
	MediaType   string              `json:"media_type"`
	Tags        map[string][]string `json:"tags"`
}

type videoDefinition struct {
	commonKeys
	GrainRate     fraction    `json:"grain_rate"`
	Width         int         `json:"frame_width"`
	Height        int         `json:"frame_height"`
	InterlaceMode string      `json:"interlace_mode"`
	Colorspace    string      `json:"colorspace"`
	Transfer      string      `json:"transfer_characteristic,omitempty"`
	Range         string      `json:"range,omitempty"`
	Sampling      string      `json:"sampling,omitempty"`
	Depth         int         `json:"depth,omitempty"`
	Float         bool        `json:"float,omitempty"`
	Components    []component `json:"components"`
}

type audioDefinition struct {
	commonKeys
	SampleRate fraction `json:"sample_rate"`
	Channels   int      `json:"channel_count"`
	Depth      int      `json:"bit_depth"`
}

type dataDefinition struct {
	commonKeys
	GrainRate fraction `json:"grain_rate"`
}

type fraction struct {
	Num int64 `json:"numerator"`
	Den int64 `json:"denominator"`
}

type component struct {
	Name   string `json:"name"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Depth  int    `json:"bit_depth"`
}

// Definition is the flow's flow_def.json.
func (s Spec) Definition() []byte {
	var definition any
	switch s.format() {
	case formatAudio:
		definition = s.audioDefinition()
	case formatData:
		definition = s.dataDefinition()
	default:
		definition = s.videoDefinition()
	}
	text, _ := json.MarshalIndent(definition, "", "  ") // strings and numbers always encode
	return append(text, '\n')
}

func (s Spec) commonKeys(role, mediaType string) commonKeys {
	group := strings.ReplaceAll(s.Label, ":", "_") // a colon would end the group's name
	return commonKeys{
		ID: s.ID.String(), Label: s.Label, Description: s.Label, Parents: []string{},
		Format: formatPrefix + s.format().String(), MediaType: mediaType,
		Tags: map[string][]string{
			tagGroupHint: {cmp.Or(s.GroupHint, group+":"+role)},
			tagVersion:   {formatVersion},
			tagOwner:     {s.Owner},
		},
	}
}

func (s Spec) videoDefinition() videoDefinition {
	v := s.Video
	d := videoDefinition{
		commonKeys: s.commonKeys("Video", v.MediaType),
		GrainRate:  fraction(v.FrameRate), Width: v.Width, Height: v.Height, InterlaceMode: "progressive",
		Colorspace: v.Colorspace, Transfer: v.Transfer, Range: v.Range,
		Sampling: v.Sampling, Depth: v.Depth, Float: v.Float, Components: v.components(),
	}
	if v.Interlaced {
		d.InterlaceMode = "interlaced_tff"
	}
	return d
}

func (s Spec) audioDefinition() audioDefinition {
	d := audioDefinition{
		commonKeys: s.commonKeys("Audio", MediaAudio),
		SampleRate: fraction(s.Audio.rate()), Channels: s.Audio.Channels, Depth: 8 * sampleSize,
	}
	if s.Audio.ChannelOrder != "" {
		d.Tags[tagChannelOrder] = []string{s.Audio.ChannelOrder}
	}
	return d
}

// dataDefinition has the rate of fields, since MXL doubles only a video flow's rate.
func (s Spec) dataDefinition() dataDefinition {
	d := dataDefinition{commonKeys: s.commonKeys("Data", MediaData), GrainRate: fraction(s.Video.GrainRate())}
	if s.Video.Interlaced {
		d.Tags[tagGrain] = []string{"field"}
	}
	return d
}

func (v Video) components() []component {
	system, ratio, _ := strings.Cut(v.Sampling, "-")
	names := map[string][]string{"RGB": {"R", "G", "B"}, "XYZ": {"X", "Y", "Z"}, "KEY": {"A"}, "ICtCp": {"I", "Ct", "Cp"}}[system]
	if names == nil {
		names = []string{"Y", "Cb", "Cr"}
	}
	var components []component
	for i, name := range names {
		c := component{name, v.Width, v.Height, v.Depth}
		if i > 0 && (ratio == "4:2:2" || ratio == "4:2:0") {
			c.Width /= 2
		}
		if i > 0 && ratio == "4:2:0" {
			c.Height /= 2
		}
		components = append(components, c)
	}
	return components
}

// Retag gives a published flow another Spec.GroupHint and Audio.ChannelOrder. Its readers go on.
// It uses the file system, and may be called beside the goroutine that writes.
func (w *Writer) Retag(groupHint, channelOrder string) error {
	if !w.stillHas(".") {
		return ErrGone
	}
	spec := w.spec
	spec.GroupHint = groupHint
	spec.Audio.ChannelOrder = channelOrder
	return w.domain.redefine(spec)
}

// redefine rewrites a flow's definition if it says something else than the spec.
func (d *Domain) redefine(spec Spec) error {
	dir := d.FlowDir(spec.ID)
	old, err := readDescription(dir)
	if err != nil || old == spec.description() {
		return err
	}
	return d.replaceFile(filepath.Join(dir, definitionFile), spec.Definition())
}

// replaceFile lets nobody see half of a file.
func (d *Domain) replaceFile(path string, text []byte) error {
	return d.withScratch(func(draft string) error {
		if err := os.WriteFile(draft, text, 0o666); err != nil {
			return err
		}
		return os.Rename(draft, path)
	})
}
