// Package switchboard is the one place through which flows are switched, by a command or by IS-05.
// It stores each connection, and lays the stored ones over the config at a start and at a reload.
package switchboard

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest"
)

var errClosed = errors.New("ingestd is stopping")

// Host is what the board needs of an ingest.Host.
type Host interface {
	Start(c *config.Config) error
	Apply(c *config.Config) (ingest.Changes, error)
	CheckTake(switches []ingest.Switch) []error
	Take(ctx context.Context, switches []ingest.Switch, at int64) []ingest.Outcome
	SetWriting(flow string, writing bool) error
	HasFailed(flow string) bool
	Ports() []ingest.PortAddress
}

// Board switches the flows of one host. Start and Reload are called one at a time, and all else at any time.
type Board struct {
	host  Host
	ports []ingest.PortAddress
	log   *zap.Logger
	// life ends with Close, which waits for the work in hand.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	// The locks are taken in this order.
	// turns has a lock for each flow. It is held through a take of that flow, and through a reload that changes it.
	turns turns
	// applying is held while the host is given a config, which can take seconds.
	applying sync.Mutex
	// storing guards the store, and is held while the disk is waited for.
	storing      sync.Mutex
	store        *store
	savedEdition uint64

	// mutex is held briefly. The state and the lines are replaced, and never changed.
	mutex    sync.Mutex
	state    state
	site     *site
	lines    []*line
	offered  []*line // to the host, at the last start or reload
	revision uint64
	changed  chan struct{}
	// unusable is why the stored state was not read, and unsaved why the present one is not stored.
	unusable, unsaved error
}

// Open reads the stored state of a config's daemon. It makes no file.
// If the state cannot be read, the error says why, and the board works without it.
func Open(c *config.Config, host Host, log *zap.Logger) (*Board, error) {
	b := &Board{host: host, ports: host.Ports(), log: log, store: newStore(c), changed: make(chan struct{})}
	b.life, b.end = context.WithCancel(context.Background())
	var err error
	b.state, err = b.store.load()
	if errors.Is(err, ErrForeign) {
		log.Warn("no flow can be switched, because " + err.Error())
		return b, nil
	}
	b.unusable = err
	return b, err
}

// Close cancels the takes that wait for their time, lets the others finish, and gives up the state directory.
func (b *Board) Close() error {
	b.mutex.Lock()
	b.end()
	b.mutex.Unlock()
	b.work.Wait()
	b.Maintain()
	b.storing.Lock()
	defer b.storing.Unlock()
	return b.store.close()
}

// begin starts a piece of work that Close must wait for. Its context also ends with the board.
func (b *Board) begin(parent context.Context) (ctx context.Context, done func(), err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.life.Err() != nil {
		return nil, nil, errClosed
	}
	b.work.Add(1)
	ctx, cancel := context.WithCancel(parent)
	detach := context.AfterFunc(b.life, cancel)
	return ctx, func() {
		detach()
		cancel()
		b.work.Done()
	}, nil
}

// Receivers lists the flows, in the config's order. It never waits for a take or a reload.
func (b *Board) Receivers() []Receiver {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	receivers := make([]Receiver, len(b.lines))
	for i, l := range b.lines {
		receivers[i] = l.receiver()
	}
	return receivers
}

// Changed returns a channel that is closed at the next change of Receivers. Call it before Receivers.
func (b *Board) Changed() <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.changed
}

// Restores reports whether the last config that the host was given has a stored connection in place of a flow's source.
func (b *Board) Restores(flow string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	l := lineNamed(b.offered, flow)
	return l != nil && l.inForce().Connection != nil
}

// NodeID returns the host's random id, which is made and stored at the first call.
func (b *Board) NodeID() (uuid.UUID, error) {
	b.storing.Lock()
	defer b.storing.Unlock()
	next := b.snapshot()
	if next.NodeID != uuid.Nil {
		return next.NodeID, nil
	}
	next.NodeID = uuid.New()
	if err := b.store.save(next); err != nil {
		return uuid.Nil, err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.state.NodeID = next.NodeID
	b.unusable = nil
	return next.NodeID, nil
}

func (b *Board) snapshot() state {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.state
}

// present returns the config and the flows as they are now.
func (b *Board) present() (*site, []*line) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.site, b.lines
}

// replace puts lines in the place of those with their names.
func (b *Board) replace(next ...*line) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	lines := slices.Clone(b.lines)
	for i, old := range lines {
		if l := lineNamed(next, old.name()); l != nil {
			lines[i] = b.revise(l)
		}
	}
	b.show(lines)
}

// revise returns a line with the next revision. The caller holds the mutex.
func (b *Board) revise(l *line) *line {
	b.revision++
	revised := *l
	revised.revision = b.revision
	return &revised
}

// show makes some lines the board's. The caller holds the mutex.
func (b *Board) show(lines []*line) {
	b.lines = lines
	close(b.changed)
	b.changed = make(chan struct{})
}
