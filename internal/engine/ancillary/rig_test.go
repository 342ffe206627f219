package ancillary_test

import (
	"bytes"
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	ms = int64(time.Millisecond)
	// start is an index at 50 Hz, 20 pictures before the timestamps wrap.
	start = uint64(37000<<32/1800-20) &^ 1
)

var rate50 = st2110.Rate{Num: 50, Den: 1}

type setup struct {
	rate                st2110.Rate // of frames
	interlaced, conceal bool
	legs                int
	clockOffset         uint32
	group               *rtp.Group
}

func (s setup) grainRate() grainpool.Rate {
	return grainpool.Video{FrameRate: grainpool.Rate(cmp.Or(s.rate, rate50)), Interlaced: s.interlaced}.GrainRate()
}

// rig runs one flow on a clock of the test's, and watches the ring as a reader would.
type rig struct {
	setup
	t          testing.TB
	flow       *ancillary.Flow
	connection *ancillary.Connection
	reader     *grainpool.Reader
	now        int64
	head       uint64
	// first has each valid grain as it was published, without its zeros, and last as it left the ring. An invalid one is nil.
	first, last map[uint64][]byte
	publishedAt map[uint64]int64
}

const ringGrains = 16

func newRig(t testing.TB, s setup) *rig {
	t.Helper()
	s.rate = cmp.Or(s.rate, rate50)
	r := &rig{setup: s, t: t, first: map[uint64][]byte{}, last: map[uint64][]byte{}, publishedAt: map[uint64]int64{}}
	spec := grainpool.Spec{
		ID: uuid.UUID{1}, Label: "test", Slices: grainpool.DataGrainSize, SliceSize: 1, Grains: ringGrains, Layout: grainpool.Pool,
		Video: grainpool.Video{MediaType: grainpool.MediaData, FrameRate: grainpool.Rate(s.rate), Interlaced: s.interlaced},
	}
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	writer, err := domain.Create(spec)
	testkit.Must(t, err)
	r.reader, err = domain.OpenData(spec.ID)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, errors.Join(r.reader.Close(), writer.Close())) })
	r.flow, err = ancillary.NewFlow(ancillary.FlowConfig{
		Writer: writer, Grains: ringGrains, Rate: s.rate, Interlaced: s.interlaced,
		Conceal: s.conceal, MaxSkew: 50 * time.Millisecond, MaxFrame: 9216, Group: s.group,
	})
	testkit.Must(t, err)
	r.attach(r.newConnection(cmp.Or(s.legs, 1)))
	return r
}

func (r *rig) newConnection(legs int) *ancillary.Connection {
	var stream sdp.Stream
	for range legs {
		stream.Legs = append(stream.Legs, sdp.Leg{
			Destination: netip.MustParseAddrPort("233.252.0.1:5004"), PayloadType: 100, ClockOffset: r.clockOffset,
		})
	}
	connection, err := r.flow.NewConnection(&stream)
	testkit.Must(r.t, err)
	return connection
}

func (r *rig) attach(c *ancillary.Connection) {
	r.connection = c
	c.Attach(r.now)
}

// play delivers packets in the order of their times.
func (r *rig) play(streams ...[]packet) {
	all := slices.Concat(streams...)
	slices.SortStableFunc(all, func(a, b packet) int { return cmp.Compare(a.at, b.at) })
	for _, p := range all {
		r.waitUntil(p.at)
		r.connection.Leg(p.leg).Take(p.datagram(), r.now)
		r.watch()
	}
}

// waitUntil ticks up to a time. It jumps to one that is far off.
func (r *rig) waitUntil(at int64) {
	if rtp.Abs(at-r.now) > 60_000*ms {
		r.now = at
	}
	for r.now += ms; r.now < at; r.now += ms {
		r.connection.Tick(r.now, r.now)
		r.watch()
	}
	r.now = at
}

func (r *rig) finish() ancillary.Stats {
	r.flow.Drain(r.now)
	r.watch()
	return r.flow.Stats()
}

func (r *rig) watch() {
	head := r.reader.Head()
	for index := head - min(head, ringGrains-1); index <= head && head != 0; index++ {
		_, seen := r.first[index]
		grain, err := r.reader.Read(index, 0)
		switch {
		case errors.Is(err, grainpool.ErrInvalid):
			r.last[index] = nil
		case err != nil:
			r.t.Fatalf("grain %d, with the head at %d: %v", index, head, err)
		case !seen || r.first[index] == nil:
			r.first[index] = r.wellFormed(grain.Payload)
			r.last[index] = r.first[index]
			r.publishedAt[index] = r.now
		}
	}
	r.head = head
}

// wellFormed checks a grain as MXL's readers do, and returns it without its zeros.
func (r *rig) wellFormed(grain []byte) []byte {
	used := 6 + int(grain[0])<<8 + int(grain[1])
	var p st2110.AncillaryPacket
	fault := p.Parse(slices.Concat(testkit.RTPHeader(100, true, 0, 0, 0), []byte{0, 0}, grain))
	if fault != st2110.OK || len(bytes.TrimRight(grain, "\x00")) > used || grain[3]&0x3f != 0 || grain[4]|grain[5] != 0 {
		r.t.Fatalf("a grain is malformed: % x", bytes.TrimRight(grain, "\x00"))
	}
	return slices.Clone(grain[:used])
}

// expect compares the grains from an index with a camera's pictures: a letter for each, which is
// "g" for exactly what it sent, "-" for never valid, "w" for withdrawn, "e" for empty and "?" for any other.
func (r *rig) expect(c camera, from uint64, want string) {
	r.t.Helper()
	var got []byte
	for index := from; index < from+uint64(len(want)); index++ {
		switch grain := r.first[index]; {
		case grain == nil:
			got = append(got, '-')
		case r.last[index] == nil:
			got = append(got, 'w')
		case bytes.Equal(grain, c.grain(index)):
			got = append(got, 'g')
		case bytes.Equal(grain, testkit.DataPayload(c.field(index))):
			got = append(got, 'e')
		default:
			got = append(got, '?')
		}
	}
	if string(got) != want {
		r.t.Errorf("the grains are\n%s, not\n%s", got, want)
	}
}
