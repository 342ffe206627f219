package libfabric

// #include "shim.h"
import "C"

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"
)

// Ring is a range of memory in one fabric domain. It is registered once, and all its links
// share that, unless the provider ties registrations to endpoints. It is safe for concurrent use.
type Ring struct {
	fabric *C.struct_fid_fabric
	domain *C.struct_fid_domain
	shared *C.struct_fid_mr

	memory        []byte
	access        C.uint64_t
	mode          C.int
	keyMask       uint64
	registrations *atomic.Int64
}

// OpenRing makes memory, which must not be Go's, the source of writes on a route from Toward, or
// their destination on one from At. It counts the registrations that it holds in registrations.
func OpenRing(route *Route, memory []byte, registrations *atomic.Int64) (*Ring, error) {
	attr := route.info.domain_attr
	r := &Ring{memory: memory, access: C.FI_REMOTE_WRITE, mode: attr.mr_mode, registrations: registrations}
	r.keyMask = 1<<(8*min(attr.mr_key_size, 8)) - 1
	if route.peer.Bytes != nil {
		r.access = C.FI_WRITE
	}
	// Results go through locals: C may not be handed a pointer into a struct that holds Go pointers.
	var fabric *C.struct_fid_fabric
	var domain *C.struct_fid_domain
	err := check("fi_fabric", C.shim_fabric(route.info.fabric_attr, &fabric))
	if err == nil {
		r.fabric, err = fabric, check("fi_domain", C.fi_domain(fabric, route.info, &domain, nil))
	}
	if err == nil {
		if r.domain = domain; r.mode&C.FI_MR_ENDPOINT == 0 {
			r.shared, err = r.register()
		}
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Ring) register() (mr *C.struct_fid_mr, err error) {
	// The key is all that keeps a stranger from writing. FI_MR_PROV_KEY ignores this choice.
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	key := binary.NativeEndian.Uint64(random[:]) & r.keyMask
	if err := check("fi_mr_regattr", C.shim_register(r.domain, unsafe.Pointer(&r.memory[0]), C.size_t(len(r.memory)), r.access, C.uint64_t(key), &mr)); err != nil {
		return nil, fmt.Errorf("cannot register the ring's %.1f MiB: %w; check the limit on locked memory", float64(len(r.memory))/(1<<20), err)
	}
	r.registrations.Add(1)
	return mr, nil
}

// registerFor returns the registration of an endpoint's own, if it needs one: a sender does
// only where the provider wants local buffers registered.
func (r *Ring) registerFor(ep *C.struct_fid_ep) (*C.struct_fid_mr, error) {
	if r.shared != nil || r.access == C.FI_WRITE && r.mode&C.FI_MR_LOCAL == 0 {
		return nil, nil
	}
	mr, err := r.register()
	if err == nil {
		err = check("fi_mr_bind", C.fi_mr_bind(mr, &ep.fid, 0))
	}
	if err == nil {
		err = check("fi_mr_enable", C.fi_mr_enable(mr))
	}
	return mr, err
}

func (r *Ring) deregister(mr *C.struct_fid_mr) error {
	if mr != nil {
		r.registrations.Add(-1)
	}
	return closeObject(&mr)
}

func (r *Ring) openEvents() (eq *C.struct_fid_eq, err error) {
	attr := C.struct_fi_eq_attr{size: 64, wait_obj: C.FI_WAIT_UNSPEC}
	if err := check("fi_eq_open", C.fi_eq_open(r.fabric, &attr, &eq, nil)); err != nil {
		return nil, err
	}
	return eq, nil
}

// Close ends the registration. The ring's links and listener must be closed first.
func (r *Ring) Close() error {
	return errors.Join(r.deregister(r.shared), closeObject(&r.domain), closeObject(&r.fabric))
}
