// Package traceback gives crash reports and profiles the frames of unmanaged code.
// The runtime takes those frames for C, so it asks C for them, in a signal handler.
package traceback

/*
#include "traceback.h"
*/
import "C"

import (
	"runtime"
	"sync"
	"unsafe"
)

// Call is a C function, void Function(void *Argument).
type Call struct{ Function, Argument unsafe.Pointer }

// Enter is a C function that takes a *Call and makes it. Frames below it are traced.
var Enter = C.trace_enter

var described struct {
	sync.Mutex
	functions map[uintptr]bool
	texts     map[string]*C.char
}

// Describe records the source lines of a function's instructions, for a crash report to name.
func Describe(entry uintptr, instructions []uintptr, end uintptr) {
	described.Lock()
	defer described.Unlock()
	if described.functions == nil {
		described.functions = map[uintptr]bool{}
		described.texts = map[string]*C.char{}
		runtime.SetCgoTraceback(0, C.trace_walk, nil, C.trace_name)
	}
	if described.functions[entry] {
		return
	}
	described.functions[entry] = true

	var lines []C.struct_trace_line
	for _, at := range instructions {
		function := runtime.FuncForPC(at) // the innermost, where calls are inlined
		file, number := function.FileLine(at)
		line := C.struct_trace_line{from: C.uintptr_t(at), function: text(function.Name()), file: text(file), number: C.int(number)}
		if n := len(lines); n == 0 || lines[n-1].number != line.number || lines[n-1].function != line.function {
			lines = append(lines, line)
		}
	}
	C.trace_describe(&lines[0], C.int(len(lines)), C.uintptr_t(end))
}

// text returns a C string that lasts as long as the process.
func text(s string) *C.char {
	if described.texts[s] == nil {
		described.texts[s] = C.CString(s)
	}
	return described.texts[s]
}
