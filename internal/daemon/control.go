package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/process"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
)

const socketFile = "control.sock"

// controlSocket takes requests from the daemon's owner and group.
type controlSocket struct {
	runtimeDir string
	reloads    chan chan reloadReply
	// The next four are set before ready is closed.
	board         *switchboard.Board
	switched      func()
	host          *ingest.Host
	log           *zap.Logger
	ready, closed chan struct{}
	listener      net.Listener
	// file is the listener's entry in the runtime directory.
	file fs.FileInfo
	// silent holds the clients that have not made their request yet.
	silent process.Lobby
	// capturing counts the clients that are being sent a capture.
	capturing atomic.Int32
}

// socketPath goes through the directory's descriptor, because a socket's path may have only 107 bytes.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile) }

// listen replaces any socket that a killed daemon left. The caller holds the runtime directory.
func listen(runtimeDir string) (*controlSocket, error) {
	s := &controlSocket{runtimeDir: runtimeDir, reloads: make(chan chan reloadReply), ready: make(chan struct{}), closed: make(chan struct{})}
	if err := s.bind(); err != nil {
		return nil, err
	}
	return s, nil
}

// recordWith must be called before switchWith.
func (s *controlSocket) recordWith(host *ingest.Host, log *zap.Logger) {
	s.host = host
	s.log = log
}

// switchWith lets the requests to connect and disconnect through, which have waited until now.
// switched is called after each, before its answer.
func (s *controlSocket) switchWith(board *switchboard.Board, switched func()) {
	s.board = board
	s.switched = switched
	close(s.ready)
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
		go s.answer(connection.(*net.UnixConn))
	}
}

func (s *controlSocket) Close() {
	close(s.closed)
	if s.reachable() {
		_ = os.Remove(filepath.Join(s.runtimeDir, socketFile)) // the next daemon replaces one that stays
	}
	s.listener.Close()
	s.awaitCaptures()
}
