// Command gen writes the vector kernels of package pixels. It is a module of its
// own so that the daemon does not depend on avo.
package main

import (
	"encoding/binary"
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of pixels.job.
const dstAt, srcAt, linesAt, nextAt, jobSize = 0, 8, 16, 24, 32

// store is one way to write a vector: streaming, or through the cache.
type store struct {
	name string
	emit func(vector, destination Op)
}

func main() {
	ConstraintExpr("!purego")
	stream := store{"Stream", VMOVNTDQ}
	for _, depth := range []int{10, 8} {
		v210AVX512(depth, stream)
		v210AVX2(depth, stream)
	}
	v210AVX512(10, store{"Cached", func(v, m Op) { VMOVDQU64(v, m) }})
	v210AVX2(10, store{"Cached", VMOVDQU})
	copyLines("AVX512", 64, ZMM, func(m, v Op) { VMOVDQU64(m, v) })
	copyLines("AVX2", 32, YMM, VMOVDQU)
	fillLines("AVX512", 64, ZMM, func(m, v Op) { VMOVDQU64(m, v) })
	fillLines("AVX2", 32, YMM, VMOVDQU)

	TEXT("storeFence", NOSPLIT, "func()")
	SFENCE()
	RET()
	Generate()
}

// tables describes how wire bytes become the 16 words of a 64-byte line. A word's
// first and third samples are gathered into its two 16-bit halves and shifted
// there. Its second sample is gathered separately, and selected by a mask.
type tables struct {
	outerBytes, middleBytes []byte
	outerLeft, outerRight   []uint16
	middleLeft              []uint32
}

// newTables takes the wire offset at which each word's load starts, and the
// index that gathers a zero byte.
func newTables(depth int, loadOffset func(word int) int, zero byte) tables {
	var t tables
	for word := range 16 {
		// gather returns a sample's two bytes, swapped, and its distance from their top bit.
		gather := func(sample int) ([]byte, int) {
			bit := (3*word + sample) * depth
			high := byte(bit/8 - loadOffset(word))
			if depth == 8 {
				return []byte{zero, high}, 0
			}
			return []byte{high + 1, high}, bit % 8
		}
		first, firstSkip := gather(0)
		second, secondSkip := gather(1)
		third, thirdSkip := gather(2)
		t.outerBytes = append(append(t.outerBytes, first...), third...)
		t.outerLeft = append(t.outerLeft, uint16(firstSkip), uint16(thirdSkip))
		t.outerRight = append(t.outerRight, 6, 2)
		t.middleBytes = append(append(t.middleBytes, second...), zero, zero)
		t.middleLeft = append(t.middleLeft, uint32(4+secondSkip))
	}
	return t
}

const middleMask = uint32(0x3ff << 10)

func constant(name string, values any) Mem {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		panic(err)
	}
	symbol := GLOBL(name, RODATA|NOPTR)
	for at := 0; at < len(data); at += 4 {
		DATA(at, U32(binary.LittleEndian.Uint32(data[at:])))
	}
	return symbol
}

// cursor is where a kernel is in a job. dst and next share an index, which rises to zero.
type cursor struct{ dst, src, next Mem }

// eachJob emits the outer loop of every kernel. The index leaves out the last lines, which the body does itself.
func eachJob(lastLines int, body func(at cursor)) {
	job, count := Mem{Base: Load(Param("jobs"), GP64())}, Load(Param("count"), GP64())
	field := func(offset int) reg.GPVirtual {
		value := GP64()
		MOVQ(job.Offset(offset), value)
		return value
	}
	next := field(srcAt)
	Label("job")
	dst, src, ownNext, index := field(dstAt), field(srcAt), field(nextAt), field(linesAt)
	TESTQ(ownNext, ownNext)
	CMOVQNE(ownNext, next)
	if lastLines > 0 {
		SUBQ(U8(lastLines), index)
	}
	SHLQ(U8(6), index)
	ADDQ(index, dst)
	ADDQ(index, next)
	NEGQ(index)
	body(cursor{Mem{Base: dst, Index: index, Scale: 1}, Mem{Base: src}, Mem{Base: next, Index: index, Scale: 1}})
	if lastLines > 0 {
		ADDQ(U8(64*lastLines), next)
	}
	ADDQ(U8(jobSize), job.Base)
	DECQ(count)
	JNZ(LabelRef("job"))
	VZEROUPPER()
	RET()
}

// eachLine emits the inner loop, which runs at least once.
func (at cursor) eachLine(wireBytes int, body func()) {
	Label("line")
	if wireBytes > 0 {
		PREFETCHT1(at.next)
	}
	body()
	ADDQ(U8(wireBytes), at.src.Base)
	ADDQ(U8(64), at.dst.Index)
	JNZ(LabelRef("line"))
}

// eachLine is for a kernel that treats all lines alike.
func eachLine(wireBytes int, body func(dst, src Mem)) {
	eachJob(0, func(at cursor) { at.eachLine(wireBytes, func() { body(at.dst, at.src) }) })
}

func begin(name string) {
	TEXT(name, NOSPLIT, "func(jobs *uintptr, count int)")
	Pragma("noescape")
}

