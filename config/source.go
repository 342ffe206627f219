package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

var mediaNamed = map[string]sdp.Media{"video": sdp.Video, "audio": sdp.Audio, "data": sdp.Data}

// Carries is the flow's media. It is known for a flow that awaits its first source too.
func (f Flow) Carries() sdp.Media {
	if f.Stream != nil {
		return f.Stream.Media
	}
	return mediaNamed[f.Media]
}

// WithSDP returns the flow with the source that another SDP describes, on the ports that the flow names.
// It keeps its media, and its section unless the SDP has just one stream of that media.
// With the option format or id, a source that needs another ring is refused.
func (f Flow) WithSDP(text []byte) (Flow, error) {
	ring := f.Stream
	if err := f.readSDP(text, sdp.Choice{Media: f.Carries(), Section: f.Section, OrOnly: true}); err != nil {
		return Flow{}, err
	}
	if err := f.checkTimed(); err != nil {
		return Flow{}, err
	}
	if ring != nil && (f.HasFormat() || f.ID != uuid.Nil) {
		if err := f.checkFits(ring); err != nil {
			return Flow{}, err
		}
	}
	f.assignPorts()
	return f, nil
}

// HasFormat reports whether the option format fixes the flow's ring. One that is for another media does not.
func (f Flow) HasFormat() bool {
	return f.Format != "" && spelling.IsAudio(f.Format) == (f.Carries() == sdp.Audio)
}

// readSDP gives the flow a stream that agrees with its options.
func (f *Flow) readSDP(text []byte, choice sdp.Choice) (err error) {
	if f.Stream, err = sdp.Select(text, choice, sdp.Options{Rate: f.Rate}); err != nil {
		return err
	}
	ring, err := f.ringByOptions(*f.Stream)
	if err != nil {
		return err
	}
	if ring.Media == sdp.Data {
		retime(f.Stream, ring.Format)
		return nil
	}
	return f.checkFits(ring)
}

// withoutSource gives the flow the stream that its format describes, which has no legs.
func (f *Flow) withoutSource() (err error) {
	usual := st2110.Format{
		Sampling: "YCbCr-4:2:2", Depth: 10,
		Colorimetry: spelling.Colorimetries[0], Transfer: spelling.Transfers[0], Range: spelling.Ranges[0],
	}
	stream := sdp.Stream{Media: f.Carries()}
	if stream.Media == sdp.Video {
		stream.Format = usual
	}
	f.Stream, err = f.ringByOptions(stream)
	return err
}

// ringByOptions returns a stream with all that the flow's options say of its format.
func (f *Flow) ringByOptions(stream sdp.Stream) (*sdp.Stream, error) {
	var err error
	var stated st2110.Format
	if f.HasFormat() && stream.Media != sdp.Audio {
		stated, err = spelling.Video(f.Format)
	}
	switch format := &stream.Format; stream.Media {
	case sdp.Audio:
		if f.HasFormat() {
			stream.Audio, err = spelling.Audio(f.Format)
		}
	case sdp.Data:
		*format = cmp.Or(timing(stated), f.groupTiming, *format)
	case sdp.Video:
		if f.HasFormat() {
			format.Width = stated.Width
			format.Height = stated.Height
			format.Rate = stated.Rate
			format.Scan = stated.Scan
		}
		format.Colorimetry = cmp.Or(f.Colorimetry, format.Colorimetry)
		format.Transfer = cmp.Or(f.Transfer, format.Transfer)
		format.Range = cmp.Or(f.Range, format.Range)
	}
	return &stream, err
}

// stored is the format of the flow's grains, which is all that its id and its ring depend on.
func (f Flow) stored(format st2110.Format) st2110.Format {
	if format.Scan == st2110.Segmented {
		format.Scan = st2110.Progressive
	}
	if f.HasFormat() && f.Payload != "raw" && format.Depth == 8 {
		format.Depth = 10 // as v210 has it
	}
	return format
}

// checkFits names each way in which the flow's stream needs another ring than the one described.
func (f Flow) checkFits(ring *sdp.Stream) error {
	var differences []string
	compare := func(what string, source, ring any) {
		if source != ring {
			differences = append(differences, fmt.Sprintf("its %s is %v, not %v", what, source, ring))
		}
	}
	source := f.stored(f.Stream.Format)
	held := f.stored(ring.Format)
	compare("size", sizeOf(source), sizeOf(held))
	compare("frame rate", source.Rate, held.Rate)
	compare("scan", scanOf(source), scanOf(held))
	compare("sampling", source.Sampling, held.Sampling)
	compare("depth", depthOf(source), depthOf(held))
	compare("colorimetry", source.Colorimetry, held.Colorimetry)
	compare("transfer", source.Transfer, held.Transfer)
	compare("range", source.Range, held.Range)
	compare("sample rate", f.Stream.Audio.SampleRate, ring.Audio.SampleRate)
	compare("count of channels", f.Stream.Audio.Channels, ring.Audio.Channels)
	if len(differences) == 0 {
		return nil
	}
	return fmt.Errorf("the source needs another ring than the flow's format allows: %s; choose a source that fits, or change the flow's config",
		textfile.Printable(strings.Join(differences, ", and ")))
}

func sizeOf(format st2110.Format) string { return fmt.Sprintf("%dx%d", format.Width, format.Height) }

func scanOf(format st2110.Format) string {
	if format.Scan == st2110.Interlaced {
		return "interlaced"
	}
	return "progressive"
}

func depthOf(format st2110.Format) string {
	if format.Float {
		return fmt.Sprintf("%df", format.Depth)
	}
	return fmt.Sprint(format.Depth)
}
