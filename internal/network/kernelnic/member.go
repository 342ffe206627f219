package kernelnic

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// membership has no source if it takes any.
type membership struct{ group, source netip.Addr }

// Member has the kernel join groups on an interface, and so answer the switch's queries. It needs no privilege.
type Member struct {
	on *net.Interface
	// Each has a socket of its own, because the kernel allows one only 20 groups, and 10 sources for each.
	sockets map[membership]net.PacketConn
}

// NewMember returns a member of no group.
func NewMember(on *net.Interface) *Member {
	return &Member{on: on, sockets: map[membership]net.PacketConn{}}
}

// Interface is the name of the interface that joins.
func (m *Member) Interface() string { return m.on.Name }

// Set joins exactly these groups, each from its sources or else from any. It joins before it leaves.
func (m *Member) Set(groups map[netip.Addr][]netip.Addr) error {
	wanted := map[membership]bool{}
	for group, sources := range groups {
		if len(sources) == 0 {
			wanted[membership{group: group}] = true
		}
		for _, source := range sources {
			wanted[membership{group, source}] = true
		}
	}
	var errs []error
	for one := range wanted {
		if m.sockets[one] != nil {
			continue
		}
		if err := m.join(one); err != nil {
			errs = append(errs, fmt.Errorf("cannot join %s on %s: %w", one.group, m.on.Name, err))
		}
	}
	for one, socket := range m.sockets {
		if !wanted[one] {
			errs = append(errs, socket.Close())
			delete(m.sockets, one)
		}
	}
	return errors.Join(errs...)
}

func (m *Member) join(one membership) error {
	socket, err := unboundSocket()
	if err != nil {
		return err
	}
	group := &net.UDPAddr{IP: one.group.AsSlice()}
	if one.source.IsValid() {
		err = ipv4.NewPacketConn(socket).JoinSourceSpecificGroup(m.on, group, &net.UDPAddr{IP: one.source.AsSlice()})
	} else {
		err = ipv4.NewPacketConn(socket).JoinGroup(m.on, group)
	}
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	m.sockets[one] = socket
	return nil
}

// unboundSocket has no UDP port, so nothing reaches it.
func unboundSocket() (net.PacketConn, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "membership")
	defer file.Close()
	return net.FilePacketConn(file)
}
