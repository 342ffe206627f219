package probe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// headersLength reaches past the first row header, behind two VLAN tags and an RTP extension.
const headersLength = 128

// isRereadable is false for a pipe. A file that cannot be read is left to the reader's error.
func isRereadable(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.IsDir() || info.Mode().IsRegular()
}

// scratchFile has no name, so that it goes however the process ends.
func scratchFile() (*os.File, error) {
	file, err := os.CreateTemp("", "ingestd-probe-")
	if err != nil {
		return nil, errNoRoom(err)
	}
	return file, os.Remove(file.Name())
}

func errNoRoom(err error) error {
	return fmt.Errorf("cannot keep a copy of the pipe, which must be read twice: %w; set TMPDIR, or save the capture in a file", err)
}

func pathOf(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

// CopyPipe keeps a capture that can be read only once, until release. For a file, the path is empty.
func CopyPipe(ctx context.Context, pipePath string) (path string, release func(), err error) {
	if isRereadable(pipePath) {
		return "", func() {}, nil
	}
	pipe, err := os.Open(pipePath)
	if err != nil {
		return "", nil, err
	}
	defer pipe.Close()
	defer context.AfterFunc(ctx, func() { pipe.Close() })()
	file, err := scratchFile()
	if err != nil {
		return "", nil, err
	}
	_, err = io.Copy(file, pipe)
	switch {
	case ctx.Err() != nil:
		return "", nil, errors.Join(errInterrupted, file.Close())
	case err != nil:
		return "", nil, errors.Join(errNoRoom(err), file.Close())
	}
	return pathOf(file), func() { file.Close() }, nil
}

// spool keeps the headers that come through a pipe, for the second reading. A nil spool keeps nothing.
type spool struct {
	file   *os.File
	buffer *bufio.Writer
	pcap   *pcapgo.Writer
}

func newSpool() (*spool, error) {
	file, err := scratchFile()
	if err != nil {
		return nil, err
	}
	s := &spool{file: file, buffer: bufio.NewWriterSize(file, 256<<10)}
	s.pcap = pcapgo.NewWriterNanos(s.buffer)
	_ = s.pcap.WriteFileHeader(headersLength, layers.LinkTypeEthernet) // it fits the buffer
	return s, nil
}

func (s *spool) add(frame []byte, at int64) {
	if s == nil {
		return
	}
	headers := frame[:min(len(frame), headersLength)]
	info := gopacket.CaptureInfo{Timestamp: time.Unix(0, at), CaptureLength: len(headers), Length: len(frame)}
	_ = s.pcap.WritePacket(info, headers) // the buffer keeps the error for flush
}

func (s *spool) flush() error {
	if s == nil {
		return nil
	}
	if err := s.buffer.Flush(); err != nil {
		return errNoRoom(err)
	}
	return nil
}

func (s *spool) path() string { return pathOf(s.file) }

func (s *spool) close() { s.file.Close() }
