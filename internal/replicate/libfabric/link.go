package libfabric

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"time"
	"unsafe"
)

var (
	// ErrBusy means that a write must be posted again after a Poll.
	ErrBusy = errors.New("the send queue is full")
	// ErrClosed reports the peer's end of a connection.
	ErrClosed = errors.New("the peer closed the connection")
)

// Rejection is a listener's refusal of a connection, with the bytes that it gave as its reason.
type Rejection []byte

func (Rejection) Error() string { return "the peer rejected the connection" }

// Remote is a place in a peer's registered memory.
type Remote struct{ Addr, Key uint64 }

// Completion is a write of ours that has landed, or one of the peer's that carried data.
type Completion struct {
	Tag  uint64
	Data uint32
}

// queueDepth is how many completions a link holds.
const queueDepth = 1024

// Link is an endpoint with queues of its own, so that no peer holds up another. One goroutine uses it.
type Link struct {
	ring *Ring
	ep   *C.struct_fid_ep
	cq   *C.struct_fid_cq
	eq   *C.struct_fid_eq
	av   *C.struct_fid_av
	own  *C.struct_fid_mr
	desc unsafe.Pointer
	peer C.fi_addr_t

	canWait, needsReceives bool
	up                     bool
	reply                  []byte

	raw   *[C.SHIM_BATCH]C.struct_shim_completion
	done  [C.SHIM_BATCH]Completion
	event *C.struct_shim_event
}

func (r *Ring) newLink(info *C.struct_fi_info) (*Link, error) {
	l := &Link{ring: r, raw: new([C.SHIM_BATCH]C.struct_shim_completion), event: new(C.struct_shim_event)}
	if err := l.open(info); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Link) open(info *C.struct_fi_info) (err error) {
	var ep *C.struct_fid_ep
	var result C.int
	keepingSignals(func() { result = C.fi_endpoint(l.ring.domain, info, &ep, nil) }) // shm installs handlers here
	if err := check("fi_endpoint", result); err != nil {
		return err
	}
	l.ep = ep
	if err := l.bindCompletions(info); err != nil {
		return err
	}
	if info.ep_attr._type == C.FI_EP_MSG {
		if l.eq, err = l.ring.openEvents(); err == nil {
			err = check("fi_ep_bind", C.fi_ep_bind(ep, &l.eq.fid, 0))
		}
	} else {
		l.up, err = true, l.bindAddresses()
	}
	if err == nil {
		err = check("fi_enable", C.fi_enable(ep))
	}
	if err == nil {
		l.own, err = l.ring.registerFor(ep)
	}
	if err != nil {
		return err
	}
	if mr := cmp.Or(l.own, l.ring.shared); mr != nil {
		l.desc = C.fi_mr_desc(mr)
	}
	// On verbs, each remote write with data uses up a receive.
	l.needsReceives = l.ring.access == C.FI_REMOTE_WRITE && (info.mode|info.rx_attr.mode)&C.FI_RX_CQ_DATA != 0
	return l.postReceives(int(min(info.rx_attr.size, queueDepth)))
}

func (l *Link) bindCompletions(info *C.struct_fi_info) error {
	var cq *C.struct_fid_cq
	attr := C.struct_fi_cq_attr{size: queueDepth, format: C.FI_CQ_FORMAT_DATA, wait_obj: C.FI_WAIT_UNSPEC}
	if info.ep_attr._type == C.FI_EP_RDM {
		attr.wait_obj = C.FI_WAIT_FD // left to choose, shm spins and ignores the timeout
	}
	if l.canWait = C.fi_cq_open(l.ring.domain, &attr, &cq, nil) == 0; !l.canWait {
		attr.wait_obj = C.FI_WAIT_NONE
		if err := check("fi_cq_open", C.fi_cq_open(l.ring.domain, &attr, &cq, nil)); err != nil {
			return err
		}
	}
	l.cq = cq
	// The tcp provider of 1.17 crashes unless both directions are bound.
	return check("fi_ep_bind", C.fi_ep_bind(l.ep, &cq.fid, C.FI_TRANSMIT|C.FI_RECV))
}

func (l *Link) bindAddresses() error {
	var av *C.struct_fid_av
	attr := C.struct_fi_av_attr{_type: C.FI_AV_UNSPEC}
	if err := check("fi_av_open", C.fi_av_open(l.ring.domain, &attr, &av, nil)); err != nil {
		return err
	}
	l.av = av
	return check("fi_ep_bind", C.fi_ep_bind(l.ep, &av.fid, 0))
}

func (l *Link) postReceives(count int) error {
	for ; l.needsReceives && count > 0; count-- {
		if err := check("fi_recv", C.fi_recv(l.ep, nil, 0, nil, ^C.fi_addr_t(0), nil)); err != nil {
			return err
		}
	}
	return nil
}

