package audio

// sender is whose packets a leg brings. Senders that are locked to PTP may share an SSRC.
type sender struct{ source, ssrc uint32 }

// packet is all of one but its samples.
type packet struct {
	sender
	stamp    uint32
	sequence uint16
	// count is its samples in each channel, if its bytes have the SDP's format.
	count, bytes int32
	at           int64
}

// packetsTo is how far a packet is ahead by its sequence number, and samplesTo by its timestamp.
func (p *packet) packetsTo(next *packet) int64 { return int64(int16(next.sequence - p.sequence)) }
func (p *packet) samplesTo(next *packet) int64 { return int64(int32(next.stamp - p.stamp)) }

func (p *packet) repeats(other *packet) bool {
	return p.sender == other.sender && p.sequence == other.sequence && p.stamp == other.stamp && p.count == other.count
}

// sizes is the range of samples that a sender puts in a packet.
type sizes struct{ least, most int32 }

func sizeOf(p *packet) sizes { return sizes{p.count, p.count} }

func (s sizes) with(p *packet) sizes { return sizes{min(s.least, p.count), max(s.most, p.count)} }

// agree reports whether two packets, in either order, are of one stream in the SDP's format:
// the timestamps advance by the samples of the first and of those between them.
func (s sizes) agree(p, other *packet) bool {
	if p.packetsTo(other) < 0 {
		p, other = other, p
	}
	s = s.with(p).with(other)
	between := p.packetsTo(other) - 1
	gap := p.samplesTo(other) - int64(p.count)
	return p.sender == other.sender && between >= 0 && gap >= between*int64(s.least) && gap <= between*int64(s.most)
}

// trueCount is the samples that a packet has by the timestamp of a later one, if those would make
// a format of its bytes. Otherwise it is 0, and the timestamps have merely jumped.
func (p *packet) trueCount(next *packet) int64 {
	const (
		smallestFrame = 2
		largestFrame  = 80 * 4
	)
	packets := p.packetsTo(next)
	samples := p.samplesTo(next)
	if p.sender != next.sender || packets <= 0 || samples <= 0 || samples%packets != 0 {
		return 0
	}
	count := samples / packets
	frame := int64(p.bytes) / count
	if count == int64(p.count) || int64(p.bytes)%count != 0 || frame < smallestFrame || frame > largestFrame {
		return 0
	}
	return count
}