func v210AVX512(depth int, out store) {
	name := fmt.Sprintf("v210From%d%sAVX512", depth, out.name)
	begin(name)
	wireBytes := 6 * depth
	// The masked load leaves byte 63 zero, and never reads past the line's bytes.
	t := newTables(depth, func(int) int { return 0 }, 63)
	load := func(part string, values any) reg.VecVirtual {
		vector := ZMM()
		VMOVDQU64(constant(name+part, values), vector)
		return vector
	}
	outerBytes, middleBytes := load("Outer", t.outerBytes), load("Middle", t.middleBytes)
	outerLeft, outerRight := load("Left", t.outerLeft), load("Right", t.outerRight)
	middleLeft := load("MiddleLeft", t.middleLeft)
	mask, wireMask, bits := ZMM(), K(), GP32()
	VPBROADCASTD(constant(name+"Mask", middleMask), mask)
	MOVL(U32(1<<(wireBytes/4)-1), bits)
	KMOVW(bits, wireMask)
	eachLine(wireBytes, func(dst, src Mem) {
		wire, outer, middle := ZMM(), ZMM(), ZMM()
		VMOVDQU32_Z(src, wireMask, wire)
		VPERMB(wire, outerBytes, outer)
		VPERMB(wire, middleBytes, middle)
		VPSLLVW(outerLeft, outer, outer)
		VPSRLVW(outerRight, outer, outer)
		VPSLLVD(middleLeft, middle, middle)
		VPTERNLOGD(U8(0xd8), mask, middle, outer) // outer = mask ? middle : outer
		out.emit(outer, dst)
	})
}

func v210AVX2(depth int, out store) {
	name := fmt.Sprintf("v210From%d%sAVX2", depth, out.name)
	begin(name)
	wireBytes := 6 * depth
	// Each 16-byte lane makes four words. One load fills both, if it starts so early
	// that the low lane ends with its bytes and the high lane starts with its own.
	laneBytes := wireBytes / 4
	spare := 16 - laneBytes
	t := newTables(depth, func(word int) int { return word/8*2*laneBytes - spare + word/4%2*16 }, 0x80)
	// AVX2 has no 16-bit shift by a vector, so multiply.
	for i := range t.outerLeft {
		t.outerLeft[i], t.outerRight[i] = 1<<t.outerLeft[i], 1<<(16-t.outerRight[i])
	}
	load := func(part string, values any) reg.VecVirtual {
		vector := YMM()
		VMOVDQU(constant(name+part, values), vector)
		return vector
	}
	outerBytes, middleBytes := load("Outer", t.outerBytes[:32]), load("Middle", t.middleBytes[:32])
	outerLeft, outerRight := load("Left", t.outerLeft[:16]), load("Right", t.outerRight[:16])
	middleLeft := load("MiddleLeft", t.middleLeft[:8])
	mask := YMM()
	VPBROADCASTD(constant(name+"Mask", middleMask), mask)
	convert := func(wire reg.VecVirtual) reg.VecVirtual {
		outer, middle := YMM(), YMM()
		VPSHUFB(outerBytes, wire, outer)
		VPSHUFB(middleBytes, wire, middle)
		VPMULLW(outerLeft, outer, outer)
		VPMULHUW(outerRight, outer, outer)
		VPSLLVD(middleLeft, middle, middle)
		VPANDN(outer, mask, outer)
		VPAND(middle, mask, middle)
		VPOR(middle, outer, outer)
		return outer
	}
	eachJob(1, func(at cursor) {
		// A job's first and last loads would stray outside it, so their lanes are loaded singly.
		first, second, lane := YMM(), YMM(), XMM()
		writeLine := func() {
			low, high := convert(first), convert(second)
			out.emit(low, at.dst)
			out.emit(high, at.dst.Offset(32))
		}
		VMOVDQU(at.src, first.AsX())
		VPSLLDQ(U8(spare), first.AsX(), first.AsX())
		VINSERTI128(U8(1), at.src.Offset(laneBytes), first, first)
		TESTQ(at.dst.Index, at.dst.Index)
		JZ(LabelRef("last"))
		at.eachLine(wireBytes, func() {
			VMOVDQU(at.src.Offset(2*laneBytes-spare), second)
			writeLine()
			VMOVDQU(at.src.Offset(wireBytes-spare), first)
		})
		Label("last")
		PREFETCHT1(at.next)
		VMOVDQU(at.src.Offset(2*laneBytes-spare), second.AsX())
		VMOVDQU(at.src.Offset(wireBytes-16), lane)
		VPSRLDQ(U8(spare), lane, lane)
		VINSERTI128(U8(1), lane, second, second)
		writeLine()
	})
}

func copyLines(set string, size int, newVector func() reg.VecVirtual, load func(source, vector Op)) {
	begin("copy" + set)
	eachLine(64, func(dst, src Mem) {
		for at := 0; at < 64; at += size {
			vector := newVector()
			load(src.Offset(at), vector)
			VMOVNTDQ(vector, dst.Offset(at))
		}
	})
}

// fillLines repeats the first vector of src.
func fillLines(set string, size int, newVector func() reg.VecVirtual, load func(source, vector Op)) {
	begin("fill" + set)
	eachJob(0, func(at cursor) {
		vector := newVector()
		load(at.src, vector)
		at.eachLine(0, func() {
			for offset := 0; offset < 64; offset += size {
				VMOVNTDQ(vector, at.dst.Offset(offset))
			}
		})
	})
}
