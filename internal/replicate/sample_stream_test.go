package replicate

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestAudioFollowsItsSource(t *testing.T) {
	o := newAudioOrigin(t, 3, 8000)
	r := localReplica(t, o.definition())
	sender := o.sendTo(t, r)
	next := uint64(firstSample)
	advance := func(gap, count uint64) (first uint64) {
		t.Helper()
		first = next + gap
		next = first + count
		o.stream(t, r.domain, first, next)
		return first
	}

	t.Log("more than a lap of the ring and of the entries arrives exactly")
	for range 140 {
		advance(0, 149)
	}
	listenTo(t, r.domain).expect(t, from(firstSample))

	t.Log("a gap in the source is silence, and not the target's loss")
	first := advance(10_000_000, 500)
	listenTo(t, r.domain).expect(t, from(first))
	if _, alarms := sender.Status(); alarms != nil {
		t.Errorf("the alarms are %v", alarms)
	}

	t.Log("what passes while no sender is there is silence")
	advance(0, 20_000)
	testkit.Must(t, sender.Close())
	left := next
	next += 3000
	o.play(left, next)
	sender = o.sendTo(t, r)
	first = advance(0, 500)
	listenTo(t, r.domain).expect(t, func(index uint64) bool { return index < left || index >= first })

	t.Log("the clock steps back")
	o.Reset()
	next -= 5000
	first = advance(0, 500)
	listenTo(t, r.domain).expect(t, from(first))

	t.Log("a target that stands still is skipped ahead, and has the source's sound or silence")
	testkit.Must(t, r.Signal(syscall.SIGSTOP))
	testkit.Eventually(t, "a loss", func() bool {
		o.play(next, next+500)
		next += 500
		report, _ := sender.Status()
		return report.Targets[0].Samples.Skipped > 0
	})
	testkit.Must(t, r.Signal(syscall.SIGCONT))
	if _, alarms := sender.Status(); len(alarms) != 1 || alarms[0].Code != "target_slow" {
		t.Errorf("the alarms are %v", alarms)
	}
	testkit.Eventually(t, "the head", func() bool { return headOf(t, r.domain) == next })
	got := listenTo(t, r.domain)
	got.expect(t, func(index uint64) bool {
		return index >= next-500 || binary.LittleEndian.Uint32(got.ring[4*(index%got.length):]) != 0
	})

	r.Stop(syscall.SIGTERM)
	var result Received
	output := r.Output()
	testkit.Must(t, json.NewDecoder(strings.NewReader(output[strings.Index(output, "{\n"):])).Decode(&result))
	if result.Registrations != 1 || result.Refused != 0 || result.Samples.Silenced < 10_000_000 {
		t.Errorf("the receiver says %s", output)
	}
}

func TestOnlySamplesThatWereThereCountAsSkipped(t *testing.T) {
	const length, recent, jump = 9600, 1200, 480_000
	for name, c := range map[string]struct {
		unsent, moved, skipped uint64
		away                   time.Duration
		alarm                  bool
	}{
		"the head jumps":                    {moved: jump},
		"it jumps past unsent samples":      {unsent: 96, moved: jump, skipped: 96},
		"it runs on while the sender waits": {moved: jump, away: 10 * time.Second, skipped: jump - recent, alarm: true},
		"it leaves a slow target behind":    {unsent: length / 2, moved: 48, skipped: length/2 + 48 - recent, alarm: true},
	} {
		t.Run(name, func(t *testing.T) {
			o := newAudioOrigin(t, 1, length)
			files, err := o.domain.OpenAudio(flowID)
			testkit.Must(t, err)
			defer func() { testkit.Must(t, files.Close()) }()
			s := &sampleStream{files: files, audio: o.spec.Audio}
			o.CommitSamples(firstSample)
			s.resume(0)
			o.CommitSamples(firstSample + c.unsent)
			s.findNext()

			s.lookedAt = s.lookedAt.Add(-c.away)
			o.CommitSamples(o.Head() + c.moved)
			if !s.findNext() || s.next != o.Head()-recent {
				t.Errorf("it goes on %d before the head", o.Head()-s.next)
			}
			if s.counts.Skipped != c.skipped || s.fellBehind != c.alarm {
				t.Errorf("it skipped %d, want %d; the alarm is %v", s.counts.Skipped, c.skipped, s.fellBehind)
			}
		})
	}
}

