package connection

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/web"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/usage"
)

const (
	maxSDPBytes   = 64 << 10
	maxPatchBytes = 128 << 10
	maxBulkBytes  = 2 << 20
	maxBulkItems  = 1024

	root = "/x-nmos/connection"
	// withoutMXL is the version that is older than MXL. It has no senders.
	withoutMXL = "v1.1"
)

// Serve adds the API to some routes.
func (a *API) Serve(routes *web.Routes) {
	var versions []string
	for _, version := range resource.ConnectionVersions {
		versions = append(versions, version+"/")
		base := root + "/" + version
		routes.List(base, "bulk/", "single/")
		routes.List(base+"/bulk", "senders/", "receivers/")
		routes.List(base+"/single", "senders/", "receivers/")
		view{desk: a.receivers}.serve(routes, base, resource.TransportRTP)
		view{desk: a.senders, hidden: version == withoutMXL}.serve(routes, base, resource.TransportMXL)
	}
	routes.List(root, versions...)
}

// view is the senders or the receivers in one version of the API.
type view struct {
	*desk
	hidden bool
}

func (v view) serve(routes *web.Routes, base, transport string) {
	plural := string(v.kind) + "s"
	routes.Add(base+"/bulk/"+plural, web.Methods{http.MethodPost: v.postBulk})
	routes.Get(base+"/single/"+plural, v.list)

	one := base + "/single/" + plural + "/{id}"
	children := []string{"constraints/", "staged/", "active/", "transporttype/"}
	if v.kind == resource.Sender {
		children = append(children, "transportfile/")
		routes.Get(one+"/transportfile", v.get(func(switchboard.Receiver) any {
			return &web.Error{Code: http.StatusNotFound, Message: "an MXL sender has no transport file: its ids are in /active"}
		}))
	}
	routes.Get(one, v.get(func(switchboard.Receiver) any { return children }))
	routes.Get(one+"/transporttype", v.get(func(switchboard.Receiver) any { return transport }))
	routes.Get(one+"/constraints", v.get(func(flow switchboard.Receiver) any { return v.renderConstraints(v.constraints(flow)) }))
	routes.Get(one+"/active", v.get(func(flow switchboard.Receiver) any { return v.render(v.active(flow)) }))
	routes.Add(one+"/staged", web.Methods{
		http.MethodPatch: v.patchStaged,
		http.MethodGet: v.get(func(flow switchboard.Receiver) any {
			staged, _ := v.staged(flow)
			return v.render(staged)
		}),
	})
}

func (v view) list(*http.Request) (any, error) {
	ids := []string{}
	if !v.hidden {
		for _, flow := range v.flows() {
			ids = append(ids, v.id(flow)+"/")
		}
	}
	return ids, nil
}

func (v view) get(show func(switchboard.Receiver) any) web.Handler {
	return func(request *http.Request) (any, error) {
		for _, flow := range v.flows() {
			if v.id(flow) != request.PathValue("id") {
				continue
			}
			if v.hidden {
				return nil, errOldVersion()
			}
			return show(flow), nil
		}
		return nil, resource.NotFound(v.kind)
	}
}

func errOldVersion() error {
	return web.Errorf(http.StatusConflict, "an MXL sender needs IS-05 v1.2: use %s/v1.2/", root)
}

func (v view) patchStaged(request *http.Request) (any, error) {
	body, err := readJSON(request, maxPatchBytes)
	if err != nil {
		return nil, err
	}
	o := &order{id: request.PathValue("id"), body: body}
	v.carryOut(request, []*order{o})
	if o.err != nil {
		return nil, o.err
	}
	return web.Reply{Code: o.code(), Body: v.render(o.change.settings)}, nil
}

func (v view) postBulk(request *http.Request) (any, error) {
	body, err := readJSON(request, maxBulkBytes)
	if err != nil {
		return nil, err
	}
	orders, err := readBulk(body)
	if err != nil {
		return nil, usage.Wrong(err)
	}
	v.carryOut(request, orders)
	outcomes := []map[string]any{}
	for _, o := range orders {
		outcome := map[string]any{"id": o.id, "code": o.code()}
		if o.err != nil {
			refusal := web.AsError(o.err)
			outcome = map[string]any{"id": o.id, "code": refusal.Code, "error": refusal.Message, "debug": nil}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func (v view) carryOut(request *http.Request, orders []*order) {
	if !v.hidden {
		v.apply("IS-05 from "+request.RemoteAddr, orders)
		return
	}
	names := v.names()
	for _, o := range orders {
		o.err = resource.NotFound(v.kind)
		if _, known := names[o.id]; known {
			o.err = errOldVersion()
		}
	}
}

func readJSON(request *http.Request, limit int64) (any, error) {
	body, err := web.Body(request, limit)
	if err != nil {
		return nil, err
	}
	value, err := decode(body)
	return value, usage.Wrong(err)
}

func readBulk(value any) ([]*order, error) {
	items, ok := value.([]any)
	if !ok {
		return nil, errors.New("a bulk request must be an array of objects with id and params")
	}
	if len(items) > maxBulkItems {
		return nil, web.Errorf(http.StatusRequestEntityTooLarge, "the request has %d items, and the limit is %d", len(items), maxBulkItems)
	}
	var orders []*order
	for i, item := range items {
		what := fmt.Sprintf("item %d", i+1)
		object, err := fields(item, what, "id", "params")
		if err != nil {
			return nil, err
		}
		id, _ := object["id"].(string)
		if !idPattern.MatchString(id) || object["params"] == nil {
			return nil, fmt.Errorf("%s needs params, and an id that is a UUID in lower case", what)
		}
		orders = append(orders, &order{id: id, body: object["params"]})
	}
	return orders, nil
}
