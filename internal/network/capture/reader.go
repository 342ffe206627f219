// Package capture reads packet captures as tools save them, and writes test captures.
package capture

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/ingestd/ingestd/internal/textfile"
)

// MaxFrame is the longest frame that is passed on whole.
const MaxFrame = 1<<16 - 1

const namedLinks = 4

// countingReader lets another goroutine see how far a file has been read.
type countingReader struct {
	file *os.File
	read atomic.Int64
}

func (c *countingReader) Read(buffer []byte) (int, error) {
	n, err := c.file.Read(buffer)
	c.read.Add(int64(n))
	return n, err
}

// Reader yields the packets of a pcap or pcapng file, gzipped or not, as Ethernet frames.
type Reader struct {
	name  string
	input countingReader
	size  int64
	frame []byte
	// One of classic and ng is set, and blocks with ng.
	classic *pcapgo.Reader
	ng      *pcapgo.NgReader
	blocks  *blockGuard

	frames       int
	unrecorded   uint64
	skipped      int
	skippedLinks []layers.LinkType
}

// Open checks that a file is a capture, and returns a reader at its first packet.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the capture %s: %w", path, textfile.Cause(err))
	}
	return NewReader(file, path)
}

// NewReader is Open for a file that is open, which the reader then owns. The name is for errors.
func NewReader(file *os.File, name string) (*Reader, error) {
	r := &Reader{name: name, input: countingReader{file: file}}
	if info, err := file.Stat(); err == nil {
		r.size = info.Size()
	}
	if err := r.readHeader(); err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot read the capture %s: %w", name, err)
	}
	return r, nil
}

func (r *Reader) readHeader() (err error) {
	defer survive(&err)
	buffered := bufio.NewReaderSize(&r.input, 256<<10)
	magic, err := buffered.Peek(4)
	if bytes.HasPrefix(magic, []byte{0x1f, 0x8b}) {
		var unzipped *gzip.Reader
		if unzipped, err = gzip.NewReader(buffered); err == nil {
			buffered = bufio.NewReaderSize(unzipped, 256<<10)
			magic, err = buffered.Peek(4)
		}
	}
	switch {
	case len(magic) == 0 && errors.Is(err, io.EOF):
		return errors.New("the file is empty; capture again, or make a test capture with \"ingestd gen\"")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short before its first packet; capture again")
	case err != nil && !errors.Is(err, io.EOF):
		return textfile.Cause(err)
	case string(magic) == sectionMagic:
		r.blocks = &blockGuard{input: buffered}
		r.ng, err = pcapgo.NewNgReader(r.blocks, pcapgo.NgReaderOptions{WantMixedLinkType: true, SkipUnknownVersion: true})
	default:
		r.classic, err = pcapgo.NewReader(buffered)
		if err == nil {
			// Writers often state a snap length that they do not keep to.
			r.classic.SetSnaplen(maxRecord)
		}
	}
	if err != nil {
		return errors.New("it is not a pcap or pcapng file, or ends inside its header; save it in one of those formats, plain or gzipped")
	}
	return nil
}

// survive turns pcapgo's panics on damaged files into errors.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("damaged record: %v", cause)
	}
}

// Next returns a frame, valid until the next call. The error is io.EOF at a clean
// end, and io.ErrUnexpectedEOF if the file stops inside a packet.
// Packets of a link type that cannot carry the video are passed over, and Unusable names them.
func (r *Reader) Next() (frame []byte, at time.Time, err error) {
	defer survive(&err)
	for {
		data, link, at, err := r.nextRecord()
		if err != nil {
			return nil, at, err
		}
		if frame, usable := r.asEthernet(link, data); usable {
			r.frames++
			return frame[:min(len(frame), MaxFrame)], at, nil
		}
		if r.skipped++; !slices.Contains(r.skippedLinks, link) && len(r.skippedLinks) < namedLinks {
			r.skippedLinks = append(r.skippedLinks, link)
		}
	}
}

func (r *Reader) nextRecord() (data []byte, link layers.LinkType, at time.Time, err error) {
	if r.ng != nil {
		return r.nextBlock()
	}
	data, info, err := r.classic.ZeroCopyReadPacketData()
	if errors.Is(err, io.EOF) && info.CaptureLength > 0 {
		err = io.ErrUnexpectedEOF
	}
	return data, r.classic.LinkType(), info.Timestamp, err
}

func (r *Reader) nextBlock() (data []byte, link layers.LinkType, at time.Time, err error) {
	data, info, options, err := r.ng.ZeroCopyReadPacketDataWithOptions()
	if err != nil && r.blocks.err != nil {
		err = r.blocks.err
	}
	if len(info.AncillaryData) > 0 {
		link, _ = info.AncillaryData[0].(layers.LinkType)
	}
	// pcapgo reads the count as little-endian in any file.
	if options.DropCount != nil && r.blocks.order == binary.LittleEndian {
		r.unrecorded += *options.DropCount
	}
	return data, link, info.Timestamp, err
}

// asEthernet rewrites the headers of "tcpdump -i any", tunnels and BSD loopback.
func (r *Reader) asEthernet(link layers.LinkType, data []byte) (frame []byte, usable bool) {
	header, etherType := 0, []byte{8, 0}
	switch link {
	case layers.LinkTypeEthernet:
		return data, true
	case layers.LinkTypeLinuxSLL:
		header, etherType = 16, data[min(len(data), 14):]
	case layers.LinkTypeLinuxSLL2:
		header, etherType = 20, data
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		header = 4
	case layers.LinkTypeRaw, layers.LinkTypeIPv4:
	default:
		return nil, false
	}
	if len(data) < header {
		return nil, true
	}
	r.frame = append(append(append(r.frame[:0], make([]byte, 12)...), etherType[:2]...), data[header:]...)
	return r.frame, true
}

// Progress is the share of the file that has been read. Any goroutine may ask.
func (r *Reader) Progress() float64 {
	return min(1, float64(r.input.read.Load())/float64(max(r.size, 1)))
}

// Close closes the file.
func (r *Reader) Close() error { return r.input.file.Close() }