func TestAudioCrossesWithoutConnections(t *testing.T) {
	o := newAudioOrigin(t, 2, 19456)
	r := localReplica(t, o.definition(), "--provider=shm")
	t.Cleanup(func() { finish[Received](t, r.Process) }) // killed, it would leave the provider's file in /dev/shm
	sender := NewSender(o.domain, flowID, zap.NewNop())
	t.Cleanup(func() { testkit.Must(t, sender.Close()) })
	sender.SetTargets([]config.Replica{{TargetInfo: r.info, Provider: "shm"}})
	next := o.playUntilHeard(t, r.domain, firstSample)
	o.stream(t, r.domain, next, next+20_000)
	listenTo(t, r.domain).expect(t, from(0))
}

// playUntilHeard plays until a sender has connected and passed something on. It returns the head.
func (o *origin) playUntilHeard(t *testing.T, domain string, first uint64) uint64 {
	t.Helper()
	next := first
	testkit.Eventually(t, "the first sound", func() bool {
		o.play(next, next+48)
		next += 48
		return headOf(t, domain) > first
	})
	testkit.Eventually(t, "the head", func() bool { return headOf(t, domain) == next })
	return next
}

// mxlAudioTarget keeps the rules of MXL's own target: it copies each entry into its ring,
// makes the entry's end the head, and clears nothing. After each, it listens as a reader may.
type mxlAudioTarget struct {
	*replica
	ring   *origin
	bounce *entries
	head   atomic.Uint64
}

func newMXLAudioTarget(t *testing.T) *mxlAudioTarget {
	const length, batch = 4096, 480
	m := &mxlAudioTarget{ring: newAudioOrigin(t, 2, length)}
	m.replica = &replica{domain: m.ring.domain.Dir(), info: filepath.Join(t.TempDir(), "target.json")}
	for i := range m.ring.Samples() {
		m.ring.Samples()[i] = -1 // an earlier sender's sound
	}
	var err error
	m.bounce, err = newEntries(length/batch+1, batch, 2)
	testkit.Must(t, err)
	route, err := libfabric.At("tcp", netip.MustParseAddrPort("127.0.0.1:0"))
	testkit.Must(t, err)
	defer route.Close()
	registered, err := libfabric.OpenRing(route, m.bounce.memory, new(atomic.Int64))
	testkit.Must(t, err)
	r := &receiver{landing: &sampleLanding{bounce: m.bounce}}
	r.listener, err = registered.Listen(route)
	testkit.Must(t, err)
	out, err := newDescriptionFile(m.info)
	testkit.Must(t, err)
	defer out.close()
	testkit.Must(t, out.publish(r.describe("tcp")))

	var serving sync.WaitGroup
	serving.Go(func() { m.serve(t, r.listener) })
	t.Cleanup(func() {
		serving.Wait()
		testkit.Must(t, r.listener.Close())
		testkit.Must(t, registered.Close())
		m.bounce.close()
	})
	return m
}

func (m *mxlAudioTarget) serve(t *testing.T, listener *libfabric.Listener) {
	for t.Context().Err() == nil {
		request, _ := listener.Next(lookInterval)
		if request == nil {
			continue
		}
		link, err := request.Accept(nil)
		for err == nil && t.Context().Err() == nil {
			var completions []libfabric.Completion
			completions, err = link.Poll(time.Millisecond)
			for _, c := range completions {
				m.unpack(t, m.bounce.memory[int(c.Data)*m.bounce.stride:])
			}
			if err == nil {
				_, err = link.Watch(0)
			}
		}
		if link != nil {
			_ = link.Close()
		}
	}
}

