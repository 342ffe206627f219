package recorder

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/ingestd/ingestd/internal/version"
)

const interfaceComment = "Each time is that of the poll which took the frame, not of its arrival. " +
	"Drops are the capture's own: the flows got those frames. Frames of a zero-copy flow have only their headers."

// WritePcapng reads the recording to its end. Even one that was cut short gives a whole file, with its statistics.
func (r *Recording) WritePcapng(out io.Writer, request Request) error {
	port := pcapgo.NgInterface{
		Name: request.Port, Comment: interfaceComment, LinkType: layers.LinkTypeEthernet,
		SnapLength: uint32(cmp.Or(request.SnapLength, MaxSnapLength)),
	}
	section := pcapgo.NgSectionInfo{Application: "ingestd " + version.String()}
	// pcapgo takes this buffer in place of its own small one.
	file, err := pcapgo.NewNgWriterInterface(bufio.NewWriterSize(out, 256<<10), port, pcapgo.NgWriterOptions{SectionInfo: section})
	if err != nil {
		return err
	}
	for {
		if r.IsWaiting() {
			if err := file.Flush(); err != nil {
				return err
			}
		}
		packet, err := r.Next()
		if errors.Is(err, io.EOF) {
			return r.writeStatistics(file)
		} else if err != nil {
			return cmp.Or(r.writeStatistics(file), err)
		}
		if err := writePacket(file, packet); err != nil {
			return err
		}
	}
}

func writePacket(file *pcapgo.NgWriter, packet Packet) error {
	var options pcapgo.NgPacketOptions
	if packet.DroppedBefore > 0 {
		options.DropCount = new(packet.DroppedBefore)
	}
	info := gopacket.CaptureInfo{Timestamp: packet.Time, CaptureLength: len(packet.Data), Length: packet.Length}
	return file.WritePacketWithOptions(info, packet.Data, options)
}

func (r *Recording) writeStatistics(file *pcapgo.NgWriter) error {
	summary := r.Summary()
	err := file.WriteInterfaceStats(0, pcapgo.NgInterfaceStatistics{
		LastUpdate: time.Now(), StartTime: r.started, EndTime: r.started.Add(r.duration),
		PacketsReceived: summary.Packets + summary.Dropped, PacketsDropped: summary.Dropped,
	})
	if err != nil {
		return err
	}
	return file.Flush()
}
