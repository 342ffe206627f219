package video_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const ms = int64(time.Millisecond)

func ycbcr(width, height int, scan st2110.Scan) st2110.Format {
	return st2110.Format{Width: width, Height: height, Scan: scan, Rate: st2110.Rate{Num: 50, Den: 1}, Sampling: "YCbCr-4:2:2", Depth: 10}
}

type setup struct {
	format       st2110.Format
	legs, grains int
	raw, conceal bool
	anySource    bool
	sliceRows    int
	maxSkew      int64
	clockOffset  uint32
	vlan         uint16
	kernel       *pixels.Kernel
	device       *modelNIC
	domain       string
	// sharers are other flows at the same addresses, each by the source that it takes.
	sharers []byte
}

type sharer struct {
	flow   *video.Flow
	writer *grainpool.Writer
}

// outcome is what a reader first found at an index, once it was settled.
type outcome struct {
	valid   bool
	payload []byte
	at      int64
}

// rig runs one flow on a core with a clock of the test's, and watches the ring as a reader would.
type rig struct {
	setup
	t      testing.TB
	core   *engine.Core
	input  *engine.Input
	flow   *video.Flow
	writer *grainpool.Writer
	reader *grainpool.Reader
	others []sharer

	now       int64
	burst     []rx.Frame
	flags     uint16
	head      uint64
	steps     uint64
	withdrawn uint64
	outcomes  map[uint64]outcome
	// partial is the longest top part of each grain that was offered as slices.
	partial map[uint64][]byte
}

func legAddress(leg int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{233, 252, 0, byte(1 + leg)}), 5004)
}

func newRig(t testing.TB, s setup) *rig {
	t.Helper()
	s.legs, s.grains, s.sliceRows, s.maxSkew = cmp.Or(s.legs, 1), cmp.Or(s.grains, 8), cmp.Or(s.sliceRows, 2), cmp.Or(s.maxSkew, 50*ms)
	if s.domain == "" {
		s.domain = testkit.Domain(t)
	}
	r := &rig{setup: s, t: t, outcomes: map[uint64]outcome{}, partial: map[uint64][]byte{}}
	layout, err := pixels.NewLayout(cmp.Or(s.kernel, pixels.Kernels()[0]), s.format, s.raw)
	testkit.Must(t, err)
	raster, _ := s.format.Raster()
	spec := grainpool.Spec{
		ID: uuid.UUID{1}, Label: "test", Slices: raster.Rows >> oneIf(s.format.Scan == st2110.Interlaced), SliceSize: layout.Stride, Grains: s.grains, Layout: grainpool.Pool,
		Video: grainpool.Video{FrameRate: grainpool.Rate(s.format.Rate), Interlaced: s.format.Scan == st2110.Interlaced, Sampling: s.format.Sampling, Depth: 10},
	}
	domain, err := grainpool.OpenDomain(s.domain)
	testkit.Must(t, err)
	r.writer, err = domain.Create(spec)
	testkit.Must(t, err)
	r.reader, err = domain.Open(spec.ID)
	testkit.Must(t, err)
	t.Cleanup(r.close)
	permit := unmanaged.NewPermit()
	config := video.FlowConfig{
		Permit: permit,
		Format: s.format, Layout: layout, Writer: r.writer, Grains: s.grains, SliceRows: s.sliceRows,
		Conceal: s.conceal, MaxConceal: 200 * time.Millisecond, MaxSkew: time.Duration(s.maxSkew), MaxFrame: 9216,
	}
	if s.device != nil {
		config.Plan, config.MaxFrame = s.device.plan, modelRoom
	}
	r.flow, err = video.NewFlow(config)
	testkit.Must(t, err)
	for i := range s.sharers {
		spec.ID = uuid.UUID{2, byte(i)}
		writer, err := domain.Create(spec)
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, writer.Close()) })
		config.Writer = writer
		flow, err := video.NewFlow(config)
		testkit.Must(t, err)
		r.others = append(r.others, sharer{flow, writer})
	}
	r.input = engine.NewInput(permit, rx.NewQueue(permit, r.Receive), s.vlan, nil)
	r.core = engine.NewCore(permit, new(unmanaged.Thread), []*engine.Input{r.input}, false)
	r.connect(s.legs)
	return r
}

