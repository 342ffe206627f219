package e2e

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// encoding is a sampling and depth, with the name that each sender has for it.
type encoding struct {
	sampling  string
	depth     int
	gstreamer string
	// ffmpeg is the pixel format of the source, and codec packs that for the wire.
	ffmpeg, codec string
}

var (
	yuv10 = encoding{"YCbCr-4:2:2", 10, "uyvp", "yuv422p10le", "bitpacked"}
	yuv8  = encoding{"YCbCr-4:2:2", 8, "uyvy", "uyvy422", "rawvideo"}
	rgb8  = encoding{"RGB", 8, "rgb", "rgb24", "rawvideo"}
)

// clip is a few frames of noise, in which any byte in a wrong place shows, and how to send them.
type clip struct {
	encoding
	width, height, frames int
	rate                  string
	interlaced            bool
	packetSize            int
}

func (c clip) size() string { return fmt.Sprintf("%dx%d", c.width, c.height) }

func (c clip) grains() int {
	if c.interlaced {
		return 2 * c.frames
	}
	return c.frames
}

// source returns the frames in FFmpeg's pixel format. Every sample value occurs, the reserved ones too.
func (c clip) source() []byte {
	data := make([]byte, c.frames*c.width*c.height*map[encoding]int{yuv10: 4, yuv8: 2, rgb8: 3}[c.encoding])
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	for i := 1; c.depth == 10 && i < len(data); i += 2 {
		data[i] &= 3
	}
	return data
}

func (c clip) fmtp() string {
	text := fmt.Sprintf("sampling=%s; width=%d; height=%d; depth=%d; exactframerate=%s; colorimetry=BT709", c.sampling, c.width, c.height, c.depth, c.rate)
	if c.interlaced {
		text += "; interlace"
	}
	return text
}

func writeTemp(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	testkit.Must(t, os.WriteFile(path, data, 0o644))
	return path
}

// ffmpeg turns input into output, with the options for each.
func ffmpeg(t *testing.T, input []byte, in, out string) []byte {
	t.Helper()
	testkit.Need(t, "ffmpeg")
	return []byte(testkit.Run(t, slices.Concat([]string{"ffmpeg", "-nostdin", "-v", "error", "-xerror"},
		strings.Fields(in), []string{"-i", writeTemp(t, input)}, strings.Fields(out))...))
}

func (c clip) ffmpegInput() string {
	return fmt.Sprintf("-f rawvideo -pix_fmt %s -s %s -r %s", c.ffmpeg, c.size(), c.rate)
}

// fromFFmpeg returns the RTP packets of FFmpeg's muxer, and its own SDP but for the address.
func fromFFmpeg(t *testing.T, c clip) (packets [][]byte, sdp string) {
	t.Helper()
	sdpPath, fields := filepath.Join(t.TempDir(), "sdp"), "-field_order progressive"
	if c.interlaced {
		fields = "-field_order tt -vf setfield=tff" // FFmpeg 7 goes by the frames, and 5 by the option
	}
	stream := ffmpeg(t, c.source(), c.ffmpegInput(), fmt.Sprintf(
		"-c:v %s %s -f rtp -rtpflags skip_rtcp -seq 65500 -ssrc 2110 -packetsize %d -sdp_file %s pipe:1", c.codec, fields, c.packetSize, sdpPath))
	for len(stream) > 0 {
		// Nothing separates the packets, so their row headers must give their lengths.
		length := 14
		for at, more := 14, true; more; at += 6 {
			length, more = length+6+int(binary.BigEndian.Uint16(stream[at:])), stream[at+4]&0x80 != 0
		}
		packets, stream = append(packets, stream[:length]), stream[length:]
	}
	text, err := os.ReadFile(sdpPath)
	testkit.Must(t, err)
	sdp = regexp.MustCompile(`c=IN IP4 \S*\r?\n`).ReplaceAllString(string(text), "")
	return packets, strings.NewReplacer("t=0 0", "c=IN IP4 233.252.0.1\r\nt=0 0", "m=video 0 ", "m=video 5004 ").Replace(sdp)
}

// payloader is a GStreamer pipeline from a file of frames in wire format to RTP packets.
func (c clip) payloader(path string) []string {
	return strings.Fields(fmt.Sprintf(
		"gst-launch-1.0 -q filesrc location=%s blocksize=1000000 ! rawvideoparse format=%s width=%d height=%d framerate=%s interlaced=%t top-field-first=true"+
			" ! rtpvrawpay mtu=%d seqnum-offset=65500", path, c.gstreamer, c.width, c.height, c.rate, c.interlaced, c.packetSize))
}

// fromGStreamer returns the RTP packets of rtpvrawpay, whose timestamps wrap in the clip, and an SDP for them.
func fromGStreamer(t *testing.T, c clip) (packets [][]byte, sdp string) {
	t.Helper()
	testkit.Need(t, "gst-launch-1.0")
	frames := c.source()
	if c.codec != "rawvideo" {
		frames = ffmpeg(t, frames, c.ffmpegInput(), "-c:v "+c.codec+" -f rawvideo pipe:1")
	}
	stream := []byte(testkit.Run(t, append(c.payloader(writeTemp(t, frames)), "timestamp-offset=4294966000", "!", "rtpstreampay", "!", "fdsink")...))
	for len(stream) > 0 {
		end := 2 + int(binary.BigEndian.Uint16(stream))
		packets, stream = append(packets, stream[2:end]), stream[end:]
	}
	return packets, "v=0\no=- 0 0 IN IP4 192.0.2.1\ns=GStreamer\nt=0 0\nm=video 5004 RTP/AVP 96\nc=IN IP4 233.252.0.1/1\n" +
		"a=rtpmap:96 RAW/90000\na=fmtp:96 " + c.fmtp() + "\n"
}

func serialize(t *testing.T, parts ...gopacket.SerializableLayer) []byte {
	t.Helper()
	buffer := gopacket.NewSerializeBuffer()
	testkit.Must(t, gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, parts...))
	return buffer.Bytes()
}

var outsideMAC = net.HardwareAddr{2, 0, 0, 0, 0, 1}

// paced puts a clip's RTP packets in frames, evenly spread over its duration.
func paced(t *testing.T, c clip, packets [][]byte) (records []record) {
	t.Helper()
	var frames, seconds int
	_, err := fmt.Sscanf(c.rate, "%d/%d", &frames, &seconds)
	testkit.Must(t, err)
	duration := time.Duration(c.frames*seconds) * time.Second / time.Duration(frames)
	for i, packet := range packets {
		ip := &layers.IPv4{Version: 4, TTL: 1, Protocol: layers.IPProtocolUDP, SrcIP: net.IP{192, 0, 2, 1}, DstIP: net.IP{233, 252, 0, 1}}
		udp := &layers.UDP{SrcPort: 40000, DstPort: 5004}
		testkit.Must(t, udp.SetNetworkLayerForChecksum(ip))
		ethernet := &layers.Ethernet{SrcMAC: outsideMAC, DstMAC: net.HardwareAddr{1, 0, 0x5e, 0x7c, 0, 1}, EthernetType: layers.EthernetTypeIPv4}
		at := time.Unix(1_800_000_000, 0).Add(duration * time.Duration(i) / time.Duration(len(packets)))
		records = append(records, record{serialize(t, ethernet, ip, udp, gopacket.Payload(packet)), at})
	}
	return records
}
