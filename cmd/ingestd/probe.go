package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/tools/probe"
)

func init() { register(newProbeCommand) }

func newProbeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "probe {CAPTURE | --port NAME GROUP:PORT...}",
		Short: "Find out what streams are, and write their SDPs",
		Long: `List the streams of a capture with their formats, loss and ST 2022-7 pairs, and judge
their timing by ST 2110-21. The packets' headers are enough. What they cannot show is
marked as guessed. With --port, the running daemon joins a group, and leaves it afterwards.`,
		Example: "  ingestd probe studio.pcapng --sdp-dir sdp\n  ingestd probe --port red 233.252.0.1:5004",
	}
	var live probe.LiveOptions
	flags := command.Flags()
	sdpDir := flags.String("sdp-dir", "", "write an SDP into `DIR` for each stream that ingestd can receive")
	must(command.MarkFlagDirname("sdp-dir"))
	flags.StringVar(&live.Port, "port", "", "probe live groups on the daemon's port of this `NAME`")
	addDuration(command, &live.Duration, "2s", "how long to listen, with --port")
	addChecked(command, "source", "ADDRESS", "", "the sender to ask for, with --port; repeat it for more (default: any)", func(text string) error {
		source, err := netip.ParseAddr(text)
		if err != nil {
			return errors.New("give an IPv4 address, like 192.0.2.1")
		}
		live.Sources = append(live.Sources, source)
		return nil
	})
	dir := addRuntimeDir(command)
	asJSON := addJSON(command)
	command.Args = func(command *cobra.Command, args []string) (err error) {
		if flags.Changed("port") {
			live.Destinations, err = parseDestinations(args)
			return err
		}
		if flags.Changed("duration") || flags.Changed("source") {
			return errors.New("--duration and --source are for a live group, so they need --port")
		}
		if _, err := parseDestinations(args); err == nil && !fileExists(args[0]) {
			return errors.New("to probe a live group, name the daemon's port with --port")
		}
		return needsOne("one capture file, or --port and a group")(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var found *probe.Report
		if flags.Changed("port") {
			found, err = probe.Live(command.Context(), live, recordThrough(*dir))
		} else {
			progress, clearProgress := newProgress("probing")
			found, err = probe.File(command.Context(), probe.Options{Capture: capturePath(args[0]), Timing: true, Progress: progress})
			clearProgress()
		}
		if err == nil && *sdpDir != "" {
			err = found.WriteSDPs(*sdpDir)
		}
		if err != nil {
			return err
		}
		for _, warning := range found.Warnings {
			say(os.Stderr, "warning: %s", warning)
		}
		return report(*asJSON, found, func(out io.Writer) { printProbe(out, found, *sdpDir) })
	}
	return command
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func parseDestinations(args []string) (destinations []netip.AddrPort, err error) {
	if len(args) == 0 {
		return nil, errors.New("with --port, probe takes a group and its UDP port, like 233.252.0.1:5004")
	}
	for _, arg := range args {
		destination, err := netip.ParseAddrPort(arg)
		if err != nil {
			return nil, fmt.Errorf("%s is not a group and its UDP port, like 233.252.0.1:5004", textfile.Excerpt(arg))
		}
		destinations = append(destinations, destination)
	}
	return destinations, nil
}

func recordThrough(runtimeDir string) probe.Record {
	return func(ctx context.Context, request recorder.Request, out io.Writer) error {
		_, err := daemon.Capture(ctx, runtimeDir, request, out)
		return err
	}
}
