package daemon

import (
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/status"
)

// replicator sends the flows that have a replicate list to their targets.
type replicator struct{}

func newReplicator(*zap.Logger) *replicator { return &replicator{} }

// check refuses a config before any of it is applied.
func (*replicator) check(*config.Config) error { return nil }

// apply follows a config whose flows the host has admitted. It returns the flows whose targets changed.
func (*replicator) apply(*config.Config) (changed []string) { return nil }

// annotate adds each flow's replication to a status. It may run beside apply.
func (*replicator) annotate(*status.Document) {}

func (*replicator) close() error { return nil }
