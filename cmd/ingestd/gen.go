package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func init() { register(newGenCommand) }

// generation is what the flags of gen say.
type generation struct {
	sender.Recipe
	output, sdpPath string
	force           bool
	media           []sdp.Media
	audio           st2110.AudioFormat
	encoding        st2110.Encoding
	hasVideoFormat  bool
	legs            int
}

// generated is the report of gen.
type generated struct {
	Capture string `json:"capture"`
	SDP     string `json:"sdp"`
	// SDPs has one for each media, and SDP is the first of them.
	SDPs []string `json:"sdps"`
	sender.Tally
}

func newGenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "gen -o FILE.pcap",
		Short: "Write a test capture and its SDP",
		Long: `Write a capture of moving colour bars, tones or time code, with an SDP for each.
The same flags always give the same bytes.`,
		Example: `  ingestd gen -o bars.pcap
  ingestd gen -o rough.pcap --legs 2 --skew 20ms --loss 1% --reorder 5%
  ingestd gen -o bursts.pcap --pacing wide
  ingestd gen -o tones.pcap --format 48000/8 --packet-time 125us
  ingestd gen -o camera.pcap --media video,audio,data --format 1080i50`,
		Args: cobra.NoArgs,
	}
	g := &generation{Recipe: sender.Recipe{Start: time.Unix(1_800_000_000, 0)}}
	g.addFlags(command)
	asJSON := addJSON(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if g.Skew != 0 && !command.Flags().Changed("legs") {
			g.legs = 2
		}
		if err := g.describe(); err != nil {
			return usage.Wrong(err)
		}
		result, err := g.write(command.Context())
		if err != nil {
			return err
		}
		return report(*asJSON, result, func(out io.Writer) { g.print(out, result) })
	}
	return command
}

func (g *generation) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&g.output, "output", "o", "test.pcap", "the capture `FILE` to write")
	flags.StringVar(&g.sdpPath, "sdp", "", "the SDP `FILE` to write (default: beside the capture); further media add -audio and -data to its name")
	flags.BoolVar(&g.force, "force", false, "replace files that exist")
	addChecked(command, "media", "LIST", "", "any of video, audio and data, with commas (default: what --format describes)", g.setMedia,
		"video", "audio", "data", "video,audio,data")
	addChecked(command, "format", "FORMAT", "1080p59.94", "like 720p50, 1080i59.94 or 640x360p25, or for audio like 48000/8; repeat it to give both", g.setFormat,
		append(usualFormats, "48000/2", "48000/8")...)
	addChecked(command, "encoding", "NAME", "L24", "audio's: L16, L24 or AM824", g.setEncoding, "L16", "L24", "AM824")
	flags.DurationVar(&g.PacketTime, "packet-time", 0, "the sound in a packet (default: 1ms, or 125us for more channels than that fits)")
	addNumber(command, &g.Pictures, "pictures", 10, 1, 1_000_000, "how many frames, or fields of interlace; audio lasts as long")
	addNumber(command, &g.PacketSize, "packet-size", 1200, 5, sender.MaxPacketSize, "bytes of pixels in a packet")
	addChecked(command, "pacing", "NAME", status.Narrow, "video's, by ST 2110-21: narrow, narrow_linear, wide, or not_compliant with an SDP that says narrow", g.setPacing, pacings...)
	addNumber(command, &g.legs, "legs", 1, 1, 2, "2 for ST 2022-7")
	addChance(command, &g.Loss, "loss", "the share of packets that each leg loses, like 0.01 or 1%")
	addChance(command, &g.Reorder, "reorder", "the share of packets that are overtaken")
	addChance(command, &g.Duplicate, "duplicate", "the share of packets that come twice")
	flags.DurationVar(&g.Skew, "skew", 0, "how much later the second leg is")
	flags.Uint64Var(&g.Seed, "seed", 1, "the seed for loss, reordering and duplicates")
}

func (g *generation) setMedia(text string) error {
	all := []sdp.Media{sdp.Video, sdp.Audio, sdp.Data}
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		at := slices.IndexFunc(all, func(media sdp.Media) bool { return media.String() == strings.TrimSpace(name) })
		if at < 0 {
			return errors.New("give any of video, audio and data, with commas between them")
		}
		g.media = append(g.media, all[at])
	}
	slices.Sort(g.media)
	g.media = slices.Compact(g.media)
	return nil
}

func (g *generation) setFormat(text string) (err error) {
	if spelling.IsAudio(text) {
		g.audio, err = spelling.Audio(text)
		return err
	}
	g.hasVideoFormat = g.Timing != (st2110.Format{}) // the first call sets the default
	g.Timing, err = spelling.Video(text)
	return err
}

func (g *generation) setEncoding(text string) error {
	g.encoding = st2110.Encoding(strings.ToUpper(text))
	if g.encoding.SampleBytes() == 0 {
		return errors.New("give L16, L24 or AM824")
	}
	return nil
}

var pacings = []string{status.Narrow, status.NarrowLinear, status.Wide, status.NotCompliant}

