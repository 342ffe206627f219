package daemon

import (
	"fmt"
	"sync"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/nmos"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/status"
)

// node is the daemon's NMOS node. For a config without one, it does nothing.
type node struct {
	config *config.Config
	log    *zap.Logger
	// server is nil without nmos.
	server *nmos.Node
	close  func()

	// mutex guards what follows against annotate.
	mutex   sync.Mutex
	serving bool
	// trouble is why the node could not start.
	trouble error
}

// listenForNMOS takes the address, and changes nothing else.
func listenForNMOS(c *config.Config, log *zap.Logger) (n *node, err error) {
	n = &node{config: c, log: log, close: func() {}}
	if c.NMOS == nil {
		return n, nil
	}
	if n.server, err = nmos.Listen(c.NMOS); err != nil {
		return nil, err
	}
	n.close = sync.OnceFunc(n.server.Close)
	return n, nil
}

// identify returns the config's id for the node, or else the stored one.
func (n *node) identify(board *switchboard.Board) (uuid.UUID, error) {
	if n.server == nil {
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
	if n.server == nil || n.serving {
		return
	}
	id, err := n.identify(board)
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

func (n *node) annotate(document *status.Document) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.serving {
		document.NMOS = n.server.Status()
		document.Alarms = append(document.Alarms, n.server.Alarms()...)
	}
	if n.trouble != nil {
		message := fmt.Sprintf("Controllers cannot reach this host, because its NMOS node has not started: %s.", n.trouble)
		document.Alarms = append(document.Alarms, status.Alarm{Code: "nmos_not_started", Message: message})
	}
}
