package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of pixels.job, and how many jobs ahead a kernel prefetches.
const (
	cursorAt, srcAt, lengthAt, jobSize = 0, 8, 16, 24
	lookahead                          = 2
)

// The layout of pixels.Cursor. carriedAt is the middle line of its carry.
const lineAt, heldAt, rowLeftAt, rowBytesAt, rowGapAt, carriedAt = 0, 8, 16, 24, 32, 48 + lineBytes

// converter emits the code that makes one line of a grain. It is all that differs between kernels.
type converter struct {
	wireLine int
	line     func(src, dst Mem)
	// innerLine, if there is one, is quicker, and may read a little of the lines on each side.
	innerLine func(src, dst Mem)
}

// run is the registers of one job. Cursor.step, in Go, has the same effect as the code that its methods emit.
type run struct {
	converter
	job, cursor Mem
	src, dst    Mem
	// ahead is from src to the same place in a later job.
	ahead reg.Register
	// In wire bytes: what is left of the job and of the row, and what has been taken from both but not written.
	left, rowLeft, held reg.Register
}

func begin(name string) {
	TEXT(name, NOSPLIT, "func(jobs *uintptr, count int)")
	Pragma("noescape")
}

func field(of Mem, offset int) reg.Register {
	value := GP64()
	MOVQ(of.Offset(offset), value)
	return value
}

// eachJob emits the body of a kernel. A job of whole lines runs through it from top to bottom.
func eachJob(c converter) {
	r := run{converter: c, job: Mem{Base: Load(Param("jobs"), GP64())}}
	count := Load(Param("count"), GP64())

	Label("job")
	r.load()
	TESTQ(r.held, r.held)
	JNZ(LabelRef("head"))

	Label("row")
	r.takeRow()
	r.wholeLines()
	TESTQ(r.held, r.held)
	JNZ(LabelRef("tail"))

	Label("written")
	TESTQ(r.left, r.left)
	JNZ(LabelRef("row"))

	Label("done")
	MOVQ(r.dst.Base, r.cursor.Offset(lineAt))
	MOVQ(r.held, r.cursor.Offset(heldAt))
	MOVQ(r.rowLeft, r.cursor.Offset(rowLeftAt))
	ADDQ(U8(jobSize), r.job.Base)
	DECQ(count)
	JNZ(LabelRef("job"))
	VZEROUPPER()
	RET()

	Label("head")
	r.carryHead()
	JMP(LabelRef("carried"))

	Label("tail")
	r.carryTail()

	Label("carried")
	r.prefetch(-1)
	CMPQ(r.held, U8(r.wireLine))
	JEQ(LabelRef("whole"))
	TESTQ(r.rowLeft, r.rowLeft)
	JNZ(LabelRef("done"))
	r.padRow()

	Label("whole")
	r.line(r.cursor.Offset(carriedAt), r.dst)
	ADDQ(U8(lineBytes), r.dst.Base)
	XORQ(r.held, r.held)
	JMP(LabelRef("written"))
}

func (r *run) load() {
	r.cursor = Mem{Base: field(r.job, cursorAt)}
	r.src = Mem{Base: field(r.job, srcAt)}
	r.left = field(r.job, lengthAt)
	r.ahead = field(r.job, lookahead*jobSize+srcAt)
	SUBQ(r.src.Base, r.ahead)
	r.dst = Mem{Base: field(r.cursor, lineAt)}
	r.held = field(r.cursor, heldAt)
	r.rowLeft = field(r.cursor, rowLeftAt)
}

func (r *run) prefetch(offset int) { PREFETCHT1(r.src.Idx(r.ahead, 1).Offset(offset)) }

// take lowers a count of bytes to what is left of the job and the row, and takes it from both.
func (r *run) take(bytes reg.Register) {
	for _, left := range []reg.Register{r.left, r.rowLeft} {
		CMPQ(bytes, left)
		CMOVQGT(left, bytes)
	}
	SUBQ(bytes, r.left)
	SUBQ(bytes, r.rowLeft)
}

// takeRow holds all that the job has of a row.
func (r *run) takeRow() {
	TESTQ(r.rowLeft, r.rowLeft)
	JNZ(LabelRef("inRow"))
	ADDQ(r.cursor.Offset(rowGapAt), r.dst.Base)
	MOVQ(r.cursor.Offset(rowBytesAt), r.rowLeft)
	Label("inRow")
	MOVQ(r.left, r.held)
	r.take(r.held)
}

// wholeLines writes what is held, until that is less than a line.
func (r *run) wholeLines() {
	write := func(line func(src, dst Mem)) {
		r.prefetch(r.wireLine - 1)
		line(r.src, r.dst)
		ADDQ(U8(r.wireLine), r.src.Base)
		ADDQ(U8(lineBytes), r.dst.Base)
		SUBQ(U8(r.wireLine), r.held)
	}
	// loop leaves so many lines. held is biased meanwhile, so that its sign ends the loop.
	loop := func(line func(src, dst Mem), leave int) {
		bias := U32((leave + 1) * r.wireLine)
		SUBQ(bias, r.held)
		JLT(LabelRef("looped"))
		Label("loop")
		write(line)
		JGE(LabelRef("loop"))
		Label("looped")
		ADDQ(bias, r.held)
	}
	if r.innerLine == nil {
		loop(r.line, 0)
		return
	}
	outerLine := func() {
		CMPQ(r.held, U8(r.wireLine))
		JLT(LabelRef("noLine"))
		write(r.line)
	}
	outerLine()
	loop(r.innerLine, 1)
	outerLine()
	Label("noLine")
}

// carry copies a line's worth of bytes to an offset from the start of the carried line.
func (r *run) carry(from Mem, offset reg.Register) {
	for at := 0; at < lineBytes; at += avx2.size {
		vector := avx2.new()
		avx2.move(from.Offset(at), vector)
		avx2.move(vector, r.cursor.Idx(offset, 1).Offset(carriedAt+at))
	}
}

// carryHead adds the job's first bytes to the carried line.
func (r *run) carryHead() {
	r.carry(r.src, r.held)
	head := GP64()
	MOVQ(U32(r.wireLine), head)
	SUBQ(r.held, head)
	r.take(head)
	ADDQ(head, r.held)
	ADDQ(head, r.src.Base)
}

// carryTail starts the carried line with what is held. The copy ends with that, unless it would begin before the job.
func (r *run) carryTail() {
	from, offset := GP64(), GP64()
	LEAQ(r.src.Idx(r.held, 1).Offset(-lineBytes), from)
	CMPQ(from, r.job.Offset(srcAt))
	CMOVQCS(r.job.Offset(srcAt), from)
	MOVQ(from, offset)
	SUBQ(r.src.Base, offset)
	r.carry(Mem{Base: from}, offset)
	ADDQ(r.held, r.src.Base)
}

// padRow ends the carried line with zeros, as v210 ends a row.
func (r *run) padRow() {
	zeros := avx2.new()
	VPXOR(zeros, zeros, zeros)
	for at := 0; at < lineBytes; at += avx2.size {
		avx2.move(zeros, r.cursor.Idx(r.held, 1).Offset(carriedAt+at))
	}
}
