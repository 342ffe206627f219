//go:build !purego

#include "go_asm.h"
#include "textflag.h"

DATA oneOverFullScale<>+0(SB)/4, $0x30000000
GLOBL oneOverFullScale<>(SB), RODATA|NOPTR, $4

#define W           R8
#define STRIDE      R9  // in bytes
#define FRAME_BYTES R10
#define CHANNEL     R11 // the block's first
#define FRAME       R12
#define ROWS        R13 // the channels in a block
#define LAST_FRAME  R14 // at which a block may start
#define SHUFFLE     X8
#define SCALE       X9

// LOAD takes one frame of the block's channels.
#define LOAD(X) \
	VMOVDQU   -16(SI), X;   \
	VPSHUFB   SHUFFLE, X, X; \
	VCVTDQ2PS X, X;         \
	VMULPS    SCALE, X, X;  \
	ADDQ      FRAME_BYTES, SI

// STORE writes the block's frames of one channel. The prefetch is for a later packet: beside video, the ring is never in the cache.
#define STORE(X) \
	VMOVUPS    X, (DI); \
	PREFETCHT1 64(DI);  \
	ADDQ       STRIDE, DI

// A block is four frames of up to four channels. The last in each direction overlaps the one before, so that it stays in bounds.
//
// func convertVector(w *wire, out *float32, stride int, samples *byte, frames int)
TEXT ·convertVector(SB), NOSPLIT, $0-40
	MOVQ         w+0(FP), W
	MOVQ         stride+16(FP), STRIDE
	SHLQ         $2, STRIDE
	MOVQ         frames+32(FP), LAST_FRAME
	SUBQ         $const_blockSize, LAST_FRAME
	MOVQ         wire_frameBytes(W), FRAME_BYTES
	MOVQ         wire_blockChannels(W), ROWS
	VMOVDQU      wire_shuffle(W), SHUFFLE
	VBROADCASTSS oneOverFullScale<>(SB), SCALE
	XORL         CHANNEL, CHANNEL

channels:
	LEAQ  (CHANNEL)(ROWS*1), AX
	IMULQ wire_sampleBytes(W), AX
	ADDQ  samples+24(FP), AX      // the end of these channels in the first frame
	MOVQ  CHANNEL, BX
	IMULQ STRIDE, BX
	ADDQ  out+8(FP), BX
	XORL  FRAME, FRAME

block:
	MOVQ  FRAME, SI
	IMULQ FRAME_BYTES, SI
	ADDQ  AX, SI
	LOAD(X0)
	LOAD(X1)
	LOAD(X2)
	LOAD(X3)

	// Frames become channels.
	VUNPCKLPS X1, X0, X4
	VUNPCKLPS X3, X2, X5
	VUNPCKHPS X1, X0, X6
	VUNPCKHPS X3, X2, X7
	VUNPCKLPD X5, X4, X0
	VUNPCKHPD X5, X4, X1
	VUNPCKLPD X7, X6, X2
	VUNPCKHPD X7, X6, X3

	LEAQ (BX)(FRAME*4), DI
	STORE(X0)
	STORE(X1)
	CMPQ ROWS, $3
	JB   stored
	STORE(X2)
	CMPQ ROWS, $3
	JEQ  stored
	STORE(X3)

stored:
	CMPQ    FRAME, LAST_FRAME
	JEQ     nextChannels
	ADDQ    $const_blockSize, FRAME
	CMPQ    FRAME, LAST_FRAME
	CMOVQGT LAST_FRAME, FRAME
	JMP     block

nextChannels:
	MOVQ    wire_channels(W), AX
	SUBQ    ROWS, AX
	CMPQ    CHANNEL, AX
	JEQ     done
	ADDQ    ROWS, CHANNEL
	CMPQ    CHANNEL, AX
	CMOVQGT AX, CHANNEL
	JMP     channels

done:
	RET
