package replicate

import (
	"errors"
	"slices"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
)

const (
	// maxQueued bounds the writes that are queued or on their way. One turn adds at most turnWrites.
	maxQueued  = 64
	turnWrites = 4
)

// transfer is a grain that is open at the target.
type transfer struct {
	index uint64
	// Of its slices, sent are on their way or landed, and the target has been told of announced.
	sent, landed, announced int
}

// write is a run of payload, or else a header.
type write struct {
	index   uint64
	payload []byte
	offset  int
	header  header
	// quiet is true for a header that gives the target no completion.
	quiet bool
	// lands is how many of the grain's slices are at the target once this write is.
	lands int
	// counter is the count that this write adds one to when it completes.
	counter *uint64
	done    bool
}

// stream sends a flow of grains over one link. For each grain it writes a header with no slices, then
// payload as rows arrive. Each count of slices follows in another header, and only once its
// payload has landed and the source still holds the grain. It does not allocate.
type stream struct {
	outbox
	files    *grainpool.Reader
	regions  []region
	blank    header
	maxRows  int
	inFlight uint64
	// runs is how many runs of payload may be on their way.
	runs int
	// toMXL is true for MXL's own target, whose head follows each completion, even backwards.
	toMXL bool
	// repeatsNewest wakes MXL's readers after a quiet header. Without connections the target
	// may be an older receiver of ours, which would take the repeat for a fault.
	repeatsNewest bool

	open     []transfer
	newest   header
	verdicts [maxReviewed]verdict
	// claimed is the highest index that has been given a slot at the target.
	claimed uint64
	// caughtUp is true if nothing was left to send at the last look.
	caughtUp bool
	seen     uint32

	queue      [maxQueued]write
	runsQueued int
	notice     []byte
	// reached is the newest index of which a write has completed.
	reached uint64

	counts status.TargetGrains
}

func newStream(files *grainpool.Reader, d *description, route *libfabric.Route, link *libfabric.Link) *stream {
	info := files.Info()
	s := &stream{
		outbox: outbox{link: link}, files: files, regions: d.Regions, blank: blankHeader(info.Slices, info.GrainSize),
		maxRows: max(route.MaxWrite()/info.SliceSize, 1), inFlight: 1, runs: 1,
		toMXL: isMXL(d, link), repeatsNewest: route.Connects(),
		notice: make([]byte, headerSize),
	}
	if route.Ordered(min(info.GrainSize, route.MaxWrite())) {
		s.inFlight = maxQueued
		// A second run keeps the link busy, but delays the first one's count, which a short ring cannot afford.
		if len(d.Regions) >= 4 {
			s.runs = 2
		}
	}
	return s
}

// resume starts at the head. next is where an earlier connection stopped, or 0.
func (s *stream) resume(next uint64) {
	s.next, s.caughtUp = s.files.Head(), true
	if s.reached = s.next; next != 0 && s.next > next {
		s.counts.Skipped += s.next - next
	}
}

func (s *stream) lag() uint64 {
	if head := s.files.Head(); s.retired < s.queued && head > s.reached {
		return head - s.reached
	}
	return 0
}

func (s *stream) lossAdvice(address string) string {
	return "grains leave the ring before " + address + " has them: check the network's speed and both hosts' load, or raise grains"
}

func (s *stream) abandon() { s.counts.Skipped += uint64(len(s.open)) }

func (s *stream) moveCounts(to *status.Target) {
	to.Grains.Complete += s.counts.Complete
	to.Grains.Invalid += s.counts.Invalid
	to.Grains.Overwritten += s.counts.Overwritten
	to.Grains.Skipped += s.counts.Skipped
	to.Lag = s.lag()
	s.counts = status.TargetGrains{}
}

// step sends what is new, then waits a little for the target or for the source.
func (s *stream) step() error {
	s.seen = s.files.Wait(s.seen, 0)
	s.followOpen()
	s.review()
	s.openNew()
	if err := s.post(); err != nil {
		return err
	}
	wait := time.Millisecond // new rows wait no longer than this
	if s.retired == s.queued {
		if s.files.Wait(s.seen, lookInterval) != s.seen {
			return nil
		}
		wait = 0 // the provider hears of a closed connection only when it is polled
	} else if s.runsQueued >= s.runs || s.stalledFor() > lookInterval {
		wait = lookInterval
	}
	return s.retire(wait)
}

