package replay

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/network/capture"
)

// feed writes a capture into a pipe, in the one form that net_pcap always reads.
// net_pcap itself ends in silence at a damaged record, or at a second link type.
type feed struct {
	reader *capture.Reader
	pipe   *os.File
	done   chan struct{}
	// These may be read once done is closed.
	survey   capture.Survey
	recent   recent
	judge    *judge
	warnings []string
}

func startFeed(options Options) (*feed, error) {
	reader, err := capture.Open(cmp.Or(options.Copy, options.Capture))
	if err != nil {
		return nil, err
	}
	frame, at, err := reader.Next()
	if err != nil {
		return nil, errors.Join(reader.WhyEmpty(err), reader.Close())
	}
	var ends [2]int
	err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, 1<<20) // a small pipe is only slower
	f := &feed{reader: reader, pipe: os.NewFile(uintptr(ends[0]), "pipe"), done: make(chan struct{}), judge: newJudge(options.Flows)}
	go f.copy(os.NewFile(uintptr(ends[1]), "pipe"), frame, at)
	return f, nil
}

func (f *feed) device() string { return fmt.Sprintf("net_pcap0,rx_pcap=/proc/self/fd/%d", f.pipe.Fd()) }

func (f *feed) copy(pipe *os.File, frame []byte, at time.Time) {
	defer close(f.done)
	defer pipe.Close()
	out := capture.NewWriter(pipe)
	var err, writeErr error
	for ; err == nil && writeErr == nil; frame, at, err = f.reader.Next() {
		f.survey.Add(frame)
		f.recent.add(frame, at.UnixNano())
		f.judge.add(frame, at.UnixNano())
		writeErr = out.Write(frame, at)
	}
	_ = out.Flush() // a write fails only when the replay has been given up
	f.warnings = f.reader.Warnings(err, "its whole pictures were kept")
}

func (f *feed) close() {
	f.pipe.Close()
	f.reader.Close()
}
