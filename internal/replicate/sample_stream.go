package replicate

import (
	"errors"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
)

const (
	// maxEntriesQueued bounds the entries that are queued or on their way.
	maxEntriesQueued = 8
	// entryLap is the least time in which a target's entries are all used. No target says when it has emptied one.
	entryLap = 100 * time.Millisecond
)

// parcel is a staged entry.
type parcel struct {
	count int
	// silent is true for one that stands in for a gap.
	silent bool
	done   bool
}

// sampleStream sends an audio flow over one link. It copies samples out of the ring, checks
// that they were not overwritten meanwhile, and writes each copy as one entry.
type sampleStream struct {
	outbox
	files   *grainpool.AudioReader
	audio   grainpool.Audio
	regions []region
	staged  *entries
	parcels [maxEntriesQueued]parcel
	window  uint64
	// Entries are spacing apart on average, and the next may go at due.
	spacing time.Duration
	due     time.Time

	// MXL's target moves its head to the end of each entry, and clears nothing. So it is sent silence
	// for a gap, until the gap is filled or silentRun reaches lap, which is at least its ring's length.
	// lap is 0 for our own receiver.
	lap, silentRun uint64
	// targetHead is the end of the last entry. It starts at 0, and not at the source's head, because
	// the ring may hold an earlier sender's sound: only there can no reader look behind the silence.
	targetHead uint64

	seen uint32
	// lastHead is where the source's head was at lookedAt.
	lastHead uint64
	lookedAt time.Time
	counts   status.TargetSamples
}

func newSampleStream(files *grainpool.AudioReader, staged *entries, d *description, route *libfabric.Route, link *libfabric.Link) *sampleStream {
	s := &sampleStream{outbox: outbox{link: link}, files: files, audio: files.Info().Audio, regions: d.Regions, staged: staged, window: 1}
	number := len(d.Regions)
	if route.Ordered(staged.size(staged.samples)) {
		s.window = uint64(max(1, min(maxEntriesQueued, number/4)))
	}
	// Small entries must still carry more than real time, or a delay could never be made up.
	s.spacing = min(entryLap/time.Duration(number), s.duration(uint64(staged.samples))/4)
	if isMXL(d, link) {
		s.lap = uint64(number * entrySamples(d, s.audio))
	}
	return s
}

func (s *sampleStream) duration(samples uint64) time.Duration {
	return time.Duration(grainpool.Rate{Num: int64(s.audio.SampleRate), Den: 1}.Time(samples))
}

func (s *sampleStream) resume(next uint64) {
	s.next = s.files.Head()
	s.lastHead = s.next
	s.lookedAt = time.Now()
	if next != 0 && s.next > next {
		s.counts.Skipped += s.next - next
	}
}

func (s *sampleStream) abandon() {
	for at := s.retired; at < s.queued; at++ {
		if p := s.parcels[at%maxEntriesQueued]; !p.silent {
			s.counts.Skipped += uint64(p.count)
		}
	}
}

func (s *sampleStream) moveCounts(to *status.Target) {
	to.Samples.Sent += s.counts.Sent
	to.Samples.Skipped += s.counts.Skipped
	to.Lag = 0
	s.counts = status.TargetSamples{}
}

func (s *sampleStream) lossAdvice(address string) string {
	return "samples leave the ring before " + address + " has them: check the network's speed and both hosts' load, or raise the domain's history duration"
}

func (s *sampleStream) step() error {
	s.seen = s.files.Wait(s.seen, 0)
	more := s.findNext()
	for more && s.queued-s.retired < s.window && !time.Now().Before(s.due) {
		s.stage()
		more = s.findNext()
	}
	if err := s.post(); err != nil {
		return err
	}
	var wait time.Duration
	switch {
	case s.posted-s.retired == s.window:
		wait = lookInterval
	case s.retired < s.queued:
		wait = time.Millisecond // new samples wait no longer than this
	case more:
		time.Sleep(time.Until(s.due))
	case s.files.Wait(s.seen, lookInterval) != s.seen:
		return nil
	}
	return s.retire(wait) // the provider hears of a closed connection only when it is polled
}

