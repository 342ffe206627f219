package daemon

import (
	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest"
)

// replicatingHost has the replicator follow each config that the host takes, also one that a take has made.
type replicatingHost struct {
	*ingest.Host
	replicator *replicator
}

func (h replicatingHost) Start(c *config.Config) error {
	if err := h.replicator.check(c); err != nil {
		return err
	}
	if err := h.Host.Start(c); err != nil {
		return err
	}
	h.replicator.apply(c)
	return nil
}

func (h replicatingHost) Apply(c *config.Config) (ingest.Changes, error) {
	if err := h.replicator.check(c); err != nil {
		return ingest.Changes{}, err
	}
	changes, err := h.Host.Apply(c)
	if err == nil {
		changes.AlsoChanged(h.replicator.apply(c))
	}
	return changes, err
}
