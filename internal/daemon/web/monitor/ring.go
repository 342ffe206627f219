package monitor

import (
	"io"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
)

// reopenDelay keeps a broken ring from being mapped at each pass. To unmap interrupts the polling cores.
const reopenDelay = time.Second

// ring is a reader that is opened when it is needed, and again after trouble.
type ring[R io.Closer] struct {
	dir, id string
	open    func(*grainpool.Domain, uuid.UUID) (R, error)

	reader   R
	isOpen   bool
	trouble  error
	failedAt time.Time
}

// use closes the ring if read fails.
func (r *ring[R]) use(read func(R) error) error {
	if r.trouble != nil && time.Since(r.failedAt) < reopenDelay {
		return r.trouble
	}
	r.trouble = guarded(func() error {
		if err := r.ensureOpen(); err != nil {
			return err
		}
		return read(r.reader)
	})
	if r.trouble != nil {
		r.close()
		r.failedAt = time.Now()
	}
	return r.trouble
}

func (r *ring[R]) ensureOpen() error {
	if r.isOpen {
		return nil
	}
	id, err := uuid.Parse(r.id)
	if err != nil {
		return err
	}
	domain, err := grainpool.OpenDomain(r.dir)
	if err != nil {
		return err
	}
	r.reader, err = r.open(domain, id)
	r.isOpen = err == nil
	return err
}

func (r *ring[R]) close() {
	if r.isOpen {
		_ = r.reader.Close() // it was only read
		r.isOpen = false
	}
}
