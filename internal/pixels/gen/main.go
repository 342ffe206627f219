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

const signature = "func(dst, src *byte, lines int, next uintptr)"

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

// eachLine emits the loop of every kernel. There is at least one line. For each,
// it prefetches a line of the packet that comes next.
func eachLine(wireBytes int, body func(dst, src Mem)) {
	dst := Load(Param("dst"), GP64())
	src := Load(Param("src"), GP64())
	lines := Load(Param("lines"), GP64())
	next := Load(Param("next"), GP64())
	Label("line")
	if wireBytes > 0 {
		PREFETCHT0(Mem{Base: next})
		ADDQ(U8(64), next)
	}
	body(Mem{Base: dst}, Mem{Base: src})
	ADDQ(U8(wireBytes), src)
	ADDQ(U8(64), dst)
	DECQ(lines)
	JNZ(LabelRef("line"))
	VZEROUPPER()
	RET()
}

func begin(name string) {
	TEXT(name, NOSPLIT, signature)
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
	// Each 16-byte lane makes four words. The last load starts early, to end with the line.
	laneOffset := func(lane int) int { return min(lane*wireBytes/4, wireBytes-16) }
	t := newTables(depth, func(word int) int { return laneOffset(word / 4) }, 0x80)
	// AVX2 has no 16-bit shift by a vector, so multiply.
	for i := range t.outerLeft {
		t.outerLeft[i], t.outerRight[i] = 1<<t.outerLeft[i], 1<<(16-t.outerRight[i])
	}
	load := func(part string, values any) reg.VecVirtual {
		vector := YMM()
		VMOVDQU(constant(name+part, values), vector)
		return vector
	}
	outerBytes := []Op{load("Outer0", t.outerBytes[:32]), load("Outer1", t.outerBytes[32:])}
	middleBytes := []Op{load("Middle0", t.middleBytes[:32]), load("Middle1", t.middleBytes[32:])}
	outerLeft, outerRight := load("Left", t.outerLeft[:16]), load("Right", t.outerRight[:16])
	middleLeft := load("MiddleLeft", t.middleLeft[:8])
	mask := YMM()
	VPBROADCASTD(constant(name+"Mask", middleMask), mask)
	eachLine(wireBytes, func(dst, src Mem) {
		for half := range 2 {
			wire, outer, middle := YMM(), YMM(), YMM()
			VMOVDQU(src.Offset(laneOffset(2*half)), wire.AsX())
			VINSERTI128(U8(1), src.Offset(laneOffset(2*half+1)), wire, wire)
			VPSHUFB(outerBytes[half], wire, outer)
			VPSHUFB(middleBytes[half], wire, middle)
			VPMULLW(outerLeft, outer, outer)
			VPMULHUW(outerRight, outer, outer)
			VPSLLVD(middleLeft, middle, middle)
			VPANDN(outer, mask, outer)
			VPAND(middle, mask, middle)
			VPOR(middle, outer, outer)
			out.emit(outer, dst.Offset(32*half))
		}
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
	vector := newVector()
	load(Mem{Base: Load(Param("src"), GP64())}, vector)
	eachLine(0, func(dst, _ Mem) {
		for at := 0; at < 64; at += size {
			VMOVNTDQ(vector, dst.Offset(at))
		}
	})
}
