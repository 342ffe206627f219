// Package resource describes the host as an IS-04 node, and serves the Node API.
package resource

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
)

// Kind is a type of resource, as a registry spells it.
type Kind string

// The kinds.
const (
	Node     Kind = "node"
	Device   Kind = "device"
	Source   Kind = "source"
	Flow     Kind = "flow"
	Sender   Kind = "sender"
	Receiver Kind = "receiver"
)

// kinds has each parent before its children, which is the order that a registry needs.
var kinds = []Kind{Node, Device, Source, Flow, Sender, Receiver}

// Resource is one version of a resource.
type Resource struct {
	Kind    Kind
	ID      uuid.UUID
	Version tai.Time
	Body    json.RawMessage
}

// Identity is what the node says of itself.
type Identity struct {
	Node  uuid.UUID
	Label string
	// Scheme, Host and Port say where controllers reach the APIs.
	Scheme string
	Host   string
	Port   int
}

// ID is the id of one of a flow's resources. It differs from host to host, which the ring's id does not.
func (i Identity) ID(kind Kind, flow string) uuid.UUID {
	return uuid.NewSHA1(i.Node, []byte(string(kind)+"\n"+flow))
}

// Flows is the part of the switchboard that a catalog describes.
type Flows interface {
	Receivers() []switchboard.Receiver
	Changed() <-chan struct{}
}

// Catalog has the resources of a node. A resource gets a new version when it changes or is activated.
type Catalog struct {
	Identity
	flows Flows

	lock sync.Mutex
	// senders has the last activation of each flow's sender.
	senders map[string]senderActivation
	// described has what each flow's resources were made from.
	described map[string]description
	names     []string
	clock     clock
	current   []Resource
	entries   map[uuid.UUID]entry
	last      tai.Time
	changed   chan struct{}
}

type senderActivation struct {
	count      uint64
	receiverID string
}

type description struct {
	receiver switchboard.Receiver
	sender   senderActivation
	made     []Resource
}

// entry is a resource, and what decides whether it needs a new version.
type entry struct {
	Resource
	unversioned []byte
	revision    uint64
	// The capabilities of a receiver have a version of their own.
	caps        []byte
	capsVersion tai.Time
}

// NewCatalog describes some flows.
func NewCatalog(identity Identity, flows Flows) *Catalog {
	return &Catalog{
		Identity: identity,
		flows:    flows,
		senders:  map[string]senderActivation{},
		entries:  map[uuid.UUID]entry{},
		changed:  make(chan struct{}),
	}
}

// Follow signals the flows' changes to those who wait for Resources, until ctx ends.
func (c *Catalog) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		changed := c.flows.Changed()
		c.Resources()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Resources returns all resources as they are now, parents first, and a channel that is closed when they have changed.
func (c *Catalog) Resources() ([]Resource, <-chan struct{}) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.refresh()
	return c.current, c.changed
}

// SenderActivated notes an IS-05 activation of a flow's sender.
func (c *Catalog) SenderActivated(flow, receiverID string) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.senders[flow] = senderActivation{c.senders[flow].count + 1, receiverID}
	c.refresh()
}

func (c *Catalog) refresh() {
	receivers := c.flows.Receivers()
	if c.current != nil && slices.EqualFunc(receivers, c.names, c.isDescribed) {
		return
	}
	described := map[string]description{}
	c.names = nil
	var children []Resource
	for _, receiver := range receivers {
		flow := c.described[receiver.Name]
		if !c.isDescribed(receiver, receiver.Name) {
			flow = c.describe(receiver)
		}
		described[receiver.Name] = flow
		c.names = append(c.names, receiver.Name)
		children = append(children, flow.made...)
	}
	c.described = described
	c.publish(append(children,
		c.stamp(Node, c.Node, c.node(receivers, c.clock), 0),
		c.stamp(Device, c.deviceID(), c.device(children), 0)))
}

func (c *Catalog) isDescribed(receiver switchboard.Receiver, name string) bool {
	old := c.described[name]
	return old.sender == c.senders[name] && reflect.DeepEqual(old.receiver, receiver)
}

func (c *Catalog) describe(r switchboard.Receiver) description {
	sender := c.senders[r.Name]
	made := []Resource{c.stamp(Receiver, c.ID(Receiver, r.Name), c.receiver(r), r.Revision)}
	if r.Ring != nil {
		flow := c.flow(r)
		made = append(made,
			c.stamp(Source, c.ID(Source, r.Name), c.source(r, flow), 0),
			c.stamp(Flow, c.ID(Flow, r.Name), flow, 0),
			c.stamp(Sender, c.ID(Sender, r.Name), c.sender(r, sender.receiverID), sender.count))
	}
	return description{r, sender, made}
}

// stamp gives a body its id and version. The version stays if the body and the revision have.
func (c *Catalog) stamp(kind Kind, id uuid.UUID, body object, revision uint64) Resource {
	body["id"] = id
	e := c.entries[id]
	unversioned := encode(body)
	if bytes.Equal(unversioned, e.unversioned) && revision == e.revision {
		return e.Resource
	}
	// A registry refuses a version that goes back, as the clock can.
	c.last = max(c.last+1, tai.Now())
	body["version"] = c.last.String()
	if kind == Receiver {
		caps := body["caps"].(object)
		if text := encode(caps); !bytes.Equal(text, e.caps) {
			e.caps = text
			e.capsVersion = c.last
		}
		caps["version"] = e.capsVersion.String()
	}
	e.Resource = Resource{kind, id, c.last, encode(body)}
	e.unversioned = unversioned
	e.revision = revision
	c.entries[id] = e
	return e.Resource
}

func (c *Catalog) publish(all []Resource) {
	slices.SortStableFunc(all, func(a, b Resource) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	kept := make(map[uuid.UUID]entry, len(all))
	for _, resource := range all {
		kept[resource.ID] = c.entries[resource.ID]
	}
	c.entries = kept
	c.current = all
	close(c.changed)
	c.changed = make(chan struct{})
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // strings and numbers always encode
	return text
}
