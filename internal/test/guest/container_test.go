//go:build vfio

package guest

import (
	"os"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/dma"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/memseg"
)

const portsVariable = "GUEST_PORTS"

// The daemon closes ports only as it exits, so this test binary goes into the guest and uses package dma itself.
func portCloses(t *testing.T, p *plant) {
	self, err := os.Executable()
	testkit.Must(t, err)
	p.Put(t, self, "guest.test")
	out := p.Run(t, "cp /share/guest.test /tmp/; "+portsVariable+"="+p.Red.Address+","+p.Blue.Address+" /tmp/guest.test -test.v -test.run TestInside")
	if !strings.Contains(out, "--- PASS: TestInside") {
		t.Errorf("the test did not run in the guest:\n%s", out)
	}
}

type vfioPort struct{ *dpdk.Port }

func (vfioPort) DMAKind() dma.Kind { return dma.IOMMU }

func TestInside(t *testing.T) {
	addresses := strings.Split(os.Getenv(portsVariable), ",")
	if len(addresses) != 2 {
		t.Skip("TestMapping runs this in the guest")
	}
	testkit.Must(t, dpdk.Start(dpdk.Options{MemoryMiB: 32, PCI: addresses}))
	var ports [2]vfioPort
	for i, address := range addresses {
		port, err := dpdk.Attach(address)
		testkit.Must(t, err)
		ports[i] = vfioPort{port}
	}
	ring, err := vmem.Reserve(1 << 20)
	testkit.Must(t, err)
	file, err := os.CreateTemp(t.TempDir(), "")
	testkit.Must(t, err)
	defer file.Close()
	testkit.Must(t, file.Truncate(int64(len(ring))))
	testkit.Must(t, vmem.Place(ring, file))
	registration, err := memseg.Register(ring, grains)
	testkit.Must(t, err)

	free, _ := machine.DMAEntriesAvailable()
	expectMappings := func(when string, want uint64) {
		t.Helper()
		now, known := machine.DMAEntriesAvailable()
		if !known || free-now != want {
			t.Errorf("%s, the kernel has %d mappings of the ring (known: %t), want %d", when, free-now, known, want)
		}
	}
	mapping, err := dma.Map(registration, ports[0], ports[1])
	testkit.Must(t, err)
	expectMappings("with two ports", 1)
	testkit.Must(t, mapping.Release(ports[0]))
	testkit.Must(t, ports[0].Close())
	expectMappings("after the port that made the map has closed", 1)
	testkit.Must(t, mapping.Close())
	expectMappings("after the other has let go", 0)
	testkit.Must(t, registration.Close())
	testkit.Must(t, ports[1].Close())
}
