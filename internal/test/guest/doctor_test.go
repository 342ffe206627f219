//go:build vfio

package guest

import (
	"fmt"
	"strings"
	"testing"
)

// crowded is a slot whose three functions share an IOMMU group.
const crowded = "0000:00:12."

func TestTheDoctorAndTheStartNameTheSameFixes(t *testing.T) {
	t.Parallel()
	options := fourNodes()
	for function := range 3 {
		options.QEMU = append(options.QEMU, "-device",
			fmt.Sprintf("virtio-net-pci,addr=12.%d,multifunction=on,romfile=,disable-legacy=on,iommu_platform=on", function))
	}
	runAll(t, Boot(t, options), []scenario{
		{"no driver package", noDriverPackage},
		{"a shared IOMMU group", sharedGroup},
		{"hugepages on another node", hugepagesOnAnotherNode},
	})
}

const runDoctor = "ingestd doctor --config /share/config.yaml"

// expectBothToSay fails the test unless the doctor fails and the daemon does not start, both with some words.
func (p *plant) expectBothToSay(words ...string) {
	p.t.Helper()
	p.expectNoStart("", 1, words...)
	result := p.Try(p.t, runDoctor)
	expect(p.t, "the doctor's exit status", result.Code, 1)
	for _, word := range words {
		if !strings.Contains(result.Stdout, word) {
			p.t.Errorf("the doctor does not say %q:\n%s", word, result.Stdout)
		}
	}
}

func noDriverPackage(t *testing.T, p *plant) {
	p.ports = on(p.Red)
	p.Run(t, "mkdir /aside; mv /drivers/librte_net_virtio.* /aside")
	defer p.Run(t, "mv /aside/* /drivers")
	p.expectBothToSay("install the package librte-net-virtio")
}

func hugepagesOnAnotherNode(t *testing.T, p *plant) {
	const pages = "/sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages"
	p.ports = on(p.Red)
	p.Run(t, fmt.Sprintf("echo 1 >/sys/bus/pci/devices/%s/numa_node; echo 128 >"+pages, p.Red.Address, 0))
	t.Cleanup(func() { p.Run(t, "echo 0 >"+hugepagePool+"nr_hugepages") })
	p.expectBothToSay("NUMA node 1", fmt.Sprintf(pages, 1))

	_, fix, _ := strings.Cut(p.Try(t, runDoctor).Stdout, "run echo ")
	fix, _, _ = strings.Cut(fix, "\n")
	p.Run(t, "echo "+fix+"; "+runDoctor)
	p.start("")
}

func sharedGroup(t *testing.T, p *plant) {
	p.Run(t, "modprobe uio_pci_generic")
	for _, mate := range []string{crowded + "1", crowded + "2"} {
		p.Run(t, fmt.Sprintf("cd /sys/bus/pci/devices/%s; echo uio_pci_generic >driver_override; echo %[1]s >driver/unbind; echo %[1]s >/sys/bus/pci/drivers_probe", mate))
	}
	p.ports = on(&NIC{Name: "red", Address: crowded + "0"})
	p.expectBothToSay("ingestd-bind vfio "+crowded+"1", "ingestd-bind vfio "+crowded+"2")
}