func (s *stream) hasRoom() bool { return s.queued-s.retired+turnWrites <= maxQueued }

// followOpen gives each open grain a turn. Several are open when one waits for a late leg.
func (s *stream) followOpen() {
	for i := range s.open {
		if s.hasRoom() {
			s.follow(&s.open[i])
		}
	}
	s.open = slices.DeleteFunc(s.open, func(t transfer) bool { return t.index == 0 })
}

// follow looks at a grain in the source. That is also the check of what has landed since the last look.
func (s *stream) follow(t *transfer) {
	grain, err := s.look(t.index)
	switch {
	case errors.Is(err, grainpool.ErrTooLate):
		if t.sent == t.announced {
			s.giveUp(t, &s.counts.Invalid) // the source never finished it, as far as was seen
			break
		}
		s.giveUp(t, &s.counts.Overwritten)
		s.skipToHead() // the next grains are about to go the same way
	case err != nil || grain.Slices < t.sent:
		s.giveUp(t, &s.counts.Invalid)
	case t.landed == int(s.blank.total):
		s.announce(t.index, t.landed, 0, &s.counts.Complete)
		*t = transfer{}
	default:
		if t.landed > t.announced {
			s.announce(t.index, t.landed, 0, nil)
			t.announced = t.landed
		}
		if grain.Slices > t.sent && s.runsQueued < s.runs {
			s.sendRows(t, grain)
		}
	}
}

func (s *stream) look(index uint64) (grainpool.Grain, error) { return s.files.ReadSlices(index, 0, 0) }

func (s *stream) giveUp(t *transfer, counter *uint64) {
	s.announce(t.index, 0, flagInvalid, counter)
	*t = transfer{}
}

func (s *stream) openNew() {
	s.findNext()
	for s.caughtUp = false; s.next != 0 && s.next <= s.files.Head(); s.next++ {
		if s.runsQueued >= s.runs || s.awaitsNewest() || !s.hasRoom() || !s.vacate(s.next) {
			return
		}
		if !s.flagGap() || !s.hasRoom() {
			return
		}
		t := transfer{index: s.next}
		grain, err := s.look(t.index)
		if errors.Is(err, grainpool.ErrTooLate) {
			s.counts.Skipped++
			s.fellBehind = true
		} else if err != nil {
			s.giveUp(&t, &s.counts.Invalid)
		} else {
			// This takes the slot from its old grain, and moves the head, before any pixel changes.
			if s.announce(t.index, 0, 0, nil); grain.Slices > 0 {
				s.sendRows(&t, grain)
			}
			s.open = append(s.open, t)
		}
	}
	s.caughtUp = true
}

// awaitsNewest keeps grains in order for MXL's target, unless the source itself is late with one.
func (s *stream) awaitsNewest() bool {
	if !s.toMXL || len(s.open) == 0 {
		return false
	}
	last := s.open[len(s.open)-1]
	return last.index == s.newest.index && last.sent > last.announced
}

// findNext moves on from an index that is of no use any more.
func (s *stream) findNext() {
	head, ring := s.files.Head(), uint64(s.files.Info().Grains)
	switch {
	case head == 0:
		s.next = 0
	case s.next == 0 || s.next > head+ring:
		s.next = s.startOfRun(head) // the flow begins, or its clock has stepped back
		s.reached, s.newest, s.claimed = s.next, header{}, 0
		clear(s.verdicts[:])
	case s.next <= head && head-s.next >= ring:
		start := s.startOfRun(head)
		if _, err := s.look(start - 1); s.caughtUp && start > s.next && errors.Is(err, grainpool.ErrInvalid) {
			s.next, s.reached = start, start // the gap is the source's own
		} else {
			s.skipToHead()
		}
	}
}

func (s *stream) skipToHead() {
	s.fellBehind = true
	if head := s.files.Head(); head > s.next && s.next != 0 {
		s.counts.Skipped += head - s.next
		s.next = head
	}
}

// startOfRun is the oldest grain from which the source has no gap up to head.
func (s *stream) startOfRun(head uint64) uint64 {
	for ; head > 1; head-- {
		if _, err := s.look(head - 1); err != nil {
			break
		}
	}
	return head
}

