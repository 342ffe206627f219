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
	"sync/atomic"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/ingestd/ingestd/internal/textfile"
)

// MaxFrame is the longest frame that is passed on whole.
const MaxFrame = 1<<16 - 1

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
	input   countingReader
	size    int64
	packets gopacket.ZeroCopyPacketDataSource
	link    layers.LinkType
	blocks  *blockGuard // for pcapng
	frame   []byte
}

// Open checks that a file is a capture, and returns a reader at its first packet.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the capture %s: %w", path, textfile.Cause(err))
	}
	r := &Reader{input: countingReader{file: file}}
	if info, err := file.Stat(); err == nil {
		r.size = info.Size()
	}
	if err := r.readHeader(); err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot read the capture %s: %w", path, err)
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
	case err != nil && !errors.Is(err, io.EOF):
		return textfile.Cause(err)
	case string(magic) == sectionMagic:
		r.blocks = &blockGuard{input: buffered}
		r.packets, err = pcapgo.NewNgReader(r.blocks, pcapgo.NgReaderOptions{WantMixedLinkType: true, SkipUnknownVersion: true})
	default:
		var classic *pcapgo.Reader
		if classic, err = pcapgo.NewReader(buffered); err == nil {
			// Writers often state a snap length that they do not keep to.
			classic.SetSnaplen(maxRecord)
			r.packets, r.link = classic, classic.LinkType()
		}
	}
	if err != nil {
		return errors.New("it is not a pcap or pcapng file; save it in one of those formats")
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
func (r *Reader) Next() (frame []byte, at time.Time, err error) {
	defer survive(&err)
	data, info, err := r.packets.ZeroCopyReadPacketData()
	if errors.Is(err, io.EOF) && info.CaptureLength > 0 && r.blocks == nil {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && r.blocks != nil && r.blocks.err != nil {
		err = r.blocks.err
	}
	if err != nil {
		return nil, at, err
	}
	link := r.link
	if len(info.AncillaryData) > 0 {
		link, _ = info.AncillaryData[0].(layers.LinkType)
	}
	frame, err = r.asEthernet(link, data)
	return frame[:min(len(frame), MaxFrame)], info.Timestamp, err
}

// asEthernet rewrites the headers of "tcpdump -i any", tunnels and BSD loopback.
func (r *Reader) asEthernet(link layers.LinkType, data []byte) ([]byte, error) {
	header, etherType := 0, []byte{8, 0}
	switch link {
	case layers.LinkTypeEthernet:
		return data, nil
	case layers.LinkTypeLinuxSLL:
		header, etherType = 16, data[min(len(data), 14):]
	case layers.LinkTypeLinuxSLL2:
		header, etherType = 20, data
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		header = 4
	case layers.LinkTypeRaw, layers.LinkTypeIPv4:
	default:
		return nil, fmt.Errorf("its link type is %d, not Ethernet; capture on the wired interface", link)
	}
	if len(data) < header {
		return nil, nil
	}
	r.frame = append(append(append(r.frame[:0], make([]byte, 12)...), etherType[:2]...), data[header:]...)
	return r.frame, nil
}

// Progress is the share of the file that has been read. Any goroutine may ask.
func (r *Reader) Progress() float64 {
	return min(1, float64(r.input.read.Load())/float64(max(r.size, 1)))
}

// Close closes the file.
func (r *Reader) Close() error { return r.input.file.Close() }

const (
	sectionMagic = "\x0a\x0d\x0d\x0a"
	// maxRecord bounds what a length in the file can make us allocate.
	maxRecord = 256 << 10
)

// blockGuard passes on whole pcapng blocks with sane lengths. pcapgo would allocate
// whatever a length says, and takes a file that stops inside a block for a clean end.
type blockGuard struct {
	input *bufio.Reader
	order binary.ByteOrder
	block []byte
	left  []byte
	err   error
}

func (g *blockGuard) Read(buffer []byte) (int, error) {
	for len(g.left) == 0 {
		if g.err == nil {
			g.err = g.nextBlock()
		}
		if g.err != nil {
			return 0, g.err
		}
	}
	n := copy(buffer, g.left)
	g.left = g.left[n:]
	return n, nil
}

func (g *blockGuard) nextBlock() error {
	const interfaceBlock, oldPacketBlock, simplePacketBlock, packetBlock = 1, 2, 3, 6
	head, err := g.input.Peek(12)
	if err != nil {
		if len(head) > 0 {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	isSection := string(head[:4]) == sectionMagic
	if isSection {
		if g.order = binary.ByteOrder(binary.LittleEndian); head[8] == 0x1a {
			g.order = binary.BigEndian
		}
	}
	kind, length := g.order.Uint32(head), int(g.order.Uint32(head[4:]))
	if !isSection && kind != interfaceBlock && kind != oldPacketBlock && kind != simplePacketBlock && kind != packetBlock && length >= 12 {
		if _, err := g.input.Discard(length); err != nil {
			return io.ErrUnexpectedEOF
		}
		return nil
	}
	if length < 16 || length > maxRecord {
		return fmt.Errorf("damaged record: a block of %d bytes", length)
	}
	g.block = append(g.block[:0], make([]byte, length)...)
	if _, err := io.ReadFull(g.input, g.block); err != nil {
		return io.ErrUnexpectedEOF
	}
	switch {
	case kind == interfaceBlock:
		g.order.PutUint32(g.block[12:], maxRecord)
	case (kind == packetBlock || kind == oldPacketBlock) && (length < 32 || int(g.order.Uint32(g.block[20:])) > length-32):
		return errors.New("damaged record: a packet longer than its block")
	}
	g.left = g.block
	return nil
}
