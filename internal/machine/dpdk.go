package machine

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// DPDK is what is installed of DPDK's drivers, which it loads when it starts.
type DPDK struct {
	drivers []driver
	// abi is the number in the names of Debian's packages, or "".
	abi string
	// unpacksFirmware is true if DPDK was built with libarchive.
	unpacksFirmware bool
}

// driver is the record that DPDK's build leaves in a driver's library for tools to read.
type driver struct {
	Name string `json:"name"`
	// IDs are vendor, device, subsystem vendor and subsystem device.
	IDs [][4]uint16 `json:"pci_ids"`
}

var (
	abiOfFolder = regexp.MustCompile(`pmds-(\d+)`)
	// libraryName matches the names under which DPDK looks for a driver.
	libraryName = regexp.MustCompile(`\.so(\.\d+\.\d+)?$`)
)

// ReadDPDK looks in DPDK's own folder of drivers, and in those that "-d" adds.
func ReadDPDK(folder string, ealArgs []string, unpacksFirmware bool) *DPDK {
	d := &DPDK{unpacksFirmware: unpacksFirmware}
	if match := abiOfFolder.FindStringSubmatch(folder); match != nil {
		d.abi = match[1]
	}
	d.drivers = driversIn(folder)
	if len(d.drivers) == 0 {
		return d // they are linked in, or elsewhere
	}
	for _, path := range addedDrivers(ealArgs) {
		if _, err := os.Stat(path); err != nil {
			return &DPDK{} // the dynamic linker will search for it, and it may be any driver
		}
		d.drivers = slices.Concat(d.drivers, driversIn(path), driversOf(path))
	}
	return d
}

func addedDrivers(ealArgs []string) (paths []string) {
	for i, arg := range ealArgs {
		for _, flag := range []string{"-d", "--driver-path"} {
			if path, found := strings.CutPrefix(arg, flag); found && path != "" {
				paths = append(paths, strings.TrimPrefix(path, "="))
			} else if found && i+1 < len(ealArgs) {
				paths = append(paths, ealArgs[i+1])
			}
		}
	}
	return paths
}

func driversIn(folder string) (drivers []driver) {
	read := map[string]bool{}
	for _, name := range names(folder) {
		path, err := filepath.EvalSymlinks(filepath.Join(folder, name))
		if err == nil && strings.HasPrefix(name, "librte_net_") && libraryName.MatchString(name) && !read[path] {
			read[path] = true
			drivers = append(drivers, driversOf(path)...)
		}
	}
	return drivers
}

func driversOf(library string) (drivers []driver) {
	file, err := elf.Open(library)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }() // it was only read
	section := file.Section(".rodata")
	if section == nil {
		return nil
	}
	constants, _ := section.Data() // a damaged library drives nothing
	for _, rest := range bytes.Split(constants, []byte("PMD_INFO_STRING= "))[1:] {
		record, _, _ := bytes.Cut(rest, []byte{0})
		var found driver
		if json.Unmarshal(record, &found) == nil {
			drivers = append(drivers, found)
		}
	}
	return drivers
}
