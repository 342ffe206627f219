package libfabric

// #include "shim.h"
import "C"

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MaxNotice is the most bytes that Link.Notify takes.
const MaxNotice = 32

// Address names an endpoint, in one of libfabric's address formats.
type Address struct {
	Format uint32
	Bytes  []byte
}

func (a Address) socket() (socket netip.AddrPort, ok bool) {
	var ip []byte
	switch {
	case len(a.Bytes) == unix.SizeofSockaddrInet4 && binary.NativeEndian.Uint16(a.Bytes) == unix.AF_INET && a.Format != C.FI_SOCKADDR_IN6:
		ip = a.Bytes[4:8]
	case len(a.Bytes) == unix.SizeofSockaddrInet6 && binary.NativeEndian.Uint16(a.Bytes) == unix.AF_INET6 && a.Format != C.FI_SOCKADDR_IN:
		ip = a.Bytes[8:24]
	}
	host, ok := netip.AddrFromSlice(ip)
	if !ok {
		return socket, false
	}
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(a.Bytes[2:])), true
}

func (a Address) isSocket() bool { return a.Format <= C.FI_SOCKADDR_IN6 }

// exact names an IP address by its own family. MXL knows no FI_SOCKADDR, and verbs calls any peer FI_SOCKADDR_IB.
func (a Address) exact() Address {
	socket, ok := a.socket()
	switch {
	case !ok || a.Format > C.FI_SOCKADDR_IB:
	case socket.Addr().Is4():
		a.Format = C.FI_SOCKADDR_IN
	default:
		a.Format = C.FI_SOCKADDR_IN6
	}
	return a
}

// Valid reports whether the bytes fit the format, as far as that is known here.
func (a Address) Valid() bool {
	_, ok := a.socket()
	return ok || !a.isSocket() && len(a.Bytes) > 0 && len(a.Bytes) < maxAddress
}

// maxAddress is the room that a provider gets to read or write an address in.
const maxAddress = 512

// padded is the address in C memory. Providers go by its format, not by its length.
func (a Address) padded() unsafe.Pointer {
	room := make([]byte, maxAddress)
	copy(room, a.Bytes)
	return C.CBytes(room)
}

func (a Address) String() string {
	if socket, ok := a.socket(); ok && a.isSocket() {
		return socket.String()
	}
	if a.Format == C.FI_ADDR_STR {
		return strings.TrimRight(string(a.Bytes), "\x00")
	}
	return fmt.Sprintf("%x", a.Bytes)
}

// Host is the address without its port, which changes with each connection.
func (a Address) Host() string {
	if socket, ok := a.socket(); ok && a.isSocket() {
		return socket.Addr().String()
	}
	return a.String()
}

// Route is what a provider offers for reaching one peer, or for listening at one address.
type Route struct {
	list, info *C.struct_fi_info
	provider   string
	peer       Address
}

func newHints(provider string, kind C.enum_fi_ep_type, direction C.uint64_t) *C.struct_fi_info {
	hints := C.shim_allocinfo()
	hints.caps, hints.mode, hints.ep_attr._type = C.FI_RMA|direction, C.FI_RX_CQ_DATA, kind
	hints.fabric_attr.prov_name = C.CString(provider)
	hints.tx_attr.inject_size = MaxNotice
	hints.domain_attr.threading, hints.domain_attr.cq_data_size = C.FI_THREAD_SAFE, 4
	hints.domain_attr.mr_mode = C.FI_MR_VIRT_ADDR | C.FI_MR_LOCAL | C.FI_MR_ALLOCATED | C.FI_MR_PROV_KEY
	// A listener for connections has no endpoint yet when it must publish its key.
	if kind == C.FI_EP_RDM {
		hints.domain_attr.mr_mode |= C.FI_MR_ENDPOINT
	}
	return hints
}

