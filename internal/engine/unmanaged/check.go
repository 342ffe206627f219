package unmanaged

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ingestd/ingestd/internal/engine/unmanaged/traceback"
)

// harmless are the runtime's functions, by the start of their names, that need no processor.
// The system stack never has to grow, and a panic on it ends the process as a fault in C does.
var harmless = []string{
	"runtime.memmove", "runtime.memclrNoHeapPointers", "runtime.memequal", "runtime.duff",
	"runtime.morestack", "runtime.panic", "runtime.gopanic",
}

// gates are this package's functions that may call through a register.
var gates = []string{"Call", "CallFor[...]", "CallOn[...]", "CallWith[...]", "CallAbout[...]", "callDirect"}

var ownPrefix = reflect.TypeFor[Thread]().PkgPath() + "."

// verdicts has the error, or nil, of each function that Check was given.
var verdicts sync.Map

// Check refuses a function that can reach the runtime, or a call that cannot be followed, and names the path.
// It reads this build's own code, so it also refuses a build with the race detector or without inlining.
func Check(function any) error {
	if !supported {
		return errors.New("only x86-64 code can run outside Go's scheduler")
	}
	entry := reflect.ValueOf(function).Pointer()
	verdict, known := verdicts.Load(entry)
	if !known {
		verdict = follow(entry, map[uintptr]bool{reflect.ValueOf(callManaged).Pointer(): true})
		verdicts.Store(entry, verdict)
	}
	err, _ := verdict.(error)
	return err
}

func follow(entry uintptr, seen map[uintptr]bool) error {
	if seen[entry] {
		return nil
	}
	seen[entry] = true
	name := runtime.FuncForPC(entry).Name()
	if slices.ContainsFunc(harmless, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		traceback.Describe(entry, []uintptr{entry}, endOf(entry)) // its name tells a crash's kind
		return nil
	}
	if strings.HasPrefix(name, "runtime.") {
		return fmt.Errorf("%s, which needs Go's runtime", name)
	}
	code, err := decode(entry)
	if err != nil {
		return fmt.Errorf("%s, %w", path.Base(name), err)
	}
	if code.indirectAt != 0 && !isGate(name) {
		file, line := runtime.FuncForPC(code.indirectAt).FileLine(code.indirectAt)
		return fmt.Errorf("%s, which calls through a variable at %s:%d; use an unmanaged.Func", path.Base(name), path.Base(file), line)
	}
	for _, callee := range code.callees {
		if err := follow(callee, seen); err != nil {
			return fmt.Errorf("%s calls %w", path.Base(name), err)
		}
	}
	traceback.Describe(entry, code.instructions, code.end)
	return nil
}

func isGate(name string) bool {
	local, ours := strings.CutPrefix(name, ownPrefix)
	return ours && slices.Contains(gates, local)
}
