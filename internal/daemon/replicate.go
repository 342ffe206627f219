package daemon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

// replicator sends the flows that have a replicate list to their targets.
type replicator struct {
	log    *zap.Logger
	domain *grainpool.Domain
	// listing guards the map alone, so that a status never waits for a target to stop.
	listing sync.Mutex
	senders map[uuid.UUID]*replicate.Sender
}

func newReplicator(log *zap.Logger) *replicator { return &replicator{log: log} }

// check refuses a config before any of it is applied. A target that is not there is no reason to.
func (r *replicator) check(c *config.Config) (err error) {
	checked := map[string]bool{}
	for _, flow := range c.Flows {
		if err := replicate.CheckDistinct(flow.Replicate); err != nil {
			return usage.Wrong(fmt.Errorf("flow %q: %w", flow.Name, err))
		}
		for _, replica := range flow.Replicate {
			if !checked[replica.Provider] {
				if err := libfabric.Check(replica.Provider); err != nil {
					return fmt.Errorf("flow %q: %w", flow.Name, err)
				}
				checked[replica.Provider] = true
			}
		}
	}
	if len(checked) > 0 && len(r.senders) == 0 {
		r.domain, err = grainpool.OpenDomain(c.Domain)
	}
	return err
}

// apply follows a config whose flows the host has admitted. It returns the flows whose targets changed.
func (r *replicator) apply(c *config.Config) (changed []string) {
	old, senders := maps.Clone(r.senders), map[uuid.UUID]*replicate.Sender{}
	for _, flow := range c.Flows {
		id := flow.FlowID()
		sender := old[id]
		if len(flow.Replicate) == 0 {
			if sender != nil {
				changed = append(changed, flow.Name)
			}
			continue
		}
		if sender == nil {
			// The journal logs each target's trouble, as the flow's alarm.
			sender = replicate.NewSender(r.domain, id, zap.NewNop())
		}
		if sender.SetTargets(flow.Replicate) {
			changed = append(changed, flow.Name)
		}
		senders[id] = sender
		delete(old, id)
	}
	r.listing.Lock()
	r.senders = senders
	r.listing.Unlock()
	if err := closeSenders(old); err != nil {
		r.log.Warn("replication did not stop cleanly", zap.Error(err))
	}
	return changed
}

// annotate adds each flow's replication to a status. It may run beside apply.
func (r *replicator) annotate(document *status.Document) {
	r.listing.Lock()
	defer r.listing.Unlock()
	for i := range document.Flows {
		flow := &document.Flows[i]
		if id, err := uuid.Parse(flow.ID); err == nil && r.senders[id] != nil {
			var alarms []status.Alarm
			if flow.Replication, alarms = r.senders[id].Status(); len(alarms) > 0 {
				flow.Alarms = slices.Concat(flow.Alarms, alarms)
			}
		}
	}
}

func (r *replicator) close() error { return closeSenders(r.senders) }

// closeSenders closes them side by side, since each may take a moment to notice.
func closeSenders(senders map[uuid.UUID]*replicate.Sender) (err error) {
	results := make(chan error)
	for _, sender := range senders {
		go func() { results <- sender.Close() }()
	}
	for range senders {
		err = errors.Join(err, <-results)
	}
	return err
}
