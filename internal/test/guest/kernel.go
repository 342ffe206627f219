//go:build vfio

package guest

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

var (
	//go:embed unpack-kernel.sh
	unpackScript string
	//go:embed unpack-qemu.sh
	qemuScript string
	//go:embed init.sh
	initScript string

	unpacking sync.Mutex
)

// kernel returns a directory with Debian's vmlinuz, and the modules that the guest needs under lib/.
func kernel(t testing.TB) string {
	t.Helper()
	return unpacked(t, "kernel", unpackScript)
}

// emulator returns the command of a QEMU that has these cards. Debian 12's own lacks igb.
func emulator(t testing.TB, cards []*NIC) []string {
	t.Helper()
	const program = "qemu-system-x86_64"
	lacks := func(card *NIC) bool {
		return !strings.Contains(testkit.Run(t, program, "-device", "help"), strconv.Quote(card.Model))
	}
	if !slices.ContainsFunc(cards, lacks) {
		return []string{program}
	}
	usr := filepath.Join(unpacked(t, "qemu", qemuScript), "usr")
	return []string{filepath.Join(usr, "bin", program), "-L", usr + "/share/qemu", "-L", usr + "/share/seabios"}
}

// unpacked returns the directory that a script makes under a name. That is downloaded once, and never installed.
func unpacked(t testing.TB, name, script string) string {
	t.Helper()
	unpacking.Lock()
	defer unpacking.Unlock()
	cache := filepath.Join(testkit.Root(), "bin")
	dir := filepath.Join(cache, fmt.Sprintf("guest-%s-%.4x", name, sha256.Sum256([]byte(script))))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	testkit.Need(t, "apt-get", "dpkg-deb")
	testkit.Must(t, os.MkdirAll(cache, 0o755))
	scratch, err := os.MkdirTemp(cache, "unpack-")
	testkit.Must(t, err)
	defer func() { testkit.Must(t, os.RemoveAll(scratch)) }()
	unpack := exec.Command("bash", "-c", script)
	unpack.Dir = scratch
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("cannot get Debian's %s: %v\n%s", name, err, out)
	}
	// Another process may have been quicker.
	if err := os.Rename(filepath.Join(scratch, name), dir); !os.IsExist(err) {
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
