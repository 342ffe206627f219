package web

import (
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Handler returns the body of a reply, or a Reply, or why the request is refused.
type Handler func(*http.Request) (any, error)

// Methods has the handlers of one path.
type Methods map[string]Handler

// Routes finds the handler of a request. Unlike http.ServeMux it never redirects, since many clients
// do not repeat a write. Its zero value is ready for use.
type Routes struct {
	mux http.ServeMux
}

// Add serves a pattern of http.ServeMux, with and without a trailing slash.
func (r *Routes) Add(pattern string, methods Methods) {
	r.mux.Handle(pattern, methods)
}

// Get serves a path that can only be read.
func (r *Routes) Get(pattern string, handler Handler) {
	r.Add(pattern, Methods{http.MethodGet: handler})
}

// List serves a path whose body names its children.
func (r *Routes) List(pattern string, children ...string) {
	r.Get(pattern, func(*http.Request) (any, error) { return children, nil })
}

func (r *Routes) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	request = request.WithContext(request.Context())
	request.URL = &url.URL{Path: path.Clean("/" + request.URL.Path)}
	if _, pattern := r.mux.Handler(request); pattern == "" {
		send(out, &Error{Code: http.StatusNotFound, Message: "there is no such path: /x-nmos/ lists the APIs"})
		return
	}
	r.mux.ServeHTTP(out, request)
}

func (m Methods) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	method := request.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	switch handler := m[method]; {
	case method == http.MethodOptions:
		out.Header().Set("Allow", m.String())
		out.Header().Set("Access-Control-Allow-Methods", "GET, HEAD, OPTIONS, PATCH, POST, PUT")
		out.Header().Set("Access-Control-Allow-Headers", "Content-Type, Accept, Authorization, Cache-Control")
		out.Header().Set("Access-Control-Max-Age", "3600")
	case handler == nil:
		out.Header().Set("Allow", m.String())
		send(out, &Error{Code: http.StatusMethodNotAllowed, Message: "this path takes only " + m.String()})
	default:
		body, err := handler(request)
		if err != nil {
			body = AsError(err)
		}
		send(out, body)
	}
}

// String lists the methods as the Allow header does.
func (m Methods) String() string {
	names := append(slices.Sorted(maps.Keys(m)), http.MethodOptions)
	if m[http.MethodGet] != nil {
		names = append(names, http.MethodHead)
	}
	return strings.Join(names, ", ")
}
