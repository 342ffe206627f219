package audio

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	ms          = int64(time.Millisecond)
	epoch       = int64(1_800_000_000 * time.Second)
	payloadType = 97
)

var stereo = st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 2}

// mic is a sender. Its samples are never 0, and with 24 bits they name it and their position.
type mic struct {
	format       st2110.AudioFormat
	id           int32 // 1 to 7
	ssrc, source uint32
	// start is the time of its first sample on the host's clock, and clock what its own is ahead of that.
	start, clock int64
	ppm          float64
	sizes        []int
	sequence     uint16
	flags        func(position int64, channel int) byte
	sent         int64
}

func newMic(id int32, format st2110.AudioFormat, sizes ...int) *mic {
	return &mic{format: format, id: id, ssrc: 0x1000 + uint32(id), source: 1, start: epoch, sizes: sizes, sequence: 65500}
}

func (m *mic) first() int64 {
	return int64(grainpool.Rate{Num: int64(m.format.SampleRate), Den: 1}.Index(m.start + m.clock))
}

func (m *mic) value(position int64, channel int) int32 {
	word := m.id<<20 | int32(position+int64(channel)*1009)&0xfffff
	if m.format.Encoding == st2110.L16 {
		word = word<<9 | 0x100
	}
	if channel%2 == 1 {
		word = -word
	}
	return word << 8 >> 8
}

func (m *mic) float(position int64, channel int) float32 {
	return float32(m.value(position, channel)) / (1 << 23)
}

type event struct {
	at     int64
	leg    int
	source uint32
	udp    []byte
	// The packet's samples.
	position int64
	count    int
}

// send makes the next packets, each of which arrives when its last sample has been taken.
func (m *mic) send(packets int) (events []event) {
	for range packets {
		count := m.sizes[int(m.sequence)%len(m.sizes)]
		position := m.first() + m.sent
		udp := binary.BigEndian.AppendUint16([]byte{0x80, payloadType}, m.sequence)
		udp = binary.BigEndian.AppendUint32(udp, uint32(position))
		udp = binary.BigEndian.AppendUint32(udp, m.ssrc)
		for frame := position; frame < position+int64(count); frame++ {
			for channel := range m.format.Channels {
				if m.flags != nil {
					udp = append(udp, m.flags(frame, channel))
				} else if m.format.Encoding == st2110.AM824 {
					udp = append(udp, 0x1b)
				}
				v := m.value(frame, channel)
				udp = append(udp, byte(v>>16), byte(v>>8))
				if m.format.Encoding != st2110.L16 {
					udp = append(udp, byte(v))
				}
			}
		}
		m.sequence++
		m.sent += int64(count)
		at := m.start + int64(float64(m.sent)*1e9/float64(m.format.SampleRate)/(1+m.ppm/1e6))
		events = append(events, event{at: at, source: m.source, udp: udp, position: position, count: count})
	}
	return events
}

func onLeg(leg int, later int64, events []event) []event {
	events = slices.Clone(events)
	for i := range events {
		events[i].leg = leg
		events[i].at += later
	}
	return events
}

// rig is a flow on a made-up clock, and a reader that keeps all that the head passes.
type rig struct {
	t          testing.TB
	format     st2110.AudioFormat
	flow       *Flow
	connection *Connection
	reader     *grainpool.AudioReader
	now        int64
	wait       time.Duration
	// path is Leg.Take, or its general path alone.
	path func(*Leg, *st2110.Datagram, int64)

	// heard has each channel's samples, from the index from on.
	from  int64
	heard [][]float32
	wakes uint32
}

func newRig(t testing.TB, format st2110.AudioFormat, legs int, edit func(*FlowConfig)) *rig {
	return newRigWithRing(t, format, legs, 0, edit)
}

// newRigWithRing has a ring of so many samples, or for 0 the usual one.
func newRigWithRing(t testing.TB, format st2110.AudioFormat, legs, length int, edit func(*FlowConfig)) *rig {
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	spec := grainpool.Spec{ID: uuid.New(), Label: "mic", Audio: grainpool.Audio{
		SampleRate: format.SampleRate, Channels: format.Channels, Length: cmp.Or(length, domain.DefaultSamples(format.SampleRate)),
	}}
	writer, err := domain.Create(spec)
	testkit.Must(t, err)
	r := &rig{t: t, format: format, now: epoch, path: (*Leg).Take, heard: make([][]float32, format.Channels)}
	r.reader, err = domain.OpenAudio(spec.ID)
	testkit.Must(t, err)
	t.Cleanup(func() {
		_ = r.reader.Close()
		_ = writer.Close()
	})
	config := FlowConfig{Writer: writer, SampleRate: format.SampleRate, Channels: format.Channels, MaxFrame: 9000, Vector: true}
	if edit != nil {
		edit(&config)
	}
	r.flow, err = NewFlow(config)
	testkit.Must(t, err)
	r.wait = []time.Duration{20, 20, 50}[legs] * time.Millisecond
	r.connect(legs)
	return r
}

