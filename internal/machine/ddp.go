package machine

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ddpFolders are where DPDK's ice driver looks for the NIC's packet parser. Tests replace them.
var ddpFolders = []string{"/lib/firmware/intel/ice/ddp", "/lib/firmware/updates/intel/ice/ddp"}

// firstABIWithFirmwarePath is DPDK 24.11, which also looks in the kernel's own firmware path.
const firstABIWithFirmwarePath = 25

func isReadable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && unix.Access(path, unix.R_OK) == nil
}

// ddpFiles lists the names that the driver would try.
func (d *DPDK) ddpFiles(arguments []string) (paths []string) {
	for _, argument := range arguments {
		if path, named := strings.CutPrefix(argument, "ddp_pkg_file="); named {
			return []string{path}
		}
	}
	folders := ddpFolders
	abi, _ := strconv.Atoi(d.abi)
	if own := readText("/sys/module/firmware_class/parameters/path"); own != "" && abi >= firstABIWithFirmwarePath {
		folders = append(slices.Clip(folders), own)
	}
	for _, folder := range folders {
		// A package may be named after one card's serial number, which only the card can tell.
		forOneCard, _ := filepath.Glob(folder + "/ice-" + strings.Repeat("[0-9a-f]", 16) + ".pkg")
		paths = slices.Concat(paths, []string{folder + "/ice.pkg"}, forOneCard)
	}
	return paths
}

func (d *DPDK) ddpLack(device PCIDevice, arguments string) *Lack {
	list := strings.Split(arguments, ",")
	paths := d.ddpFiles(list)
	if slices.Contains(list, "safe-mode-support=1") || slices.ContainsFunc(paths, isReadable) {
		return nil
	}
	for _, path := range paths {
		for _, packed := range []struct{ suffix, unpacker string }{{".xz", "xzcat"}, {".zst", "zstdcat"}} {
			switch {
			case !isReadable(path + packed.suffix):
			case d.unpacksFirmware:
				return nil
			default:
				return lack("run "+packed.unpacker+" "+path+packed.suffix+" > "+path,
					"%s needs the ice DDP package, and this DPDK cannot read the compressed %s", device.Address, path+packed.suffix)
			}
		}
	}
	return lack("install firmware-intel-misc (Debian 13), firmware-misc-nonfree (Debian 12), both in non-free-firmware, or linux-firmware (others)",
		"%s needs the ice DDP package, and %s is missing or cannot be read", device.Address, paths[0])
}
