package registration

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/status"
)

// holdings is what a registry has been sent.
type holdings map[uuid.UUID]holding

// childrenFirst gives all but the node, in the order in which they are deleted.
func (h holdings) childrenFirst(yield func(uuid.UUID, resource.Kind) bool) {
	for _, kind := range []resource.Kind{resource.Receiver, resource.Sender, resource.Flow, resource.Source, resource.Device} {
		for id, held := range h {
			if held.kind == kind && !yield(id, kind) {
				return
			}
		}
	}
}

type holding struct {
	kind    resource.Kind
	version tai.Time
	// refusal is why the registry answered 400. That version is not sent to it again.
	refusal string
}

// nodeRefused ends a session, since nothing can be registered without the node.
type nodeRefused string

func (r nodeRefused) Error() string { return string(r) }

// session is a stay with one registry.
type session struct {
	*Agent
	client *client
	held   holdings
	// answered is true once the registry has, and registered is when it first held everything.
	answered   bool
	registered time.Time
	nextBeat   time.Time
}

// run returns when the registry fails or ctx ends.
func (s *session) run(ctx context.Context) error {
	for {
		resources, changed := s.Resources()
		if err := s.update(ctx, resources); err != nil {
			return err
		}
		if len(s.held) == 0 {
			continue
		}
		s.reportHoldings(resources)
		select {
		case <-changed:
		case <-time.After(time.Until(s.nextBeat)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// update brings the registry up to date, and keeps up the heartbeat meanwhile.
// It returns early, with nothing held, if the registry has forgotten the node.
func (s *session) update(ctx context.Context, resources []resource.Resource) error {
	node := resources[0]
	if len(s.held) == 0 {
		if err := s.introduce(ctx, node); err != nil {
			return err
		}
	}
	for _, r := range resources {
		if err := s.beatIfDue(ctx); err != nil || len(s.held) == 0 {
			return err
		}
		if s.held[r.ID].version != r.Version {
			if err := s.send(ctx, r); err != nil {
				return err
			}
		}
		if refusal := s.held[node.ID].refusal; refusal != "" {
			return nodeRefused(refusal)
		}
	}
	return s.removeAllBut(ctx, resources)
}

// introduce registers the node afresh. What an earlier run left in the registry is deleted first.
func (s *session) introduce(ctx context.Context, node resource.Resource) error {
	answer, err := s.client.post(ctx, node)
	if err != nil {
		return err
	}
	s.answered = true
	// 400 can mean that the earlier run's clock was ahead, and 409 that it had another version of the API.
	if slices.Contains([]int{http.StatusOK, http.StatusBadRequest, http.StatusConflict}, answer.code) {
		removal, err := s.client.remove(ctx, node.Kind, node.ID)
		if err != nil {
			return err
		}
		if removal.ok() || answer.ok() {
			if answer, err = s.client.post(ctx, node); err != nil {
				return err
			}
		}
	}
	s.held = holdings{}
	s.nextBeat = time.Now().Add(s.Heartbeat)
	if answer.ok() {
		s.count(&s.progress.Registrations)
	}
	return s.note(node, answer)
}

func (s *session) send(ctx context.Context, r resource.Resource) error {
	// A request that gets no answer may still have been carried out.
	wasRefused := s.held[r.ID].refusal != ""
	s.held[r.ID] = holding{kind: r.Kind}
	answer, err := s.client.post(ctx, r)
	if err != nil {
		return err
	}
	if wasRefused && answer.ok() {
		s.forgetRefusals()
	}
	return s.note(r, answer)
}

// forgetRefusals gives another try to the resources that may have been refused for want of their parent.
func (s *session) forgetRefusals() {
	for id, held := range s.held {
		if held.refusal != "" {
			s.held[id] = holding{kind: held.kind}
		}
	}
}

func (s *session) note(r resource.Resource, answer reply) error {
	held := holding{kind: r.Kind, version: r.Version}
	switch {
	case answer.code == http.StatusBadRequest:
		held.refusal = fmt.Sprintf("the registry %s refused the %s %s with %s", s.client.url, r.Kind, r.ID, answer)
	case !answer.ok():
		return answer.unexpected()
	}
	s.held[r.ID] = held
	return nil
}

// removeAllBut deletes the resources that the node no longer has, children first.
func (s *session) removeAllBut(ctx context.Context, resources []resource.Resource) error {
	gone := maps.Clone(s.held)
	for _, r := range resources {
		delete(gone, r.ID)
	}
	for id, kind := range gone.childrenFirst {
		if err := s.beatIfDue(ctx); err != nil || len(s.held) == 0 {
			return err
		}
		s.held[id] = holding{kind: kind}
		answer, err := s.client.remove(ctx, kind, id)
		if err != nil {
			return err
		}
		if !answer.ok() && answer.code != http.StatusNotFound {
			return answer.unexpected()
		}
		delete(s.held, id)
	}
	return nil
}

// beatIfDue sends a heartbeat. One is due at the start of a session.
func (s *session) beatIfDue(ctx context.Context) error {
	if time.Now().Before(s.nextBeat) {
		return nil
	}
	s.nextBeat = time.Now().Add(s.Heartbeat)
	answer, err := s.client.heartbeat(ctx, s.Node)
	if err != nil {
		return err
	}
	s.answered = true
	switch {
	case answer.ok():
	case answer.code != http.StatusNotFound && answer.code != http.StatusConflict:
		return answer.unexpected()
	case s.held[s.Node].refusal == "":
		s.held = nil
	}
	return nil
}

func (s *session) reportHoldings(resources []resource.Resource) {
	if s.registered.IsZero() {
		s.registered = time.Now()
	}
	for _, r := range resources {
		if refusal := s.held[r.ID].refusal; refusal != "" {
			s.report(status.NMOSRefused, s.client.url, refusal)
			return
		}
	}
	s.report(status.NMOSRegistered, s.client.url, "")
}

// leave deletes the resources, and the node last. What is left, the registry deletes with the node or lets expire.
func (s *session) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	s.removeChildren(ctx)
	_, _ = s.client.remove(ctx, resource.Node, s.Node)
}

// removeChildren gives up while there is still time to delete the node.
func (s *session) removeChildren(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout/2)
	defer cancel()
	for id, kind := range s.held.childrenFirst {
		if _, err := s.client.remove(ctx, kind, id); err != nil {
			return
		}
	}
}
