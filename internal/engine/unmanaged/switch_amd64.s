#include "textflag.h"

TEXT ·entry(SB), NOSPLIT, $0-8
	LEAQ fromC<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET

// fromC keeps the registers that C's convention preserves and Go's does not.
// The compiler's wrapper of enter sets up those that Go code expects.
TEXT fromC<>(SB), NOSPLIT, $48-0
	MOVQ BX, 8(SP)
	MOVQ R12, 16(SP)
	MOVQ R13, 24(SP)
	MOVQ R14, 32(SP)
	MOVQ R15, 40(SP)
	MOVQ DI, 0(SP)
	CALL ·enter(SB)
	MOVQ 8(SP), BX
	MOVQ 16(SP), R12
	MOVQ 24(SP), R13
	MOVQ 32(SP), R14
	MOVQ 40(SP), R15
	RET

// callDirect is on the system stack already, and only has to align it.
TEXT ·callDirect(SB), NOSPLIT, $0-16
	MOVQ fn+0(FP), AX
	MOVQ arg+8(FP), DI
	MOVQ SP, BX
	ANDQ $~15, SP
	CALL AX
	MOVQ BX, SP
	RET
