package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/network/capture"
)

// liveSnapLength reaches the size in a picture header of JPEG XS.
const liveSnapLength = 192

// LiveOptions describe a probe through a running daemon.
type LiveOptions struct {
	Port         string
	Destinations []netip.AddrPort
	// Sources are for the join. With none, it is for any source.
	Sources  []netip.Addr
	Duration time.Duration
}

// Record has the daemon carry out a request, and writes its pcapng to out.
type Record func(ctx context.Context, request recorder.Request, out io.Writer) error

// sourceSpecific is the range in which a switch forwards a group only to those who name its source.
var sourceSpecific = netip.MustParsePrefix("232.0.0.0/8")

// Live joins some groups for a while, and probes the headers that come. If ctx ends first, it probes what came until then.
func Live(ctx context.Context, options LiveOptions, record Record) (*Report, error) {
	in, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	request := recorder.Request{
		Port: options.Port, Destinations: options.Destinations, Join: true, Sources: options.Sources,
		SnapLength: liveSnapLength, Duration: options.Duration,
	}
	recorded := make(chan error, 1)
	go func() {
		defer out.Close()
		recorded <- record(ctx, request, out)
	}()
	report, readErr := readLive(context.WithoutCancel(ctx), in)
	recordErr := <-recorded
	switch {
	case readErr != nil && recordErr != nil:
		return nil, recordErr
	case readErr != nil:
		return nil, errors.New(strings.Join(options.whySilent(nil), "; "))
	case recordErr != nil:
		report.warn("%v", recordErr)
	}
	report.Warnings = append(report.Warnings, options.whySilent(report.Streams)...)
	return report, nil
}

func readLive(ctx context.Context, pipe *os.File) (*Report, error) {
	reader, err := capture.NewReader(pipe, "from the daemon")
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return survey(ctx, reader, nil, func(float64) {})
}

// whySilent has a sentence for each destination that none of the streams has.
func (o LiveOptions) whySilent(streams []*Stream) (reasons []string) {
	for _, destination := range o.Destinations {
		if slices.ContainsFunc(streams, func(s *Stream) bool { return s.found.Destination() == destination }) {
			continue
		}
		fix := "check the address, the sender, and the switch's IGMP"
		if sourceSpecific.Contains(destination.Addr()) && len(o.Sources) == 0 {
			fix = "a group in 232/8 needs its sender's address, so give --source"
		}
		reasons = append(reasons, fmt.Sprintf("nothing came for %s on port %q: %s", destination, o.Port, fix))
	}
	return reasons
}
