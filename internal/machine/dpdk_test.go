package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// These tests read the drivers that DPDK's own packages installed.

func write(t *testing.T, path, text string) {
	t.Helper()
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

func library(t *testing.T, name string) string {
	t.Helper()
	for _, folder := range []string{"/usr/lib/*/dpdk/pmds-*", "/usr/lib64/dpdk-pmds", "/usr/local/lib*/dpdk/pmds-*", "/usr/local/lib/*/dpdk/pmds-*"} {
		if found, _ := filepath.Glob(folder + "/librte_net_" + name + ".so*"); len(found) > 0 {
			return found[0]
		}
	}
	testkit.Missing(t, "DPDK's "+name+" driver")
	return ""
}

// folderWith is a folder of drivers on a host that has only these.
func folderWith(t *testing.T, libraries ...string) string {
	folder := filepath.Join(t.TempDir(), "pmds-23.0")
	testkit.Must(t, os.Mkdir(folder, 0o755))
	for _, name := range libraries {
		testkit.Must(t, os.Symlink(library(t, name), folder+"/librte_net_"+name+".so.23.0"))
	}
	return folder
}

func nic(vendor, model uint16) PCIDevice {
	return PCIDevice{Address: "0000:3b:00.0", Exists: true, Vendor: vendor, Model: model}
}

func expect(t *testing.T, name string, got *Lack, want string) {
	t.Helper()
	if (got == nil) != (want == "") || !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s: got %v, want %q", name, got, want)
	}
}

func TestAMissingDriverNamesItsPackage(t *testing.T) {
	folder := folderWith(t, "null", "ice", "i40e", "af_packet", "virtio")
	d := ReadDPDK(folder, nil, false)
	expect(t, "X710", d.PCILack(nic(vendorIntel, 0x1572), ""), "")
	expect(t, "a VF, which ice also lists", d.PCILack(nic(vendorIntel, 0x1889), ""), "package librte-net-iavf23")
	expect(t, "I350", d.PCILack(nic(vendorIntel, 0x1521), ""), "package librte-net-e1000-23")
	expect(t, "ConnectX-5", d.PCILack(nic(vendorMellanox, 0x1017), ""), "package librte-net-mlx5-23")
	expect(t, "an unknown NIC", d.PCILack(nic(0x1234, 0x5678), ""), "1234:5678")
	expect(t, "a disk", d.PCILack(PCIDevice{Exists: true, NotNIC: true}, ""), "not a network device")
	for _, device := range []string{"net_null0,size=64", "eth_null", "virtio_user0,path=/s"} {
		expect(t, device, d.VirtualLack(device), "")
	}
	expect(t, "pcap", d.VirtualLack("net_pcap0,rx_pcap=a"), "package librte-net-pcap23")
	expect(t, "a slip", d.VirtualLack("net_nul0"), "correct the name")
	expect(t, "auto", d.InterfaceLack("auto"), "")
	expect(t, "AF_XDP", d.InterfaceLack("af_xdp"), "package librte-net-af-xdp23")

	for _, args := range [][]string{{"-d", library(t, "iavf")}, {"-d" + folderWith(t, "iavf")}, {"-d", "librte_net_iavf.so"}} {
		expect(t, fmt.Sprint(args), ReadDPDK(folder, args, false).PCILack(nic(vendorIntel, 0x1889), ""), "")
	}
	expect(t, "no folder to judge by", ReadDPDK(folder+"/absent", nil, false).PCILack(nic(vendorIntel, 0x1889), ""), "")
}

func TestTheTableOfModelsAgreesWithTheDrivers(t *testing.T) {
	newerThanTheOldestDPDK := []uint16{0x12d1, 0x12d2, 0x12d3}
	for name, models := range intelModels {
		drivers := driversOf(library(t, name))
		for _, model := range models {
			taken := slices.ContainsFunc(drivers, func(d driver) bool { return d.takes(nic(vendorIntel, model), "") })
			if !taken && !slices.Contains(newerThanTheOldestDPDK, model) {
				t.Errorf("%s does not take %04x", name, model)
			}
		}
	}
}

func TestIceNeedsItsDDPPackage(t *testing.T) {
	folder := folderWith(t, "ice")
	usual := ddpFolders
	t.Cleanup(func() { ddpFolders = usual })
	for name, c := range map[string]struct {
		file, arguments string
		unpacks         bool
		want            string
	}{
		"absent":               {file: "a/other.pkg", want: "firmware-intel-misc"},
		"present":              {file: "a/ice.pkg"},
		"an update":            {file: "b/ice.pkg"},
		"only its target":      {file: "a/ice-1.3.30.0.pkg", want: "is missing"},
		"for one card":         {file: "b/ice-0123456789abcdef.pkg"},
		"xz":                   {file: "a/ice.pkg.xz", want: "run xzcat"},
		"zstd":                 {file: "a/ice.pkg.zst", want: "run zstdcat"},
		"xz, with libarchive":  {file: "a/ice.pkg.xz", unpacks: true},
		"safe mode":            {file: "none", arguments: "0000:3b:00.0,safe-mode-support=1"},
		"another, that is not": {file: "a/ice.pkg", arguments: "0000:3b:00.0,ddp_pkg_file=/absent", want: "/absent is missing"},
	} {
		root := t.TempDir()
		ddpFolders = []string{root + "/a", root + "/b"}
		write(t, filepath.Join(root, c.file), "package")
		expect(t, name, ReadDPDK(folder, nil, c.unpacks).PCILack(nic(vendorIntel, 0x1593), c.arguments), c.want)
	}
}

func TestHugepagesAreCountedForEachNode(t *testing.T) {
	usual := nodeFolder
	t.Cleanup(func() { nodeFolder = usual })
	nodeFolder = t.TempDir()
	write(t, nodeFolder+"/node0/hugepages/hugepages-1048576kB/free_hugepages", "1\n")
	write(t, nodeFolder+"/node1/hugepages/hugepages-2048kB/free_hugepages", "0\n")
	write(t, nodeFolder+"/node1/hugepages/hugepages-2048kB/nr_hugepages", "10\n")
	for node, want := range map[int]string{-1: "", 0: "", 1: "echo 42 > /sys/devices/system/node/node1/"} {
		pages := ReadNodePages(node)
		expect(t, fmt.Sprint("node ", node), pages.Lack("0000:3b:00.0", 64<<20), want)
		if pages.HoldsQueues() != (want == "") {
			t.Errorf("node %d: %+v", node, pages)
		}
	}
}
