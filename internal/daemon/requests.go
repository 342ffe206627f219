package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
)

// A request is one of these lines. All but the first are followed by a requestBody, as JSON.
const (
	reloadRequest     = "reload\n"
	connectRequest    = "connect\n"
	disconnectRequest = "disconnect\n"
	captureRequest    = "capture\n"
)

const (
	// clientPatience is how long a client has to make its request, and to take the answer.
	clientPatience = 5 * time.Second
	// maxRequestSize holds the largest SDP, in base64.
	maxRequestSize = 2 * textfile.MaxSize
)

var (
	errUnknownRequest = errors.New("the daemon does not know that request")
	errStopping       = errors.New("the daemon is stopping")
)

type requestBody struct {
	Flow string `json:"flow"`
	// SDP is the file as it was saved.
	SDP     []byte           `json:"sdp,omitempty"`
	Capture recorder.Request `json:"capture,omitzero"`
}

// refusal is an error on its way to the client.
type refusal struct {
	Error       string `json:"error,omitempty"`
	WrongConfig bool   `json:"wrong_config,omitempty"`
}

func refuse(err error) refusal {
	if err == nil {
		return refusal{}
	}
	return refusal{Error: err.Error(), WrongConfig: errors.As(err, new(*usage.Error))}
}

// err is nil if nothing was refused.
func (r refusal) err(prefix string) error {
	switch {
	case r.Error == "":
		return nil
	case r.WrongConfig:
		return usage.Wrong(errors.New(prefix + r.Error))
	}
	return errors.New(prefix + r.Error)
}

type reloadReply struct {
	Changes ingest.Changes `json:"changes"`
	refusal
}

type switchReply struct {
	Switch switchboard.Switch `json:"switch"`
	refusal
}

func (s *controlSocket) answer(connection *net.UnixConn) {
	defer func() { _ = connection.Close() }()
	_ = connection.SetReadDeadline(time.Now().Add(clientPatience))
	request, order, err := readRequest(connection)
	s.silent.Leave(connection)
	var reply any
	switch {
	case err != nil:
		reply = refuse(err)
	case request == reloadRequest:
		reply = s.awaitReload()
	case request == captureRequest:
		s.capture(connection, order.Capture)
		return
	default:
		done, err := s.carryOut(request, order, peerOf(connection))
		reply = switchReply{done, refuse(err)}
	}
	_ = connection.SetWriteDeadline(time.Now().Add(clientPatience))
	_ = json.NewEncoder(connection).Encode(reply) // the client may have gone
}

func readRequest(connection io.Reader) (request string, order requestBody, err error) {
	const longestLine = 64
	reader := bufio.NewReaderSize(io.LimitReader(connection, maxRequestSize), longestLine)
	line, _ := reader.ReadSlice('\n') // what is not a whole line is no request
	switch request = string(line); request {
	case reloadRequest:
		return request, order, nil
	case connectRequest, disconnectRequest, captureRequest:
		if err := json.NewDecoder(reader).Decode(&order); err != nil {
			return "", order, fmt.Errorf("the request is damaged, or larger than 2 MiB: %w", err)
		}
		return request, order, nil
	}
	return "", order, errUnknownRequest
}

func (s *controlSocket) awaitReload() reloadReply {
	reply := make(chan reloadReply, 1)
	select {
	case s.reloads <- reply:
		return <-reply
	case <-s.closed:
		return reloadReply{refusal: refuse(errStopping)}
	}
}

func (s *controlSocket) awaitReady() error {
	select {
	case <-s.ready:
		return nil
	case <-s.closed:
		return errStopping
	}
}

// carryOut runs in the client's own goroutine, so that it waits for no reload.
func (s *controlSocket) carryOut(request string, order requestBody, by string) (switchboard.Switch, error) {
	if err := s.awaitReady(); err != nil {
		return switchboard.Switch{}, err
	}
	defer s.switched()
	if request == disconnectRequest {
		return s.board.Disconnect(context.Background(), by, order.Flow)
	}
	return s.board.Connect(context.Background(), by, order.Flow, textfile.Decode(order.SDP))
}

// peerOf names a client as the kernel knows it.
func peerOf(connection *net.UnixConn) string {
	var peer *unix.Ucred
	if socket, err := connection.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			if known, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				peer = known
			}
		})
	}
	if peer == nil {
		return "the control socket"
	}
	return fmt.Sprintf("uid %d, pid %d", peer.Uid, peer.Pid)
}
