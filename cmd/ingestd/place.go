package main

import (
	"fmt"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/tools/inventory"
)

// place is where a command looks for flows: in --domain, or else in the daemon's.
type place struct {
	domain     string
	runtimeDir *string
}

func addPlace(command *cobra.Command) *place {
	p := &place{runtimeDir: addRuntimeDir(command)}
	addDomain(command, &p.domain, false, "the MXL domain that holds the flow (default: the running daemon's)")
	return p
}

// open also returns the daemon's flows, if it asked the daemon.
func (p *place) open() (*grainpool.Domain, []status.Flow, error) {
	if p.domain != "" {
		domain, err := grainpool.OpenDomain(p.domain)
		return domain, nil, err
	}
	document, err := status.Read(*p.runtimeDir)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; with no daemon, give --domain", err)
	}
	domain, err := grainpool.OpenDomain(document.Domain)
	return domain, document.Flows, err
}

// find prefers the daemon's flow to any other of that name.
func (p *place) find(nameOrID string) (*grainpool.Domain, uuid.UUID, error) {
	domain, running, err := p.open()
	if err != nil {
		return nil, uuid.Nil, err
	}
	if f, found := flowNamed(running, nameOrID); found {
		if f.Ring.Bytes == 0 {
			return nil, uuid.Nil, fmt.Errorf("the flow %q is %s, and has no ring to read: \"ingestd status\" says more", f.Name, f.State)
		}
		nameOrID = f.ID
	}
	id, err := inventory.Find(domain, nameOrID)
	return domain, id, err
}

// complete offers the flows' names to the shell.
func (p *place) complete(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if domain, _, err := p.open(); err == nil {
		flows, _ := domain.Flows() // a shell has no place for an error
		for _, flow := range flows {
			if flow.Label == textfile.Printable(flow.Label) {
				names = append(names, flow.Label)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
