package e2e

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// grainFile is one of a flow's grains/data.N, read without the project's own reader.
type grainFile struct {
	index   uint64
	payload []byte
}

// goodGrains returns the grains that a flow's files offer as whole and valid, oldest first.
func goodGrains(t *testing.T, domain string, flow status.Flow) (grains []grainFile) {
	t.Helper()
	for slot := range flow.Ring.Grains {
		file, err := os.ReadFile(filepath.Join(domain, flow.ID+".mxl-flow", "grains", fmt.Sprint("data.", slot)))
		testkit.Must(t, err)
		var header struct {
			Version, Size            uint32
			Index                    uint64
			Flags, GrainSize         uint32
			TotalSlices, ValidSlices uint16
		}
		_, err = binary.Decode(file, binary.LittleEndian, &header)
		testkit.Must(t, err)
		if header.Flags&1 != 0 || header.ValidSlices != header.TotalSlices {
			continue
		}
		if header.Index%uint64(flow.Ring.Grains) != uint64(slot) {
			t.Fatalf("grain %d is in slot %d", header.Index, slot)
		}
		grains = append(grains, grainFile{header.Index, file[8192:][:header.GrainSize]})
	}
	slices.SortFunc(grains, func(a, b grainFile) int { return int(a.index - b.index) })
	return grains
}

func replay(t *testing.T, capture, sdpPath string, flags ...string) (*status.Document, []grainFile) {
	t.Helper()
	domain := testkit.Domain(t)
	var document status.Document
	output := testkit.Run(t, append([]string{testkit.Binary(t), "replay", capture, "--sdp", sdpPath, "--domain", domain, "--json"}, flags...)...)
	testkit.Must(t, json.Unmarshal([]byte(output), &document))
	if driver := document.Ports[0].Driver; driver != "net_pcap" {
		t.Fatalf("the capture went through %s", driver)
	}
	return &document, goodGrains(t, domain, document.Flows[0])
}

// checkWhole fails unless a flow placed so many packets, and nothing else, in so many consecutive grains.
func checkWhole(t *testing.T, flow status.Flow, grains []grainFile, wantGrains, wantPackets int) {
	t.Helper()
	p := flow.Packets
	if flow.Grains != (status.Grains{Complete: uint64(wantGrains)}) || p.Placed != uint64(wantPackets) || p.Lost+p.Duplicate > 0 || len(p.Dropped) > 0 {
		t.Errorf("want %d whole grains from %d packets, got %+v", wantGrains, wantPackets, flow)
	}
	if len(grains) != wantGrains || grains[wantGrains-1].index != grains[0].index+uint64(wantGrains-1) {
		t.Fatalf("want %d good grains at consecutive indexes, and the files hold %d", wantGrains, len(grains))
	}
}

// weave joins grains into frames. Those of interlace are fields, the first on an even index.
func weave(t *testing.T, c clip, grains []grainFile) (frames []byte) {
	t.Helper()
	fields := c.grains() / c.frames
	if grains[0].index%uint64(fields) != 0 {
		t.Errorf("the first field has the odd index %d", grains[0].index)
	}
	stride := len(grains[0].payload) * fields / c.height
	for frame := range slices.Chunk(grains, fields) {
		for row := range c.height {
			frames = append(frames, frame[row%fields].payload[row/fields*stride:][:stride]...)
		}
	}
	return frames
}

// planar10 is what FFmpeg's v210 decoder must give for a clip.
func planar10(c clip) []byte {
	source := c.source()
	if c.depth == 10 {
		return source
	}
	var planes []byte
	for frame := range slices.Chunk(source, len(source)/c.frames) {
		for _, plane := range []struct{ first, step int }{{1, 2}, {0, 4}, {2, 4}} { // of Cb Y Cr Y
			for i := plane.first; i < len(frame); i += plane.step {
				planes = binary.LittleEndian.AppendUint16(planes, uint16(frame[i])<<2)
			}
		}
	}
	return planes
}

func checkEqual(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.Errorf("got %d bytes and want %d; they first differ at %d", len(got), len(want), at)
	}
}

func TestOtherSendersComeOutBitForBit(t *testing.T) {
	senders := map[string]func(*testing.T, clip) ([][]byte, string){"GStreamer": fromGStreamer, "FFmpeg": fromFFmpeg}
	for name, c := range map[string]clip{
		"1080p":            {yuv10, 1920, 1080, 2, "60000/1001", false, 1400},
		"720p":             {yuv10, 1280, 720, 3, "50/1", false, 1472},
		"1080i":            {yuv10, 1920, 1080, 2, "30000/1001", true, 1400},
		"576i in 8 bits":   {yuv8, 720, 576, 3, "25/1", true, 1400},
		"8 bits":           {yuv8, 640, 360, 3, "25/1", false, 1400},
		"RGB":              {rgb8, 640, 360, 3, "25/1", false, 1400},
		"many row headers": {yuv10, 16, 240, 5, "25/1", false, 1400},
		"narrow interlace": {yuv10, 32, 240, 3, "25/1", true, 1400},
		"jumbo packets":    {yuv10, 1280, 120, 3, "25/1", false, 8960},
	} {
		for senderName, send := range senders {
			t.Run(name+"/"+senderName, func(t *testing.T) {
				packets, sdp := send(t, c)
				if longest := len(slices.MaxFunc(packets, func(a, b []byte) int { return len(a) - len(b) })); longest < c.packetSize*9/10 {
					t.Fatalf("the sender's longest packet has only %d bytes", longest)
				}
				capture, sdpPath := writeCapture(t, paced(t, c, packets)), testkit.Write(t, t.TempDir(), "clip.sdp", sdp)
				flags := []string{"--grains", strconv.Itoa(c.grains() + 2)}
				if !strings.Contains(sdp, "exactframerate") {
					flags = append(flags, "--rate", c.rate)
				}
				if c.encoding == rgb8 {
					document, grains := replay(t, capture, sdpPath, append(flags, "--payload", "raw")...)
					checkWhole(t, document.Flows[0], grains, c.grains(), len(packets))
					checkEqual(t, weave(t, c, grains), c.source())
					return
				}
				for _, kernel := range pixels.Kernels() {
					t.Run(kernel.Name, func(t *testing.T) {
						document, grains := replay(t, capture, sdpPath, append(flags, "--kernel", kernel.Name)...)
						if document.Kernel != kernel.Name {
							t.Errorf("the %s kernel ran", document.Kernel)
						}
						checkWhole(t, document.Flows[0], grains, c.grains(), len(packets))
						checkEqual(t, ffmpeg(t, weave(t, c, grains), "-f v210 -video_size "+c.size(), "-f rawvideo -pix_fmt yuv422p10le pipe:1"), planar10(c))
					})
				}
			})
		}
	}
}
