package connection

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
)

// The parameters of an MXL sender (BCP-007-03).
const (
	domainID = "mxl_domain_id"
	flowID   = "mxl_flow_id"
)

var senderForm = form{
	peerKey:    "receiver_id",
	parameters: map[string]func(any) (any, error){domainID: readID, flowID: readID},
}

func readID(value any) (any, error) {
	text, _ := value.(string)
	if id, err := uuid.Parse(text); value != nil && value != auto && (err != nil || id.String() != text) {
		return nil, errors.New("must be a UUID in lower case, auto or null")
	}
	return value, nil
}

// senders is the side of the API that starts and stops the writing of the rings.
type senders struct {
	board   Board
	catalog *resource.Catalog
	domain  uuid.UUID
	// last has the settings of each flow's last activation. Only whether it is enabled outlives the daemon.
	last sync.Map
}

func (*senders) has(flow switchboard.Receiver) bool { return flow.Ring != nil }

func (s *senders) constraints(flow switchboard.Receiver) []constraints {
	return []constraints{{domainID: s.domain.String(), flowID: flow.Ring.ID.String()}}
}

func (s *senders) active(flow switchboard.Receiver) settings {
	stored, _ := s.last.Load(flow.Name)
	active, _ := stored.(settings)
	active.enabled = !flow.Ring.Stopped
	active.legs = []parameters{{domainID: s.domain.String(), flowID: flow.Ring.ID.String()}}
	return active
}

func (*senders) legsOf(switchboard.Receiver, string) ([]parameters, error) {
	return nil, errors.New("an MXL sender has no transport file")
}

func (*senders) check(change) error { return nil }

func (s *senders) activate(ctx context.Context, by string, due tai.Time, changes []change) (failed []change, err error) {
	// The wait is in steps, so that it follows the clock when that is set.
	for wait := due - tai.Now(); wait > 0; wait = due - tai.Now() {
		select {
		case <-time.After(min(time.Duration(wait), time.Second)):
		case <-ctx.Done():
			return changes, ctx.Err()
		}
	}
	for _, c := range changes {
		if refusal := s.board.SetWriting(by, c.flow.Name, c.enabled); refusal != nil {
			failed = append(failed, c)
			err = errors.Join(err, refusal)
			continue
		}
		c.activation.time = max(due, tai.Now())
		s.last.Store(c.flow.Name, c.settings)
		s.catalog.SenderActivated(c.flow.Name, c.peer)
	}
	return failed, err
}