// find prefers what MXL uses: connections where the provider has them, and no layer that was not named.
func find(provider string, direction C.uint64_t, query func(hints *C.struct_fi_info, list **C.struct_fi_info) C.int) *Route {
	for _, kind := range []C.enum_fi_ep_type{C.FI_EP_MSG, C.FI_EP_RDM} {
		for _, order := range []C.uint64_t{C.FI_ORDER_RMA_WAW, 0} {
			hints := newHints(provider, kind, direction)
			hints.tx_attr.msg_order, hints.rx_attr.msg_order = order, order
			var list *C.struct_fi_info
			result := query(hints, &list)
			C.shim_freeinfo(hints)
			if result != 0 {
				continue
			}
			route := &Route{list: list, provider: provider}
			for route.info = list; route.info != nil; route.info = route.info.next {
				if strings.EqualFold(C.GoString(route.info.fabric_attr.prov_name), provider) {
					return route
				}
			}
			route.Close()
		}
	}
	return nil
}

// Check loads libfabric, and refuses a provider that cannot write remotely from this host.
func Check(provider string) error {
	if err := load(); err != nil {
		return err
	}
	route := find(provider, C.FI_WRITE, func(hints *C.struct_fi_info, list **C.struct_fi_info) C.int {
		return C.shim_getinfo(nil, nil, 0, hints, list)
	})
	if route == nil {
		return fmt.Errorf("libfabric has no provider %q that can write remotely on this host: check its name, its device and FI_PROVIDER, or use tcp", provider)
	}
	route.Close()
	return nil
}

// Toward finds the way to a peer.
func Toward(provider string, peer Address) (*Route, error) {
	if err := load(); err != nil {
		return nil, err
	}
	route := find(provider, C.FI_WRITE, func(hints *C.struct_fi_info, list **C.struct_fi_info) C.int {
		hints.addr_format = C.uint32_t(peer.Format)
		if peer.isSocket() {
			hints.dest_addr, hints.dest_addrlen = peer.padded(), C.size_t(len(peer.Bytes))
		}
		return C.shim_getinfo(nil, nil, 0, hints, list)
	})
	if route == nil {
		return nil, fmt.Errorf("the provider %s has no way to %s: check this host's routes and devices", provider, peer)
	}
	route.peer = peer
	return route, nil
}

// At finds the way to listen at one of this host's addresses.
func At(provider string, local netip.AddrPort) (*Route, error) {
	if err := Check(provider); err != nil {
		return nil, err
	}
	port := local.Port()
	if port == 0 && strings.EqualFold(provider, "shm") {
		port = freeSharedPort(local.Addr())
	}
	node, service := C.CString(local.Addr().String()), C.CString(fmt.Sprint(port))
	defer C.free(unsafe.Pointer(node))
	defer C.free(unsafe.Pointer(service))
	route := find(provider, C.FI_REMOTE_WRITE, func(hints *C.struct_fi_info, list **C.struct_fi_info) C.int {
		return C.shim_getinfo(node, service, C.FI_SOURCE, hints, list)
	})
	if route == nil {
		return nil, fmt.Errorf("the provider %s cannot listen on %s: give an address of one of its devices", provider, local)
	}
	return route, nil
}

// Domain is the same for routes that can share a Ring.
func (r *Route) Domain() string {
	if r.provider == "tcp" {
		return r.provider // it names a domain after each interface, but any of them serves all
	}
	return strings.Join([]string{r.provider, C.GoString(r.info.fabric_attr.name), C.GoString(r.info.domain_attr.name)}, "/")
}

// Connects reports whether the route has connections, and so greetings and word of a peer's end.
func (r *Route) Connects() bool { return r.info.ep_attr._type == C.FI_EP_MSG }

// Pins reports whether a device reads the sender's ring, so that the kernel must pin its pages.
func (r *Route) Pins() bool { return r.info.domain_attr.mr_mode&C.FI_MR_LOCAL != 0 }

// Ordered reports whether writes of up to size bytes land in the order of their posting.
func (r *Route) Ordered(size int) bool {
	return r.info.tx_attr.msg_order&(C.FI_ORDER_RMA_WAW|C.FI_ORDER_WAW) != 0 && uint64(r.info.ep_attr.max_order_waw_size) >= uint64(size)
}

// MaxWrite is the size of the largest write.
func (r *Route) MaxWrite() int { return int(min(r.info.ep_attr.max_msg_size, 1<<30)) }

// Close frees the route.
func (r *Route) Close() { C.shim_freeinfo(r.list) }
