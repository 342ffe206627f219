//go:build vfio

package guest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestLimits(t *testing.T) {
	t.Parallel()
	runAll(t, Boot(t, Options{}), []scenario{
		{"locked memory", lockedMemory},
		{"locked memory on hugepages", func(t *testing.T, p *plant) { p.reserveHugepages(); tooLittleLockedMemory(t, p) }},
		{"dma_entry_limit", entryLimit},
		{"dma_entry_limit on hugepages", entryLimitOnHugepages},
		{"beyond 39 bits", beyondTheIOMMU},
		{"physical addresses", physicalAddresses},
		{"no-IOMMU mode", unsafeMode},
	})
}

func TestNoIOMMU(t *testing.T) {
	t.Parallel()
	p := newPlant(t, Boot(t, Options{NoIOMMU: true}))
	p.add("cam", 0, on(p.Red))
	p.expectNoStart("", 1, p.Red.Address, "no IOMMU", "intel_iommu=on")
}

func expectRefusal(t *testing.T, result testkit.Result, code int, words ...string) {
	t.Helper()
	t.Log(result.Stderr)
	expect(t, "the exit status", result.Code, code)
	for _, word := range words {
		if !strings.Contains(result.Stderr, word) {
			t.Errorf("the error does not say %q", word)
		}
	}
}

// expectNoStart fails the test unless the daemon exits with an error that holds some words, and leaves no flow.
func (p *plant) expectNoStart(prefix string, code int, words ...string) {
	p.t.Helper()
	p.configure()
	expectRefusal(p.t, p.Try(p.t, `rm -rf /run/ingestd; mkdir -m 777 /run/ingestd; `+prefix+" "+RunDaemon+` &
		until [ -e /run/ingestd/status.json ] || ! kill -0 $! 2>/dev/null; do sleep 0.1; done
		[ ! -e /run/ingestd/status.json ] || kill $!
		wait $!`), code, words...)
	expect(p.t, "what is left in the domain", p.Run(p.t, "ls -A "+Domain+" || true; rm -rf "+Domain), "")
}

// asUser returns a prefix that runs the daemon without privileges, and with a limit on locked memory.
func (p *plant) asUser(lockedMiB int) string {
	p.Run(p.t, "chmod 666 /dev/vfio/*")
	return fmt.Sprintf("/usr/bin/prlimit --memlock=%d /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups", lockedMiB<<20)
}

// expectNoRoomForAnother checks that a reload which adds a flow fails, and changes nothing.
func (p *plant) expectNoRoomForAnother(ringGrains int, words ...string) {
	p.t.Helper()
	before := p.Status(p.t).Memseg
	extra := p.add("extra", 9, on(p.Red))
	extra.grains = ringGrains
	expectRefusal(p.t, p.tryReload(), 1, append(words, `"extra"`)...)
	p.remove(extra)
	expect(p.t, "the budget", p.Status(p.t).Memseg, before)
	expect(p.t, "the flows in the domain", p.number("ls -A "+Domain+" | wc -l"), len(p.flows))
	p.expectExact(p.send(1)...)
}

func tooLittleLockedMemory(_ *testing.T, p *plant) {
	p.expectNoStart(p.asUser(8), 1, "RLIMIT_MEMLOCK", "is 8 MiB", "LimitMEMLOCK=infinity")
}

func lockedMemory(t *testing.T, p *plant) {
	p.ports = on(p.Red) // DPDK then pins about 170 MiB
	p.add("cam", 0, on(p.Red))
	tooLittleLockedMemory(t, p)
	expect(t, "the limit", p.start(p.asUser(192)).Memseg.LockedMemory.Limit, 192<<20)
	p.expectNoRoomForAnother(50, "RLIMIT_MEMLOCK", "is 192 MiB", "LimitMEMLOCK=infinity")
}

func (p *plant) limitEntries(limit int) {
	const parameter = "/sys/module/vfio_iommu_type1/parameters/dma_entry_limit"
	p.Run(p.t, fmt.Sprintf("echo %d >%s", limit, parameter))
	p.t.Cleanup(func() { p.Run(p.t, "echo 65535 >"+parameter) })
}

func entryLimit(t *testing.T, p *plant) {
	p.ports = on(p.Red)
	p.rows = 16
	p.limitEntries(2) // DPDK's heap and one ring
	p.add("cam", 0, on(p.Red))
	expect(t, "the entries in use", p.start("").Memseg.DMAEntries.Used, 2)
	p.expectNoRoomForAnother(grains, "allows 2 mappings", "dma_entry_limit")
}

// DPDK maps its hugepages one by one, and ignores a failure as its heap grows.
func entryLimitOnHugepages(_ *testing.T, p *plant) {
	p.reserveHugepages()
	p.limitEntries(8)
	p.expectNoStart("", 1, "allows 8 mappings", "dma_entry_limit")
}

// This also shows that the guest's IOMMU does have only 39 bits.
func beyondTheIOMMU(_ *testing.T, p *plant) {
	p.settings = "eal_args: [--base-virtaddr=0x8000000000]"
	p.expectNoStart("", 1, "DMA")
}

// Debian's kernel is built without this mode, so the group only gets the name that the mode gives it.
func unsafeMode(t *testing.T, p *plant) {
	group := "/sys/bus/pci/devices/" + p.Red.Address + "/iommu_group/"
	p.Run(t, "mount -t tmpfs none "+group+"; echo vfio-noiommu >"+group+"name")
	defer p.Run(t, "umount "+group)
	p.expectNoStart("", 1, p.Red.Address, "no-IOMMU mode", "intel_iommu=on")
}

func physicalAddresses(t *testing.T, p *plant) {
	p.add("cam", 0, on(p.Red))
	p.settings = "eal_args: [--iova-mode=pa]"
	p.reserveHugepages() // without them, DPDK has no physical addresses
	p.expectNoStart("", 2, "IOVA as PA", "eal_args")

	p.settings = ""
	bind := func(driver string) {
		p.Run(t, fmt.Sprintf("cd /sys/bus/pci/devices/%s; echo %s >driver_override; echo %[1]s >driver/unbind; echo %[1]s >/sys/bus/pci/drivers_probe", p.Red.Address, driver))
	}
	p.Run(t, "modprobe uio_pci_generic")
	bind("uio_pci_generic")
	defer bind("vfio-pci")
	p.expectNoStart("", 1, "uio_pci_generic", "IOVA as PA", "ingestd-bind vfio")
}
