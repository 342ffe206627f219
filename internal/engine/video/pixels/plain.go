package pixels

import (
	"encoding/binary"
	"unsafe"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// plain is the twin of the vector kernels, and the one for other processors.
var plain = &Kernel{Name: "go", from10: plainFrom10, from8: plainFrom8, copy: plainCopy, cached: plainFrom10, fill: plainFill}

func plainFrom10(jobs *uintptr, count int) { plainJobs(jobs, count, 60) }
func plainFrom8(jobs *uintptr, count int)  { plainJobs(jobs, count, 48) }
func plainCopy(jobs *uintptr, count int)   { plainJobs(jobs, count, LineBytes) }

// plainJobs takes the number of wire bytes that make a line.
func plainJobs(jobs *uintptr, count, wireLine int) {
	for _, j := range unsafe.Slice((*job)(unsafe.Pointer(jobs)), count) {
		cursor := (*Cursor)(unsafe.Pointer(&vmem.At(j.cursor, 1)[0]))
		for src := vmem.At(j.src, j.length); len(src) > 0; {
			src = src[cursor.step(src, wireLine):]
		}
	}
}

// step takes whole lines of a row if it can, and else part of one. It returns how many bytes.
func (c *Cursor) step(src []byte, wireLine int) (taken int) {
	if c.rowLeft == 0 {
		c.line += uintptr(c.rowGap)
		c.rowLeft = c.rowBytes
	}
	src = src[:min(len(src), c.rowLeft)]
	if lines := len(src) / wireLine; lines > 0 && c.held == 0 {
		c.writeLines(src, lines, wireLine)
		c.rowLeft -= lines * wireLine
		return lines * wireLine
	}
	carried := c.carried()[:wireLine]
	taken = copy(carried[c.held:], src)
	c.held += taken
	c.rowLeft -= taken
	if c.held == wireLine || c.rowLeft == 0 {
		clear(carried[c.held:]) // v210 ends a row with zeros
		c.writeLines(carried, 1, wireLine)
		c.held = 0
	}
	return taken
}

func (c *Cursor) writeLines(src []byte, lines, wireLine int) {
	dst := vmem.At(c.line, lines*LineBytes)
	c.line += uintptr(len(dst))
	switch wireLine {
	case 60:
		convert10(dst, src)
	case 48:
		convert8(dst, src)
	default:
		copy(dst, src)
	}
}

// ConvertRow converts a whole 10-bit row in plain Go.
func ConvertRow(dst, src []byte) {
	lines := len(src) / 60
	convert10(dst[:lines*LineBytes], src)
	if rest := src[lines*60:]; len(rest) > 0 {
		var last [60]byte
		copy(last[:], rest)
		convert10(dst[lines*LineBytes:][:LineBytes], last[:])
	}
}

// convert10 turns each 15 wire bytes, 12 samples, into four v210 words.
func convert10(dst, src []byte) {
	word := func(bits uint64) uint32 { return uint32(bits>>20&0x3ff | bits&0xffc00 | bits&0x3ff<<20) }
	for ; len(src) >= 15 && len(dst) >= 16; dst, src = dst[16:], src[15:] {
		first, second := binary.BigEndian.Uint64(src)>>4, binary.BigEndian.Uint64(src[7:])
		binary.LittleEndian.PutUint32(dst, word(first>>30))
		binary.LittleEndian.PutUint32(dst[4:], word(first))
		binary.LittleEndian.PutUint32(dst[8:], word(second>>30))
		binary.LittleEndian.PutUint32(dst[12:], word(second))
	}
}

func convert8(dst, src []byte) {
	for ; len(src) >= 3 && len(dst) >= 4; dst, src = dst[4:], src[3:] {
		binary.LittleEndian.PutUint32(dst, uint32(src[0])<<2|uint32(src[1])<<12|uint32(src[2])<<22)
	}
}

func plainFill(dst, line *byte, lines int) {
	for rest := unsafe.Slice(dst, lines*LineBytes); len(rest) > 0; rest = rest[LineBytes:] {
		copy(rest, unsafe.Slice(line, LineBytes))
	}
}
