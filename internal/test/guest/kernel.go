//go:build vfio

package guest

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

var (
	//go:embed unpack-kernel.sh
	unpackScript string
	//go:embed init.sh
	initScript string

	unpacking sync.Mutex
)

// kernel returns a directory with Debian's vmlinuz, and the modules that the guest needs under lib/.
// It is downloaded once, and never installed.
func kernel(t testing.TB) string {
	t.Helper()
	unpacking.Lock()
	defer unpacking.Unlock()
	cache := filepath.Join(testkit.Root(), "bin")
	dir := filepath.Join(cache, fmt.Sprintf("guest-kernel-%.4x", sha256.Sum256([]byte(unpackScript))))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	testkit.Need(t, "apt-get", "dpkg-deb")
	testkit.Must(t, os.MkdirAll(cache, 0o755))
	scratch, err := os.MkdirTemp(cache, "unpack-")
	testkit.Must(t, err)
	defer func() { testkit.Must(t, os.RemoveAll(scratch)) }()
	unpack := exec.Command("bash", "-c", unpackScript)
	unpack.Dir = scratch
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("cannot get Debian's kernel: %v\n%s", err, out)
	}
	// Another process may have been quicker.
	if err := os.Rename(filepath.Join(scratch, "kernel"), dir); !os.IsExist(err) {
		testkit.Must(t, err)
	}
	return dir
}

// initramfs packs busybox, the kernel's modules and the init script in dir, and returns the archive.
func initramfs(t testing.TB, kernel, dir string) string {
	t.Helper()
	root, archive := filepath.Join(dir, "root"), filepath.Join(dir, "initramfs")
	testkit.Must(t, os.MkdirAll(filepath.Join(root, "bin"), 0o755))
	testkit.Must(t, os.WriteFile(filepath.Join(root, "init"), []byte(initScript), 0o755))
	testkit.Run(t, "sh", "-ec", `cd "$1"; cp -r "$2/lib" .; cp "$(command -v busybox)" bin/; find . | cpio -o -H newc >"$3"`, "-", root, kernel, archive)
	return archive
}