// findNext moves on from an index that is of no use any more, and reports whether there is anything to send.
func (s *sampleStream) findNext() bool {
	head := s.files.Head()
	// This is far enough back for the first samples after a gap, and leaves time to send them.
	recent := head - min(head, uint64(s.audio.Length/8))
	switch {
	case head < s.next: // the source's clock has stepped back
		s.next = recent
		s.targetHead = 0
		s.silentRun = 0
	case s.next == 0:
		s.next = recent
	case s.jumpedTo(head): // that gap is the source's own
		s.counts.Skipped += s.lastHead - min(s.lastHead, s.next)
		s.next = recent
	case head-s.next > uint64(s.audio.Length/2):
		s.counts.Skipped += recent - s.next
		s.fellBehind = true
		s.next = recent
	}
	s.lastHead = head
	s.lookedAt = time.Now()
	return s.next < head
}

// jumpedTo reports whether the head has outrun the clock since the last look, by more than a reader can follow.
func (s *sampleStream) jumpedTo(head uint64) bool {
	moved := head - max(s.lastHead, s.next)
	return head > s.lastHead && moved > uint64(s.audio.Length/2) && s.duration(moved) > 2*time.Since(s.lookedAt)
}

// stage fills the next entry, unless the source no longer has its samples.
func (s *sampleStream) stage() {
	entry := int(s.queued % maxEntriesQueued)
	p := parcel{silent: s.targetHead < s.next && s.silentRun < s.lap}
	if p.silent {
		p.count = int(min(s.next-s.targetHead, uint64(s.staged.samples)))
		clear(s.staged.payload(entry, p.count))
		s.silentRun += uint64(p.count)
		s.targetHead += uint64(p.count)
	} else {
		p.count = int(min(s.files.Head()-s.next, uint64(s.staged.samples)))
		if p.count == 0 || s.files.Read(s.next, s.staged.payload(entry, p.count), 0) != nil {
			return
		}
		s.silentRun = 0
		s.next += uint64(p.count)
		s.targetHead = s.next
	}
	s.staged.header(entry).end.Store(s.targetHead)
	s.staged.header(entry).count.Store(uint64(p.count))
	s.parcels[entry] = p
	s.noteQueued()
	s.pace()
}

// pace lets a window of entries go at once, since a sleep may be longer than their spacing.
func (s *sampleStream) pace() {
	earliest := time.Now().Add(-time.Duration(s.window) * s.spacing)
	if s.due.Before(earliest) {
		s.due = earliest
	}
	s.due = s.due.Add(s.spacing)
}

func (s *sampleStream) post() error {
	for ; s.posted < s.queued; s.posted++ {
		from := int(s.posted % maxEntriesQueued)
		entry := s.posted % uint64(len(s.regions))
		to := libfabric.Remote{Addr: s.regions[entry].Addr, Key: s.regions[entry].Key}
		err := s.link.Deliver(s.staged.bytes(from, s.parcels[from].count), to, uint32(entry), s.posted+1)
		if errors.Is(err, libfabric.ErrBusy) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// retire takes completions, which may come in any order, and frees entries in the order of the writes.
func (s *sampleStream) retire(wait time.Duration) error {
	completions, err := s.link.Poll(wait)
	for _, c := range completions {
		s.parcels[(c.Tag-1)%maxEntriesQueued].done = true
	}
	for ; s.retired < s.posted && s.parcels[s.retired%maxEntriesQueued].done; s.retired++ {
		s.movedAt = time.Now()
		if p := s.parcels[s.retired%maxEntriesQueued]; !p.silent {
			s.counts.Sent += uint64(p.count)
			s.bytes += uint64(sampleSize * s.audio.Channels * p.count)
		}
	}
	return err
}
