package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

const nodeKeys = "nmos: {listen: '127.0.0.1:3212', allow: [127.0.0.1], registry: off}\n"

// controller is a client on the daemon's host, with one connection to the node of nodeKeys.
func (s *studio) controller(t *testing.T) *http.Client {
	t.Helper()
	fd := openInside(t, s.host, func() (int, error) { return unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) })
	testkit.Must(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 3212}))
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	testkit.Must(t, err)
	socket := os.NewFile(uintptr(own), "node")
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.FileConn(socket) }}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		testkit.Must(t, socket.Close())
	})
	return &http.Client{Transport: transport}
}

// ask makes a request under /x-nmos/, which must get 200.
func ask(t *testing.T, controller *http.Client, method, path string, body io.Reader, reply any) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:3212/x-nmos/"+path, body)
	testkit.Must(t, err)
	response, err := controller.Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s: %s", method, path, response.Status, text)
	}
	testkit.Must(t, json.Unmarshal(text, reply))
}