func (g *generation) setPacing(text string) error {
	g.Pacing = strings.ReplaceAll(strings.ToLower(text), "-", "_")
	if g.Pacing == "linear" {
		g.Pacing = status.NarrowLinear
	}
	if !slices.Contains(pacings, g.Pacing) {
		return errors.New("give narrow, narrow_linear, wide or not_compliant")
	}
	return nil
}

// describe gives the recipe its streams.
func (g *generation) describe() error {
	if g.Skew.Abs() > time.Second || g.Skew != 0 && g.legs == 1 {
		return errors.New("--skew needs two legs, and is at most 1s")
	}
	hasAudioFormat := g.audio != st2110.AudioFormat{}
	if len(g.media) == 0 {
		if g.hasVideoFormat || !hasAudioFormat {
			g.media = append(g.media, sdp.Video)
		}
		if hasAudioFormat {
			g.media = append(g.media, sdp.Audio)
		}
	}
	if !slices.Contains(g.media, sdp.Audio) && (hasAudioFormat || g.PacketTime != 0 || g.encoding != st2110.L24) {
		return errors.New("--encoding, --packet-time and a format like 48000/8 are for audio: add audio to --media")
	}
	if !slices.Contains(g.media, sdp.Video) && g.Pacing != status.Narrow {
		return errors.New("--pacing is for video: add video to --media")
	}
	g.audio = cmp.Or(g.audio, st2110.AudioFormat{SampleRate: 48000, Channels: 2})
	g.audio.Encoding = g.encoding
	if g.encoding == st2110.AM824 && g.audio.Channels%2 != 0 {
		return errors.New("AM824 carries channels in pairs: give an even number, like 48000/2")
	}
	// Each media keeps its addresses, so that captures made one by one can be merged.
	byMedia := [...]*sdp.Stream{
		sdp.Video: sender.Describe(g.Timing, 0, g.legs),
		sdp.Audio: sender.DescribeAudio(g.audio, 1, g.legs),
		sdp.Data:  sender.DescribeData(g.Timing, 2, g.legs),
	}
	if senderType := timing.SenderType(g.Pacing); senderType != "" {
		byMedia[sdp.Video].Shape.Type = senderType
	}
	g.Stream = byMedia[g.media[0]]
	for _, media := range g.media[1:] {
		g.More = append(g.More, byMedia[media])
	}
	return g.Check()
}

func (g *generation) write(ctx context.Context) (result generated, err error) {
	first := cmp.Or(g.sdpPath, filepath.Join(filepath.Dir(g.output), stem(g.output)+".sdp"))
	result = generated{Capture: g.output, SDP: first, SDPs: []string{first}}
	for _, stream := range g.More {
		result.SDPs = append(result.SDPs, filepath.Join(filepath.Dir(first), fmt.Sprintf("%s-%s.sdp", stem(first), stream.Media)))
	}
	for _, path := range result.SDPs {
		if filepath.Clean(g.output) == filepath.Clean(path) {
			return result, usage.Wrong(fmt.Errorf("the capture and its SDP would both be %s: name the capture like test.pcap", path))
		}
	}
	for _, path := range append([]string{g.output}, result.SDPs...) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !g.force {
			return result, fmt.Errorf("%s would be overwritten: choose another name, or pass --force", path)
		}
	}
	if result.Tally, err = writeCapture(ctx, g.output, g.Recipe); err != nil {
		return result, cannotWrite(g.output, err)
	}
	for i, stream := range g.Streams() {
		if err := os.WriteFile(result.SDPs[i], g.SDP(stream), 0o666); err != nil {
			return result, cannotWrite(result.SDPs[i], err)
		}
	}
	return result, nil
}

func (g *generation) print(out io.Writer, result generated) {
	var contents []string
	for _, media := range g.media {
		contents = append(contents, [...]string{
			sdp.Video: fmt.Sprintf("%d pictures of %s", result.Pictures, g.Timing),
			sdp.Audio: fmt.Sprintf("%d samples of %s", result.Samples, g.audio),
			sdp.Data:  fmt.Sprintf("%d grains of ancillary data", result.Pictures),
		}[media])
	}
	say(out, "%s: %s in %d packets; %d dropped, and %d missing from every leg.",
		g.output, strings.Join(contents, ", "), result.Packets, result.Dropped, result.Lost)
	var options string
	if len(g.More) > 0 {
		options = " --group test"
	}
	if f := g.Timing; f.Scan != st2110.Progressive && slices.Contains(g.media, sdp.Data) && g.media[0] != sdp.Video {
		options += fmt.Sprintf(" --format %dx%d%s", f.Width, f.Height, spelling.Timing(f)) // the data's SDP cannot say this
	}
	files := shellescape.Quote(g.output)
	for _, path := range result.SDPs {
		files += " --sdp " + shellescape.Quote(path)
	}
	say(out, "To receive it: ingestd replay %s%s --domain /dev/shm/mxl", files, options)
}

func cannotWrite(path string, err error) error {
	return fmt.Errorf("cannot write %s: %w", path, textfile.Cause(err))
}

func writeCapture(ctx context.Context, path string, recipe sender.Recipe) (sender.Tally, error) {
	file, err := os.Create(path)
	if err != nil {
		return sender.Tally{}, err
	}
	tally, err := sender.Generate(ctx, file, recipe)
	return tally, errors.Join(err, file.Close())
}