// Dial starts to connect. Watch says when it has. The greeting is sent only if the route has connections.
func (r *Ring) Dial(route *Route, greeting []byte) (*Link, error) {
	l, err := r.newLink(route.info)
	if err != nil {
		return nil, err
	}
	address := route.peer.padded()
	defer C.free(address)
	var peer C.fi_addr_t
	if route.Connects() {
		err = check("fi_connect", C.fi_connect(l.ep, address, unsafe.Pointer(unsafe.SliceData(greeting)), C.size_t(len(greeting))))
	} else if C.fi_av_insert(l.av, address, 1, &peer, 0, nil) != 1 {
		err = errors.New("fi_av_insert: the provider does not take the address")
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.peer = peer
	return l, nil
}

func milliseconds(timeout time.Duration) C.int { return C.int(timeout / time.Millisecond) }

func eventData(event *C.struct_shim_event) []byte {
	return C.GoBytes(unsafe.Pointer(&event.data[0]), C.int(event.size))
}

// Watch waits up to timeout for news of the connection, and reports whether it is up.
func (l *Link) Watch(timeout time.Duration) (up bool, err error) {
	if l.eq == nil {
		return l.up, nil
	}
	switch result := C.shim_next_event(l.eq, l.event, milliseconds(timeout)); {
	case result == -C.FI_ECONNREFUSED && l.event.size > 0:
		return false, Rejection(eventData(l.event))
	case result < 0:
		return false, errors.New(C.GoString(C.shim_strerror(-result)))
	case result > 0 && l.event.kind == C.FI_SHUTDOWN:
		return false, ErrClosed
	case result > 0 && l.event.kind == C.FI_CONNECTED:
		l.up, l.reply = true, eventData(l.event)
	}
	return l.up, nil
}

// Reply is what the listener answered to the greeting.
func (l *Link) Reply() []byte { return l.reply }

// Write posts a write of part of the ring. Poll returns its tag once it has landed.
func (l *Link) Write(part []byte, to Remote, tag uint64) error {
	return l.post(part, l.desc, to, 0, 0, tag)
}

// Deliver is Write, and gives the peer a Completion with data.
func (l *Link) Deliver(part []byte, to Remote, data uint32, tag uint64) error {
	return l.post(part, l.desc, to, data, C.FI_REMOTE_CQ_DATA, tag)
}

// Notify posts a write of up to MaxNotice bytes from any memory, and gives the peer a Completion with data.
func (l *Link) Notify(notice []byte, to Remote, data uint32, tag uint64) error {
	return l.post(notice, nil, to, data, C.FI_INJECT|C.FI_REMOTE_CQ_DATA, tag)
}

// Put is Notify with no Completion for the peer.
func (l *Link) Put(notice []byte, to Remote, tag uint64) error {
	return l.post(notice, nil, to, 0, C.FI_INJECT, tag)
}

func (l *Link) post(from []byte, desc unsafe.Pointer, to Remote, data uint32, flags C.uint64_t, tag uint64) error {
	result := C.shim_write(l.ep, l.peer, unsafe.Pointer(&from[0]), C.size_t(len(from)), desc,
		C.uint64_t(to.Addr), C.uint64_t(to.Key), C.uint64_t(data), flags, C.uintptr_t(tag))
	if result == -C.FI_EAGAIN {
		return ErrBusy
	}
	return check("fi_writemsg", result)
}

// Poll moves data, and waits up to timeout for completions. They are good until the next Poll.
func (l *Link) Poll(timeout time.Duration) ([]Completion, error) {
	wait := milliseconds(timeout)
	if !l.canWait {
		wait = 0
	}
	count := C.shim_completions(l.cq, &l.raw[0], wait)
	if count == -C.FI_ECANCELED {
		return nil, ErrClosed
	} else if count < 0 {
		return nil, check("a write failed", count)
	}
	if count == 0 && !l.canWait {
		time.Sleep(min(timeout, 100*time.Microsecond))
	}
	done := l.done[:0]
	for _, raw := range l.raw[:count] {
		if (raw.flags&C.FI_REMOTE_CQ_DATA != 0 && raw.flags&C.FI_WRITE == 0) == (l.ring.access == C.FI_REMOTE_WRITE) {
			done = append(done, Completion{uint64(raw.tag), uint32(raw.data)})
		}
	}
	return done, l.postReceives(int(count))
}

// Close drops the connection, and any write that is on its way.
func (l *Link) Close() error {
	// The endpoint goes first: a registration that is bound to it cannot be closed before.
	return errors.Join(closeObject(&l.ep), l.ring.deregister(l.own), closeObject(&l.av), closeObject(&l.cq), closeObject(&l.eq))
}
