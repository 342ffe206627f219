package grainpool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

const testID = "0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46"

// small is a ring of 4 slots, each 64 KiB with 16 rows of 256 bytes.
func small(layout Layout) Spec {
	return Spec{
		ID: uuid.MustParse(testID), Label: "cam:1", Owner: "test", Slices: 16, SliceSize: 256, CommitSlices: 2, Grains: 4, Layout: layout,
		Video: Video{
			MediaType: MediaV210, Width: 96, Height: 16, FrameRate: Rate{60000, 1001},
			Sampling: "YCbCr-4:2:2", Depth: 10, Colorspace: "BT709", Transfer: "SDR", Range: "NARROW",
		},
	}
}

func inBothLayouts(t *testing.T, test func(t *testing.T, d *Domain, spec Spec)) {
	for _, layout := range []Layout{Files, Pool} {
		t.Run(string(layout), func(t *testing.T) { test(t, domainIn(t, testkit.Domain(t)), small(layout)) })
	}
}

func domainIn(t *testing.T, dir string) *Domain {
	t.Helper()
	d, err := OpenDomain(dir)
	testkit.Must(t, err)
	return d
}

func mustCreate(t *testing.T, d *Domain, spec Spec, want Origin) *Writer {
	t.Helper()
	w, err := d.Create(spec)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, w.Close()) })
	if w.Origin() != want {
		t.Fatalf("origin %d, want %d", w.Origin(), want)
	}
	return w
}

func mustRefuse(t *testing.T, d *Domain, spec Spec, want string, kinds ...error) {
	t.Helper()
	_, err := d.Create(spec)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("%v is not %v", err, kind)
		}
	}
}

func mustOpen(t *testing.T, d *Domain) *Reader {
	t.Helper()
	r, err := d.Open(uuid.MustParse(testID))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, r.Close()) })
	return r
}

func pictureOf(index uint64) []byte { return bytes.Repeat([]byte{byte(index), 1, 2, 3}, 1024) }

func writeGrain(w *Writer, index uint64, rows int) {
	copy(w.Claim(index), pictureOf(index))
	w.Commit(index, rows)
	w.Wake(int64(index) * 1000)
}

func flowPath(d *Domain, name string) string { return filepath.Join(d.Dir(), testID+".mxl-flow", name) }

func flowFile(t *testing.T, d *Domain, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(flowPath(d, name))
	testkit.Must(t, err)
	return data
}

// slotFile reads a slot as an MXL reader finds it, with none of this package's code.
func slotFile(t *testing.T, d *Domain, spec Spec, index uint64) []byte {
	t.Helper()
	slot := int(index) % spec.Grains
	if spec.Layout == Files {
		return flowFile(t, d, "grains/data."+strconv.Itoa(slot))
	}
	pool := flowFile(t, d, "grains/pool.data")
	return pool[slot*len(pool)/spec.Grains:][:len(pool)/spec.Grains]
}

// bytesWith returns zeros with little-endian values at offsets.
func bytesWith(t *testing.T, size int, values map[int]any) []byte {
	data := make([]byte, size)
	for offset, value := range values {
		_, err := binary.Encode(data[offset:], binary.LittleEndian, value)
		testkit.Must(t, err)
	}
	return data
}

func expectBytes(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d bytes, want %d", what, len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("%s has %#x at offset %d, want %#x", what, got[i], i, want[i])
		}
	}
}

func expectEntries(t *testing.T, dir, want string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

// privateMount mounts a file system that only the test's own thread sees. The thread ends with the test.
func privateMount(t *testing.T, kind, options string) string {
	t.Helper()
	runtime.LockOSThread()
	dir := t.TempDir()
	if unix.Unshare(unix.CLONE_NEWNS) != nil || unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") != nil || unix.Mount(kind, dir, kind, 0, options) != nil {
		testkit.Missing(t, "root, to mount "+kind)
	}
	t.Cleanup(func() { testkit.Must(t, unix.Unmount(dir, 0)) })
	return dir
}

// sleepsOn reports whether the kernel has one of our threads in a futex call on a word.
func sleepsOn(word any) bool {
	paths, _ := filepath.Glob("/proc/self/task/*/syscall")
	return slices.ContainsFunc(paths, func(path string) bool {
		call, _ := os.ReadFile(path)
		return bytes.HasPrefix(call, fmt.Appendf(nil, "%d %p ", unix.SYS_FUTEX, word))
	})
}
