//go:build !purego

#include "textflag.h"

DATA lanes<>+0(SB)/8, $0x0000000100000000
DATA lanes<>+8(SB)/8, $0x0000000300000002
DATA lanes<>+16(SB)/8, $0x0000000500000004
DATA lanes<>+24(SB)/8, $0x0000000700000006
GLOBL lanes<>(SB), RODATA|NOPTR, $32

DATA swapBytes<>+0(SB)/8, $0x0405060700010203
DATA swapBytes<>+8(SB)/8, $0x0c0d0e0f08090a0b
GLOBL swapBytes<>(SB), RODATA|NOPTR, $16

DATA oneOverFullScale<>+0(SB)/4, $0x30000000
GLOBL oneOverFullScale<>(SB), RODATA|NOPTR, $4

// Each step gathers eight frames of one channel. A mask keeps the last step within the packet and the ring.
//
// func convertVector(out *float32, stride int, samples *byte, frames, channels, sampleBytes, unusedBits int)
TEXT ·convertVector(SB), NOSPLIT, $0-56
	MOVQ  out+0(FP), DI
	MOVQ  stride+8(FP), R8
	MOVQ  samples+16(FP), SI
	MOVQ  frames+24(FP), CX
	MOVQ  channels+32(FP), R9
	MOVQ  sampleBytes+40(FP), R10
	VMOVQ unusedBits+48(FP), X8

	MOVQ  R9, R11
	IMULQ R10, R11           // the bytes of a frame
	LEAQ  -4(SI)(R10*1), SI  // the word that ends with the first sample

	VMOVDQU        lanes<>(SB), Y9
	VMOVQ          R11, X10
	VPBROADCASTD   X10, Y10
	VPMULLD        Y9, Y10, Y10 // where eight frames begin
	VBROADCASTI128 swapBytes<>(SB), Y11
	VBROADCASTSS   oneOverFullScale<>(SB), Y12

eightFrames:
	VMOVQ        CX, X13
	VPBROADCASTD X13, Y13
	VPCMPGTD     Y9, Y13, Y13 // the lanes that have a frame
	MOVQ         SI, AX
	MOVQ         DI, BX
	MOVQ         R9, DX

channel:
	VMOVDQA    Y13, Y1 // a gather clears its mask
	VPXOR      Y0, Y0, Y0
	VPGATHERDD Y1, (AX)(Y10*1), Y0
	VPSHUFB    Y11, Y0, Y0
	VPSLLD     X8, Y0, Y0
	VCVTDQ2PS  Y0, Y0
	VMULPS     Y12, Y0, Y0
	VMASKMOVPS Y0, Y13, (BX)
	PREFETCHT1 64(BX) // for a later packet: beside video, the ring is never in the cache
	ADDQ       R10, AX
	LEAQ       (BX)(R8*4), BX
	DECQ       DX
	JNZ        channel

	LEAQ (SI)(R11*8), SI
	ADDQ $32, DI
	SUBQ $8, CX
	JG   eightFrames

	VZEROUPPER
	RET
