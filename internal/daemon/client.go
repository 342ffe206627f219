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
	return askToSwitch(runtimeDir, connectRequest, switchOrder{Flow: flow, SDP: text})
}

// Disconnect has the daemon of a runtime directory park a flow.
func Disconnect(runtimeDir, flow string) (switchboard.Switch, error) {
	return askToSwitch(runtimeDir, disconnectRequest, switchOrder{Flow: flow})
}

func askToSwitch(runtimeDir, request string, order switchOrder) (switchboard.Switch, error) {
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
	if err := status.Running(runtimeDir); err != nil {
		return err
	}
	dir, err := os.Open(runtimeDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	connection, err := net.Dial("unix", socketPath(dir))
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("only the daemon's user and group may use the control socket in %s: permission denied", runtimeDir)
	} else if err != nil {
		return fmt.Errorf("the daemon in %s is starting or stopping: try again in a moment", runtimeDir)
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(2 * time.Minute))
	_, _ = io.WriteString(connection, request) // a daemon that stops reading has still answered
	if err := json.NewDecoder(connection).Decode(reply); err != nil {
		return fmt.Errorf("the daemon in %s did not answer; see its log", runtimeDir)
	}
	return nil
}
