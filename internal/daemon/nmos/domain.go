package nmos

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
)

// domain is the MXL domain, with the id by which a controller tells applications where our flows are.
type domain struct {
	files *grainpool.Domain
	id    uuid.UUID
	label string
}

// openDomain adopts the domain's id. A new one comes from the node's, so that it is the same after a reboot has emptied tmpfs.
func openDomain(dir string, node resource.Identity) (domain, error) {
	files, err := grainpool.OpenDomain(dir)
	if err != nil {
		return domain{}, err
	}
	id, err := files.Identify(node.ID("domain", dir), node.Label)
	return domain{files, id, node.Label}, err
}

// keepNamed writes domain_def.json again if it is removed, as the host does with the rings.
func (d domain) keepNamed(ctx context.Context, interval time.Duration) {
	for {
		select {
		case <-time.After(interval):
			_, _ = d.files.Identify(d.id, d.label) // the host raises the alarm for a domain that cannot be written
		case <-ctx.Done():
			return
		}
	}
}
