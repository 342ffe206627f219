// Package probe lists the streams of a capture or of a live group, and writes their SDPs.
package probe

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/network/detect"
)

// checkInterval is the frames between two looks at the context and the progress.
const checkInterval = 1 << 14

// Options describe a probe of a capture.
type Options struct {
	Capture string
	// Copy, if set, is the path to read in place of Capture, which is a pipe that has been read.
	Copy string
	// Timing adds the verdicts of ST 2110-21. They need each stream's format, and so a second reading.
	Timing bool
	// Progress, if set, is called now and then with the share that is done.
	Progress func(done float64)
}

// File probes a capture.
func File(ctx context.Context, options Options) (*Report, error) {
	path := options.Capture
	if options.Copy != "" {
		path = options.Copy
	}
	reader, err := openAs(path, options.Capture)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if !options.Timing {
		return survey(ctx, reader, nil, options.share(0, 1))
	}
	var headers *spool
	if !isRereadable(path) {
		headers, err = newSpool()
		if err != nil {
			return nil, err
		}
		defer headers.close()
		path = headers.path()
	}
	report, err := survey(ctx, reader, headers, options.share(0, 0.5))
	if err != nil {
		return nil, err
	}
	if reader.HasPollTimes() {
		report.withholdTiming(capture.WhyPollTimes)
		return report, nil
	}
	if err := headers.flush(); err != nil {
		return nil, err
	}
	return report, report.judgeTiming(ctx, path, options.share(0.5, 0.5))
}

// openAs opens a capture that errors call by another name.
func openAs(path, name string) (*capture.Reader, error) {
	if path == name {
		return capture.Open(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return capture.NewReader(file, name)
}

// share reports the progress of one reading as a part of the whole.
func (o Options) share(from, size float64) func(done float64) {
	return func(done float64) {
		if o.Progress != nil {
			o.Progress(from + size*done)
		}
	}
}

var errInterrupted = errors.New("interrupted")

// readAll passes each frame on, and returns the error that ended the capture.
func readAll(ctx context.Context, reader *capture.Reader, progress func(done float64), take func(frame []byte, at int64)) error {
	for count := 0; ; count++ {
		frame, at, err := reader.Next()
		if err != nil {
			return err
		}
		take(frame, at.UnixNano())
		if count%checkInterval != 0 {
			continue
		}
		if ctx.Err() != nil {
			return errInterrupted
		}
		progress(reader.Progress())
	}
}

// survey is the first reading. headers may be nil.
func survey(ctx context.Context, reader *capture.Reader, headers *spool, progress func(done float64)) (*Report, error) {
	var detector detect.Detector
	end := readAll(ctx, reader, progress, func(frame []byte, at int64) {
		detector.Unrecorded = reader.Unrecorded()
		detector.Add(frame, at)
		headers.add(frame, at)
	})
	switch {
	case errors.Is(end, errInterrupted):
		return nil, end
	case detector.Frames == 0:
		return nil, reader.WhyEmpty(end)
	}
	report := newReport(&detector)
	report.Warnings = append(report.Warnings, reader.Warnings(end, "what came before was probed")...)
	if detector.Forgotten > 0 {
		report.warn("there are more than %d streams, so the smallest are left out, with %d packets; capture with a filter",
			detect.MaxStreams, detector.Forgotten)
	}
	if detector.Unrecorded > 0 {
		report.warn("the recorder dropped %d frames; the gaps that they can explain are not counted as loss", detector.Unrecorded)
	}
	return report, nil
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
