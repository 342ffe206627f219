package kernelnic

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine"
)

// A daemon shows how it uses an interface by binding its socket to one of two unused EtherTypes.
// Others see that in /proc/net/packet. It takes privilege, and ends with the process.
const (
	shared    uint16 = 0x2110
	exclusive uint16 = 0x2111
)

// socketProgram is the XDP program that libxdp loads for DPDK. A killed daemon leaves it behind.
const socketProgram = "xsk_def_prog"

func (i *Interface) claim(use uint16) error {
	if err := unix.Bind(i.socket, &unix.SockaddrLinklayer{Ifindex: i.Index, Protocol: bits.ReverseBytes16(use)}); err != nil {
		return fmt.Errorf("cannot read the interface %s: %w", i.Name, err)
	}
	claims := map[uint16]int{}
	table, _ := os.ReadFile("/proc/self/net/packet") // it is there wherever the socket could be made
	for line := range strings.Lines(string(table)) {
		var address, references, kind string
		var etherType uint16
		var index int
		_, err := fmt.Sscanf(line, "%s %s %s %x %d", &address, &references, &kind, &etherType, &index)
		if err == nil && index == i.Index {
			claims[etherType]++
		}
	}
	claims[use]-- // our own
	switch {
	case claims[exclusive] > 0:
		return fmt.Errorf("another ingestd has taken the interface %s with AF_XDP: stop it, or give both driver: af_packet", i.Name)
	case claims[shared] > 0 && use == exclusive:
		return fmt.Errorf("another ingestd reads the interface %s, and AF_XDP would take its frames", i.Name)
	}
	return nil
}

// TakeForXDP runs attach, unless that would harm another user of the interface. Even
// an attempt does: when DPDK's driver fails, it removes whatever XDP program is there.
func (i *Interface) TakeForXDP(attach func() error) error {
	if !machine.Capable(unix.CAP_SYS_ADMIN) {
		return errors.New("AF_XDP takes root, or CAP_SYS_ADMIN")
	}
	retries := 0
	if id := i.readLink().xdpProgram; id != 0 {
		if name := programName(id); name != socketProgram {
			return fmt.Errorf("%s has another XDP program (%q, id %d), which AF_XDP would remove; if nothing needs it, run \"ip link set %[1]s xdp off\"", i.Name, name, id)
		}
		retries = 10 // the kernel frees a killed daemon's queues some time after its end
	}
	// Through libxdp's dispatcher, our own leftover could not be told from another's, and would stay pinned in bpffs.
	err := errors.Join(i.claim(exclusive), os.Setenv("LIBXDP_SKIP_DISPATCHER", "1"))
	if err == nil {
		for err = attach(); err != nil && retries > 0; retries-- {
			time.Sleep(100 * time.Millisecond)
			err = attach()
		}
	}
	if err != nil {
		return errors.Join(err, i.claim(shared))
	}
	return nil
}

// programName is the name of a BPF program, or "" if the kernel does not say.
func programName(id uint32) string {
	byID := struct{ id, next, flags uint32 }{id: id}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_GET_FD_BY_ID, uintptr(unsafe.Pointer(&byID)), unsafe.Sizeof(byID))
	if errno != 0 {
		return ""
	}
	defer os.NewFile(fd, "program").Close()
	var info struct { // the start of bpf_prog_info
		_    [8]uint64
		name [unix.BPF_OBJ_NAME_LEN]byte
	}
	query := struct {
		fd, size uint32
		info     unsafe.Pointer
	}{uint32(fd), uint32(unsafe.Sizeof(info)), unsafe.Pointer(&info)}
	_, _, _ = unix.Syscall(unix.SYS_BPF, unix.BPF_OBJ_GET_INFO_BY_FD, uintptr(unsafe.Pointer(&query)), unsafe.Sizeof(query)) // the name then stays empty
	return unix.ByteSliceToString(info.name[:])
}