// connect gives the flow a new connection, at the same addresses.
func (r *rig) connect(legs int) {
	var assignments []engine.Assignment
	for i, other := range r.others {
		assignments = append(assignments, r.assignment(other.flow, legs, r.sharers[i]))
	}
	assignments = slices.Insert(assignments, len(assignments)/2, r.assignment(r.flow, legs, 1))
	testkit.Must(r.t, r.core.Assign(0, assignments))
}

func (r *rig) assignment(flow *video.Flow, legs int, source byte) engine.Assignment {
	var described []sdp.Leg
	for leg := range legs {
		described = append(described, sdp.Leg{Destination: legAddress(leg), PayloadType: 96, ClockOffset: r.clockOffset})
		if !r.anySource {
			described[leg].Sources = []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, source})}
		}
	}
	connection, err := flow.NewConnection(&sdp.Stream{Format: r.format, Legs: described})
	testkit.Must(r.t, err)
	return engine.Assignment{Connection: engine.Connection{Video: connection}, Inputs: make([]int, legs)}
}

func (r *rig) close() { testkit.Must(r.t, errors.Join(r.reader.Close(), r.writer.Close())) }

func (r *rig) Receive() ([]rx.Frame, int64) {
	frames := r.burst
	r.burst = nil
	return frames, r.now
}

func (r *rig) poll(frames ...[]byte) {
	r.t.Helper()
	if r.device != nil {
		r.burst = r.device.receive(frames)
		r.observe() // the device has written, and the engine has not yet looked
	} else {
		for _, frame := range frames {
			r.burst = append(r.burst, rx.Frame{Data: &frame[0], Length: uint32(len(frame)), Flags: r.flags})
		}
	}
	r.core.Poll()
	// Deadlines follow one poll behind the clock.
	for r.core.Poll(); r.core.HasWork(); {
		r.core.Poll()
	}
	r.observe()
}

// idle lets time pass, in steps of 2 ms at first.
func (r *rig) idle(until int64) {
	r.t.Helper()
	for steps := 0; r.now+2*ms < until && r.now != 0 && steps < 400; steps++ {
		r.now += 2 * ms
		r.poll()
	}
	r.now = until
}

// play delivers packets at their times. Those with one time come in one burst.
func (r *rig) play(packets ...[]wirePacket) {
	r.t.Helper()
	all := slices.Concat(packets...)
	slices.SortStableFunc(all, func(a, b wirePacket) int { return cmp.Compare(a.at, b.at) })
	for len(all) > 0 {
		r.idle(all[0].at)
		var frames [][]byte
		for ; len(all) > 0 && all[0].at == r.now && len(frames) < rx.BurstSize-1; all = all[1:] {
			frames = append(frames, all[0].frame())
		}
		r.poll(frames...)
	}
}

// finish ends the stream as a replay does, and returns the counters.
func (r *rig) finish() video.Stats {
	r.t.Helper()
	r.flow.Drain(r.now)
	r.observe()
	return r.flow.Stats()
}

