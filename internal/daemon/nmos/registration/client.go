package registration

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/daemon/nmos/discovery"
	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
)

const (
	// requestTimeout leaves time to reach another registry before the node expires, 12 s after its last heartbeat.
	requestTimeout = 3 * time.Second
	maxReplyBytes  = 64 << 10
	maxReasonRunes = 300
)

// client talks to one registry. It uses no proxy and follows no redirect.
type client struct {
	url       string
	transport *http.Transport
}

// reply is a registry's answer.
type reply struct {
	code int
	body []byte
}

func newClient(registry discovery.Registry, secure *tls.Config) *client {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if _, port, err := net.SplitHostPort(address); err == nil && registry.Address.IsValid() {
			address = net.JoinHostPort(registry.Address.String(), port)
		}
		dialer := net.Dialer{Timeout: requestTimeout}
		return dialer.DialContext(ctx, network, address)
	}
	return &client{registry.URL, &http.Transport{
		DialContext:            dial,
		TLSClientConfig:        secure,
		TLSHandshakeTimeout:    requestTimeout,
		MaxResponseHeaderBytes: maxReplyBytes,
		// Many servers close a connection after 5 s, which is just when the next heartbeat would use it.
		IdleConnTimeout: time.Second,
	}}
}

func (c *client) close() { c.transport.CloseIdleConnections() }

func (c *client) post(ctx context.Context, r resource.Resource) (reply, error) {
	body, err := json.Marshal(map[string]any{"type": r.Kind, "data": r.Body})
	if err != nil {
		return reply{}, err
	}
	return c.do(ctx, http.MethodPost, "resource", body)
}

func (c *client) remove(ctx context.Context, kind resource.Kind, id uuid.UUID) (reply, error) {
	return c.do(ctx, http.MethodDelete, fmt.Sprintf("resource/%ss/%s", kind, id), nil)
}

func (c *client) heartbeat(ctx context.Context, node uuid.UUID) (reply, error) {
	return c.do(ctx, http.MethodPost, "health/nodes/"+node.String(), nil)
}

// do fails if the registry does not answer, or has a fault of its own.
func (c *client) do(ctx context.Context, method, path string, body []byte) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	location := c.url + "/x-nmos/registration/" + discovery.APIVersion + "/" + path
	request, err := http.NewRequestWithContext(ctx, method, location, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return reply{}, silence(err)
	}
	defer response.Body.Close()
	answer := reply{code: response.StatusCode}
	if answer.body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return reply{}, silence(err)
	}
	if answer.code >= http.StatusInternalServerError {
		return reply{}, answer.unexpected()
	}
	return answer, nil
}

// silence leaves out the addresses of the socket, whose port would make each failure look new.
func silence(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %s", requestTimeout)
	}
	if socketErr, ok := errors.AsType[*net.OpError](err); ok {
		return socketErr.Err
	}
	return err
}

func (r reply) ok() bool { return r.code >= http.StatusOK && r.code < http.StatusMultipleChoices }

func (r reply) unexpected() error { return errors.New("it answers " + r.String()) }

// String has the code, and the start of the registry's own words in quotes.
func (r reply) String() string {
	var refusal struct{ Error, Debug string }
	_ = json.Unmarshal(r.body, &refusal) // a proxy's page has no such words
	reason := cmp.Or(refusal.Error, http.StatusText(r.code))
	if refusal.Debug != "" {
		reason += ": " + refusal.Debug
	}
	return fmt.Sprintf("%d %.*q", r.code, maxReasonRunes, reason)
}
