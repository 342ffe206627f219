package connection

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/daemon/nmos/web"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// patience is how long a request waits for earlier ones, and for its take to begin.
const patience = 10 * time.Second

// order is one PATCH, or one item of a bulk request, and then its outcome.
type order struct {
	id   string
	body any

	patch  patch
	change change
	err    error
}

// code is the order's HTTP status if it has not failed.
func (o *order) code() int {
	if o.change.activation.scheduled() {
		return http.StatusAccepted
	}
	return http.StatusOK
}

// apply carries out the orders of one request. Those that activate at one time do so in one take.
func (d *desk) apply(by string, orders []*order) {
	received := tai.Now()
	// A client that goes away does not take back its request.
	ctx, cancel := context.WithTimeout(d.lifetime, patience)
	defer cancel()
	valid := d.read(orders)

	// Turns are taken in one order, so that two bulk requests cannot wait for each other.
	takes := map[tai.Time][]*order{}
	for _, name := range slices.Sorted(maps.Keys(valid)) {
		o := valid[name]
		e := d.entry(name)
		if o.err = d.awaitTurn(ctx, e); o.err != nil {
			continue
		}
		defer func() { <-e.turn }()
		if o.change, o.err = d.prepare(name, o.patch, received); o.err != nil {
			continue
		}
		if o.patch.mode() == "" {
			d.cancel(e)
			o.change.activation = activation{}
			d.stage(o.change, nil)
			continue
		}
		due := o.change.activation.time
		takes[due] = append(takes[due], o)
	}
	for due, group := range takes {
		if due != 0 {
			d.schedule(by, due, changesOf(group))
		}
	}
	if group := takes[0]; group != nil {
		d.takeNow(ctx, by, group)
		d.takeFirstData(ctx, by, valid)
	}
}

// takeFirstData tries again the data flows that were refused while they had no ring.
// They get their rate from their group's video, which may have had its own first source just now.
func (d *desk) takeFirstData(ctx context.Context, by string, orders map[string]*order) {
	var again []*order
	for name, o := range orders {
		if o.patch.mode() != immediate || !errors.As(o.err, new(*usage.Error)) {
			continue
		}
		if flow, err := d.find(name); err != nil || flow.Media != sdp.Data || flow.Ring != nil {
			continue
		}
		if o.change, o.err = d.prepare(name, o.patch, tai.Now()); o.err == nil {
			again = append(again, o)
		}
	}
	if again != nil {
		d.takeNow(ctx, by, again)
	}
}

// read parses the orders, and returns the valid ones by the name of their flow.
func (d *desk) read(orders []*order) map[string]*order {
	names := d.names()
	mentions := map[string]int{}
	for _, o := range orders {
		mentions[o.id]++
	}
	valid := map[string]*order{}
	for _, o := range orders {
		name, known := names[o.id]
		var err error
		o.patch, err = d.parse(o.body)
		switch {
		case !known:
			o.err = resource.NotFound(d.kind)
		case mentions[o.id] > 1:
			o.err = web.Errorf(http.StatusBadRequest, "the request names this %s more than once", d.kind)
		case err != nil:
			o.err = usage.Wrong(err)
		default:
			valid[name] = o
		}
	}
	return valid
}

// awaitTurn waits for earlier requests, and for a scheduled activation whose time has come.
func (d *desk) awaitTurn(ctx context.Context, e *entry) error {
	select {
	case e.turn <- struct{}{}:
	case <-ctx.Done():
		return errBusy()
	}
	if pending := d.pendingOf(e); pending != nil && pending.due <= tai.Now() {
		select {
		case <-pending.over:
		case <-ctx.Done():
			<-e.turn
			return errBusy()
		}
	}
	return nil
}

func errBusy() error {
	return web.Errorf(http.StatusServiceUnavailable, "the node was busy for %s, or is stopping, and nothing has changed: try again", patience)
}

// takeNow stages the changes only once they are on air, so that a take that fails leaves no trace.
func (d *desk) takeNow(ctx context.Context, by string, orders []*order) {
	failed, err := d.activate(ctx, by, 0, changesOf(orders))
	d.record(by, len(orders)-len(failed), len(failed), err)
	if err != nil && ctx.Err() != nil {
		err = errBusy()
	}
	for _, o := range orders {
		if slices.ContainsFunc(failed, func(c change) bool { return c.entry == o.change.entry }) {
			o.err = err
			continue
		}
		active := d.stage(o.change, nil)
		o.change.activation.time = cmp.Or(active.activation.time, tai.Now())
	}
}

func changesOf(orders []*order) []change {
	var changes []change
	for _, o := range orders {
		changes = append(changes, o.change)
	}
	return changes
}
