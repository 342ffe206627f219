package unmanaged

import (
	"fmt"
	"runtime"

	"golang.org/x/arch/x86/x86asm"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

const functionAlignment = 16

// machineCode is what matters of one function's instructions.
type machineCode struct {
	instructions []uintptr // their addresses
	end          uintptr
	callees      []uintptr
	// indirectAt is the address of a call whose target is not in the code, or 0.
	indirectAt uintptr
}

func decode(entry uintptr) (machineCode, error) {
	code := machineCode{end: endOf(entry)}
	for at := entry; at < code.end; {
		instruction, err := x86asm.Decode(vmem.At(at, int(code.end-at)), 64)
		// For bytes that it cannot read, the decoder may return a lone prefix and no error.
		if err != nil || instruction.Op == 0 {
			return code, fmt.Errorf("whose instruction at byte %d cannot be decoded", at-entry)
		}
		next := at + uintptr(instruction.Len)
		code.instructions = append(code.instructions, at)
		if distance, direct := instruction.Args[0].(x86asm.Rel); direct {
			if callee := entryOf(next + uintptr(distance)); callee != entry {
				code.callees = append(code.callees, callee)
			}
		} else if instruction.Op == x86asm.CALL || instruction.Op == x86asm.JMP && !isJumpTable(instruction) {
			code.indirectAt = at
		}
		at = next
	}
	return code, nil
}

// isJumpTable knows the form in which the compiler jumps to the cases of a switch.
func isJumpTable(jump x86asm.Inst) bool {
	table, inMemory := jump.Args[0].(x86asm.Mem)
	return inMemory && table.Index != 0 && table.Scale == 8
}

func endOf(entry uintptr) uintptr {
	end := entry
	for entryOf(end) == entry {
		end += functionAlignment
	}
	return end
}

// entryOf is the start of the function at an address, or 0 if there is none.
func entryOf(address uintptr) uintptr {
	if function := runtime.FuncForPC(address); function != nil {
		return function.Entry()
	}
	return 0
}
