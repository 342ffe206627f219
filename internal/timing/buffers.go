package timing

import "math"

// bucket is the network compatibility model. Each packet adds one, and one drains at each multiple of T/(1.1 N).
//
// The level at packet j is the greatest, over the packets i up to j, of j - i less the drains between the two.
// It was at least that with i at its earliest and j at its latest, and at most that with the reverse.
type bucket struct {
	packets int     // in each picture
	origin  int64   // the time of some drain
	perNS   float64 // drains
	count   int64
	// Each is the greatest, over the packets so far, of the drains before one less its number.
	byEarliest, byLatest int64
}

// pour adds a picture, and returns the bounds of its peak Cinst.
func (b *bucket) pour(m Model, arrivals []Arrival) (sure, possible int64) {
	if b.packets != len(arrivals) {
		const never = math.MinInt64 / 2
		picture := m.Rate.Index(arrivals[0].Latest)
		origin := m.Rate.Time(picture - picture%10) // ten pictures hold a whole number of drains
		*b = bucket{packets: len(arrivals), origin: origin, perNS: 1.1 * float64(len(arrivals)) / m.Period, byEarliest: never, byLatest: never}
	}
	for _, at := range arrivals {
		earliest := b.drainsBefore(at.Earliest) - b.count
		latest := b.drainsBefore(at.Latest) - b.count
		sure = max(sure, b.byEarliest-latest)
		possible = max(possible, b.byLatest-earliest)
		b.byEarliest = max(b.byEarliest, earliest)
		b.byLatest = max(b.byLatest, latest)
		b.count++
	}
	return sure, possible
}

func (b *bucket) drainsBefore(at int64) int64 {
	return int64(math.Floor(float64(at-b.origin) * b.perNS))
}

// schedule is when the virtual receiver reads one picture.
type schedule struct {
	Limits
	firstRead int64
	// pause is what a gapped receiver waits beyond Spacing, between the picture before and this one.
	pause int64
}

func (m Model) schedule(class Class, picture uint64, packets int) schedule {
	limits := m.Limits(class, packets)
	offset := m.FirstRead(class, picture)
	pause := m.Period + offset - m.FirstRead(class, picture-1) - float64(packets)*limits.Spacing
	return schedule{limits, m.Rate.Time(picture) + int64(offset), int64(pause)}
}

// read plays a picture into the virtual receiver's buffer.
//
// With r the read of a packet and t its arrival, VRX is (r - t) / TRS rounded up, once the pause is taken out.
// The verdict needs it in time, and not in packets, so that the clock's error can be allowed for later.
func (s *standing) read(plan schedule, arrivals []Arrival) {
	const rounding = 2 // of the times to nanoseconds
	room := int64(float64(plan.VRXFull) * plan.Spacing)
	lateSure, latePossible := int64(math.MinInt64), int64(math.MinInt64)
	earlySure, earlyPossible := int64(math.MinInt64), int64(math.MinInt64)
	var lead int64
	for j, at := range arrivals {
		read := plan.firstRead + int64(float64(j)*plan.Spacing)
		lateSure = max(lateSure, at.Earliest-read)
		latePossible = max(latePossible, at.Latest-read)

		roomAt := read - room
		if j < plan.VRXFull {
			roomAt -= plan.pause
		}
		earlySure = max(earlySure, roomAt-at.Latest)
		earlyPossible = max(earlyPossible, roomAt-at.Earliest)

		withoutPause := at.Latest
		if at.Latest < plan.firstRead {
			withoutPause = min(at.Latest+plan.pause, plan.firstRead-rounding-1)
		}
		lead = max(lead, read-withoutPause)
	}
	s.late.add(lateSure-rounding, latePossible-rounding)
	s.early.add(earlySure-rounding, earlyPossible-rounding)
	s.vrx = max(s.vrx, int(math.Ceil(float64(max(0, lead-rounding))/plan.Spacing)))
}