func asReplay(c *FlowConfig) { c.Replay = true }

func (r *rig) connect(legs int) {
	stream := &sdp.Stream{Media: sdp.Audio, Audio: r.format}
	for range legs {
		stream.Legs = append(stream.Legs, sdp.Leg{Destination: netip.MustParseAddrPort("239.0.0.1:5004"), PayloadType: payloadType})
	}
	var err error
	r.connection, err = r.flow.NewConnection(stream, r.wait)
	testkit.Must(r.t, err)
	r.connection.Attach(r.now)
}

func inOrder(lists ...[]event) []event {
	events := slices.Concat(lists...)
	slices.SortStableFunc(events, func(a, b event) int { return int(a.at - b.at) })
	return events
}

func (r *rig) play(lists ...[]event) {
	for _, e := range inOrder(lists...) {
		r.take(e)
	}
}

func (r *rig) take(e event) {
	r.runTo(e.at)
	r.path(r.connection.Leg(e.leg), &st2110.Datagram{Source: e.source, Payload: e.udp}, e.at)
	r.listen()
}

func (r *rig) runTo(at int64) {
	for r.now+ms/2 <= at {
		r.now += ms / 2
		r.connection.Tick(r.now, r.now)
		r.listen()
	}
}

func (r *rig) drain() Stats {
	r.flow.Drain(r.now)
	r.listen()
	return r.flow.Stats()
}

func (r *rig) head() int64 { return int64(r.reader.Head()) }

// listen starts afresh where the head has gone back, or further than a reader could follow.
func (r *rig) listen() {
	r.wakes = r.reader.Wait(0, 0)
	next := r.from + int64(len(r.heard[0]))
	head := r.head()
	if head < next || head-next > r.flow.ring.room() {
		r.from = max(0, head-r.flow.ring.room())
		next = r.from
		r.heard = make([][]float32, len(r.heard))
	}
	count := int(head - next)
	if count == 0 {
		return
	}
	samples := make([]float32, count*len(r.heard))
	testkit.Must(r.t, r.reader.Read(uint64(next), samples, 0))
	for channel := range r.heard {
		r.heard[channel] = append(r.heard[channel], samples[channel*count:][:count]...)
	}
}

func (r *rig) isSilent(index int64) bool {
	return !slices.ContainsFunc(r.heard, func(channel []float32) bool { return math.Float32bits(channel[index-r.from]) != 0 })
}

func (r *rig) holds(index int64, m *mic, position int64) bool {
	if index < r.from || index >= r.head() {
		return false
	}
	for channel := range r.heard {
		if r.heard[channel][index-r.from] != m.float(position, channel) {
			return false
		}
	}
	return true
}

// stretch is samples of one sender at one offset. An id of 0 is silence.
type stretch struct {
	id              int32
	index, position int64
	count           int64
}

// stretches reads the sound back, without the silence at its ends. It fails on a sample that no mic sent.
func (r *rig) stretches(mics ...*mic) (all []stretch) {
	r.t.Helper()
	for index := r.from; index < r.head(); index++ {
		s := stretch{index: index, count: 1}
		if !r.isSilent(index) {
			word := int32(r.heard[0][index-r.from] * (1 << 23))
			at := slices.IndexFunc(mics, func(m *mic) bool { return m.id == word>>20 })
			if at >= 0 {
				s.id = mics[at].id
				s.position = mics[at].first() + (int64(word)-mics[at].first())&0xfffff
			}
			if at < 0 || !r.holds(index, mics[at], s.position) {
				r.t.Fatalf("index %d holds noise", index)
			}
		}
		if n := len(all) - 1; n >= 0 && all[n].id == s.id && (s.id == 0 || all[n].position+all[n].count == s.position) {
			all[n].count++
		} else if n >= 0 || s.id != 0 {
			all = append(all, s)
		}
	}
	if n := len(all) - 1; n >= 0 && all[n].id == 0 {
		all = all[:n]
	}
	return all
}

// expectWhole requires all that a mic sent, and nothing else. It returns the offset.
func (r *rig) expectWhole(m *mic, others ...*mic) (offset int64) {
	r.t.Helper()
	all := r.stretches(append(others, m)...)
	if len(all) != 1 || all[0].id != m.id || all[0].position != m.first() || all[0].count != m.sent {
		r.t.Fatalf("want %d samples from %d, and heard %+v", m.sent, m.first(), all)
	}
	return all[0].index - all[0].position
}

func dropped(s Stats, reason rtp.Reason) uint64 { return s.Dropped[reason].Count }
