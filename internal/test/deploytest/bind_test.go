package deploytest

import (
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// fakeSysfs has one NIC, whose interface is media0. No kernel answers its probes.
const fakeSysfs = `
	device=$PWD/bus/pci/devices/0000:3b:00.0
	mkdir -p $device/net/media0 bus/pci/drivers/ice bus/pci/drivers/vfio-pci class/net kernel/iommu_groups/7
	echo 0x020000 >$device/class; echo 0x8086 >$device/vendor; echo untouched >$device/driver_override
	ln -s $PWD/bus/pci/drivers/ice $device/driver; ln -s $PWD/kernel/iommu_groups/7 $device/iommu_group
	ln -s $device/net/media0 class/net/; ln -s $device $device/net/media0/device
	ip link add media0 type veth peer media01; ip link set media0 up; ip link set media01 up
`

// The real change of driver is tried in the guest, by scripts/test-package.
func TestBindLeavesANICInUseAlone(t *testing.T) {
	const address = "0000:3b:00.0"
	for name, c := range map[string]struct {
		setUp, args string
		code        int
		want        string
		touched     bool
	}{
		"a subnet":            {"ip address add 192.0.2.1/24 dev media0", "vfio 3B:00.0", 1, "holds a route (192.0.2.0/24", false},
		"another table":       {"ip route add default dev media0 table 9", "vfio media0", 1, "holds a route (default", false},
		"IPv6":                {"ip route add 2001:db8::/64 dev media0", "vfio " + address, 1, "holds a route (2001:db8::/64", false},
		"a bond":              {"touch $device/net/media0/upper_bond0", "vfio " + address, 1, "carries bond0", false},
		"another namespace":   {"rm -r $device/net/media0", "vfio " + address, 1, "another network namespace", false},
		"Mellanox":            {"echo 0x15b3 >$device/vendor", "vfio " + address, 1, "keeps its kernel driver", false},
		"no IOMMU":            {"rm $device/iommu_group", "vfio " + address, 1, "no IOMMU group", false},
		"a disk":              {"echo 0x010802 >$device/class", "vfio " + address, 1, "not a network device", false},
		"no device":           {"", "vfio 0000:3c:00.0", 1, "no PCI device", false},
		"no address":          {"", "vfio", 2, "Usage", false},
		"back already":        {"", "kernel " + address, 0, "bound to ice", false},
		"list":                {"", "list", 0, address + "   ice          7      media0", false},
		"a neighbour's route": {"ip address add 192.0.2.1/24 dev media01", "vfio " + address, 1, "back with the kernel", true},
	} {
		t.Run(name, func(t *testing.T) {
			sys, space := t.TempDir(), testkit.NewNamespace(t)
			testkit.Run(t, space.Command("sh", "-ec", `cd "$1"`+fakeSysfs+c.setUp, "-", sys)...)
			r := testkit.Try(t, append(space.Command("env", "INGESTD_SYSFS="+sys, path("scripts/ingestd-bind")), strings.Fields(c.args)...)...)
			if r.Code != c.code || !strings.Contains(r.Stdout+r.Stderr, c.want) {
				t.Errorf("want exit %d and %q, got %+v", c.code, c.want, r)
			}
			if override := read(t, sys+"/bus/pci/devices/"+address+"/driver_override"); override != map[bool]string{false: "untouched\n", true: "\n"}[c.touched] {
				t.Errorf("driver_override is %q", override)
			}
		})
	}
}