// observe holds the ring to what every reader relies on.
func (r *rig) observe() {
	r.t.Helper()
	head := r.reader.Head()
	if steps := r.flow.Peek().ClockSteps.Count; steps != r.steps {
		r.steps, r.head = steps, 0
		clear(r.outcomes)
		clear(r.partial)
	}
	if head < r.head {
		r.t.Fatalf("the head went back from %d to %d", r.head, head)
	}
	r.head = head
	for index := head; index > 0 && head-index < uint64(r.grains); index-- {
		grain, err := r.reader.ReadSlices(index, 1, 0)
		known, settled := r.outcomes[index]
		whole := err == nil && grain.Slices == r.reader.Info().Slices
		switch {
		case err == nil && settled && (!known.valid || !bytes.Equal(known.payload, grain.Payload)):
			r.t.Fatalf("grain %d changed after it was published", index)
		case settled && known.valid && errors.Is(err, grainpool.ErrInvalid):
			if r.withdrawn++; r.withdrawn > r.flow.Peek().Withdrawn {
				r.t.Fatalf("grain %d was good, and has been flagged", index)
			}
			r.outcomes[index] = outcome{false, known.payload, r.now}
		case err == nil && !bytes.HasPrefix(grain.Payload, r.partial[index]):
			r.t.Fatalf("slices of grain %d changed after they were offered", index)
		case settled:
		case whole || errors.Is(err, grainpool.ErrInvalid):
			r.outcomes[index] = outcome{whole, slices.Clone(grain.Payload), r.now}
		case err == nil:
			r.partial[index] = slices.Clone(grain.Payload[:grain.Slices*r.reader.Info().SliceSize])
		}
	}
}

// good maps each picture that came out good to its index. It fails if a good grain,
// or the slices of any, hold anything but one of the pictures.
func (r *rig) good(pictures ...[]sent) map[int]uint64 {
	r.t.Helper()
	all := slices.Concat(pictures...)
	stored := make([][]byte, len(all))
	for i, p := range all {
		stored[i] = p.stored(r.format, r.raw)
	}
	found := map[int]uint64{}
	for index, o := range r.outcomes {
		if i := slices.IndexFunc(stored, func(s []byte) bool { return bytes.Equal(s, o.payload) }); o.valid && i < 0 {
			r.t.Fatalf("grain %d is offered as good, and is no picture that was sent", index)
		} else if o.valid {
			found[i] = index
		}
	}
	for index, top := range r.partial {
		if !slices.ContainsFunc(stored, func(s []byte) bool { return bytes.HasPrefix(s, top) }) {
			r.t.Fatalf("the slices of grain %d are of no picture that was sent", index)
		}
	}
	return found
}

// wantGood checks that exactly the pictures not listed came out, and returns their indexes.
func (r *rig) wantGood(pictures []sent, except ...int) map[int]uint64 {
	r.t.Helper()
	found := r.good(pictures)
	for i := range pictures {
		if _, is := found[i]; is == slices.Contains(except, i) {
			r.t.Fatalf("picture %d: good is %v\n%s", i, is, r.describe())
		}
	}
	return found
}

func (r *rig) wantOnTime(pictures []sent, except ...int) {
	r.t.Helper()
	for i, index := range r.wantGood(pictures, except...) {
		if index != pictures[i].index {
			r.t.Fatalf("picture %d is at index %d, want %d", i, index, pictures[i].index)
		}
	}
}

func (r *rig) wantConsecutive(pictures []sent) {
	r.t.Helper()
	found := r.wantGood(pictures)
	for i := range pictures {
		if found[i] != found[0]+uint64(i) || rtp.Abs(int64(found[i]-pictures[i].index)) > 2 {
			r.t.Fatalf("picture %d is at index %d, the first at %d, and the host at %d", i, found[i], found[0], pictures[i].index)
		}
	}
}

func (r *rig) describe() string {
	s := r.flow.Stats()
	text := fmt.Sprintf("complete %d, damaged %d, missed %d, placed %d, duplicate %d, lost %d, locks %d", s.Complete, s.Damaged, s.Missed, s.Placed, s.Duplicate, s.Lost, s.Locks)
	for reason, d := range s.Dropped {
		if d.Count > 0 {
			text += fmt.Sprintf(", %s %d", rtp.Reason(reason), d.Count)
		}
	}
	return text
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s is %+v, want %+v", what, got, wanted)
	}
}
