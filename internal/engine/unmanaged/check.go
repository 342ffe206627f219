package unmanaged

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// harmless are the runtime's functions, by the start of their names, that need no processor.
// The system stack never has to grow, and a panic on it ends the process as a fault in C does.
var harmless = []string{
	"runtime.memmove", "runtime.memclrNoHeapPointers", "runtime.memequal", "runtime.duff",
	"runtime.morestack", "runtime.panic", "runtime.gopanic",
}

// verdicts has the error, or nil, of each function that Check was given.
var verdicts sync.Map

// Check refuses functions that can reach the runtime by direct calls, and names the path.
// It reads this build's own code, so it also refuses a build with the race detector or without inlining.
func Check(functions ...any) error {
	if !supported {
		return errors.New("only x86-64 code can run outside Go's scheduler")
	}
	for _, function := range functions {
		code := reflect.ValueOf(function).UnsafePointer()
		verdict, known := verdicts.Load(code)
		if !known {
			verdict = follow(code, map[unsafe.Pointer]bool{reflect.ValueOf(callManaged).UnsafePointer(): true})
			verdicts.Store(code, verdict)
		}
		if err, failed := verdict.(error); failed {
			return err
		}
	}
	return nil
}

func follow(code unsafe.Pointer, seen map[unsafe.Pointer]bool) error {
	if seen[code] {
		return nil
	}
	seen[code] = true
	name := runtime.FuncForPC(uintptr(code)).Name()
	for _, prefix := range harmless {
		if strings.HasPrefix(name, prefix) {
			return nil
		}
	}
	if strings.HasPrefix(name, "runtime.") {
		return fmt.Errorf("%s, which needs Go's runtime", name)
	}
	for _, callee := range callees(code) {
		if err := follow(callee, seen); err != nil {
			return fmt.Errorf("%s calls %w", name[strings.LastIndex(name, "/")+1:], err)
		}
	}
	return nil
}

// callees finds each CALL or JMP that leads to the start of a function. It tries every
// byte, so it misses none. Other bytes could look like one, but that only makes Check stricter.
func callees(code unsafe.Pointer) (found []unsafe.Pointer) {
	const call, jump, instructionSize, functionAlignment = 0xe8, 0xe9, 5, 16
	size := 0
	for entryOf(uintptr(code)+uintptr(size)) == uintptr(code) {
		size += functionAlignment
	}
	text := unsafe.Slice((*byte)(code), size)
	for at := 0; at+instructionSize <= size; at++ {
		if text[at] != call && text[at] != jump {
			continue
		}
		target := uintptr(code) + uintptr(at+instructionSize+int(int32(binary.LittleEndian.Uint32(text[at+1:]))))
		if target != 0 && entryOf(target) == target {
			found = append(found, unsafe.Add(code, target-uintptr(code)))
		}
	}
	return found
}

// entryOf is the start of the function at an address, or 0 if there is none.
func entryOf(address uintptr) uintptr {
	if f := runtime.FuncForPC(address); f != nil {
		return f.Entry()
	}
	return 0
}
