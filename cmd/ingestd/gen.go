package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
)

func init() { register(newGenCommand) }

func newGenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "gen -o FILE.pcap",
		Short: "Write a test capture and its SDP",
		Long:  "Write a capture of moving colour bars, and its SDP. The same flags always give the same bytes.",
		Example: `  ingestd gen -o bars.pcap
  ingestd gen -o rough.pcap --legs 2 --skew 20ms --loss 1% --reorder 5%`,
		Args: cobra.NoArgs,
	}
	recipe := sender.Recipe{Start: time.Unix(1_800_000_000, 0)}
	var format st2110.Format
	var legs int
	output := command.Flags().StringP("output", "o", "test.pcap", "the capture `FILE` to write")
	sdpPath := command.Flags().String("sdp", "", "the SDP `FILE` to write (default: beside the capture)")
	force := command.Flags().Bool("force", false, "replace files that exist")
	addFormat(command, &format)
	addNumber(command, &recipe.Pictures, "pictures", 10, 1, 1_000_000, "how many frames, or fields of interlace")
	addNumber(command, &recipe.PacketSize, "packet-size", 1200, 5, sender.MaxPacketSize, "bytes of pixels in a packet")
	addNumber(command, &legs, "legs", 1, 1, 2, "2 for ST 2022-7")
	addChance(command, &recipe.Loss, "loss", "the share of packets that each leg loses, like 0.01 or 1%")
	addChance(command, &recipe.Reorder, "reorder", "the share of packets that are overtaken")
	addChance(command, &recipe.Duplicate, "duplicate", "the share of packets that come twice")
	command.Flags().DurationVar(&recipe.Skew, "skew", 0, "how much later the second leg is")
	command.Flags().Uint64Var(&recipe.Seed, "seed", 1, "the seed for loss, reordering and duplicates")
	asJSON := addJSON(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if recipe.Skew != 0 && !command.Flags().Changed("legs") {
			legs = 2
		}
		if recipe.Skew.Abs() > time.Second || recipe.Skew != 0 && legs == 1 {
			return usage.Wrong(errors.New("--skew needs two legs, and is at most 1s"))
		}
		recipe.Stream = sender.Describe(format, 0, legs)
		description := cmp.Or(*sdpPath, filepath.Join(filepath.Dir(*output), stem(*output)+".sdp"))
		if filepath.Clean(*output) == filepath.Clean(description) {
			return usage.Wrong(fmt.Errorf("the capture and its SDP would both be %s: name the capture like test.pcap", description))
		}
		for _, path := range []string{*output, description} {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !*force {
				return fmt.Errorf("%s would be overwritten: choose another name, or pass --force", path)
			}
		}
		tally, err := writeCapture(command.Context(), *output, recipe)
		if err != nil {
			return cannotWrite(*output, err)
		}
		if err := os.WriteFile(description, sender.SDP(recipe.Stream), 0o666); err != nil {
			return cannotWrite(description, err)
		}
		result := struct {
			Capture string `json:"capture"`
			SDP     string `json:"sdp"`
			sender.Tally
		}{*output, description, tally}
		return report(*asJSON, result, func(out io.Writer) {
			say(out, "%s: %d pictures of %s in %d packets; %d dropped, and %d missing from every leg.", *output, tally.Pictures, format, tally.Packets, tally.Dropped, tally.Lost)
			say(out, "To receive it: ingestd replay %s --sdp %s --domain /dev/shm/mxl", *output, description)
		})
	}
	return command
}

func addChance(command *cobra.Command, target *float64, name, usage string) {
	addChecked(command, name, "SHARE", "", usage, func(text string) (err error) {
		number, percent := strings.CutSuffix(text, "%")
		if *target, err = strconv.ParseFloat(number, 64); percent {
			*target /= 100
		}
		if valid := err == nil && *target >= 0 && *target <= 1; !valid {
			return errors.New("give a share from 0 to 1, or from 0% to 100%")
		}
		return nil
	})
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
