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

	"github.com/ingestd/ingestd/internal/tools/replay"
)

func init() { register(newReplayCommand) }

func newReplayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay CAPTURE --sdp FILE... --domain DIR",
		Short: "Run the engine over a pcap or pcapng, and leave its flows in a domain",
		Long: `Run the daemon's engine over a capture, through DPDK's net_pcap. Each SDP file is a
flow, named after the file. Each option applies to the flows whose media it fits.
The clock is the capture's own, so a replay is repeatable.`,
		Example: "  ingestd replay cam1.pcap --sdp cam1.sdp --domain /dev/shm/mxl",
		Args: func(command *cobra.Command, args []string) error {
			captures, _ := splitSDPs(args)
			return needsOne("one capture file, and --sdp before each SDP file")(command, captures)
		},
	}
	var options replay.Options
	sdpPaths := command.Flags().StringArray("sdp", nil, "a flow's SDP `FILE`; repeat it for more flows")
	must(command.MarkFlagRequired("sdp"))
	must(command.MarkFlagFilename("sdp", "sdp"))
	addDomain(command, &options.Domain, true, "the MXL domain that gets the flows")
	addKernel(command, &options.Kernel)
	loadFlow, asJSON := addFlowOptions(command), addJSON(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		captures, moreSDPs := splitSDPs(args)
		for _, path := range append(*sdpPaths, moreSDPs...) {
			flow, err := loadFlow(path)
			if err != nil {
				return err
			}
			options.Flows = append(options.Flows, flow)
		}
		options.Capture, options.Log = captures[0], newLogger(zapcore.WarnLevel, false, false)
		if term.IsTerminal(int(os.Stderr.Fd())) {
			options.Progress = func(done float64) { fmt.Fprintf(os.Stderr, "\rreplaying %s %3.0f%%", bar(done, 30), 100*done) }
		}
		document, err := replay.Run(command.Context(), options)
		if options.Progress != nil {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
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
			fmt.Fprintln(out)
			say(out, "%d frames read. The flows are in %s.", document.Ports[0].Received, document.Domain)
		}))
	}
	return command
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
