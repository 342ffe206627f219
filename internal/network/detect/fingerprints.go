package detect

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"slices"
)

const (
	// sampleSize is how many packets, and how many pictures, of each stream are kept to compare.
	sampleSize = 256
	// headLength is how much of a payload is kept, to compare with one that is cut elsewhere.
	headLength = 48
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type sampled[T any] struct {
	rank  uint64
	value T
}

// sample keeps the values with the lowest ranks, in order. A rank is a hash of a packet's own numbers,
// so two legs choose the same packets, evenly over a capture of any length.
type sample[T any] []sampled[T]

// at returns the place of a name's value, or nil if it is not one of the sample.
func (s *sample[T]) at(name uint64) *T {
	rank := scramble(name)
	if len(*s) == sampleSize && rank > (*s)[sampleSize-1].rank {
		return nil
	}
	i, found := slices.BinarySearchFunc(*s, rank, func(e sampled[T], rank uint64) int { return cmp.Compare(e.rank, rank) })
	if !found {
		*s = slices.Insert((*s)[:min(len(*s), sampleSize-1)], i, sampled[T]{rank: rank})
	}
	return &(*s)[i].value
}

// scramble is SplitMix64's last step, which gives each name its own rank.
func scramble(name uint64) uint64 {
	name = (name ^ name>>30) * 0xbf58476d1ce4e5b9
	name = (name ^ name>>27) * 0x94d049bb133111eb
	return name ^ name>>31
}

// inBoth calls a function with the values that two samples have for each name.
func inBoth[T any](a, b sample[T], with func(a, b *T)) {
	for len(a) > 0 && len(b) > 0 {
		switch cmp.Compare(a[0].rank, b[0].rank) {
		case -1:
			a = a[1:]
		case 1:
			b = b[1:]
		default:
			with(&a[0].value, &b[0].value)
			a = a[1:]
			b = b[1:]
		}
	}
}

// packetPrint is a payload.
type packetPrint struct {
	length, digest uint32
	cut            bool
	kept           uint8
	head           [headLength]byte
}

func (a *packetPrint) matches(b *packetPrint) bool {
	shared := min(a.kept, b.kept)
	return a.length == b.length && bytes.Equal(a.head[:shared], b.head[:shared]) && (a.cut || b.cut || a.digest == b.digest)
}

// picturePrint adds up the packets that have one timestamp. A difference in a corner of the picture shows only here.
type picturePrint struct {
	packets, captured uint32
	// numbers shows whether two legs have lost the same packets.
	numbers, digest uint64
}

// fingerprints are what is kept of a stream's content.
type fingerprints struct {
	packets  sample[packetPrint]
	pictures sample[picturePrint]
}

func (f *fingerprints) add(p *packet, payload []byte) {
	// Video and data begin with the high half of their sequence number, which is no content.
	content := payload[min(extendedLength, len(payload)):]
	name := uint64(p.stamp)<<16 | uint64(p.sequence)
	one := f.packets.at(name)
	picture := f.pictures.at(uint64(p.stamp))
	if one == nil && picture == nil {
		return
	}
	digest := crc32.Checksum(content, castagnoli)
	if one != nil {
		*one = packetPrint{length: uint32(p.length), digest: digest, cut: p.cut}
		one.kept = uint8(copy(one.head[:], content))
	}
	if picture != nil {
		picture.packets++
		picture.captured += uint32(len(payload))
		picture.numbers += scramble(name)
		picture.digest += scramble(uint64(digest))
	}
}
