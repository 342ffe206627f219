package capture_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

type record struct {
	frame string
	at    int64
}

// tiny is 2 pictures of 4 packets on each leg.
func tiny(t testing.TB, legs int) sender.Recipe {
	format, err := sender.ParseFormat("16x4p50")
	testkit.Must(t, err)
	return sender.Recipe{Stream: sender.Describe(format, 0, legs), Pictures: 2, PacketSize: 40, Start: time.Unix(1_800_000_000, 0)}
}

func generate(t testing.TB, recipe sender.Recipe) (path string, tally sender.Tally) {
	var out strings.Builder
	tally, err := sender.Generate(t.Context(), &out, recipe)
	testkit.Must(t, err)
	return testkit.Write(t, t.TempDir(), "in.pcap", out.String()), tally
}

func contents(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

// readAll returns a capture's records, what it passed over, and the error that ended it.
func readAll(path string) (records []record, unusable string, err error) {
	r, err := capture.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer r.Close()
	for {
		frame, at, err := r.Next()
		if err != nil {
			return records, r.Unusable(), err
		}
		records = append(records, record{string(frame), at.UnixNano()})
	}
}

func mustRead(t *testing.T, path string) []record {
	t.Helper()
	records, unusable, err := readAll(path)
	if !errors.Is(err, io.EOF) || unusable != "" || len(records) == 0 {
		t.Fatalf("%d records, %q, %v", len(records), unusable, err)
	}
	return records
}

func editcap(t *testing.T, path string, args ...string) string {
	testkit.Need(t, "editcap")
	out := filepath.Join(t.TempDir(), "edited")
	testkit.Run(t, slices.Concat([]string{"editcap"}, args, []string{path, out})...)
	return out
}

func gzipped(t testing.TB, path string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, err := w.Write(contents(t, path))
	testkit.Must(t, errors.Join(err, w.Close()))
	return testkit.Write(t, t.TempDir(), "in.gz", out.String())
}

func TestFormatsThatWiresharkSaves(t *testing.T) {
	path, _ := generate(t, tiny(t, 1))
	want, nano := mustRead(t, path), editcap(t, path, "-F", "nsecpcap")
	for name, other := range map[string]string{
		"pcap": editcap(t, path, "-F", "pcap"), "nanosecond pcap": nano, "nanosecond pcapng": editcap(t, nano, "-F", "pcapng"), "gzip": gzipped(t, path),
		"gzipped pcapng with comments": gzipped(t, editcap(t, path, "-F", "pcapng", "-a", "2:a remark", "--capture-comment", "studio")),
	} {
		if got := mustRead(t, other); len(got) != 8 || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOtherLinkTypesBecomeEthernet(t *testing.T) {
	path, _ := generate(t, tiny(t, 1))
	ip := mustRead(t, path)[0].frame[14:]
	for link, header := range map[layers.LinkType]string{
		layers.LinkTypeLinuxSLL:  "\x00\x02\x00\x01\x00\x06source..\x08\x00",
		layers.LinkTypeLinuxSLL2: "\x08\x00\x00\x00\x00\x00\x00\x02\x00\x01\x02\x06source..",
		layers.LinkTypeNull:      "\x02\x00\x00\x00",
		layers.LinkTypeRaw:       "",
	} {
		var out strings.Builder
		w, size := pcapgo.NewWriter(&out), len(header+ip)
		testkit.Must(t, errors.Join(w.WriteFileHeader(65535, link), w.WritePacket(gopacket.CaptureInfo{CaptureLength: size, Length: size}, []byte(header+ip))))
		cooked := testkit.Write(t, t.TempDir(), "cooked.pcap", out.String())
		for _, path := range []string{cooked, editcap(t, cooked, "-F", "pcapng")} {
			if got := mustRead(t, path)[0].frame[12:]; got != "\x08\x00"+ip {
				t.Errorf("link type %d gives %q", link, got)
			}
		}
	}
}

func TestAnUnusableLinkTypeIsNamedAndPassedOver(t *testing.T) {
	testkit.Need(t, "mergecap")
	path, _ := generate(t, tiny(t, 1))
	wireless, merged := editcap(t, path, "-T", "ieee-802-11"), filepath.Join(t.TempDir(), "merged.pcapng")
	testkit.Run(t, "mergecap", "-a", "-w", merged, wireless, path)
	got, unusable, err := readAll(merged)
	if !slices.Equal(got, mustRead(t, path)) || !strings.HasPrefix(unusable, "8 packets of link type 105 (802.11)") || !errors.Is(err, io.EOF) {
		t.Errorf("%d records, %q, %v", len(got), unusable, err)
	}
}

func TestACutAnywhereKeepsTheWholePackets(t *testing.T) {
	path, _ := generate(t, tiny(t, 1))
	want, dir := mustRead(t, path), t.TempDir()
	for name, path := range map[string]string{"pcap": path, "pcapng": editcap(t, path, "-F", "pcapng"), "gzip": gzipped(t, path)} {
		data, cleanEnds, most := contents(t, path), map[int]int{}, 0
		for size := range len(data) {
			got, _, err := readAll(testkit.Write(t, dir, "cut", string(data[:size])))
			if len(got) < most || !slices.Equal(got, want[:len(got)]) || len(got) > 0 && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%s cut to %d bytes: %d records, %v", name, size, len(got), err)
			}
			if most = len(got); most > 0 && errors.Is(err, io.EOF) {
				cleanEnds[most]++
			}
		}
		// Only a cut just after a packet can pass for the end, and gzip notices even that.
		wantEnds := map[int]int{1: 1, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1, 7: 1}
		if name == "gzip" {
			clear(wantEnds)
		}
		if most < 7 || !reflect.DeepEqual(cleanEnds, wantEnds) {
			t.Errorf("%s: at most %d records, and clean ends %v", name, most, cleanEnds)
		}
	}
}

func TestWhatIsNotACapture(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		dir + "/absent": "no such file", dir: "is a directory",
		testkit.Write(t, dir, "empty", ""):                          "the file is empty",
		testkit.Write(t, dir, "text", strings.Repeat("v=0\n", 100)): "not a pcap or pcapng",
	} {
		if _, err := capture.Open(path); err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), path) != 1 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGenerateTalliesWhatTsharkSees(t *testing.T) {
	testkit.Need(t, "tshark")
	recipe := tiny(t, 2)
	recipe.Pictures, recipe.Loss, recipe.Duplicate, recipe.Reorder, recipe.Skew = 50, 0.3, 0.2, 0.2, 30*time.Millisecond
	path, tally := generate(t, recipe)
	if again, _ := generate(t, recipe); !bytes.Equal(contents(t, path), contents(t, again)) {
		t.Error("one recipe gave two captures")
	}
	lines := strings.Fields(testkit.Run(t, "tshark", "-r", path, "-d", "udp.port==5004,rtp", "-o", "ip.check_checksum:TRUE",
		"-Y", "ip.checksum.status==1 && frame.time_delta>=0", "-T", "fields", "-E", "separator=,", "-e", "ip.dst", "-e", "rtp.seq"))
	onALeg, anywhere := map[string]bool{}, map[string]bool{}
	for _, line := range lines {
		_, sequence, _ := strings.Cut(line, ",")
		onALeg[line], anywhere[sequence] = true, true
	}
	if len(lines) != tally.Packets || 400-len(onALeg) != tally.Dropped || 200-len(anywhere) != tally.Lost || tally.Lost == 0 || len(lines) == len(onALeg) {
		t.Errorf("tshark sees %d packets, %d on their legs and %d in all; the tally is %+v", len(lines), len(onALeg), len(anywhere), tally)
	}
}

func FuzzReader(f *testing.F) {
	path, _ := generate(f, tiny(f, 1))
	var ng bytes.Buffer
	w, err := pcapgo.NewNgWriter(&ng, layers.LinkTypeLinuxSLL)
	testkit.Must(f, err)
	testkit.Must(f, errors.Join(w.WritePacket(gopacket.CaptureInfo{CaptureLength: 60, Length: 60}, make([]byte, 60)), w.Flush()))
	f.Add(contents(f, path)[:256])
	f.Add(contents(f, gzipped(f, path)))
	f.Add(ng.Bytes())
	dir := testkit.Domain(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		records, _, _ := readAll(testkit.Write(t, dir, "fuzzed", string(data)))
		var survey capture.Survey
		for _, r := range records {
			if survey.Add([]byte(r.frame)); len(r.frame) > capture.MaxFrame {
				t.Fatalf("a frame of %d bytes", len(r.frame))
			}
		}
		if survey.String() == "" {
			t.Fatal("the survey says nothing")
		}
	})
}
