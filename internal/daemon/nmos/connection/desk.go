package connection

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"sync"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/daemon/nmos/web"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/usage"
)

var errReloaded = errors.New("a reload has just changed this flow: send the request again")

// side is what differs between senders and receivers.
type side interface {
	has(switchboard.Receiver) bool
	constraints(switchboard.Receiver) []constraints
	active(switchboard.Receiver) settings
	// legsOf returns the parameters that an SDP fills in.
	legsOf(flow switchboard.Receiver, sdp string) ([]parameters, error)
	// check says why activate would refuse a change.
	check(change) error
	// activate waits for a time and carries out some changes. If ctx ends first, it changes nothing and returns ctx's error.
	// The error concerns only the changes that are returned with it: the others are on air.
	activate(ctx context.Context, by string, due tai.Time, changes []change) (failed []change, err error)
}

// desk has what is staged for all senders, or for all receivers.
type desk struct {
	*API
	side
	form
	kind resource.Kind

	lock sync.Mutex
	// entries has each flow that has had a PATCH, by its name.
	entries map[string]*entry
}

type entry struct {
	// turn is held by the one request that may change the entry. The desk's lock guards the rest.
	turn   chan struct{}
	staged settings
	// basis is what was active when staged was set. If something else has switched the flow since, staged follows.
	basis settings
	// pending is the scheduled activation that locks the entry.
	pending *schedule
}

// change is what a valid PATCH makes of one sender or receiver.
type change struct {
	settings
	flow  switchboard.Receiver
	entry *entry
}

func (d *desk) flows() []switchboard.Receiver {
	var flows []switchboard.Receiver
	for _, flow := range d.board.Receivers() {
		if d.has(flow) {
			flows = append(flows, flow)
		}
	}
	return flows
}

func (d *desk) id(flow switchboard.Receiver) string { return d.catalog.ID(d.kind, flow.Name).String() }

// names has the name of each flow by its id.
func (d *desk) names() map[string]string {
	names := map[string]string{}
	for _, flow := range d.flows() {
		names[d.id(flow)] = flow.Name
	}
	return names
}

func (d *desk) find(name string) (switchboard.Receiver, error) {
	for _, flow := range d.board.Receivers() {
		if flow.Name == name && d.has(flow) {
			return flow, nil
		}
	}
	return switchboard.Receiver{}, resource.NotFound(d.kind)
}

func (d *desk) entry(name string) *entry {
	d.lock.Lock()
	defer d.lock.Unlock()
	if d.entries[name] == nil {
		d.entries[name] = &entry{turn: make(chan struct{}, 1)}
	}
	return d.entries[name]
}

// staged returns a flow's staged settings, and the activation that they wait for.
func (d *desk) staged(flow switchboard.Receiver) (settings, *schedule) {
	active := d.active(flow)
	d.lock.Lock()
	defer d.lock.Unlock()
	if e := d.entries[flow.Name]; e != nil {
		waiting := e.pending != nil && len(e.staged.legs) == len(active.legs)
		if waiting || reflect.DeepEqual(e.basis, active) {
			return e.staged, e.pending
		}
		active.activation = activation{}
		return active, e.pending
	}
	active.activation = activation{}
	return active, nil
}

// stage stores a change, with the activation that it waits for, if any. It returns what is active.
func (d *desk) stage(c change, pending *schedule) (active settings) {
	if flow, err := d.find(c.flow.Name); err == nil {
		active = d.active(flow)
	}
	if pending == nil {
		c.activation = activation{}
	}
	d.lock.Lock()
	defer d.lock.Unlock()
	c.entry.staged = c.settings
	c.entry.basis = active
	c.entry.pending = pending
	return active
}

// prepare works out what a patch asks for, and changes nothing. The caller holds the entry's turn.
func (d *desk) prepare(name string, p patch, received tai.Time) (change, error) {
	flow, err := d.find(name)
	if err != nil {
		return change{}, err
	}
	old, pending := d.staged(flow)
	if pending != nil && !p.cancels() {
		return change{}, web.Errorf(http.StatusLocked, "an activation is scheduled for %s: cancel it first, with a mode of null", pending.due)
	}
	c := change{flow: flow, entry: d.entry(name)}
	if c.settings, err = d.patched(flow, old, p); err != nil {
		return change{}, err
	}
	if p.mode() == "" {
		return c, nil
	}
	c.activation = *p.activation
	switch p.mode() {
	case absolute:
		c.activation.time = max(p.time, received)
	case relative:
		c.activation.time = received + p.time
	}
	return c, d.check(c)
}

func (d *desk) patched(flow switchboard.Receiver, old settings, p patch) (settings, error) {
	var fromFile []parameters
	if p.sdp != nil && *p.sdp != "" {
		var err error
		fromFile, err = d.legsOf(flow, *p.sdp)
		if err != nil && !p.disconnects() {
			return old, err
		}
		if err != nil {
			p.sdp = nil
		}
	}
	merged, err := old.merge(p, fromFile)
	if err == nil {
		err = merged.checkChanges(old, d.constraints(flow))
	}
	return merged, usage.Wrong(err)
}
