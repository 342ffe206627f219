package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

func TestControllerRoutesACameraToAReader(t *testing.T) {
	s := newStudio(t)
	testkit.Write(t, s.dir, filepath.Base(s.config), fmt.Sprintf("domain: %s\nruntime_dir: %s\nstate_dir: state\nports: [{%s}]\n"+
		"flows: [{name: spare, grains: 125}]\n"+nodeKeys, s.domain, s.runtime, redPort))
	d := s.start(t)
	stream := liveStream(t, 0, 1)
	startCamera(t, s.outside, "red", shot{stream: stream})
	controller := s.controller(t)
	const single = "connection/v1.2/single/"
	get := func(path string, reply any) { ask(t, controller, http.MethodGet, single+path, nil, reply) }
	activate := func(path, keys string) {
		body := strings.NewReader(`{"activation": {"mode": "activate_immediate"}, ` + keys + "}")
		ask(t, controller, http.MethodPatch, single+path+"staged", body, new(any))
	}

	var receivers, senders []string
	get("receivers", &receivers)
	activate("receivers/"+receivers[0], fmt.Sprintf(`"master_enable": true, "transport_file": {"type": "application/sdp", "data": %q}`, sender.SDP(stream)))

	// The sender's parameters are all that an application needs.
	get("senders", &senders)
	var active struct {
		Legs []map[string]string `json:"transport_params"`
	}
	get("senders/"+senders[0]+"active", &active)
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
