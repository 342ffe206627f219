package replicate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const firstIndex = 90_000_000_000

var flowID = uuid.MustParse("0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46")

func flowDefinition(width, height, rate int, media string) string {
	return fmt.Sprintf(`{"id": %q, "label": "cam1", "description": "kept", "format": "urn:x-nmos:format:video", "media_type": %q,
		"tags": {"urn:x-nmos:tag:grouphint/v1.0": ["studio:Video"]}, "grain_rate": {"numerator": %d},
		"frame_width": %d, "frame_height": %d, "interlace_mode": "progressive", "colorspace": "BT709"}`, flowID, media, rate, width, height)
}

var smallFlow = flowDefinition(192, 64, 50, "video/v210")

func flowFile(domain, name string) string {
	return filepath.Join(domain, flowID.String()+".mxl-flow", name)
}

// origin is a flow that a test writes.
type origin struct {
	*grainpool.Writer
	domain *grainpool.Domain
	spec   grainpool.Spec
}

func openDomain(t testing.TB, dir string) *grainpool.Domain {
	t.Helper()
	domain, err := grainpool.OpenDomain(dir)
	testkit.Must(t, err)
	return domain
}

func newOrigin(t testing.TB, dir, definition string, grains int, layout grainpool.Layout) *origin {
	t.Helper()
	spec, keySize, err := specOf([]byte(definition))
	testkit.Must(t, err)
	spec.Grains, spec.Layout = grains, layout
	o := &origin{domain: openDomain(t, dir), spec: spec}
	o.Writer, err = o.domain.Create(spec)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, o.Close()) })
	testkit.Must(t, o.Adopt([]byte(definition), keySize))
	return o
}

func smallOrigin(t testing.TB, grains int) *origin {
	return newOrigin(t, testkit.Domain(t), smallFlow, grains, grainpool.Files)
}

func (o *origin) definition() string { return flowFile(o.domain.Dir(), "flow_def.json") }

func (o *origin) picture(index uint64) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], index)
	picture := make([]byte, o.spec.Slices*o.spec.SliceSize)
	_, _ = rand.NewChaCha8(seed).Read(picture)
	return picture
}

// rows writes and commits part of a grain.
func (o *origin) rows(index uint64, from, to int) {
	if from == 0 {
		o.Claim(index)
	}
	copy(o.Payload(index)[from*o.spec.SliceSize:to*o.spec.SliceSize], o.picture(index)[from*o.spec.SliceSize:])
	o.Commit(index, to)
	o.Wake(grainpool.Now())
}

func (o *origin) write(index uint64) {
	o.rows(index, 0, o.spec.Slices/2)
	o.rows(index, o.spec.Slices/2, o.spec.Slices)
}

func (o *origin) invalidate(index uint64) {
	o.Invalidate(index)
	o.Wake(grainpool.Now())
}

// deliver writes a grain, and waits until each replica has it bit for bit.
func (o *origin) deliver(t *testing.T, index uint64, replicas ...*replica) {
	t.Helper()
	o.write(index)
	for _, r := range replicas {
		r.await(t, o, index, o.spec.Slices)
	}
}

func (o *origin) sendCommand(t testing.TB, replicas ...*replica) []string {
	command := []string{testkit.Binary(t), "fabric", "send", "--json", "--domain", o.domain.Dir(), "--flow", flowID.String(), "--target-info"}
	for _, r := range replicas {
		command = append(command, r.info)
	}
	return command
}

// sendTo starts a sender in this process, and waits until it is connected.
func (o *origin) sendTo(t *testing.T, r *replica) *Sender {
	t.Helper()
	sender := NewSender(o.domain, flowID, zap.NewNop())
	t.Cleanup(func() { testkit.Must(t, sender.Close()) })
	sender.SetTargets([]config.Replica{{TargetInfo: r.info, Provider: "tcp"}})
	awaitTarget(t, sender, "a connection", func(target status.Target) bool { return target.State == status.TargetConnected })
	return sender
}

