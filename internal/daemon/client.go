package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
)

// daemonPatience is how long a client waits for an answer.
const daemonPatience = 2 * time.Minute

// Reload has the daemon of a runtime directory apply its config file again, and waits for the outcome.
func Reload(runtimeDir string) (ingest.Changes, error) {
	var reply reloadReply
	if err := ask(runtimeDir, reloadRequest, &reply); err != nil {
		return ingest.Changes{}, err
	}
	return reply.Changes, reply.err("reload rejected, and the old config stays: ")
}

// Connect has the daemon of a runtime directory switch a flow to the source of an SDP file, and waits until it has.
func Connect(runtimeDir, flow, sdpPath string) (switchboard.Switch, error) {
	text, err := textfile.Read(sdpPath)
	if err != nil {
		return switchboard.Switch{}, usage.Wrong(err)
	}
	return askToSwitch(runtimeDir, connectRequest, requestBody{Flow: flow, SDP: text})
}

// Disconnect has the daemon of a runtime directory park a flow.
func Disconnect(runtimeDir, flow string) (switchboard.Switch, error) {
	return askToSwitch(runtimeDir, disconnectRequest, requestBody{Flow: flow})
}

func askToSwitch(runtimeDir, request string, order requestBody) (switchboard.Switch, error) {
	var reply switchReply
	body, err := json.Marshal(order)
	if err == nil {
		err = ask(runtimeDir, request+string(body), &reply)
	}
	if err != nil {
		return reply.Switch, err
	}
	if reply.Error == errUnknownRequest.Error() {
		return reply.Switch, fmt.Errorf("the daemon in %s is of a release that cannot switch flows: restart it", runtimeDir)
	}
	return reply.Switch, reply.err("")
}

func ask(runtimeDir, request string, reply any) error {
	connection, err := dial(runtimeDir)
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	_ = connection.SetDeadline(time.Now().Add(daemonPatience))
	_, _ = io.WriteString(connection, request) // a daemon that stops reading has still answered
	if err := json.NewDecoder(connection).Decode(reply); err != nil {
		return noAnswer(runtimeDir)
	}
	return nil
}

func noAnswer(runtimeDir string) error {
	return fmt.Errorf("the daemon in %s did not answer; see its log", runtimeDir)
}

func dial(runtimeDir string) (*net.UnixConn, error) {
	if err := status.Running(runtimeDir); err != nil {
		return nil, err
	}
	dir, err := os.Open(runtimeDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	connection, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socketPath(dir)})
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("only the daemon's user and group may use the control socket in %s: permission denied", runtimeDir)
	} else if err != nil {
		return nil, fmt.Errorf("the daemon in %s is starting or stopping: try again in a moment", runtimeDir)
	}
	return connection, nil
}
