package ptp

import (
	"errors"
	"fmt"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/rx"
)

// Socket hears PTP on a NIC whose other traffic stays with the kernel.
// It is a raw socket, which gets copies, so a ptp4l on the same interface loses nothing.
type Socket struct {
	fd              int
	packet, control []byte
}

// OpenSocket listens on an interface. It needs CAP_NET_RAW, as such a NIC does, and does not join the group.
func OpenSocket(interfaceName string) (*Socket, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_UDP)
	if err != nil {
		return nil, fmt.Errorf("cannot listen to PTP on %s: %w; that takes CAP_NET_RAW", interfaceName, err)
	}
	err = errors.Join(
		unix.BindToDevice(fd, interfaceName),
		unix.Bind(fd, &unix.SockaddrInet4{Addr: Group.As4()}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot listen to PTP on %s: %w", interfaceName, err), unix.Close(fd))
	}
	return &Socket{fd: fd, packet: make([]byte, 1500), control: make([]byte, 64)}, nil
}

// Drain passes waiting datagrams to handle, each with the time at which the kernel got it.
func (s *Socket) Drain(handle func(Datagram)) {
	const ipSource, udpHeader = 12, 8
	for range mailboxSlots {
		length, controlLength, _, _, err := unix.Recvmsg(s.fd, s.packet, s.control, 0)
		if err != nil {
			return
		}
		payloadAt := int(s.packet[0]&0xf)*4 + udpHeader
		messages, _ := unix.ParseSocketControlMessage(s.control[:controlLength])
		if length < payloadAt || len(messages) == 0 {
			continue
		}
		stamp := (*unix.Timespec)(unsafe.Pointer(&messages[0].Data[0]))
		taiLessSystem := time.Duration(grainpool.Now() - time.Now().UnixNano()).Round(time.Second)
		came := stamp.Nano() + int64(taiLessSystem)
		handle(Datagram{Source: netip.AddrFrom4([4]byte(s.packet[ipSource:])), Payload: s.packet[payloadAt:length], Came: rx.Gap{From: came, To: came}})
	}
}

// Close ends the listening.
func (s *Socket) Close() error { return unix.Close(s.fd) }
