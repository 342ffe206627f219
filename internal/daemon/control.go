package daemon

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/process"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
)

const (
	socketFile    = "control.sock"
	reloadRequest = "reload\n"
	// clientPatience is how long a client has to make its request, and to take the answer.
	clientPatience = 5 * time.Second
)

type reloadReply struct {
	Changes     ingest.Changes `json:"changes"`
	Error       string         `json:"error,omitempty"`
	WrongConfig bool           `json:"wrong_config,omitempty"`
}

// controlSocket takes requests from the daemon's owner and group.
type controlSocket struct {
	runtimeDir string
	reloads    chan chan reloadReply
	closed     chan struct{}
	listener   net.Listener
	// file is the listener's entry in the runtime directory.
	file fs.FileInfo
	// silent holds the clients that have not made their request yet.
	silent process.Lobby
}

// socketPath goes through the directory's descriptor, because a socket's path may have only 107 bytes.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile) }

// listen replaces any socket that a killed daemon left. The caller holds the runtime directory.
func listen(runtimeDir string) (*controlSocket, error) {
	s := &controlSocket{runtimeDir: runtimeDir, reloads: make(chan chan reloadReply), closed: make(chan struct{})}
	if err := s.bind(); err != nil {
		return nil, err
	}
	return s, nil
}

// restore makes the runtime directory, its lock and the socket again if any has been removed, and reports whether it did.
// While all is well it costs three stats. It must not run beside Close.
func (s *controlSocket) restore(publisher *status.Publisher) (remade bool, err error) {
	remade, err = publisher.Reclaim()
	if err != nil {
		return false, err
	}
	if s.reachable() {
		return remade, nil
	}
	old := s.listener
	if err := s.bind(); err != nil {
		return false, err
	}
	old.Close()
	return true, nil
}

// reachable reports whether the socket's name still leads to the listener.
func (s *controlSocket) reachable() bool {
	named, err := os.Stat(filepath.Join(s.runtimeDir, socketFile))
	return err == nil && os.SameFile(named, s.file)
}

func (s *controlSocket) bind() error {
	listener, file, err := makeSocket(s.runtimeDir)
	if err != nil {
		return fmt.Errorf("cannot make the control socket in %s: %w", s.runtimeDir, textfile.Cause(err))
	}
	s.listener = listener
	s.file = file
	go s.accept(listener)
	return nil
}

func makeSocket(runtimeDir string) (net.Listener, fs.FileInfo, error) {
	dir, err := os.Open(runtimeDir)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	path := socketPath(dir)
	_ = os.Remove(path) // if one stays, Listen says so
	// The file takes the socket's mode, so others can never connect, even for a moment.
	closeToOthers := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) (err error) {
		return errors.Join(socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o660) }), err)
	}}
	listener, err := closeToOthers.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, nil, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // the path is good only while dir is open
	chmodErr := os.Chmod(path, 0o660)                    // the umask may have shut the group out
	file, err := os.Stat(path)
	if err := cmp.Or(chmodErr, err); err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, file, nil
}

func (s *controlSocket) accept(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		s.silent.Enter(connection)
		go s.answer(connection)
	}
}

func (s *controlSocket) answer(connection net.Conn) {
	defer connection.Close()
	_ = connection.SetReadDeadline(time.Now().Add(clientPatience))
	request, _ := bufio.NewReader(io.LimitReader(connection, 64)).ReadString('\n')
	s.silent.Leave(connection)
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
	answer := <-reply
	_ = connection.SetWriteDeadline(time.Now().Add(clientPatience))
	_ = json.NewEncoder(connection).Encode(answer) // the client may have gone
}

func (s *controlSocket) Close() {
	close(s.closed)
	if s.reachable() {
		_ = os.Remove(filepath.Join(s.runtimeDir, socketFile)) // the next daemon replaces one that stays
	}
	s.listener.Close()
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
