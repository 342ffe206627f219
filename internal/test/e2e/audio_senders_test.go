package e2e

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

// soundFile is an audio flow's ring, read without the project's own reader.
type soundFile struct {
	head             uint64
	channels, length uint64
	samples          []byte
}

func readSoundFile(t *testing.T, domain string, flow status.Flow) soundFile {
	t.Helper()
	dir := filepath.Join(domain, flow.ID+".mxl-flow")
	header, err := os.ReadFile(filepath.Join(dir, "data"))
	testkit.Must(t, err)
	samples, err := os.ReadFile(filepath.Join(dir, "channels"))
	testkit.Must(t, err)
	return soundFile{
		head:     binary.LittleEndian.Uint64(header[200:]),
		channels: uint64(binary.LittleEndian.Uint32(header[136:])),
		length:   uint64(binary.LittleEndian.Uint32(header[140:])),
		samples:  samples,
	}
}

// last returns the samples just before the head, as interleaved little-endian floats.
func (f soundFile) last(count int) (floats []byte) {
	for index := f.head - uint64(count); index < f.head; index++ {
		for channel := range f.channels {
			floats = append(floats, f.samples[4*(channel*f.length+index%f.length):][:4]...)
		}
	}
	return floats
}

// replayAny replays flows of any media, each from the text of its SDP.
func replayAny(t *testing.T, capture string, sdps []string, flags ...string) (flows []status.Flow, domain string) {
	t.Helper()
	domain = testkit.Domain(t)
	dir := t.TempDir()
	for i, text := range sdps {
		flags = append(flags, "--sdp", testkit.Write(t, dir, fmt.Sprintf("flow%d.sdp", i), text))
	}
	var document status.Document
	output := testkit.Run(t, append([]string{testkit.Binary(t), "replay", capture, "--domain", domain, "--json"}, flags...)...)
	testkit.Must(t, json.Unmarshal([]byte(output), &document))
	return document.Flows, domain
}

// rawName is FFmpeg's name for the samples on the wire.
func rawName(format st2110.AudioFormat) string {
	return fmt.Sprintf("s%dbe", 8*format.Encoding.SampleBytes())
}

func rawInput(format st2110.AudioFormat) string {
	return fmt.Sprintf("-f %s -ar %d -ac %d", rawName(format), format.SampleRate, format.Channels)
}

// asFloats has FFmpeg convert samples from the wire.
func asFloats(t *testing.T, format st2110.AudioFormat, wire []byte) []byte {
	t.Helper()
	return ffmpeg(t, wire, rawInput(format), "-f f32le pipe:1")
}

// soundFromFFmpeg returns the RTP packets of FFmpeg's muxer, and its own SDP but for the address. With 0 samples, it chooses their sizes.
func soundFromFFmpeg(t *testing.T, format st2110.AudioFormat, wire []byte, samples int) (packets [][]byte, sdp string) {
	t.Helper()
	testkit.Need(t, "ffmpeg")
	sdpPath := filepath.Join(t.TempDir(), "sdp")
	var cut string
	if samples > 0 {
		cut = fmt.Sprint("-af asetnsamples=", samples)
	}
	// This kind of socket keeps packets apart as UDP does, and loses none.
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	testkit.Must(t, err)
	in, out := os.NewFile(uintptr(ends[0]), "in"), os.NewFile(uintptr(ends[1]), "out")
	defer in.Close()
	muxer := exec.CommandContext(t.Context(), "ffmpeg", strings.Fields(fmt.Sprintf(
		"-nostdin -v error %s -i %s %s -c:a pcm_%s -f rtp -rtpflags skip_rtcp -seq 65500 -packetsize 1472 -sdp_file %s pipe:1",
		rawInput(format), writeTemp(t, wire), cut, rawName(format), sdpPath))...)
	muxer.Stdout = out
	muxer.Stderr = os.Stderr
	testkit.Must(t, errors.Join(muxer.Start(), out.Close()))
	for {
		packet := make([]byte, 1500)
		length, err := in.Read(packet)
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		packets = append(packets, packet[:length])
	}
	testkit.Must(t, muxer.Wait())
	text, err := os.ReadFile(sdpPath)
	testkit.Must(t, err)
	sdp = regexp.MustCompile(`c=IN IP4 \S*\r?\n`).ReplaceAllString(string(text), "")
	return packets, strings.NewReplacer("t=0 0", "c=IN IP4 233.252.0.1\r\nt=0 0", "m=audio 0 ", "m=audio 5004 ").Replace(sdp)
}

// soundPayloader is a GStreamer pipeline from a file of samples to RTP packets.
func soundPayloader(format st2110.AudioFormat, path string, samples int) []string {
	var cut string
	if samples > 0 {
		cut = fmt.Sprintf("min-ptime=%d max-ptime=%[1]d", samples*1_000_000_000/format.SampleRate)
	}
	return strings.Fields(fmt.Sprintf(
		"gst-launch-1.0 -q filesrc location=%s blocksize=6144 ! queue ! rawaudioparse pcm-format=%s sample-rate=%d num-channels=%d ! rtp%spay pt=96 seqnum-offset=65500 %s",
		path, rawName(format), format.SampleRate, format.Channels, format.Encoding, cut))
}

