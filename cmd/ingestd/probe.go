package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/tools/probe"
)

func init() { register(newProbeCommand) }

func newProbeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "probe CAPTURE",
		Short: "Find out what streams are, and write their SDPs",
		Long: `List the streams of a capture with their formats, loss and ST 2022-7 pairs, and judge
their timing by ST 2110-21. The packets' headers are enough. What they cannot show is
marked as guessed.`,
		Example: "  ingestd probe studio.pcapng --sdp-dir sdp",
		Args:    needsOne("one capture file"),
	}
	sdpDir := command.Flags().String("sdp-dir", "", "write an SDP into `DIR` for each stream that ingestd can receive")
	must(command.MarkFlagDirname("sdp-dir"))
	asJSON := addJSON(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		progress, clearProgress := newProgress("probing")
		found, err := probe.File(command.Context(), probe.Options{Capture: capturePath(args[0]), Timing: true, Progress: progress})
		clearProgress()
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
