package ingest

import (
	"os"
	"slices"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/grainpool"
)

// LockStore holds the locks that mark flows as live, from one daemon to the next. MXL's tools delete a flow that has none.
type LockStore interface {
	// Inherited hands over the locks that the last daemon left, by their flows' ids.
	Inherited() map[uuid.UUID]*os.File
	// Keep stores a copy of a lock, in place of any other for that id.
	Keep(id uuid.UUID, lock *os.File)
	Drop(id uuid.UUID)
}

type noLockStore struct{}

func (noLockStore) Inherited() map[uuid.UUID]*os.File { return nil }
func (noLockStore) Keep(uuid.UUID, *os.File)          {}
func (noLockStore) Drop(uuid.UUID)                    {}

// setLock takes over a lock.
func (h *Host) setLock(id uuid.UUID, lock *os.File) {
	if old := h.locks[id]; old != nil {
		old.Close()
	}
	h.locks[id] = lock
	h.options.Locks.Keep(id, lock)
}

func (h *Host) dropLock(id uuid.UUID) {
	if lock := h.locks[id]; lock != nil {
		lock.Close()
		delete(h.locks, id)
		h.options.Locks.Drop(id)
	}
}

// keepLock has a flow's ring stay live after its writer.
func (h *Host) keepLock(f *flow) {
	lock, err := f.writer.Lock()
	if err != nil {
		h.log.Warn("the flow will not stay locked through a restart", zap.String("flow", f.plan.Name), zap.Error(err))
		return
	}
	h.setLock(f.plan.Spec.ID, lock)
}

// holdOldRing locks the ring that the domain has under a flow's id, if any, so that a refusal comes before the commit.
func (h *Host) holdOldRing(domain *grainpool.Domain, f *flow) error {
	id := f.plan.Spec.ID
	if !domain.Survey(f.plan.Spec).Exists {
		return nil
	}
	lock, err := domain.Hold(id, h.locks[id])
	if err != nil {
		return f.explain(err)
	}
	h.setLock(id, lock)
	return nil
}

// sweep frees what belongs to no flow.
func (h *Host) sweep(domain *grainpool.Domain) {
	domain.Sweep()
	if dir := h.config.HugepageDir; dir != "" {
		if freed := domain.SweepHugepages(dir); freed > 0 {
			h.log.Info("deleted the hugepage files of flows that something else had removed", zap.String("dir", dir), zap.Int64("MiB", freed>>20))
		}
	}
}

// tidyDomain deletes the rings that left the config, now or while this daemon was not running.
// Those of flows that failed stay, and are locked.
func (h *Host) tidyDomain() {
	wanted := map[uuid.UUID]bool{}
	for _, f := range h.flows {
		wanted[f.configured.Spec.ID] = true
	}
	found, _ := h.domain.Flows() // a domain that does not exist has none
	for _, d := range found {
		ours := d.Owner == h.options.Owner && d.Owner != "" || slices.Contains(h.left, d.ID)
		switch failed := h.failedOwnerOf(d, wanted[d.ID]); {
		case !ours:
		case failed != nil:
			wanted[d.ID] = true
			h.keepFor(failed, d.ID)
		case !wanted[d.ID]:
			h.deleteRing(d)
		}
	}
	h.left = nil
	for id := range h.locks {
		if !wanted[id] {
			h.dropLock(id)
		}
	}
}

// failedOwnerOf returns the failed flow that a ring belongs to, or nil. A flow whose
// SDP cannot be read has no id, and one with a new format has another, so its name counts too.
func (h *Host) failedOwnerOf(ring grainpool.Description, idIsWanted bool) *flow {
	for _, f := range h.flows {
		if f.failure != nil && (f.configured.Spec.ID == ring.ID || !idIsWanted && f.configured.Name == ring.Label) {
			return f
		}
	}
	return nil
}

func (h *Host) keepFor(failed *flow, id uuid.UUID) {
	lock, err := h.domain.Hold(id, h.locks[id])
	if err != nil {
		return // another writer has it, and so keeps it live
	}
	h.setLock(id, lock)
	h.routing.Lock()
	defer h.routing.Unlock()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	failed.hadRing = true
	if failed.plan.Stream == nil {
		failed.plan.Spec.ID = id
	}
}

func (h *Host) deleteRing(ring grainpool.Description) {
	if err := h.domain.RemoveHeld(ring.ID, h.locks[ring.ID]); err != nil {
		h.log.Warn("a flow that left the config was not deleted", zap.String("flow", ring.Label), zap.Error(err))
		return
	}
	h.log.Info("flow deleted", zap.String("flow", ring.Label), zap.Stringer("id", ring.ID))
}