func awaitTarget(t *testing.T, sender *Sender, what string, holds func(status.Target) bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		report, _ := sender.Status()
		return holds(report.Targets[0])
	})
}

// replica is a running "ingestd fabric receive". Its files are read here without grainpool.
type replica struct {
	*testkit.Process
	domain, info string
	command      []string
}

func newReplica(t *testing.T, prefix []string, definition, listen string, flags ...string) *replica {
	t.Helper()
	r := &replica{domain: testkit.Domain(t), info: filepath.Join(t.TempDir(), "target.json")}
	r.command = slices.Concat(prefix, []string{testkit.Binary(t), "fabric", "receive", "--json",
		"--domain", r.domain, "--flow-def", definition, "--listen", listen, "--target-info", r.info}, flags)
	r.start(t)
	return r
}

func localReplica(t *testing.T, definition string, flags ...string) *replica {
	t.Helper()
	return newReplica(t, nil, definition, "127.0.0.1:0", flags...)
}

func (r *replica) start(t *testing.T) {
	t.Helper()
	r.Process = testkit.Start(t, r.command...)
	awaitLog(t, r.Process, "listening", 1)
}

func awaitLog(t *testing.T, p *testkit.Process, text string, times int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%q in the log", text), func() bool {
		ended, found := p.Ended(), strings.Count(p.Output(), text) >= times
		if ended && !found {
			t.Fatalf("the program ended without saying %q", text)
		}
		return found
	})
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

// grain returns a grain as a reader would find it, or ok false if it is not in the ring.
func (r *replica) grain(t *testing.T, index uint64) (valid int, invalid bool, payload []byte, ok bool) {
	t.Helper()
	order, flow := binary.LittleEndian, readFile(t, flowFile(r.domain, "data"))
	count := uint64(order.Uint32(flow[152:]))
	slot, err := os.ReadFile(flowFile(r.domain, "grains/pool.data"))
	if err == nil {
		slot = slot[uint64(len(slot))/count*(index%count):]
	} else {
		slot = readFile(t, flowFile(r.domain, fmt.Sprint("grains/data.", index%count)))
	}
	ok = order.Uint64(flow[200:]) >= index && order.Uint64(slot[8:]) == index
	return int(order.Uint16(slot[26:])), slot[16]&1 != 0, slot[8192:][:order.Uint32(slot[20:])], ok
}

// await waits until a grain has exactly some slices, and compares them.
func (r *replica) await(t *testing.T, o *origin, index uint64, slices int) {
	t.Helper()
	var got []byte
	testkit.Eventually(t, fmt.Sprintf("%d slices of grain %d", slices, index), func() bool {
		valid, invalid, payload, ok := r.grain(t, index)
		got = payload
		return ok && !invalid && valid == slices
	})
	if size := slices * o.spec.SliceSize; !bytes.Equal(got[:size], o.picture(index)[:size]) {
		t.Fatalf("grain %d differs at the target", index)
	}
}

func (r *replica) awaitInvalid(t *testing.T, o *origin, index uint64) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("grain %d to be invalid", index), func() bool {
		valid, invalid, _, ok := r.grain(t, index)
		if ok && valid == o.spec.Slices {
			t.Fatalf("grain %d has all its slices at the target", index)
		}
		return ok && invalid
	})
}

// spy returns a command prefix that puts testdata/spy.c in front of libfabric.
func spy(t *testing.T, mrMode int) []string {
	t.Helper()
	testkit.Need(t, "gcc", "pkg-config")
	dir, libdir := t.TempDir(), strings.TrimSpace(testkit.Run(t, "pkg-config", "--variable=libdir", "libfabric"))
	testkit.Run(t, "gcc", "-shared", "-fPIC", fmt.Sprintf("-DREAL=%q", libdir+"/libfabric.so.1"), "-o", dir+"/libfabric.so.1", "testdata/spy.c")
	return []string{"env", "LD_LIBRARY_PATH=" + dir, fmt.Sprint("SPY_MR_MODE=", mrMode)}
}
