package capture

import (
	"bufio"
	"io"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// Writer writes Ethernet frames as a classic pcap with microsecond times.
type Writer struct {
	buffer *bufio.Writer
	pcap   *pcapgo.Writer
}

// NewWriter starts a capture. Nothing reaches out before Flush, or a full buffer.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{buffer: bufio.NewWriterSize(out, 256<<10)}
	w.pcap = pcapgo.NewWriter(w.buffer)
	_ = w.pcap.WriteFileHeader(maxRecord, layers.LinkTypeEthernet) // it fits the buffer
	return w
}

// Write adds a frame.
func (w *Writer) Write(frame []byte, at time.Time) error {
	if at.Unix() < 0 {
		at = time.Unix(0, 0) // pcapgo would put the present in place of a missing time
	}
	return w.pcap.WritePacket(gopacket.CaptureInfo{Timestamp: at, CaptureLength: len(frame), Length: len(frame)}, frame)
}

// Flush writes what is buffered.
func (w *Writer) Flush() error { return w.buffer.Flush() }
