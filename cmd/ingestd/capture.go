package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/ingest/recorder"
)

func init() { register(newCaptureCommand) }

func newCaptureCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "capture --port NAME -o FILE.pcapng",
		Short: "Record a port of the running daemon, for Wireshark",
		Long: `Record the frames that a port of the running daemon receives, which tcpdump cannot see.
It ends after --duration, at --max-size, or on Ctrl-C. If a core is busy or the file is slow,
the capture drops and counts its own packets, and the flows lose none.`,
		Example: `  ingestd capture --port red --flow cam1 --duration 1s -o cam1.pcapng
  ingestd capture --port red --snaplen 128 -o - | wireshark -k -i -`,
		Args: cobra.NoArgs,
	}
	request := recorder.Request{Join: true}
	var maxMebibytes int
	command.Flags().StringVar(&request.Port, "port", "", "the port's `NAME` in the config")
	must(command.MarkFlagRequired("port"))
	path := addOutput(command, "the pcapng `FILE` to write, or - for standard output")
	command.Flags().StringArrayVar(&request.Flows, "flow", nil, "record only the flow of this `NAME`; may be repeated")
	addChecked(command, "join", "GROUP:PORT", "", "join this stream for as long, and record only it; may be repeated", func(text string) error {
		destination, err := netip.ParseAddrPort(text)
		if err != nil {
			return errors.New("give an address and a UDP port, like 233.252.0.1:5004")
		}
		request.Destinations = append(request.Destinations, destination)
		return nil
	})
	addDuration(command, &request.Duration, "10s", "how long to record, up to 1h")
	addNumber(command, &request.SnapLength, "snaplen", 0, 0, recorder.MaxSnapLength, "the bytes to keep of each frame: 128 keeps the headers, and 0 all")
	addNumber(command, &maxMebibytes, "max-size", 1024, 1, 1<<20, "the most MiB of frames to record")
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		request.MaxBytes = int64(maxMebibytes) << 20
		out, err := newOutput(*path, "wireshark -k -i -")
		if err != nil {
			return err
		}
		summary, err := daemon.Capture(command.Context(), *dir, request, out)
		if err := errors.Join(err, out.Close()); err != nil {
			return unlessPipeClosed(err)
		}
		return out.report(*asJSON, summary, func(to io.Writer) { printCapture(to, out.name(), summary) })
	}
	return command
}

func printCapture(out io.Writer, name string, s recorder.Summary) {
	length := time.Duration(s.Seconds * float64(time.Second)).Round(time.Millisecond)
	say(out, "%s: %d packets, %s, in %s; %s", name, s.Packets, mebibytes(s.Bytes), length, describeCaptureDrops(s.Dropped))
	if s.End == recorder.EndSize {
		say(out, "It ended at --max-size. Raise that, or narrow it with --flow or --snaplen.")
	}
	if s.DroppedBusyCore > 0 {
		say(out, "%d were dropped to spare a busy core. Narrow it with --flow or --snaplen.", s.DroppedBusyCore)
	}
	if s.DroppedSlowReader > 0 {
		say(out, "%d were dropped because the file was too slow. Write to /dev/shm, or narrow it with --flow or --snaplen.", s.DroppedSlowReader)
	}
	if s.HeadersOnly > 0 {
		say(out, "%d have only their headers, because zero-copy put their pixels into the ring.", s.HeadersOnly)
	}
}

func describeCaptureDrops(count uint64) string {
	if count == 0 {
		return "none dropped"
	}
	return fmt.Sprintf("%d dropped from the capture, and not from the flows", count)
}
