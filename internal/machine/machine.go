// Package machine reads facts about the machine from /proc and /sys. It changes nothing.
package machine

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readText returns a small file's trimmed text, or "" if it cannot be read.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func readNumber(path string, fallback int) int {
	if n, err := strconv.Atoi(readText(path)); err == nil {
		return n
	}
	return fallback
}

// names lists a directory, which is empty if it cannot be read.
func names(dir string) (list []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

// IOMMUGroups counts the kernel's groups. Without an IOMMU there are none.
func IOMMUGroups() int {
	const dir = "/sys/kernel/iommu_groups/"
	return len(slices.DeleteFunc(names(dir), func(group string) bool { return readText(dir+group+"/name") == "vfio-noiommu" }))
}

// GroupMates lists the other devices in a device's IOMMU group.
func (d PCIDevice) GroupMates() (mates []PCIDevice) {
	for _, address := range names(filepath.Join("/sys/bus/pci/devices", d.Address, "iommu_group/devices")) {
		if address != d.Address {
			mates = append(mates, PCI(address))
		}
	}
	return mates
}

// VFIONICs lists the addresses of the network devices that are bound to vfio-pci.
func VFIONICs() []string {
	const dir = "/sys/bus/pci/drivers/vfio-pci/"
	return slices.DeleteFunc(names(dir), func(name string) bool { return !strings.HasPrefix(readText(dir+name+"/class"), networkClass) })
}

// Interface is what sysfs says of a kernel NIC.
type Interface struct {
	Exists, Up bool
	// Mbps and Node are -1 if unknown.
	MTU, Mbps, Node int
	Addresses       []netip.Addr
}

// ReadInterface describes the kernel NIC with a name.
func ReadInterface(name string) Interface {
	dir := filepath.Join("/sys/class/net", name)
	state := readText(dir + "/operstate")
	return Interface{
		Exists: state != "", Up: state == "up" || state == "unknown",
		MTU: readNumber(dir+"/mtu", 0), Mbps: readNumber(dir+"/speed", -1), Node: readNumber(dir+"/device/numa_node", -1),
		Addresses: addressesOf(name),
	}
}

func addressesOf(name string) (addresses []netip.Addr) {
	nic, err := net.InterfaceByName(name)
	if err != nil {
		return nil
	}
	list, _ := nic.Addrs() // one that has just gone has none
	for _, address := range list {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}

// NUMANodes counts the host's nodes.
func NUMANodes() int {
	nodes, _ := filepath.Glob("/sys/devices/system/node/node[0-9]*") // the pattern is sound
	return max(len(nodes), 1)
}

// Siblings names the hardware threads of a CPU's physical core, such as "2,34". Those of one core give the same text.
func Siblings(cpu int) string {
	return readText("/sys/devices/system/cpu/cpu" + strconv.Itoa(cpu) + "/topology/thread_siblings_list")
}

// TmpfsHugepages reports whether the kernel can collapse a tmpfs file into 2 MiB pages, as Linux 6.1 first did.
func TmpfsHugepages() bool {
	release := strings.FieldsFunc(readText("/proc/sys/kernel/osrelease")+".0.0", func(r rune) bool { return r < '0' || r > '9' })
	major, _ := strconv.Atoi(release[0])
	minor, _ := strconv.Atoi(release[1])
	setting := readText("/sys/kernel/mm/transparent_hugepage/shmem_enabled")
	return major*1000+minor >= 6001 && setting != "" && !strings.Contains(setting, "[deny]")
}

// Directory describes a directory or, if that does not exist yet, the nearest one above it.
type Directory struct {
	// Path is the directory that was looked at.
	Path             string
	IsDir, Writable  bool
	Tmpfs, Hugetlbfs bool
	BlockSize        uint64
	// Free is in bytes. It means nothing unless the file system is Limited.
	Free    uint64
	Limited bool
}

// ReadDirectory looks at a path.
func ReadDirectory(path string) Directory {
	var fs unix.Statfs_t
	for unix.Statfs(path, &fs) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	info, err := os.Stat(path)
	return Directory{
		Path: path, IsDir: err == nil && info.IsDir(), Writable: unix.Access(path, unix.W_OK|unix.X_OK) == nil,
		Tmpfs: uint32(fs.Type) == unix.TMPFS_MAGIC, Hugetlbfs: uint32(fs.Type) == unix.HUGETLBFS_MAGIC,
		BlockSize: uint64(fs.Bsize), Free: fs.Bavail * uint64(fs.Bsize), Limited: fs.Blocks > 0,
	}
}
