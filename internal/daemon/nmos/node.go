// Package nmos makes the daemon an NMOS node, which controllers find by IS-04 and switch by IS-05.
// It works only through the switchboard, so neither a request nor a registry can hold up the media.
package nmos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/nmos/connection"
	"github.com/ingestd/ingestd/internal/daemon/nmos/discovery"
	"github.com/ingestd/ingestd/internal/daemon/nmos/registration"
	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/web"
	"github.com/ingestd/ingestd/internal/status"
)

// graceBeats is how many heartbeats the node may go without a registry before that is an alarm.
const graceBeats = 6

// apiPath is the end of a registry's URL as a browser shows it. The client adds its own.
var apiPath = regexp.MustCompile(`\b/x-nmos(/registration(/v[\d.]+)?)?$`)

// Board is the switchboard.
type Board interface {
	connection.Board
	resource.Flows
}

// Node serves the NMOS APIs, and keeps itself registered.
type Node struct {
	config    config.NMOS
	listener  net.Listener
	security  security
	heartbeat time.Duration

	// What follows is set by Start.
	id          uuid.UUID
	server      *web.Server
	catalog     *resource.Catalog
	connections *connection.API
	// agent is nil if no registry is wanted.
	agent   *registration.Agent
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Listen loads the certificates and binds the address. Requests wait until Start.
func Listen(c *config.NMOS) (*Node, error) {
	security, err := loadSecurity(c.TLS)
	if err != nil {
		return nil, err
	}
	network := "tcp"
	if address, _ := netip.ParseAddrPort(c.Listen); address.Addr().Is4() {
		network = "tcp4" // or else 0.0.0.0 would mean every IPv6 address too
	}
	listener, err := net.Listen(network, c.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve NMOS on %s: %w; set nmos.listen to a free port on an address that Linux has on this host", c.Listen, errors.Unwrap(err))
	}
	return &Node{config: *c, listener: listener, security: security, heartbeat: registration.Heartbeat}, nil
}

// Start serves the APIs for a board's flows. It does not wait for a registry.
func (n *Node) Start(board Board, id uuid.UUID, domainDir string, log *zap.Logger) error {
	identity := n.identity(id)
	domain, err := openDomain(domainDir, identity)
	if err != nil {
		return err
	}
	catalog := resource.NewCatalog(identity, board)
	n.id = id
	n.catalog = catalog
	n.connections = connection.New(board, catalog, domain.id, log)

	routes := new(web.Routes)
	routes.List("/{$}", "x-nmos/")
	routes.List("/x-nmos", "connection/", "node/")
	catalog.Serve(routes)
	n.connections.Serve(routes)
	access := web.Access{Allow: n.config.Allow, Origins: n.config.Origins, Name: identity.Host}
	n.server = web.Serve(n.listener, n.security.server, access, routes, log)
	log.Info("the NMOS node is serving", zap.Stringer("address", n.listener.Addr()), zap.Stringer("id", id))

	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.running.Go(func() { domain.keepNamed(ctx, n.heartbeat) })
	if n.config.Discovery == "off" {
		return nil
	}
	n.agent = registration.New(registration.Options{
		Node:      id,
		Resources: catalog.Resources,
		Find:      n.findRegistries,
		TLS:       n.security.client,
		Heartbeat: n.heartbeat,
		Log:       log,
	})
	n.running.Go(func() { catalog.Follow(ctx) })
	n.running.Go(func() { n.agent.Run(ctx) })
	return nil
}

func (n *Node) address() netip.AddrPort { return n.listener.Addr().(*net.TCPAddr).AddrPort() }

func (n *Node) identity(id uuid.UUID) resource.Identity {
	hostname, _ := os.Hostname() // the label can do without
	return resource.Identity{
		Node:   id,
		Label:  cmp.Or(n.config.Label, hostname, "ingestd"),
		Scheme: n.security.scheme(),
		Host:   cmp.Or(n.config.Advertise, n.address().Addr().Unmap().String()),
		Port:   int(n.address().Port()),
	}
}

func (n *Node) findRegistries(ctx context.Context) ([]discovery.Registry, error) {
	unicast := discovery.Unicast{Scheme: n.security.scheme(), Domains: n.config.Search}
	multicast := discovery.Multicast{Scheme: n.security.scheme(), From: netip.IPv4Unspecified(), To: discovery.Group}
	if own := n.address().Addr().Unmap(); own.Is4() {
		multicast.From = own
	}
	switch n.config.Discovery {
	case "auto":
		return discovery.Either(ctx, unicast, multicast)
	case "dns":
		return unicast.Find(ctx)
	case "mdns":
		return multicast.Find(ctx)
	}
	var listed []discovery.Registry
	for _, url := range n.config.Registries {
		listed = append(listed, discovery.Registry{URL: apiPath.ReplaceAllString(url, "")})
	}
	return listed, nil
}

// Status describes a node that has started. It never waits.
func (n *Node) Status() *status.NMOS {
	s := &status.NMOS{ID: n.id.String(), State: status.NMOSOff}
	s.Activations, s.FailedActivations = n.connections.Activations()
	s.Forbidden, s.Limited = n.server.Refusals()
	if n.agent != nil {
		progress := n.agent.Progress()
		s.State = progress.State
		s.Registry = progress.Registry
		s.Error = progress.Error
		s.Registrations = progress.Registrations
		s.RegistryFailures = progress.Failures
	}
	return s
}

// FollowClock has a node that has started describe its clock by a status.
func (n *Node) FollowClock(document *status.Document) { n.catalog.FollowClock(document) }

// Alarms are the host's alarms that concern the node.
func (n *Node) Alarms() []status.Alarm {
	if n.agent == nil {
		return nil
	}
	progress := n.agent.Progress()
	overdue := progress.State == status.NMOSSearching && time.Since(progress.Since) > graceBeats*n.heartbeat
	if !overdue && progress.State != status.NMOSRefused {
		return nil
	}
	return []status.Alarm{{Code: status.AlarmNMOSUnregistered, Message: "controllers may not find this host: " + progress.Error}}
}

// Close drops the scheduled activations and leaves the registry. It also works before Start.
func (n *Node) Close() {
	defer n.listener.Close()
	if n.server == nil {
		return
	}
	n.server.Close()
	n.stop()
	n.connections.Close()
	n.running.Wait()
}