func soundSDP(format st2110.AudioFormat) string {
	return fmt.Sprintf("v=0\no=- 0 0 IN IP4 192.0.2.1\ns=GStreamer\nt=0 0\nm=audio 5004 RTP/AVP 96\nc=IN IP4 233.252.0.1/1\na=rtpmap:96 %s\n", format)
}

// soundFromGStreamer is soundFromFFmpeg for GStreamer, whose timestamps wrap in the clip.
func soundFromGStreamer(t *testing.T, format st2110.AudioFormat, wire []byte, samples int) (packets [][]byte, sdp string) {
	t.Helper()
	testkit.Need(t, "gst-launch-1.0")
	pipeline := append(soundPayloader(format, writeTemp(t, wire), samples), "timestamp-offset=4294966000", "!", "rtpstreampay", "!", "fdsink")
	for stream := []byte(testkit.Run(t, pipeline...)); len(stream) > 0; {
		end := 2 + int(binary.BigEndian.Uint16(stream))
		packets = append(packets, stream[2:end])
		stream = stream[end:]
	}
	return packets, soundSDP(format)
}

func TestOtherSendersSoundComesOutSampleForSample(t *testing.T) {
	const samples = 4800
	senders := map[string]func(*testing.T, st2110.AudioFormat, []byte, int) ([][]byte, string){
		"GStreamer": soundFromGStreamer, "FFmpeg": soundFromFFmpeg,
	}
	for _, encoding := range []st2110.Encoding{st2110.L16, st2110.L24} {
		format := st2110.AudioFormat{Encoding: encoding, SampleRate: 48000, Channels: 2}
		wire := make([]byte, samples*format.FrameBytes())
		_, _ = rand.NewChaCha8([32]byte{}).Read(wire) // it never fails
		want := asFloats(t, format, wire)
		for name, send := range senders {
			for packetTime, inPacket := range map[string]int{"1 ms": 48, "125 µs": 6, "its own sizes": 0} {
				t.Run(fmt.Sprint(name, " ", encoding, " ", packetTime), func(t *testing.T) {
					packets, sdp := send(t, format, wire, inPacket)
					varies := slices.ContainsFunc(packets[:len(packets)-1], func(p []byte) bool { return len(p) != len(packets[0]) })
					if varies != (inPacket == 0) || inPacket > 0 && len(packets) != samples/inPacket {
						t.Fatalf("the sender made %d packets, and their sizes vary: %t", len(packets), varies)
					}
					flows, domain := replayAny(t, writeCapture(t, paced(t, clip{frames: 1, rate: "10/1"}, packets)), []string{sdp})
					checkEqual(t, readSoundFile(t, domain, flows[0]).last(samples), want)
					s, p := flows[0].Samples, flows[0].Packets
					if s.Received != samples || s.Silenced+s.Slipped+p.Lost != 0 || p.Placed != uint64(len(packets)) || len(p.Dropped) > 0 {
						t.Errorf("%+v, %+v", s, p)
					}
				})
			}
		}
	}
}

func TestGStreamersLiveSoundComesOutSampleForSample(t *testing.T) {
	testkit.Need(t, "gst-launch-1.0")
	format := st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}
	// The left channel counts from 1, and the right is noise that goes with it.
	noise := func(count int32) int32 { return count * 1103515245 >> 8 }
	var wire []byte
	for count := int32(1); count < 60*48000; count++ {
		right := noise(count)
		wire = append(wire, byte(count>>16), byte(count>>8), byte(count), byte(right>>16), byte(right>>8), byte(right))
	}
	s := newStudio(t)
	s.outside.IP(t, "address", "add", "192.0.2.1/24", "dev", "red")
	s.outside.IP(t, "route", "add", "233.252.0.0/24", "dev", "red")
	testkit.Write(t, s.dir, "mic.sdp", soundSDP(format))
	s.configure(t, []string{redPort + ", driver: af_packet"}, "name: mic, sdp: mic.sdp, max_skew: 80ms")
	d := s.start(t)

	// A busy machine makes holes and slips, so any stretch of half a second will do.
	var last int32
	var unbroken, longest int
	ear := startEar(t, s.domain, d.Status().Flows[0], func(_ uint64, sample []float32) error {
		count, right := int32(sample[0]*(1<<23)), int32(sample[1]*(1<<23))
		if right != noise(count) || count != 0 && count < last {
			return fmt.Errorf("after %d come %d and %d", last, count, right)
		}
		unbroken++
		if count != last+1 {
			unbroken = 0
		}
		longest = max(longest, unbroken)
		last = max(last, count)
		return nil
	})
	testkit.Start(t, s.outside.Command(append(soundPayloader(format, writeTemp(t, wire), 48),
		"!", "udpsink", "host=233.252.0.1", "port=5004", "auto-multicast=false")...)...)
	ear.await(t, "half a second of unbroken sound", func() bool { return longest >= 24000 })
}
