// Package connection serves the IS-05 Connection API: RTP receivers that switch the flows' sources,
// and MXL senders for their rings. What is active belongs to the switchboard. Only what is staged is kept here.
package connection

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Board is the part of the switchboard that IS-05 works.
type Board interface {
	Receivers() []switchboard.Receiver
	Legs(flow, sdpText string) ([]switchboard.Leg, error)
	Check(switchboard.Request) error
	Take(ctx context.Context, by string, at int64, requests ...switchboard.Request) error
	HasFailed(flow string) bool
	SetWriting(by, flow string, writing bool) error
}

// API is the Connection API of one node.
type API struct {
	board     Board
	catalog   *resource.Catalog
	log       *zap.Logger
	receivers *desk
	senders   *desk

	lifetime context.Context
	end      context.CancelFunc
	// starting keeps a wait from being added while Close waits for them all.
	starting sync.Mutex
	waits    sync.WaitGroup

	activations atomic.Uint64
	failures    atomic.Uint64
}

// New makes the API for a board whose rings are in an MXL domain.
func New(board Board, catalog *resource.Catalog, domain uuid.UUID, log *zap.Logger) *API {
	a := &API{board: board, catalog: catalog, log: log}
	a.lifetime, a.end = context.WithCancel(context.Background())
	a.receivers = a.newDesk(resource.Receiver, receiverForm, receivers{board})
	a.senders = a.newDesk(resource.Sender, senderForm, &senders{board: board, catalog: catalog, domain: domain})
	return a
}

func (a *API) newDesk(kind resource.Kind, form form, side side) *desk {
	return &desk{API: a, side: side, form: form, kind: kind, entries: map[string]*entry{}}
}

// Activations counts those that were carried out, and those that were accepted and then failed.
func (a *API) Activations() (done, failed uint64) { return a.activations.Load(), a.failures.Load() }

// Close drops the activations that are scheduled.
func (a *API) Close() {
	a.starting.Lock()
	a.end()
	a.starting.Unlock()
	a.waits.Wait()
}

// background runs a function that Close waits for. It returns false after Close.
func (a *API) background(work func()) bool {
	a.starting.Lock()
	defer a.starting.Unlock()
	if a.lifetime.Err() != nil {
		return false
	}
	a.waits.Go(work)
	return true
}

// record counts the activations of a take. The switchboard logs those that succeed.
func (a *API) record(by string, done, failed int, err error) {
	a.activations.Add(uint64(done))
	a.failures.Add(uint64(failed))
	if err != nil {
		a.log.Error("an activation failed", zap.String("by", by), zap.String("cause", textfile.Printable(err.Error())))
	}
}
