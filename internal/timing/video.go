package timing

import "github.com/ingestd/ingestd/st2110"

// maxPackets is more than a picture of 4320p in 16-bit RGB has.
const maxPackets = 1 << 18

// video gathers the arrivals of each picture, since its limits depend on how many there are.
type video struct {
	model                     Model
	summary                   *summary
	clockOffset               uint32
	isSegmented, isCompressed bool

	last Header
	// arrivals are those of the open picture, and isOpen is false if its start was missed.
	arrivals []Arrival
	isOpen   bool
	// lastCount is the packets of the last picture that ended, or 0.
	lastCount int

	// before is the last packet of the picture before the open one, if that is known.
	before        Header
	beforeArrival Arrival
	hasBefore     bool
	lastArrival   Arrival
	bucket        bucket
}

func (v *video) take(h Header, at Arrival, follows bool) {
	if v.isCompressed {
		h.Row = noRow
	}
	switch {
	case !follows:
		v.endIfMarked()
		v.bucket = bucket{}
		v.hasBefore = false
		v.begin(h.startsPicture())
	case v.startsAnother(h):
		v.end()
		v.before = v.last
		v.beforeArrival = v.lastArrival
		v.hasBefore = true
		v.begin(true)
	case len(v.arrivals) == maxPackets:
		v.summary.withhold(whyHuge)
		v.begin(false)
	}
	if v.isOpen {
		v.arrivals = append(v.arrivals, at)
	}
	v.last = h
	v.lastArrival = at
}

// startsAnother trusts a marker only where there is no field bit: some senders mark too many packets, or none.
func (v *video) startsAnother(h Header) bool {
	if h.timestamp() != v.last.timestamp() {
		return true
	}
	if !h.hasRow() || !v.last.hasRow() {
		return v.last.marker()
	}
	return h.secondField() != v.last.secondField()
}

func (v *video) begin(isWhole bool) {
	v.arrivals = v.arrivals[:0]
	v.isOpen = isWhole
}

// endIfMarked is for a picture whose successor cannot show where it ends.
func (v *video) endIfMarked() {
	if v.last.marker() {
		v.end()
	}
}

// end measures the open picture.
func (v *video) end() {
	if !v.isOpen {
		return
	}
	s := v.summary
	isUneven := v.isUneven()
	v.lastCount = len(v.arrivals)
	if isUneven {
		s.withhold(whyUneven)
		v.bucket = bucket{}
		v.begin(false)
		return
	}
	s.pictures++
	s.packets = len(v.arrivals)
	sure, possible := v.bucket.pour(v.model, v.arrivals)
	for class := range classes {
		cmax := int64(v.model.Limits(class, s.packets).Cmax)
		s.standings[class].cinst.add(sure, possible)
		s.standings[class].cinstOver.add(sure-cmax, possible-cmax)
	}
	first := v.arrivals[0]
	if v.hasBefore {
		s.gap.add(Arrival{max(0, first.Earliest-v.beforeArrival.Latest), first.Latest - v.beforeArrival.Earliest})
	}
	if !v.isCompressed {
		v.place(first)
	}
	v.begin(false)
}

// isUneven finds a picture that was cut short with no gap in the sequence. It would pass for a burst of a slower stream.
func (v *video) isUneven() bool {
	difference := len(v.arrivals) - v.lastCount
	return !v.isCompressed && v.lastCount != 0 && max(difference, -difference) > max(1, v.lastCount/32)
}

// place measures the open picture against the grid of PTP time.
func (v *video) place(first Arrival) {
	s := v.summary
	rtpTime := v.rtpTime(first.Latest)
	picture := v.model.pictureAt(first.Latest)
	if !s.noteLatency(first, rtpTime, int64(v.model.Period)) || picture != v.model.pictureAt(first.Earliest) {
		return
	}
	s.placed++
	grid := v.model.Rate.Time(picture)
	s.firstPacket.add(first.since(grid))
	s.rtpOffset.add(Arrival{rtpTime, rtpTime}.since(grid))
	for class := range classes {
		s.standings[class].read(v.model.schedule(class, picture, len(v.arrivals)), v.arrivals)
	}
}

// rtpTime is the open picture's. The second segment of PsF has the timestamp of the first, and some senders' second field too.
func (v *video) rtpTime(near int64) int64 {
	time := st2110.Time(v.last.timestamp()-v.clockOffset, near)
	sharesTimestamp := v.hasBefore && v.before.timestamp() == v.last.timestamp()
	if v.model.halfLine != 0 && (sharesTimestamp || v.isSegmented && v.last.secondField()) {
		time += int64(v.model.Period)
	}
	return time
}
