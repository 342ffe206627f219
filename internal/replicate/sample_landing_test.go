package replicate

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// peer writes into a bounce buffer as MXL's sender does.
type peer struct {
	*sampleLanding
	domain string
	sent   int
}

func newPeer(t *testing.T, length int) *peer {
	ring := newAudioOrigin(t, 2, length)
	bounce, err := newEntries(4, 20, 2)
	testkit.Must(t, err)
	t.Cleanup(bounce.close)
	return &peer{sampleLanding: newSampleLanding(ring.Writer, ring.spec.Audio, bounce), domain: ring.domain.Dir()}
}

func entryOf(first uint64, count, channels int) []byte {
	order := binary.LittleEndian
	entry := order.AppendUint64(order.AppendUint64(nil, first+uint64(count)), uint64(count))
	for channel := range channels {
		for i := range uint64(count) {
			entry = order.AppendUint32(entry, math.Float32bits(soundAt(first+i, channel)))
		}
	}
	return entry
}

// land writes some or all of the next entry.
func (p *peer) land(entry []byte) { copy(p.memory()[p.sent%4*p.bounce.stride:], entry) }

// finish returns the next entry's completion.
func (p *peer) finish(entry []byte) uint32 {
	p.land(entry)
	p.sent++
	return uint32((p.sent - 1) % 4)
}

func (p *peer) send(entry []byte) error { return p.take(p.finish(entry), false) }

func TestGapsAndStepsBackLeaveOnlySilence(t *testing.T) {
	for _, length := range []int{64, 101} {
		p, random := newPeer(t, length), rand.New(rand.NewPCG(1, 2))
		next, sent := uint64(firstSample), map[uint64]bool{}
		for range 1000 {
			count := 1 + random.IntN(20)
			switch random.IntN(12) {
			case 0, 1:
				next += random.Uint64N(3 * uint64(length))
			case 2:
				next -= uint64(count) + 1 + random.Uint64N(3*uint64(length))
				clear(sent)
			case 3:
				next -= random.Uint64N(uint64(count) + 1) // a new sender repeats some
			}
			testkit.Must(t, p.send(entryOf(next, count, 2)))
			for range count {
				sent[next] = true
				next++
			}
			got := listenTo(t, p.domain)
			if got.head != next {
				t.Fatalf("the head is %d, want %d", got.head, next)
			}
			got.expect(t, func(index uint64) bool { return sent[index] })
			for index := range sent {
				if index+uint64(length) < next {
					delete(sent, index)
				}
			}
		}
	}
}

func TestAnOverrunEntryIsNeverPublished(t *testing.T) {
	for backlog := 4; backlog < 12; backlog++ {
		p, next := newPeer(t, 1024), uint64(firstSample)
		var waiting []uint32
		for range backlog {
			waiting = append(waiting, p.finish(entryOf(next, 10, 2)))
			next += 10
		}
		p.land(entryOf(next, 10, 2)[:24]) // its header is there, over older samples
		for _, completion := range waiting {
			testkit.Must(t, p.take(completion, false))
			if head := p.writer.Head(); head != 0 {
				t.Fatalf("with %d waiting, the head moved to %d", backlog, head)
			}
		}
		if !p.behind() {
			t.Fatal("it does not ask to catch up")
		}
		p.caughtUp()
		p.sent++ // the entry that was emptied on its way
		testkit.Must(t, p.take(uint32(backlog%4), false))
		for i := range uint64(6) {
			testkit.Must(t, p.send(entryOf(next+10+10*i, 10, 2)))
		}
		got := listenTo(t, p.domain)
		if got.head != next+70 {
			t.Fatalf("with %d waiting, the head is %d, want %d", backlog, got.head, next+70)
		}
		got.expect(t, from(next+10))
	}
}

func TestANarrowerSenderDoesNotReviveAnEarlierOnesSound(t *testing.T) {
	p := newPeer(t, 1024)
	for i := range uint64(5) {
		testkit.Must(t, p.send(entryOf(firstSample+10*i, 10, 2-int(i/4))))
	}
	if second, _ := p.span(1, firstSample+40, 10); second[0] != 0 {
		t.Errorf("the second channel has %v", second)
	}
}

func TestWrongEntriesAreRefused(t *testing.T) {
	p := newPeer(t, 1024)
	endsTooSoon := entryOf(0, 10, 2)
	endsTooSoon[0] = 9
	for says, entry := range map[string][]byte{
		"21 samples in an entry of 20": entryOf(firstSample, 21, 0),
		"10 samples at index 9":        endsTooSoon,
		"at index 9223372036854775818": entryOf(1<<63, 10, 2),
	} {
		if err := p.send(entry); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
		p.wipe()
	}
	if err := p.take(4, false); err == nil || p.writer.Head() != 0 {
		t.Errorf("got %v, and the head %d", err, p.writer.Head())
	}
}

const mxlAudioDescription = `{"id": "7", "provider": "tcp", "addressFormat": 2, "fabricAddress": "AgAjKH8AAAEAAAAAAAAAAA==",
	"regions": [{"addr": "0", "len": "3856", "rkey": "41"}, {"addr": "0", "len": "3856", "rkey": "42"}],
	"bounceBufferInfo": {"entryCount": "2", "entrySize": "3856"}}`

func TestAnAudioDescriptionIsMXLs(t *testing.T) {
	d, err := parseDescription([]byte(mxlAudioDescription))
	testkit.Must(t, err)
	if text, _ := json.Marshal(d); string(text) != strings.Join(strings.Fields(mxlAudioDescription), "") {
		t.Errorf("it is written as %s", text)
	}
	for _, change := range [][2]string{{`"2"`, `"3"`}, {`Size": "3856"`, `Size": "3857"`}, {"3856", "16"}, {"3856", "999999999"}} {
		if _, err := parseDescription([]byte(strings.ReplaceAll(mxlAudioDescription, change[0], change[1]))); err == nil {
			t.Errorf("it may have %s", change[1])
		}
	}
}
