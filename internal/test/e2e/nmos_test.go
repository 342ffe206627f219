package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// askNode is a controller on the daemon's host. A body makes the request a PATCH.
func (s *studio) askNode(t *testing.T, path, body string, reply any) {
	t.Helper()
	fd := openInside(t, s.host, func() (int, error) { return unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0) })
	testkit.Must(t, unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 3212}))
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	testkit.Must(t, err)
	connection := os.NewFile(uintptr(own), "node")
	defer connection.Close()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPatch
	}
	fmt.Fprintf(connection, "%s /x-nmos/connection/v1.2/single/%s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	testkit.Must(t, err)
	testkit.Must(t, json.NewDecoder(response.Body).Decode(reply))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s", method, path, response.Status)
	}
}

func TestControllerRoutesACameraToAReader(t *testing.T) {
	s := newStudio(t)
	testkit.Write(t, s.dir, filepath.Base(s.config), fmt.Sprintf("domain: %s\nruntime_dir: %s\nstate_dir: state\nports: [{%s}]\n"+
		"flows: [{name: spare, grains: 125}]\nnmos: {listen: '127.0.0.1:3212', allow: [127.0.0.1], registry: off}\n", s.domain, s.runtime, redPort))
	d := s.start(t)
	stream := liveStream(t, 0, 1)
	startCamera(t, s.outside, "red", shot{stream: stream})
	activate := func(path, keys string) {
		s.askNode(t, path+"staged", `{"activation": {"mode": "activate_immediate"}, `+keys+"}", new(any))
	}

	var receivers, senders []string
	s.askNode(t, "receivers", "", &receivers)
	activate("receivers/"+receivers[0], fmt.Sprintf(`"master_enable": true, "transport_file": {"type": "application/sdp", "data": %q}`, sender.SDP(stream)))

	// The sender's parameters are all that an application needs.
	s.askNode(t, "senders", "", &senders)
	var active struct {
		Legs []map[string]string `json:"transport_params"`
	}
	s.askNode(t, "senders/"+senders[0]+"active", "", &active)
	if definition, err := os.ReadFile(filepath.Join(s.domain, "domain_def.json")); !strings.Contains(string(definition), `"id": "`+active.Legs[0]["mxl_domain_id"]+`"`) {
		t.Errorf("the sender has %v, and the domain %s, %v", active.Legs, definition, err)
	}
	ring := status.Flow{ID: active.Legs[0]["mxl_flow_id"]}
	v := startViewer(t, s.domain, ring)
	v.await(t, present())

	activate("senders/"+senders[0], `"master_enable": false`)
	reader := openFlow(t, s.domain, ring)
	head := reader.Head()
	later := present() + 8
	testkit.Eventually(t, "some pictures' time", func() bool { return present() > later })
	if reader.Head() != head {
		t.Errorf("the head of a stopped sender moved from %d to %d", head, reader.Head())
	}
	activate("senders/"+senders[0], `"master_enable": true`)
	v.await(t, present())
	v.checkPictures(t)
	testkit.Eventually(t, "the status to name the controller", func() bool {
		made := d.Status().Flows[0].Connection
		return made != nil && strings.HasPrefix(made.By, "IS-05 from 127.0.0.1:")
	})
}
