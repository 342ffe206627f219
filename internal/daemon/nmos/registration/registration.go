// Package registration keeps a node's resources in an IS-04 registry, and moves to another when that one fails.
package registration

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/daemon/nmos/discovery"
	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

const (
	// Heartbeat is IS-04's default interval.
	Heartbeat = 5 * time.Second
	// farewellTimeout is how long the end of the daemon waits for a registry.
	farewellTimeout = time.Second
	// maxRemembered bounds the registries whose holdings are kept.
	maxRemembered = 64
)

// Options say what to register, and where.
type Options struct {
	Node uuid.UUID
	// Resources is Catalog.Resources.
	Resources func() ([]resource.Resource, <-chan struct{})
	// Find lists the registries, the best first, or says why there is none.
	Find func(context.Context) ([]discovery.Registry, error)
	TLS  *tls.Config
	// Heartbeat also sets the pause after all registries have failed: from a fifth of it to twice it.
	Heartbeat time.Duration
	Log       *zap.Logger
}

// Progress is how the registration stands.
type Progress struct {
	// State, Registry, Error and the counts are those of status.NMOS.
	State, Registry, Error  string
	Registrations, Failures uint64
	// Since is when the node was last registered, or else when it started.
	Since time.Time
}

// Agent registers one node.
type Agent struct {
	Options
	// holdings has what each registry was last told, by its URL, and latest is that of the last one that answered.
	holdings map[string]holdings
	latest   holdings
	// logged has the states that the log has told of since the node was last registered.
	logged map[string]bool

	lock     sync.Mutex
	progress Progress
}

// New makes an agent, which does nothing until Run.
func New(options Options) *Agent {
	return &Agent{
		Options:  options,
		holdings: map[string]holdings{},
		logged:   map[string]bool{},
		progress: Progress{State: status.NMOSSearching, Since: time.Now()},
	}
}

// Progress never waits for a registry.
func (a *Agent) Progress() Progress {
	a.lock.Lock()
	defer a.lock.Unlock()
	return a.progress
}

// Run keeps the node registered until ctx ends, and then takes it out of the registry.
func (a *Agent) Run(ctx context.Context) {
	var pause time.Duration
	var lost string
	for ctx.Err() == nil {
		if served := a.round(ctx, lost); served != "" {
			lost = served
			pause = 0
			continue
		}
		pause = min(max(2*pause, a.Heartbeat/5), 2*a.Heartbeat)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// round looks for registries and stays with each until it fails. The one that was lost before comes last.
// It returns the last that served for a while, if any did.
func (a *Agent) round(ctx context.Context, lost string) (served string) {
	registries, err := a.Find(ctx)
	if ctx.Err() != nil {
		return ""
	}
	if err != nil {
		a.report(status.NMOSSearching, "", "no registry was found: "+err.Error())
		return ""
	}
	if i := slices.IndexFunc(registries, func(r discovery.Registry) bool { return r.URL == lost }); i >= 0 {
		registries = slices.Concat(registries[:i], registries[i+1:], registries[i:i+1])
	}
	for _, registry := range registries {
		settled, err := a.visit(ctx, registry)
		if ctx.Err() != nil {
			return ""
		}
		if settled {
			served = registry.URL
		}
		if refused, ok := errors.AsType[nodeRefused](err); ok {
			a.report(status.NMOSRefused, registry.URL, refused.Error())
			continue
		}
		a.count(&a.progress.Failures)
		a.report(status.NMOSSearching, "", fmt.Sprintf("the registry %s failed: %v", registry.URL, err))
	}
	return served
}

func (a *Agent) visit(ctx context.Context, registry discovery.Registry) (settled bool, err error) {
	s := &session{Agent: a, client: newClient(registry, a.TLS), held: a.holdings[registry.URL]}
	defer s.client.close()
	if s.held == nil {
		// The registries of a cluster share what they hold. One that does not will answer the heartbeat with 404.
		s.held = maps.Clone(a.latest)
	}
	err = s.run(ctx)
	if ctx.Err() != nil {
		s.leave()
	}
	if s.answered {
		if len(a.holdings) >= maxRemembered {
			clear(a.holdings)
		}
		a.holdings[registry.URL] = s.held
		if s.held[a.Node].refusal == "" {
			a.latest = s.held
		}
	} else if s.held[a.Node].refusal != "" {
		delete(a.holdings, registry.URL) // it may come back mended
	}
	return !s.registered.IsZero() && time.Since(s.registered) >= a.Heartbeat/2, err
}

func (a *Agent) count(counter *uint64) {
	a.lock.Lock()
	defer a.lock.Unlock()
	*counter++
}

// report sets the state. Of a run of failures, only the first is logged.
func (a *Agent) report(state, registry, problem string) {
	problem = textfile.Printable(problem)
	a.lock.Lock()
	was := a.progress.State
	if was == status.NMOSRegistered {
		a.progress.Since = time.Now()
	}
	a.progress.State = state
	a.progress.Registry = registry
	a.progress.Error = problem
	a.lock.Unlock()

	if state == status.NMOSRegistered {
		if was != state {
			clear(a.logged)
			a.Log.Info("the NMOS node is registered", zap.String("registry", registry))
		}
	} else if !a.logged[state] {
		a.logged[state] = true
		a.Log.Warn("the NMOS node is not registered in full; the flows go on", zap.String("cause", problem))
	}
}
