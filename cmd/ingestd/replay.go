package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/timing"
	"github.com/ingestd/ingestd/internal/tools/probe"
	"github.com/ingestd/ingestd/internal/tools/replay"
)

func init() { register(newReplayCommand) }

func newReplayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay CAPTURE [--sdp FILE...] --domain DIR",
		Short: "Run the engine over a pcap or pcapng, and leave its flows in a domain",
		Long: `Run the daemon's engine over a capture, through DPDK's net_pcap. Each SDP file is a
flow, named after the file. With no SDP, each stream that "ingestd probe" finds is one.
Each option applies to the flows whose media it fits.
The clock is the capture's own, so a replay is repeatable.`,
		Example: "  ingestd replay cam1.pcap --sdp cam1.sdp --domain /dev/shm/mxl\n  ingestd replay unknown.pcap --domain /dev/shm/mxl",
		Args: func(command *cobra.Command, args []string) error {
			captures, _ := splitSDPs(args)
			return needsOne("one capture file, and --sdp before each SDP file")(command, captures)
		},
	}
	var options replay.Options
	sdpPaths := command.Flags().StringArray("sdp", nil, "a flow's SDP `FILE`; repeat it for more flows (default: what probe finds)")
	must(command.MarkFlagFilename("sdp", "sdp"))
	addDomain(command, &options.Domain, true, "the MXL domain that gets the flows")
	addKernel(command, &options.Kernel)
	loadFlow, asJSON := addFlowOptions(command), addJSON(command)
	timingFlag := command.Flags().Lookup("timing")
	timingFlag.DefValue = "true"
	must(timingFlag.Value.Set(timingFlag.DefValue))
	command.RunE = func(command *cobra.Command, args []string) error {
		captures, moreSDPs := splitSDPs(args)
		for _, path := range append(*sdpPaths, moreSDPs...) {
			flow, err := loadFlow(path)
			if err != nil {
				return err
			}
			options.Flows = append(options.Flows, flow)
		}
		options.Capture = capturePath(captures[0])
		options.Log = newLogger(zapcore.WarnLevel, false, false)
		if len(options.Flows) == 0 {
			release, err := findFlows(command, &options, loadFlow)
			if err != nil {
				return err
			}
			defer release()
		}
		progress, clearProgress := newProgress("replaying")
		options.Progress = progress
		document, err := replay.Run(command.Context(), options)
		clearProgress()
		if document == nil {
			return err
		}
		for _, warning := range document.Warnings {
			say(os.Stderr, "warning: %s", warning)
		}
		if err != nil && !*asJSON {
			return err
		}
		return errors.Join(err, report(*asJSON, document, func(out io.Writer) {
			printFlowDetails(out, document.Flows)
			timing.WriteTable(out, timing.LegsOf(document.Flows))
			fmt.Fprintln(out)
			say(out, "%d frames read. The flows are in %s.", document.Ports[0].Received, document.Domain)
		}))
	}
	return command
}

// findFlows gives a replay the flows that a probe finds. The replay may need a copy of a pipe, until release.
func findFlows(command *cobra.Command, options *replay.Options, load func(path string) (config.Flow, error)) (release func(), err error) {
	options.Copy, release, err = probe.CopyPipe(command.Context(), options.Capture)
	if err != nil {
		return nil, err
	}
	progress, clearProgress := newProgress("probing")
	found, err := probe.File(command.Context(), probe.Options{Capture: options.Capture, Copy: options.Copy, Progress: progress})
	clearProgress()
	if err == nil {
		flags := command.Flags()
		choice := probe.Choice{Media: flags.Lookup("media").Value.String(), KeepPayload: flags.Changed("payload")}
		options.Flows, options.Warnings, err = found.Flows(choice, load)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// capturePath takes "-" for standard input, as tcpdump and tshark do.
func capturePath(arg string) string {
	if arg == "-" {
		return "/dev/stdin"
	}
	return arg
}

// newProgress draws a bar on a terminal. Elsewhere show is nil.
func newProgress(doing string) (show func(done float64), erase func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	show = func(done float64) { fmt.Fprintf(os.Stderr, "\r%s %s %3.0f%%", doing, bar(done, 30), 100*done) }
	return show, func() { fmt.Fprint(os.Stderr, "\r\x1b[K") }
}

// splitSDPs sets apart the files that a shell makes of "--sdp *.sdp".
func splitSDPs(args []string) (others, sdps []string) {
	for _, arg := range args {
		if strings.EqualFold(filepath.Ext(arg), ".sdp") {
			sdps = append(sdps, arg)
		} else {
			others = append(others, arg)
		}
	}
	return others, sdps
}

// needsOne asks for one argument, and says which.
func needsOne(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes %s", command.Name(), what)
		}
		return nil
	}
}

func stem(path string) string {
	name := filepath.Base(path)
	if extension := filepath.Ext(name); extension != name {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// bar draws a share from 0 to 1.
func bar(share float64, width int) string {
	filled := min(max(int(share*float64(width)+0.5), 0), width)
	return "[" + strings.Repeat("#", filled) + strings.Repeat(".", width-filled) + "]"
}
