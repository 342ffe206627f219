package grainpool

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func expectSlot(t *testing.T, d *Domain, spec Spec, index uint64, flags uint32, valid uint16) {
	t.Helper()
	expectBytes(t, "the grain header", slotFile(t, d, spec, index)[:8192], bytesWith(t, 8192, map[int]any{
		0: uint32(1), 4: uint32(4096), 8: index, 16: flags, 20: uint32(4096), 24: uint16(16), 26: valid,
	}))
}

// The offsets are those of the MXL SDK on 64-bit Linux.
func TestBytesAreMXLs(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, d *Domain, spec Spec) {
		before := Now()
		w := mustCreate(t, d, spec, Created)
		expectSlot(t, d, spec, 0, 0, 0)
		writeGrain(w, 1001, 16)
		writeGrain(w, 1002, 6)

		expectEntries(t, d.Dir(), testID+".mxl-flow")
		expectEntries(t, flowPath(d, ""), "access data flow_def.json grains")
		expectEntries(t, flowPath(d, "grains"), map[Layout]string{Files: "data.0 data.1 data.2 data.3", Pool: "pool.data"}[spec.Layout])
		var folder, file unix.Stat_t
		testkit.Must(t, errors.Join(unix.Stat(flowPath(d, ""), &folder), unix.Stat(flowPath(d, "data"), &file)))
		header := flowFile(t, d, "data")
		lastRead := int64(binary.LittleEndian.Uint64(header[216:]))
		if folder.Mode&0o777 != 0o755 || lastRead < before || lastRead > Now() {
			t.Errorf("the folder's mode is %o, and lastReadTime %d", folder.Mode, lastRead)
		}
		expectBytes(t, "the flow header", header, bytesWith(t, 2064, map[int]any{
			0: uint32(1), 4: uint32(2048), 8: spec.ID, 24: uint32(1), 32: int64(60000), 40: int64(1001), 48: uint32(2), 52: uint32(2), 60: int32(-1),
			136: uint32(256), 152: uint32(4), 200: uint64(1002), 208: uint64(1002000), 216: lastRead, 2048: file.Ino, 2056: uint32(2),
		}))
		expectSlot(t, d, spec, 1001, 0, 16)
		expectSlot(t, d, spec, 1002, 0, 6)
		expectBytes(t, "the payload", slotFile(t, d, spec, 1001)[8192:][:4096], pictureOf(1001))

		var ring []byte
		for slot := range uint64(4) {
			ring = append(ring, slotFile(t, d, spec, slot)...)
		}
		expectBytes(t, "the one address range", w.Memory(), ring)
		if info := mustOpen(t, d).Info(); info.Layout != spec.Layout || info.Video != spec.Video || info.Owner != "test" || info.Grains != 4 {
			t.Errorf("the reader sees %+v", info)
		}
	})
}

func TestDefinitionOfAnInterlacedFlow(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), small(Files)
	spec.Video.Interlaced, spec.Video.FrameRate, spec.Video.Height = true, Rate{30000, 1001}, 32
	mustCreate(t, d, spec, Created)
	var got, want any
	testkit.Must(t, json.Unmarshal(flowFile(t, d, "flow_def.json"), &got))
	testkit.Must(t, json.Unmarshal([]byte(`{"id": "`+testID+`", "label": "cam:1", "description": "cam:1", "parents": [],
		"format": "urn:x-nmos:format:video", "media_type": "video/v210",
		"tags": {"urn:x-nmos:tag:grouphint/v1.0": ["cam_1:Video"], "urn:x-ingestd:tag:format-version": ["1"], "urn:x-ingestd:tag:owner": ["test"]},
		"grain_rate": {"numerator": 30000, "denominator": 1001}, "frame_width": 96, "frame_height": 32, "interlace_mode": "interlaced_tff",
		"colorspace": "BT709", "transfer_characteristic": "SDR", "range": "NARROW", "sampling": "YCbCr-4:2:2", "depth": 10,
		"components": [{"name": "Y", "width": 96, "height": 32, "bit_depth": 10},
			{"name": "Cb", "width": 48, "height": 32, "bit_depth": 10}, {"name": "Cr", "width": 48, "height": 32, "bit_depth": 10}]}`), &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	expectBytes(t, "the grain rate", flowFile(t, d, "data")[32:48], bytesWith(t, 16, map[int]any{0: int64(60000), 8: int64(1001)}))
}

// MXL readers never look at a slot's index, so an old picture in a skipped slot would pass as new.
func TestSkippedSlotsAreFlagged(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, d *Domain, spec Spec) {
		w, r := mustCreate(t, d, spec, Created), mustOpen(t, d)
		for index := uint64(100); index < 104; index++ {
			writeGrain(w, index, 16)
		}
		w.Claim(105) // a late leg may still bring it
		writeGrain(w, 106, 16)
		expectSlot(t, d, spec, 104, 1, 0)
		expectSlot(t, d, spec, 105, 0, 0)
		for index, want := range map[uint64]error{102: ErrTooLate, 103: nil, 104: ErrInvalid, 105: ErrTooEarly, 106: nil, 107: ErrTooEarly} {
			if _, err := r.Read(index, 0); !errors.Is(err, want) {
				t.Errorf("grain %d: %v, want %v", index, err, want)
			}
		}
		w.Commit(105, 8)
		w.Invalidate(105)
		expectSlot(t, d, spec, 105, 1, 0)
		if w.Head() != 106 {
			t.Errorf("a late grain moved the head to %d", w.Head())
		}
		writeGrain(w, 1e9, 16)
		for index := uint64(1e9 - 3); index < 1e9; index++ {
			expectSlot(t, d, spec, index, 1, 0)
		}
	})
}

