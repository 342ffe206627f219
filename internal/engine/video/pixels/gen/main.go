// Command gen writes the vector kernels of package pixels. It is a module of its
// own so that the daemon does not depend on avo.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const lineBytes = 64

// vectors is what an instruction set has for moving bytes.
type vectors struct {
	name string
	size int
	new  func() reg.VecVirtual
	move func(from, to Op)
}

var (
	avx512 = vectors{"AVX512", 64, ZMM, func(from, to Op) { VMOVDQU64(from, to) }}
	avx2   = vectors{"AVX2", 32, YMM, VMOVDQU}
)

// store is one way to write a vector: streaming, or through the cache.
type store struct {
	name string
	emit func(vector, destination Op)
}

func main() {
	ConstraintExpr("!purego")
	stream := store{"Stream", VMOVNTDQ}
	for _, depth := range []int{10, 8} {
		eachJob(v210AVX512(depth, stream))
		eachJob(v210AVX2(depth, stream))
	}
	eachJob(v210AVX512(10, store{"Cached", avx512.move}))
	eachJob(v210AVX2(10, store{"Cached", avx2.move}))
	eachJob(copyLines(avx512))
	eachJob(copyLines(avx2))
	fillLines(avx512)
	fillLines(avx2)

	TEXT("storeFence", NOSPLIT, "func()")
	SFENCE()
	RET()
	Generate()
}

func copyLines(set vectors) converter {
	begin("copy" + set.name)
	line := func(src, dst Mem) {
		for at := 0; at < lineBytes; at += set.size {
			vector := set.new()
			set.move(src.Offset(at), vector)
			VMOVNTDQ(vector, dst.Offset(at))
		}
	}
	return converter{wireLine: lineBytes, line: line}
}

// fillLines repeats the first vector of a line.
func fillLines(set vectors) {
	TEXT("fill"+set.name, NOSPLIT, "func(dst, line *byte, lines int)")
	Pragma("noescape")
	dst := Mem{Base: Load(Param("dst"), GP64())}
	lines := Load(Param("lines"), GP64())
	vector := set.new()
	set.move(Mem{Base: Load(Param("line"), GP64())}, vector)
	Label("line")
	for at := 0; at < lineBytes; at += set.size {
		VMOVNTDQ(vector, dst.Offset(at))
	}
	ADDQ(U8(lineBytes), dst.Base)
	DECQ(lines)
	JNZ(LabelRef("line"))
	VZEROUPPER()
	RET()
}
