package pixels

import "unsafe"

// paddedLine is the wire bytes of a line, between two lines of scrap. So a
// part of it can be set by a copy of fixed length, which needs no call and no branch.
type paddedLine [3 * LineBytes]byte

func (p *paddedLine) bytes() []byte { return p[LineBytes : 2*LineBytes] }

// setFrom sets the bytes from a place on to the first of src, which is a line long at least.
func (p *paddedLine) setFrom(from int, src []byte) { copyLine(p[LineBytes+from:], src) }

// setUpTo sets the bytes before a place to the last of src, which is a line long at least.
func (p *paddedLine) setUpTo(to int, src []byte) { copyLine(p[to:], src[len(src)-LineBytes:]) }

// padFrom ends a row, as v210 does, with zeros.
func (p *paddedLine) padFrom(from int) { *(*[LineBytes]byte)(p[LineBytes+from:]) = [LineBytes]byte{} }

// setRowEnd sets the line to the last bytes of a row, which lie in a packet of two lines' length at least.
func (p *paddedLine) setRowEnd(packet []byte, from, to int) {
	if from < LineBytes {
		p.setFrom(0, packet[from:])
	} else {
		p.setUpTo(to-from, packet[:to])
	}
	p.padFrom(to - from)
}

// copyLine goes by quarters, since the compiler would make a call of anything longer.
func copyLine(dst, src []byte) {
	to := (*[4][LineBytes / 4]byte)(unsafe.Pointer((*[LineBytes]byte)(dst)))
	from := (*[4][LineBytes / 4]byte)(unsafe.Pointer((*[LineBytes]byte)(src)))
	to[0] = from[0]
	to[1] = from[1]
	to[2] = from[2]
	to[3] = from[3]
}
