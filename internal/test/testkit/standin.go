package testkit

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// StandIn builds a library of internal/test/e2e/testdata that changes how DPDK behaves, and returns its path for LD_PRELOAD.
func StandIn(t testing.TB, name string) string {
	t.Helper()
	library := filepath.Join(t.TempDir(), name+".so")
	source := filepath.Join(Root(), "internal", "test", "e2e", "testdata", name+".c")
	dpdk := strings.Fields(Run(t, "pkg-config", "--cflags", "--libs", "libdpdk"))
	Run(t, slices.Concat([]string{"cc", "-shared", "-fPIC", "-DALLOW_EXPERIMENTAL_API", "-o", library, source}, dpdk)...)
	return library
}
