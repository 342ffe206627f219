package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/tools/cat"
)

func init() { register(newCatCommand) }

// playerPatience is how long, after a signal, a player has to take the frame that is under way.
const playerPatience = 2 * time.Second

func newCatCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cat FLOW",
		Short: "Write a flow to standard output, for a player or FFmpeg",
		Long: `Write a flow to standard output: video as YUV4MPEG2, audio as 32-bit float WAV, and
ancillary data as a line of JSON for each grain. A live flow is followed until Ctrl-C or
--duration. Of a flow with no writer, it gives what the ring holds, and ends.
What is bad or missing gets a stand-in, and is counted on standard error.`,
		Example: `  ingestd cat cam1 | ffplay -
  ingestd cat cam1 --duration 10s | ffmpeg -i - -c:v ffv1 cam1.mkv
  ingestd cat cam1-audio --domain /dev/shm/mxl > cam1.wav`,
		Args: needsOne("one flow, by name or id"),
	}
	place := addPlace(command)
	command.ValidArgsFunction = place.complete
	var options cat.Options
	addDuration(command, &options.Duration, "", "how much of the flow to write (default: until stopped)")
	asJSON := command.Flags().Bool("json", false, "print only the final count on standard error, as JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		domain, id, err := place.find(args[0])
		if err != nil {
			return err
		}
		flow, err := domain.Describe(id)
		if err != nil {
			return err
		}
		if flow.Video.MediaType != grainpool.MediaData {
			if err := refuseTerminal("ffplay -"); err != nil {
				return err
			}
		}
		ignoreClosedPipe()
		if !*asJSON {
			options.OnFaults = warnOfFaults(domain, flow)
		}
		tally, err := unlessStuck(command.Context(), func() (cat.Tally, error) {
			return cat.Copy(command.Context(), os.Stdout, domain, id, options)
		})
		err = unlessPipeClosed(err)
		if err != nil && tally.Good+tally.Faults() == 0 {
			return err
		}
		return errors.Join(err, reportTo(os.Stderr, *asJSON, tally, func(out io.Writer) { printTally(out, flow.Label, tally) }))
	}
	return command
}

// warnOfFaults also tells, once for each outage, that the writer has gone.
func warnOfFaults(domain *grainpool.Domain, flow grainpool.Description) func(cat.Tally) {
	isTold, goodWhenTold := false, uint64(0)
	return func(t cat.Tally) {
		say(os.Stderr, "warning: %s so far: %s", flow.Label, describeTally(t))
		if isTold && t.Good == goodWhenTold {
			return
		}
		if hasWriter, err := domain.HasWriter(flow.ID); err == nil && !hasWriter {
			say(os.Stderr, "warning: %s has lost its writer; stand-ins follow until it is back, or until Ctrl-C", flow.Label)
			isTold, goodWhenTold = true, t.Good
		}
	}
}

// unlessStuck lets a signal end a copy that is blocked on a full pipe.
func unlessStuck(ctx context.Context, run func() (cat.Tally, error)) (cat.Tally, error) {
	var tally cat.Tally
	ended := make(chan error, 1)
	go func() {
		var err error
		tally, err = run()
		ended <- err
	}()
	stuck := make(chan struct{})
	context.AfterFunc(ctx, func() { time.AfterFunc(playerPatience, func() { close(stuck) }) })
	select {
	case err := <-ended:
		return tally, err
	case <-stuck:
		return cat.Tally{}, errors.New("stopped while the player was not reading, so the stream is cut short")
	}
}

func printTally(out io.Writer, name string, t cat.Tally) {
	say(out, "%s: %s", name, describeTally(t))
	if !t.Live {
		say(out, "The flow has no writer, so this is what its ring held.")
	}
	if t.Overwritten+t.Skipped > 0 {
		say(out, "The player fell behind the ring. Give it less to do, or give the flow more history.")
	}
}

func describeTally(t cat.Tally) string {
	parts := []string{fmt.Sprintf("%d good %s", t.Good, t.Unit)}
	for _, fault := range []struct {
		count uint64
		what  string
	}{
		{t.Bad, "bad or missing"},
		{t.Overwritten, "overwritten before the player took them"},
		{t.Skipped, "skipped for a slow player"},
		{t.Steps, "step(s) of the clock"},
	} {
		if fault.count > 0 {
			parts = append(parts, fmt.Sprint(fault.count, " ", fault.what))
		}
	}
	return strings.Join(parts, ", ")
}
