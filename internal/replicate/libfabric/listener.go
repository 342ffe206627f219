package libfabric

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"time"
	"unsafe"
)

// Listener lets peers write into a ring. One goroutine uses it.
type Listener struct {
	// Address and Start are what a peer needs: where to go, and where the ring begins.
	Address Address
	Start   Remote
	// Standing takes every peer's writes, on a route without connections. On any other it is nil.
	Standing *Link
	// MaxReason is the most bytes that Request.Reject takes.
	MaxReason int

	ring  *Ring
	pep   *C.struct_fid_pep
	eq    *C.struct_fid_eq
	event *C.struct_shim_event
}

// Listen listens on a route from At.
func (r *Ring) Listen(route *Route) (*Listener, error) {
	l := &Listener{ring: r, event: new(C.struct_shim_event)}
	if err := l.open(route); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Listener) open(route *Route) (err error) {
	var named *C.struct_fid
	mr := l.ring.shared
	if route.Connects() {
		if err := l.openPassive(route); err != nil {
			return err
		}
		named = &l.pep.fid
	} else {
		if l.Standing, err = l.ring.newLink(route.info); err != nil {
			return err
		}
		named, mr = &l.Standing.ep.fid, cmp.Or(l.Standing.own, mr)
	}
	l.Start.Key = uint64(C.fi_mr_key(mr))
	if l.ring.mode&C.FI_MR_VIRT_ADDR != 0 {
		l.Start.Addr = uint64(uintptr(unsafe.Pointer(&l.ring.memory[0])))
	}
	name, size := make([]byte, maxAddress), C.size_t(maxAddress)
	if err := check("fi_getname", C.fi_getname(named, unsafe.Pointer(&name[0]), &size)); err != nil {
		return err
	}
	l.Address = Address{uint32(route.info.addr_format), name[:size]}.exact()
	return nil
}

func (l *Listener) openPassive(route *Route) (err error) {
	if l.eq, err = l.ring.openEvents(); err != nil {
		return err
	}
	var pep *C.struct_fid_pep
	if err := check("fi_passive_ep", C.fi_passive_ep(l.ring.fabric, route.info, &pep, nil)); err != nil {
		return err
	}
	l.pep = pep
	if err := check("fi_pep_bind", C.fi_pep_bind(pep, &l.eq.fid, 0)); err != nil {
		return err
	}
	var room C.size_t
	size := C.size_t(unsafe.Sizeof(room))
	if err := check("fi_getopt", C.fi_getopt(&pep.fid, C.FI_OPT_ENDPOINT, C.FI_OPT_CM_DATA_SIZE, unsafe.Pointer(&room), &size)); err != nil {
		return err
	}
	l.MaxReason = int(room)
	return check("fi_listen", C.fi_listen(pep))
}

// Request is a peer's wish to connect. Accept or Reject it.
type Request struct {
	Greeting []byte
	Peer     Address

	listener *Listener
	info     *C.struct_fi_info
}

// Next waits up to timeout for a request, and returns nil if none came.
func (l *Listener) Next(timeout time.Duration) (*Request, error) {
	if l.eq == nil {
		return nil, nil
	}
	result := C.shim_next_event(l.eq, l.event, milliseconds(timeout))
	if result <= 0 || l.event.kind != C.FI_CONNREQ {
		return nil, check("fi_eq_read", result)
	}
	info := l.event.info
	peer := Address{uint32(info.addr_format), C.GoBytes(info.dest_addr, C.int(info.dest_addrlen))}.exact()
	return &Request{eventData(l.event), peer, l, info}, nil
}

// Accept answers a request with a link of its own.
func (r *Request) Accept(reply []byte) (*Link, error) {
	defer C.shim_freeinfo(r.info)
	link, err := r.listener.ring.newLink(r.info)
	if err != nil {
		return nil, err
	}
	if err := check("fi_accept", C.fi_accept(link.ep, unsafe.Pointer(unsafe.SliceData(reply)), C.size_t(len(reply)))); err != nil {
		return nil, errors.Join(err, link.Close())
	}
	return link, nil
}

// Reject refuses a request. The peer gets the reason as a Rejection.
func (r *Request) Reject(reason []byte) error {
	defer C.shim_freeinfo(r.info)
	return check("fi_reject", C.fi_reject(r.listener.pep, r.info.handle, unsafe.Pointer(unsafe.SliceData(reason)), C.size_t(len(reason))))
}

// Close stops listening. Links from Accept are the caller's to close.
func (l *Listener) Close() (err error) {
	if l.Standing != nil {
		err = l.Standing.Close()
	}
	return errors.Join(err, closeObject(&l.pep), closeObject(&l.eq))
}