func TestCheckNoticesAReusedSlot(t *testing.T) {
	d := domainIn(t, testkit.Domain(t))
	w, r := mustCreate(t, d, small(Files), Created), mustOpen(t, d)
	writeGrain(w, 100, 16)
	grain, err := r.Read(100, 0)
	testkit.Must(t, errors.Join(err, r.Check(grain)))
	if w.Claim(104); !errors.Is(r.Check(grain), ErrTooLate) {
		t.Errorf("Check gives %v", r.Check(grain))
	}
}

func TestASleepingReaderIsWokenForEachSlice(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, d *Domain, spec Spec) {
		w, r := mustCreate(t, d, spec, Created), mustOpen(t, d)
		w.Claim(100)
		for _, slices := range []int{2, 16} {
			got := make(chan int, 1)
			go func() {
				grain, _ := r.ReadSlices(100, slices, time.Hour)
				got <- grain.Slices
			}()
			testkit.Eventually(t, "the reader to sleep", func() bool { return sleepsOn(&r.header.syncCounter) })
			w.Commit(100, slices)
			w.Wake(1)
			testkit.Eventually(t, "the reader to wake", func() bool { return len(got) == 1 })
			if ready := <-got; ready != slices {
				t.Errorf("%d slices are ready, want %d", ready, slices)
			}
		}
	})
}

func TestTimeAsTheSDKRoundsIt(t *testing.T) {
	ntsc, pal := Rate{60000, 1001}, Rate{50, 1}
	got := []uint64{ntsc.Index(1800000000000000000), uint64(ntsc.Time(107892107892)), pal.Index(9_999_999), pal.Index(10_000_000), pal.Index(-1)}
	if want := []uint64{107892107892, 1799999999998200000, 0, 1, 0}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

const historyKey = `"urn:x-mxl:option:history_duration/v1.0"`

func TestDomainOptions(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]struct {
		grains int
		layout Layout
		err    string
	}{
		"":                                {11, Files, ""},
		`{"other": [1]}`:                  {11, Files, ""},
		"\ufeff{\"grainPool\": true}\r\n": {11, Pool, ""},
		`{` + historyKey + `: 1e9}`:       {59, Files, ""},
		`{` + historyKey + `: 1}`:         {2, Files, ""},
		`{` + historyKey + `: -5}`:        {err: "outside 1 ns to 24 hours"},
		`{"grainPool": "yes"}`:            {err: `"grainPool" cannot be a JSON string`},
		"{\n\"grainPool\": true,\n}":      {err: "options.json: line 3: not JSON"},
	} {
		testkit.Write(t, dir, "options.json", text)
		d, err := OpenDomain(dir)
		if err != nil && (want.err == "" || !strings.Contains(err.Error(), want.err)) ||
			err == nil && (d.DefaultGrains(Rate{60000, 1001}) != want.grains || d.DefaultLayout() != want.layout) {
			t.Errorf("%q gives %+v, %v; want %+v", text, d, err, want)
		}
	}
	if _, err := OpenDomain(dir + "/absent"); err != nil {
		t.Error(err)
	} else if _, err := os.Stat(dir + "/absent"); err == nil {
		t.Error("opening a domain created it")
	}
}

func FuzzOptionsAndDefinition(f *testing.F) {
	f.Add(small(Files).Definition())
	f.Add(stereo().Definition())
	f.Add(fieldData().Definition())
	f.Add([]byte(`{` + historyKey + `: 200000000, "grainPool": true}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var d Domain
		if d.applyOptions(string(text)) == nil && d.DefaultGrains(Rate{50, 1}) < MinGrains {
			t.Fatalf("accepted %+v", d)
		}
		first, err := parseDescription(text)
		if err != nil {
			return
		}
		again, err := parseDescription(Spec{ID: first.ID, Label: first.Label, Video: first.Video, Audio: first.Audio}.Definition())
		// Halving and doubling may put a rate of fields into lower terms.
		sameRate := again.Video.FrameRate == first.Video.FrameRate || first.Video.MediaType == MediaData && first.Video.Interlaced
		if err != nil || again.ID != first.ID || again.Label != first.Label || !sameRate {
			t.Fatalf("%+v comes back as %+v, %v", first, again, err)
		}
	})
}
