package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

const (
	socketFile    = "control.sock"
	reloadRequest = "reload\n"
)

type reloadReply struct {
	Changes     ingest.Changes `json:"changes"`
	Error       string         `json:"error,omitempty"`
	WrongConfig bool           `json:"wrong_config,omitempty"`
}

// controlSocket takes requests from the daemon's owner and group.
type controlSocket struct {
	listener net.Listener
	dir      *os.File
	reloads  chan chan reloadReply
	closed   chan struct{}
}

// socketPath goes through the directory's descriptor, because a socket's path may have only 107 bytes.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile) }

// listen replaces any socket that a killed daemon left. The caller holds the runtime directory.
func listen(runtimeDir string) (*controlSocket, error) {
	dir, err := os.Open(runtimeDir)
	if err != nil {
		return nil, err
	}
	s, path := &controlSocket{dir: dir, reloads: make(chan chan reloadReply), closed: make(chan struct{})}, socketPath(dir)
	_ = os.Remove(path) // if one stays, Listen says so
	// The file takes the socket's mode, so others can never connect, even for a moment.
	closeToOthers := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) (err error) {
		return errors.Join(socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o660) }), err)
	}}
	if s.listener, err = closeToOthers.Listen(context.Background(), "unix", path); err == nil {
		err = os.Chmod(path, 0o660) // the umask may have shut the group out
	}
	if err != nil {
		dir.Close()
		return nil, fmt.Errorf("cannot make the control socket in %s: %w", runtimeDir, err)
	}
	go s.accept()
	return s, nil
}

func (s *controlSocket) accept() {
	for {
		connection, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go s.answer(connection)
	}
}

func (s *controlSocket) answer(connection net.Conn) {
	defer connection.Close()
	_ = connection.SetReadDeadline(time.Now().Add(5 * time.Second))
	request, _ := bufio.NewReader(io.LimitReader(connection, 64)).ReadString('\n')
	reply := make(chan reloadReply, 1)
	if request != reloadRequest {
		reply <- reloadReply{Error: "the daemon does not know that request"}
	} else {
		select {
		case s.reloads <- reply:
		case <-s.closed:
			reply <- reloadReply{Error: "the daemon is stopping"}
		}
	}
	_ = json.NewEncoder(connection).Encode(<-reply) // the client may have gone
}

func (s *controlSocket) Close() {
	close(s.closed)
	s.listener.Close()
	s.dir.Close()
}

// Reload has the daemon of a runtime directory apply its config file again, and waits for the outcome.
func Reload(runtimeDir string) (ingest.Changes, error) {
	var reply reloadReply
	if err := status.Running(runtimeDir); err != nil {
		return reply.Changes, err
	}
	dir, err := os.Open(runtimeDir)
	if err != nil {
		return reply.Changes, err
	}
	defer dir.Close()
	connection, err := net.Dial("unix", socketPath(dir))
	if errors.Is(err, fs.ErrPermission) {
		return reply.Changes, fmt.Errorf("only the daemon's user and group may use the control socket in %s: permission denied", runtimeDir)
	} else if err != nil {
		return reply.Changes, fmt.Errorf("the daemon in %s is starting or stopping: try again in a moment", runtimeDir)
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(2 * time.Minute))
	if _, err = io.WriteString(connection, reloadRequest); err == nil {
		err = json.NewDecoder(connection).Decode(&reply)
	}
	switch {
	case err != nil:
		return reply.Changes, fmt.Errorf("the daemon in %s did not answer; see its log", runtimeDir)
	case reply.Error == "":
		return reply.Changes, nil
	}
	if err = fmt.Errorf("reload rejected, and the old config stays: %s", reply.Error); reply.WrongConfig {
		err = usage.Wrong(err)
	}
	return reply.Changes, err
}
