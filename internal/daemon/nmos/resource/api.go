package resource

import (
	"encoding/json"
	"net/http"

	"github.com/ingestd/ingestd/internal/daemon/nmos/web"
)

// Serve adds the Node API to some routes.
func (c *Catalog) Serve(routes *web.Routes) {
	const base = "/x-nmos/node/" + nodeVersion
	routes.List("/x-nmos/node", nodeVersion+"/")
	routes.List(base, "self/", "devices/", "sources/", "flows/", "senders/", "receivers/")
	routes.Get(base+"/self", func(*http.Request) (any, error) { return c.find(Node, c.Node.String()) })
	for _, kind := range kinds[1:] {
		list := base + "/" + string(kind) + "s"
		routes.Get(list, func(*http.Request) (any, error) { return c.list(kind), nil })
		routes.Get(list+"/{id}", func(request *http.Request) (any, error) { return c.find(kind, request.PathValue("id")) })
	}
	routes.Add(base+"/receivers/{id}/target", web.Methods{http.MethodPut: func(*http.Request) (any, error) {
		return nil, web.Errorf(http.StatusNotImplemented, "IS-04 has deprecated this way to connect: use IS-05, at /x-nmos/connection/")
	}})
}

func (c *Catalog) list(kind Kind) []json.RawMessage {
	bodies := []json.RawMessage{}
	all, _ := c.Resources()
	for _, resource := range all {
		if resource.Kind == kind {
			bodies = append(bodies, resource.Body)
		}
	}
	return bodies
}

func (c *Catalog) find(kind Kind, id string) (any, error) {
	all, _ := c.Resources()
	for _, resource := range all {
		if resource.Kind == kind && resource.ID.String() == id {
			return resource.Body, nil
		}
	}
	return nil, NotFound(kind)
}

// NotFound is the reply for an id that the node does not have.
func NotFound(kind Kind) error {
	return web.Errorf(http.StatusNotFound, "this node has no %s with that id", kind)
}
