package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
)

// checkedFlag is a flag whose value is read, and may be refused, by a function.
type checkedFlag struct {
	text, kind string
	set        func(text string) error
}

func (f *checkedFlag) String() string { return f.text }
func (f *checkedFlag) Type() string   { return f.kind }
func (f *checkedFlag) Set(text string) error {
	f.text = text
	return f.set(text)
}

// addChecked adds a flag, and sets its default. Any choices are offered by shell completion.
func addChecked(command *cobra.Command, name, kind, byDefault, usage string, set func(string) error, choices ...string) {
	if byDefault != "" {
		must(set(byDefault))
	}
	command.Flags().Var(&checkedFlag{byDefault, kind, set}, name, usage)
	must(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// must is for calls that fail only if the commands themselves are wrongly defined.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func addNumber(command *cobra.Command, target *int, name string, byDefault, least, most int, usage string) {
	addChecked(command, name, "N", strconv.Itoa(byDefault), usage, func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < least || *target > most {
			return fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return nil
	})
}

func addDuration(command *cobra.Command, target *time.Duration, byDefault, usage string) {
	addChecked(command, "duration", "TIME", byDefault, usage, func(text string) (err error) {
		*target, err = time.ParseDuration(text)
		if err != nil || *target <= 0 {
			return errors.New("give a time with its unit, like 500ms, 10s or 2m")
		}
		return nil
	})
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

func addJSON(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON, for scripts")
}

func addRuntimeDir(command *cobra.Command) *string {
	dir := command.Flags().String("runtime-dir", config.DefaultRuntimeDir, "the daemon's runtime `DIR`")
	must(command.MarkFlagDirname("runtime-dir"))
	return dir
}

func addDomain(command *cobra.Command, target *string, required bool, usage string) {
	addPath := func(text string) error {
		if *target = text; text == "" {
			return errors.New("name a directory")
		}
		return nil
	}
	command.Flags().Var(&checkedFlag{kind: "DIR", set: addPath}, "domain", usage)
	must(command.MarkFlagDirname("domain"))
	if required {
		must(command.MarkFlagRequired("domain"))
	}
}

func addKernel(command *cobra.Command, target **pixels.Kernel) {
	addChecked(command, "kernel", "NAME", "auto", "the pixel kernel: auto, avx512, avx2 or go", func(text string) (err error) {
		*target, err = pixels.Select(text)
		return err
	}, "auto", "avx512", "avx2", "go")
}

var usualFormats = []string{"720p50", "720p59.94", "1080i50", "1080i59.94", "1080p50", "1080p59.94", "2160p50", "2160p59.94"}

func addFormat(command *cobra.Command, target *st2110.Format) {
	addChecked(command, "format", "FORMAT", "1080p59.94", "the video, like 720p50, 1080i59.94 or 640x360p25", func(text string) (err error) {
		*target, err = sender.ParseFormat(text)
		return err
	}, usualFormats...)
}

// addFlowOptions offers each option of a flow as a flag. It returns what loads an SDP file with those that fit its media.
func addFlowOptions(command *cobra.Command) (load func(path string) (config.Flow, error)) {
	options := new(config.DefaultOptions())
	for _, o := range []struct {
		key, kind, byDefault, usage string
		choices                     []string
	}{
		{"id", "UUID", "", "the MXL flow id (default: from the name and format)", nil},
		{"media", "NAME", "", "video, audio or data (default: video if the SDP has it, else its first stream)", []string{"video", "audio", "data"}},
		{"section", "N", "", "which of the SDP's streams of that media, from 1", nil},
		{"group", "NAME", "", "the group of the flows, whose data then takes its video's rate (default: each flow's name)", nil},
		{"format", "FORMAT", "", "the ring: like 1080p50 for video and data, or 48000/8 for audio", usualFormats},
		{"colorimetry", "NAME", "", "refuse video with another colorimetry", spelling.Colorimetries},
		{"transfer", "NAME", "", "refuse video with another transfer characteristic", spelling.Transfers},
		{"range", "NAME", "", "refuse video with another range", spelling.Ranges},
		{"grains", "N", "", "slots in the ring (default: from the domain's history duration)", nil},
		{"layout", "NAME", "", "files or pool (default: files, unless the domain's options say pool)", []string{"files", "pool"}},
		{"payload", "NAME", options.Payload, "v210, or raw for the wire's pixel groups", []string{"v210", "raw"}},
		{"slice_rows", "N", "", "rows in each commit (default: an eighth of the picture)", nil},
		{"zero_copy", "bool", "false", "have the device write payloads into the slots; needs --payload raw", nil},
		{"on_loss", "NAME", options.OnLoss, "flag a picture with a hole as invalid, or conceal the hole", []string{"flag", "conceal"}},
		{"max_conceal", "TIME", options.MaxConceal.String(), "how long conceal repeats the last picture", nil},
		{"max_skew", "TIME", options.MaxSkew.String(), "how long a hole waits for the other leg; for audio on one leg, 20ms unless given", nil},
		{"rate", "RATE", "", "frames a second, for an SDP that gives none", nil},
		{"timing", "bool", "false", "judge each leg of video by ST 2110-21, and of audio by TS-DF", nil},
		{"hugepages", "NAME", options.Hugepages, "2 MiB pages for the ring: prefer, require or off", []string{"prefer", "require", "off"}},
	} {
		addChecked(command, strings.ReplaceAll(o.key, "_", "-"), o.kind, o.byDefault, o.usage, func(text string) error {
			if o.key == "format" && options.Format != "" && spelling.IsAudio(text) != spelling.IsAudio(options.Format) {
				return fmt.Errorf("it would replace %s: give one format, since audio's is in its SDP", options.Format)
			}
			return options.Set(o.key, text)
		}, o.choices...)
	}
	command.Flags().Lookup("zero-copy").NoOptDefVal = "true"
	command.Flags().Lookup("timing").NoOptDefVal = "true"
	return func(path string) (config.Flow, error) {
		flow, err := config.LoadFlow(stem(path), path, *options)
		if err != nil {
			return flow, usage.Wrong(err)
		}
		flow.MaxSkewSet = command.Flags().Changed("max-skew")
		return flow, nil
	}
}

// newLogger logs to standard error, as lines for people or as JSON.
func newLogger(level zapcore.Level, asJSON, timed bool) *zap.Logger {
	settings := zap.NewProductionEncoderConfig()
	if settings.EncodeTime = zapcore.ISO8601TimeEncoder; !timed {
		settings.TimeKey = ""
	}
	if asJSON {
		return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(settings), zapcore.Lock(zapcore.AddSync(stderr)), level))
	}
	settings.ConsoleSeparator = " "
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(settings), zapcore.Lock(zapcore.AddSync(stderr)), level))
}

// withScratchDomain calls use with dir or, if that is empty, with a domain that is deleted afterwards.
func withScratchDomain(dir string, use func(dir string) error) error {
	if dir != "" {
		return use(dir)
	}
	dir, err := os.MkdirTemp("/dev/shm", "ingestd-")
	if err != nil {
		return fmt.Errorf("%w; name a directory on tmpfs with --domain", err)
	}
	return errors.Join(use(dir), os.RemoveAll(dir))
}
