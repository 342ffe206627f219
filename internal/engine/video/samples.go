package video

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// Each leg adds up the first pixel bytes of its packets, which share a cache line with the headers.
// A stretch of packets ends at each border, and the legs then compare their sums, and some bytes from
// further into its last packet. Borders move from picture to picture, so that in time every pixel is compared.
const (
	headBytes = 2
	deepBytes = 8
	// leastBorders in a picture make a stretch about 34 packets of 1080p.
	leastBorders = 64
)

// samples keeps one leg's digests until the other's come. To compare with the
// grain would miss the cache, and a leg that is distrusted writes nothing there.
type samples struct {
	digests    []digest // of a few pictures
	perPicture int
	shift      uint8 // borders are 1<<shift pixel groups apart
	frameTicks uint32
	fields     uint32
}

// digest is what a leg has seen of a stretch.
type digest struct {
	stretch
	bytes uint64
}

// stretch is packets of one picture that followed each other on a leg.
type stretch struct {
	// name is made of the picture's timestamp, epoch and field. Its lowest bit is the leg.
	name     uint32
	from, to int32
	packets  int32
}

// newSamples claims the memory for so many pictures.
func newSamples(g *geometry, t *rtp.Timeline, pictures int) samples {
	s := samples{
		shift:      uint8(bits.Len32(uint32(g.groups) / leastBorders / 2)),
		frameTicks: uint32(t.FrameTicks),
		fields:     uint32(t.Fields()),
	}
	s.perPicture = int(g.groups>>s.shift) + 3 // a picture's first and last packets end stretches too
	s.digests = vmem.Touched[digest](s.perPicture * pictures)
	return s
}

// sampler is the stretch that a leg is in.
type sampler struct {
	// A packet that goes beyond border ends the stretch.
	border int32
	sum    uint32
	stretch

	digests []digest // the picture's
	dice    uint32
	shift   uint8
}

// spread scatters numbers that differ little.
func spread(n uint32) uint32 {
	const goldenRatio = 0x9e3779b9
	return n * goldenRatio
}

// turnTo prepares for a packet that starts at a position in a picture.
func (s *sampler) turnTo(all *samples, key rtp.Key, epoch uint32, leg int, position int32) {
	name := (key.Stamp+spread(epoch))<<2 | uint32(key.Field)<<1 | uint32(leg)
	if s.name == name && s.to == position && s.digests != nil {
		return
	}
	grain := key.Stamp/all.frameTicks*all.fields + uint32(key.Field)
	first := int(grain%uint32(len(all.digests)/all.perPicture)) * all.perPicture
	unmanaged.Store(&s.digests, all.digests[first:][:all.perPicture])
	s.name = name
	s.dice = spread(grain)
	s.shift = all.shift
	s.beginAt(position)
}

func (s *sampler) beginAt(position int32) {
	s.sum, s.packets = 0, 0
	s.from, s.to = position, position
	s.border = position + (int32(s.dice>>8)-position)&(1<<s.shift-1)
}

// add takes a packet that does not end the stretch. The caller keeps s.to.
func (s *sampler) add(data unsafe.Pointer) {
	s.sum += uint32(binary.LittleEndian.Uint16((*[headBytes]byte)(data)[:]))
	s.packets++
}

// comparison is what a packet showed.
type comparison uint8

const (
	notCompared comparison = iota
	firstCopy
	sameCopy
	otherCopy
)

// digestWith ends the stretch with a packet, and finds where its digest is kept. It changes nothing.
func (s *sampler) digestWith(from, to int32, data []byte) (d digest, kept *digest) {
	d.stretch = stretch{s.name, s.from, to, s.packets + 1}
	d.bytes = uint64(s.sum) + uint64(binary.LittleEndian.Uint16(data))
	if len(data) >= deepBytes {
		d.bytes ^= binary.LittleEndian.Uint64(data[s.deepAt(from, len(data)):]) * 0x9e3779b97f4a7c15
	}
	if from == 0 {
		return d, &s.digests[0]
	}
	return d, &s.digests[1+s.border>>s.shift]
}

// deepAt is where to look in a packet of so many bytes.
func (s *sampler) deepAt(from int32, length int) int {
	return int(uint64(spread(uint32(from)^s.dice)) * uint64(max(length-deepBytes, 0)+1) >> 32)
}

// compareWith says how a digest relates to the one that was kept.
func (d *digest) compareWith(kept *digest) comparison {
	switch {
	case kept.stretch != stretch{d.name ^ 1, d.from, d.to, d.packets}:
		return firstCopy
	case kept.bytes == d.bytes:
		return sameCopy
	}
	return otherCopy
}

// end keeps a digest for the other leg, unless that has been here, and begins the next stretch.
func (s *sampler) end(d, kept *digest, result comparison) {
	*kept = *d
	if result != firstCopy {
		*kept = digest{} // a later picture with this timestamp must not find it
	}
	s.beginAt(d.to)
}

// sample is the general path's way to add a packet. It returns the number of packets that
// were compared, and a position in this one. The short path does the same with streak.sample.
func (pr *pair) sample(key rtp.Key, epoch uint32, a *arrival) (result comparison, packets, point int32) {
	g, s := &pr.flow.geometry, &a.leg.streak.sampler
	length := g.bytes(a.groups)
	if !a.ordered || length < headBytes {
		return notCompared, 0, 0
	}
	data := a.Data[:length]
	s.turnTo(&pr.samples, key, epoch, a.leg.ID, a.from)
	if a.to <= s.border && a.from != 0 && a.to != g.groups {
		s.add(unsafe.Pointer(&data[0]))
		s.to = a.to
		return notCompared, 0, 0
	}
	d, kept := s.digestWith(a.from, a.to, data)
	result = d.compareWith(kept)
	s.end(&d, kept, result)
	return result, d.packets, a.from + int32(s.deepAt(a.from, length)/int(g.groupBytes))
}

// sample adds a packet on the short path, unless it ends a stretch that is a matter for the general one.
func (s *streak) sample(to int32, data []byte, fresh bool) (taken bool) {
	if to <= s.sampler.border {
		s.sampler.add(unsafe.Pointer(&data[0]))
		return true
	}
	d, kept := s.sampler.digestWith(s.position, to, data)
	result := d.compareWith(kept)
	switch {
	case result == sameCopy:
		s.agreed += d.packets
		s.agreedTo = to
	case result == firstCopy && fresh:
	case result == otherCopy && s.split:
		s.differed++
	default:
		return false
	}
	s.sampler.end(&d, kept, result)
	return true
}
