package daemon

import (
	"errors"
	"fmt"
	"sync"

	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/nmos"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/status"
)

// node is the daemon's NMOS node. For a config without one, it does nothing.
type node struct {
	config *config.Config
	log    *zap.Logger
	// server is nil without nmos, and until the host has its address.
	server *nmos.Node
	closed bool

	// mutex guards what follows against annotate.
	mutex   sync.Mutex
	serving bool
	// trouble is why the node could not start.
	trouble error
}

// listenForNMOS takes the address, and changes nothing else.
// With keepGoing, the flows do not wait for an address that the host lacks, as it may while it boots.
func listenForNMOS(c *config.Config, keepGoing bool, log *zap.Logger) (*node, error) {
	n := &node{config: c, log: log}
	err := n.listen()
	if keepGoing && errors.Is(err, unix.EADDRNOTAVAIL) {
		return n, nil
	}
	return n, err
}

func (n *node) listen() (err error) {
	if n.config.NMOS != nil && n.server == nil {
		n.server, err = nmos.Listen(n.config.NMOS)
	}
	return err
}

// identify returns the config's id for the node, or else the stored one.
func (n *node) identify(board *switchboard.Board) (uuid.UUID, error) {
	if n.config.NMOS == nil {
		return uuid.Nil, nil
	}
	if id := n.config.NMOS.ID; id != uuid.Nil {
		return id, nil
	}
	id, err := board.NodeID()
	if err != nil {
		return id, fmt.Errorf("the NMOS node needs a stored id: %w", err)
	}
	return id, nil
}

// start has the node serve, unless it does already. The flows are on air by then, so a failure is only an alarm.
func (n *node) start(board *switchboard.Board) {
	if n.config.NMOS == nil || n.serving {
		return
	}
	id, err := n.identify(board)
	if err == nil {
		err = n.listen()
	}
	if err == nil {
		err = n.server.Start(board, id, n.config.Domain, n.log)
	}
	if err != nil && n.trouble == nil {
		n.log.Error("the NMOS node cannot start, so that is tried again each second; the flows go on", zap.Error(err))
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.serving = err == nil
	n.trouble = err
}

// close leaves the registry. It may be called again.
func (n *node) close() {
	if n.server != nil && !n.closed {
		n.server.Close()
	}
	n.closed = true
}

func (n *node) annotate(document *status.Document) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.serving {
		n.server.FollowClock(document)
		document.NMOS = n.server.Status()
		document.Alarms = append(document.Alarms, n.server.Alarms()...)
	}
	if n.trouble != nil {
		message := fmt.Sprintf("Controllers cannot reach this host, because its NMOS node has not started: %s.", n.trouble)
		document.Alarms = append(document.Alarms, status.Alarm{Code: "nmos_not_started", Message: message})
	}
}
