// Package inventory lists, finds and removes the flows of a domain, with no daemon.
package inventory

import (
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
)

// describe refuses a definition that is not of its folder.
func describe(domain *grainpool.Domain, id uuid.UUID) (grainpool.Description, error) {
	flow, err := domain.Describe(id)
	if err == nil && flow.ID != id {
		return grainpool.Description{}, fmt.Errorf("%s defines another id, %s", domain.FlowDir(id), flow.ID)
	}
	return flow, err
}

// Find returns the flow in a domain that has a name or an id. A name is only ever compared, and is no path.
func Find(domain *grainpool.Domain, nameOrID string) (uuid.UUID, error) {
	ids, err := domain.IDs()
	if err != nil {
		return uuid.Nil, err
	}
	wanted, notAnID := uuid.Parse(nameOrID)
	var names []string
	var matches []uuid.UUID
	var unreadable []error
	for _, id := range ids {
		flow, err := describe(domain, id)
		isWanted := notAnID == nil && id == wanted
		switch {
		case isWanted && err != nil:
			return uuid.Nil, fmt.Errorf("the flow %s is there, but cannot be read: %w", id, err)
		case isWanted:
			return id, nil
		case err != nil:
			unreadable = append(unreadable, err)
		case flow.Label == nameOrID:
			matches = append(matches, id)
		default:
			names = append(names, flow.Label)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return uuid.Nil, fmt.Errorf("several flows have the name %q: give one of the ids %s", nameOrID, strings.Trim(fmt.Sprint(matches), "[]"))
	case len(unreadable) > 0 && notAnID != nil:
		return uuid.Nil, fmt.Errorf("%q may be among the %d flow(s) in %s that cannot be read: %w; the others are %q",
			nameOrID, len(unreadable), domain.Dir(), unreadable[0], names)
	case len(ids) == 0:
		return uuid.Nil, fmt.Errorf("there is no flow %q, nor any other, in %s: check --domain", nameOrID, domain.Dir())
	}
	return uuid.Nil, fmt.Errorf("there is no flow %q in %s: it holds %q", nameOrID, domain.Dir(), names)
}