func (m *mxlAudioTarget) unpack(t *testing.T, entry []byte) {
	order, length := binary.LittleEndian, uint64(m.ring.spec.Audio.Length)
	end, count := order.Uint64(entry), order.Uint64(entry[8:])
	for channel := range uint64(2) {
		ring := m.ring.Samples()[channel*length:][:length]
		for i := range count {
			ring[(end-count+i)%length] = math.Float32frombits(order.Uint32(entry[16+4*(channel*count+i):]))
		}
		for index := end - min(end, length/2); index < end && !t.Failed(); index++ {
			if got := ring[index%length]; got != 0 && got != soundAt(index, int(channel)) {
				t.Errorf("with the head at %d, a reader has old sound at %d", end, index)
			}
		}
	}
	// The file's head can move back only by a Reset, which would clear the ring.
	m.head.Store(end)
	m.ring.CommitSamples(end)
}

func TestMXLsTargetIsSentSilenceForEveryGap(t *testing.T) {
	o, m := newAudioOrigin(t, 2, 4096), newMXLAudioTarget(t)
	next := uint64(firstSample)
	for _, gap := range []uint64{0, 700} {
		sender := NewSender(o.domain, flowID, zap.NewNop())
		t.Cleanup(func() { testkit.Must(t, sender.Close()) })
		o.play(next, next+gap)
		sender.SetTargets([]config.Replica{{TargetInfo: m.info, Provider: "tcp"}})
		next = o.playUntilHeard(t, m.domain, next+gap)
		for _, jump := range []uint64{0, 2500, 1_000_001} {
			o.stream(t, m.domain, next+jump, next+jump+5000)
			next += jump + 5000
			listenTo(t, m.domain).expect(t, from(0))
		}
		if gap > 0 {
			o.Reset()
			o.play(next-3000, next-2900)
			testkit.Eventually(t, "the step back", func() bool { return m.head.Load() == next-2900 })
		}
		testkit.Must(t, sender.Close())
	}
}

func TestDataGrainsAreCopied(t *testing.T) {
	o := newOrigin(t, testkit.Domain(t), flowDefinition(0, 0, 50, grainpool.MediaData), 8, grainpool.Files)
	r := localReplica(t, o.definition())
	sender := o.sendTo(t, r)
	for index := uint64(firstIndex); index < firstIndex+12; index++ {
		o.rows(index, 0, grainpool.DataGrainSize)
		r.await(t, o, index, grainpool.DataGrainSize)
	}
	o.invalidate(firstIndex + 12)
	r.awaitInvalid(t, o, firstIndex+12)
	awaitTarget(t, sender, "the counts", func(target status.Target) bool {
		return target.Grains == status.TargetGrains{Complete: 12, Invalid: 1}
	})
	if format := readFile(t, flowFile(r.domain, "data"))[24]; format != 3 {
		t.Errorf("the copy has format %d", format)
	}
}

func TestAnotherKindOfFlowIsRefused(t *testing.T) {
	stereo, video := newAudioOrigin(t, 2, 8192), smallOrigin(t, 4)
	target := func(definition string) *replica {
		return localReplica(t, testkit.Write(t, t.TempDir(), "def.json", definition))
	}
	mono := target(audioDefinition(1))
	for says, command := range map[string][]string{
		"with grains, and this one is":    stereo.sendCommand(t, target(smallFlow)),
		"with audio, and this one is":     video.sendCommand(t, mono),
		"with another number of channels": stereo.sendCommand(t, mono),
		`"48000/4 audio/float32"`:         stereo.sendCommand(t, target(audioDefinition(4))),
	} {
		if result := testkit.Try(t, slices.Concat([]string{"timeout", "20"}, command)...); result.Code == 0 || !strings.Contains(result.Stderr, says) {
			t.Errorf("got %+v, want %q", result, says)
		}
	}
}
