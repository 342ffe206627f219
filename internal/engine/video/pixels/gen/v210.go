package main

import (
	"encoding/binary"
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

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

// loadedTables is tables in registers.
type loadedTables struct{ outerBytes, middleBytes, outerLeft, outerRight, middleLeft reg.VecVirtual }

// load takes as much of each table as a vector holds. Their symbols start with a kernel's name.
func (t tables) load(name string, set vectors) loadedTables {
	load := func(part string, values any) reg.VecVirtual {
		vector := set.new()
		set.move(constant(name+part, values), vector)
		return vector
	}
	return loadedTables{
		outerBytes:  load("Outer", t.outerBytes[:set.size]),
		middleBytes: load("Middle", t.middleBytes[:set.size]),
		outerLeft:   load("Left", t.outerLeft[:set.size/2]),
		outerRight:  load("Right", t.outerRight[:set.size/2]),
		middleLeft:  load("MiddleLeft", t.middleLeft[:set.size/4]),
	}
}

func v210AVX512(depth int, out store) converter {
	name := fmt.Sprintf("v210From%d%sAVX512", depth, out.name)
	begin(name)
	wireBytes := 6 * depth
	// The masked load leaves byte 63 zero, and never reads past the line's bytes.
	t := newTables(depth, func(int) int { return 0 }, 63)
	v := t.load(name, avx512)
	mask, wireMask, bits := ZMM(), K(), GP32()
	VPBROADCASTD(constant(name+"Mask", middleMask), mask)
	MOVL(U32(1<<(wireBytes/4)-1), bits)
	KMOVW(bits, wireMask)
	line := func(src, dst Mem) {
		wire, outer, middle := ZMM(), ZMM(), ZMM()
		VMOVDQU32_Z(src, wireMask, wire)
		VPERMB(wire, v.outerBytes, outer)
		VPERMB(wire, v.middleBytes, middle)
		VPSLLVW(v.outerLeft, outer, outer)
		VPSRLVW(v.outerRight, outer, outer)
		VPSLLVD(v.middleLeft, middle, middle)
		VPTERNLOGD(U8(0xd8), mask, middle, outer) // outer = mask ? middle : outer
		out.emit(outer, dst)
	}
	return converter{wireLine: wireBytes, line: line}
}

func v210AVX2(depth int, out store) converter {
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
	v := t.load(name, avx2)
	mask := YMM()
	VPBROADCASTD(constant(name+"Mask", middleMask), mask)
	convert := func(wire reg.VecVirtual) reg.VecVirtual {
		outer, middle := YMM(), YMM()
		VPSHUFB(v.outerBytes, wire, outer)
		VPSHUFB(v.middleBytes, wire, middle)
		VPMULLW(v.outerLeft, outer, outer)
		VPMULHUW(v.outerRight, outer, outer)
		VPSLLVD(v.middleLeft, middle, middle)
		VPANDN(outer, mask, outer)
		VPAND(middle, mask, middle)
		VPOR(middle, outer, outer)
		return outer
	}
	writeLine := func(first, second reg.VecVirtual, dst Mem) {
		low, high := convert(first), convert(second)
		out.emit(low, dst)
		out.emit(high, dst.Offset(32))
	}
	innerLine := func(src, dst Mem) {
		first, second := YMM(), YMM()
		VMOVDQU(src.Offset(-spare), first)
		VMOVDQU(src.Offset(2*laneBytes-spare), second)
		writeLine(first, second, dst)
	}
	// Those loads stray outside the line, so here its outer lanes are loaded singly.
	line := func(src, dst Mem) {
		first, second, lane := YMM(), YMM(), XMM()
		VMOVDQU(src, first.AsX())
		VPSLLDQ(U8(spare), first.AsX(), first.AsX())
		VINSERTI128(U8(1), src.Offset(laneBytes), first, first)
		VMOVDQU(src.Offset(2*laneBytes-spare), second.AsX())
		VMOVDQU(src.Offset(wireBytes-16), lane)
		VPSRLDQ(U8(spare), lane, lane)
		VINSERTI128(U8(1), lane, second, second)
		writeLine(first, second, dst)
	}
	return converter{wireLine: wireBytes, line: line, innerLine: innerLine}
}
