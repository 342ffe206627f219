package grainpool

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/textfile"
)

// Description is what a flow's flow_def.json says, whoever wrote it.
type Description struct {
	ID    uuid.UUID
	Label string
	// Video has only MediaType for an audio flow. For a data flow it also has FrameRate and Interlaced.
	Video Video
	// Audio has Channels only for an audio flow. A definition does not give its Length.
	Audio     Audio
	GroupHint string
	// Version is the format version of a flow that this package made. It is empty for any other.
	Version string
	Owner   string
}

// description is the spec as it would be read back, with the defaults for what it leaves out.
func (s Spec) description() Description {
	description, _ := parseDescription(s.Definition()) // we wrote it
	return description
}

func readDescription(flowDir string) (Description, error) {
	path := filepath.Join(flowDir, definitionFile)
	text, err := textfile.Read(path)
	if err != nil {
		return Description{}, err
	}
	description, err := parseDescription(text)
	if err != nil {
		return description, fmt.Errorf("%s: %w", path, err)
	}
	return description, nil
}

func parseDescription(text []byte) (Description, error) {
	decoded := textfile.Decode(text)
	var common commonKeys
	if err := decodeJSON(decoded, &common); err != nil {
		return Description{}, fmt.Errorf("not an NMOS flow definition: %w", err)
	}
	d := Description{
		Label:   common.Label,
		Version: strings.Join(common.Tags[tagVersion], ""),
		Owner:   strings.Join(common.Tags[tagOwner], ""),
	}
	if hints := common.Tags[tagGroupHint]; len(hints) > 0 {
		d.GroupHint = hints[0]
	}
	var err error
	switch {
	case common.Format == formatPrefix+formatAudio.String():
		d.Audio, err = parseAudio(decoded)
	case common.MediaType == MediaData:
		d.Video, err = parseData(decoded)
	default:
		d.Video, err = parseVideo(decoded)
	}
	if err != nil {
		return Description{}, fmt.Errorf("not an NMOS flow definition: %w", err)
	}
	d.Video.MediaType = common.MediaType
	if d.ID, err = uuid.Parse(common.ID); err != nil {
		return Description{}, fmt.Errorf("its id %s is not a UUID", textfile.Excerpt(common.ID))
	}
	return d, nil
}

func parseVideo(text string) (Video, error) {
	d := videoDefinition{GrainRate: fraction{Den: 1}, Sampling: "YCbCr-4:2:2", Depth: 10}
	err := decodeJSON(text, &d)
	return Video{
		Width: d.Width, Height: d.Height, FrameRate: Rate(d.GrainRate),
		Interlaced: d.InterlaceMode == "interlaced_tff" || d.InterlaceMode == "interlaced_bff",
		Sampling:   d.Sampling, Depth: d.Depth, Float: d.Float,
		Colorspace: d.Colorspace, Transfer: d.Transfer, Range: d.Range,
	}, err
}

// parseAudio leaves SampleRate at 0 unless the rate is a whole number.
func parseAudio(text string) (Audio, error) {
	d := audioDefinition{SampleRate: fraction{Den: 1}, Channels: 1}
	err := decodeJSON(text, &d)
	audio := Audio{Channels: d.Channels, ChannelOrder: strings.Join(d.Tags[tagChannelOrder], "")}
	if rate := Rate(d.SampleRate); rate.valid() && rate.Num%rate.Den == 0 {
		audio.SampleRate = int(rate.Num / rate.Den)
	}
	return audio, err
}

func parseData(text string) (Video, error) {
	d := dataDefinition{GrainRate: fraction{Den: 1}}
	err := decodeJSON(text, &d)
	video := Video{FrameRate: Rate(d.GrainRate), Interlaced: slices.Contains(d.Tags[tagGrain], "field")}
	switch {
	case !video.Interlaced:
	case video.FrameRate.Num%2 == 0:
		video.FrameRate.Num /= 2
	default:
		video.FrameRate.Den *= 2
	}
	return video, err
}
