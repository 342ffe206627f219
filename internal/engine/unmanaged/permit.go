package unmanaged

import (
	"fmt"
	"go/version"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// testedReleases are the Go releases whose runtime this package is known to fit.
// docs/architecture.md says how to add one.
var testedReleases = []string{"go1.26"}

// Permit lets threads leave the runtime, for as long as every function
// that is installed with it passes Check.
type Permit struct{ refusal atomic.Pointer[error] }

// NewPermit returns a permit, which is void from the start on a Go release that was not tested.
func NewPermit() *Permit { return newPermit(runtime.Version()) }

func newPermit(release string) *Permit {
	p := new(Permit)
	number, _, _ := strings.Cut(release, " ") // a distribution may add its name
	if !slices.Contains(testedReleases, version.Lang(number)) {
		p.withdraw(fmt.Errorf("it was built with %s, and polling outside the runtime is tested only with %s", release, strings.Join(testedReleases, " and ")))
	}
	return p
}

func (p *Permit) withdraw(cause error) { p.refusal.CompareAndSwap(nil, &cause) }

// Err is nil while the permit stands, and otherwise says why not.
func (p *Permit) Err() error {
	if refusal := p.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

// Func is a function value that unmanaged code may call. Check refuses
// every other call through a variable or an interface.
type Func[F any] struct {
	call   F
	permit *Permit
}

// Install checks fn, and withdraws the permit if it fails. The result works either way. A thread
// that is in Run already must return from it before it meets a function that has failed.
func Install[F any](permit *Permit, fn F) Func[F] {
	if err := Check(fn); err != nil {
		permit.withdraw(err)
	}
	return Func[F]{call: fn, permit: permit}
}

// The functions below are the gates: Check knows them by name, and does not follow their call.

// Call calls a Func that takes and returns nothing.
//
//go:noinline
func Call(f Func[func()]) { f.call() }

// CallFor calls a Func for its two results.
//
//go:noinline
func CallFor[A, B any](f Func[func() (A, B)]) (A, B) { return f.call() }

// CallOn calls a Func on one argument.
//
//go:noinline
func CallOn[A, R any](f Func[func(A) R], a A) R { return f.call(a) }

// CallWith calls a Func with two arguments.
//
//go:noinline
func CallWith[A, B any](f Func[func(A, B)], a A, b B) { f.call(a, b) }

// CallAbout is for a function of one argument and no result.
//
//go:noinline
func CallAbout[A any](f Func[func(A)], a A) { f.call(a) }