// vacate reports whether the target's ring has room for index. A grain that the
// source has still not finished makes way, but one that is on its way is waited for.
func (s *stream) vacate(index uint64) bool {
	for len(s.open) > 0 && s.open[0].index+uint64(len(s.regions)) <= index {
		oldest := &s.open[0]
		if grain, err := s.look(oldest.index); !s.hasRoom() || oldest.sent > oldest.announced || err == nil && grain.Slices > oldest.sent {
			return false
		}
		s.giveUp(oldest, &s.counts.Invalid)
		s.open = slices.Delete(s.open, 0, 1)
	}
	// A target reads a slot's header when it takes a completion, so the last one must be taken first.
	for at := s.retired; at < s.queued; at++ {
		if s.queue[at%maxQueued].index+uint64(len(s.regions)) <= index {
			return false
		}
	}
	return true
}

func (s *stream) sendRows(t *transfer, grain grainpool.Grain) {
	total, line := int(s.blank.total), s.files.Info().SliceSize
	from, to := t.sent, min(grain.Slices, t.sent+s.maxRows)
	// v210a has a second plane, for its key, after the first.
	if second := len(grain.Payload) - total*line; second > 0 {
		start, end := total*line+second*from/total, total*line+second*to/total
		if end > start {
			s.enqueue(write{index: t.index, payload: grain.Payload[start:end], offset: start})
		}
	}
	s.enqueue(write{index: t.index, payload: grain.Payload[from*line : to*line], offset: from * line, lands: to})
	t.sent = to
	s.runsQueued++
}

func (s *stream) announce(index uint64, valid int, flags uint32, counter *uint64) {
	h := s.blank
	h.index, h.valid, h.flags = index, uint16(valid), flags
	// Readers find a quiet header in the slot all the same, and the head stays where it is.
	quiet := s.toMXL && index < s.newest.index
	s.enqueue(write{index: index, header: h, quiet: quiet, counter: counter})
	if h.invalid() || h.valid == h.total {
		s.remember(h, quiet)
	}
	if index >= s.newest.index {
		s.newest, s.claimed = h, max(s.claimed, index)
	} else if quiet && s.repeatsNewest && s.newest.index-index < uint64(len(s.regions)) && (s.newest.valid > 0 || s.newest.invalid()) {
		s.enqueue(write{index: s.newest.index, header: s.newest})
	}
}

func (s *stream) enqueue(w write) {
	s.queue[s.queued%maxQueued] = w
	s.noteQueued()
}

func (s *stream) post() (err error) {
	for ; s.posted < s.queued && s.posted-s.retired < s.inFlight; s.posted++ {
		w := &s.queue[s.posted%maxQueued]
		slot := int(w.index % uint64(len(s.regions)))
		to := libfabric.Remote{Addr: s.regions[slot].Addr, Key: s.regions[slot].Key}
		switch {
		case w.payload != nil:
			to.Addr += uint64(payloadOffset + w.offset)
			err = s.link.Write(w.payload, to, s.posted+1)
		case w.quiet:
			w.header.put(s.notice)
			err = s.link.Put(s.notice, to, s.posted+1)
		default:
			w.header.put(s.notice)
			err = s.link.Notify(s.notice, to, packData(slot, w.header.valid), s.posted+1)
		}
		if errors.Is(err, libfabric.ErrBusy) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// retire takes completions, which may come in any order, and acts on them in the order of the writes.
func (s *stream) retire(wait time.Duration) error {
	if s.retired == s.posted {
		wait = min(wait, time.Millisecond) // no completion will end the wait
	}
	completions, err := s.link.Poll(wait)
	for _, c := range completions {
		s.queue[(c.Tag-1)%maxQueued].done = true
	}
	for ; s.retired < s.posted && s.queue[s.retired%maxQueued].done; s.retired++ {
		w := &s.queue[s.retired%maxQueued]
		s.bytes, s.reached, s.movedAt = s.bytes+uint64(len(w.payload)), max(s.reached, w.index), time.Now()
		if w.counter != nil {
			*w.counter++
		}
		if w.lands > 0 {
			s.runsQueued--
			if at := slices.IndexFunc(s.open, func(t transfer) bool { return t.index == w.index }); at >= 0 {
				s.open[at].landed = w.lands
			}
		}
	}
	return err
}
