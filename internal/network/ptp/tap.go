package ptp

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine"
)

const tunDevice = "/dev/net/tun"

// MakeTAP is the fix for a TAP that is missing or unfit.
func MakeTAP(name string) string {
	return fmt.Sprintf("run \"systemctl enable --now ingestd-tap@%s\", or \"ingestd-tap up %[1]s USER\" for the daemon's user", name)
}

// CheckTAP says why this user could not relay to a TAP. It only reads.
func CheckTAP(name string) error {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return fmt.Errorf("this host has no TAP %s", name)
	}
	text, err := os.ReadFile(filepath.Join("/sys/class/net", name, "owner"))
	if err != nil {
		return fmt.Errorf("%s is not a TAP", name)
	}
	const anyone = "-1"
	switch owner := strings.TrimSpace(string(text)); {
	case owner != anyone && owner != strconv.Itoa(os.Geteuid()) && !machine.Capable(unix.CAP_NET_ADMIN):
		return fmt.Errorf("the TAP %s belongs to the user %s: run this as the daemon's user, or delete the TAP first", name, owner)
	case link.Flags&net.FlagUp == 0:
		return fmt.Errorf("the TAP %s is down", name)
	}
	return nil
}

// openTAP attaches to an existing TAP. That takes no capability if this user owns it.
func openTAP(name string) (*os.File, error) {
	// For root, the ioctl would make a TAP that vanishes with the daemon.
	if _, err := net.InterfaceByName(name); err != nil {
		return nil, fmt.Errorf("this host has no TAP %s: %s", name, MakeTAP(name))
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open(tunDevice, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s for the TAP %s: %w; give the daemon's user, or its container, that device", tunDevice, name, err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(explainRefusal(name, err), unix.Close(fd))
	}
	// Only now, because Go's poller cannot wait on a descriptor that has no device.
	return os.NewFile(uintptr(fd), name), nil
}

func explainRefusal(name string, err error) error {
	switch {
	case errors.Is(err, unix.EBUSY):
		return fmt.Errorf("another program has the TAP %s open: give this port a TAP of its own", name)
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("the TAP %s belongs to another user: delete it, and %s", name, MakeTAP(name))
	case errors.Is(err, unix.EINVAL):
		return fmt.Errorf("%s is not a TAP with one queue: name one that is, and %s", name, MakeTAP("NAME"))
	}
	return fmt.Errorf("cannot attach to the TAP %s: %w", name, err)
}
