//go:build vfio

package guest

import (
	"fmt"
	"testing"
)

const numaNodes = 4

// fourNodes is a machine with one CPU and 512 MiB on each node.
func fourNodes() Options {
	options := Options{CPUs: numaNodes, MemoryMiB: numaNodes * 512}
	for node := range numaNodes {
		options.QEMU = append(options.QEMU,
			"-object", fmt.Sprintf("memory-backend-ram,id=memory%d,size=512M", node),
			"-numa", fmt.Sprintf("node,nodeid=%d,cpus=%[1]d,memdev=memory%[1]d", node))
	}
	return options
}

// With hugepages on four nodes, DPDK asks for every address that the IOMMU has.
func TestAHundredFlowsOnFourNUMANodes(t *testing.T) {
	t.Parallel()
	p := newPlant(t, Boot(t, fourNodes()))
	expect(t, "the number of nodes", p.number("ls -d /sys/devices/system/node/node? | wc -l"), numaNodes)
	p.ports = on(p.Red)
	p.rows = 2
	for i := range 100 {
		p.add(fmt.Sprint("cam", i), i, on(p.Red))
	}

	// The last node's memory has the highest addresses, which the NIC must still reach.
	p.Run(t, `echo 3 >/sys/bus/pci/devices/`+p.Red.Address+`/numa_node
		echo 128 >/sys/devices/system/node/node3/hugepages/hugepages-2048kB/nr_hugepages`)
	d := p.start("")
	expect(t, "the flows", len(d.Flows), 100)
	expect(t, "the rings that are mapped", d.Memseg.VFIOMaps.Used, 100)
	expect(t, "DPDK's own lists, six for each node", d.Memseg.EAL, 6*numaNodes)
	if p.number("cat "+hugepagePool+"free_hugepages") == 128 {
		t.Error("DPDK's own memory is not on hugepages")
	}
	p.expectExact(p.send(1)...)
}
