package daemon

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func nmosSection(address string) string {
	return "\nnmos: {listen: '" + address + "', allow: [127.0.0.1], registry: off}"
}

func TestTheNMOSAddressAndIDAndAFlowThatAwaitsItsFirstSource(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	address := taken.Addr().String()
	const flows = "[{name: spare}, {name: cam, sdp: a.sdp}]"
	s := newRouter(t, flows+nmosSection(address))
	expectRefusal(t, testkit.Try(t, testkit.Binary(t), "run", "-c", s.config), "cannot serve NMOS on "+address)
	for _, dir := range []string{s.domain, s.runtimeDir, s.dir + "/state"} {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was created", dir)
		}
	}

	taken.Close()
	d := s.start()
	expectGroups(t, d, 0, 1)
	id := d.Status().NMOS.ID
	s.succeeds(s.ask("reload"), "2 unchanged\n")
	s.succeeds(s.ask("status"), "spare")
	s.succeeds(s.connect("spare", "b.sdp"), "connected")
	ring := d.Status().Flows[0].ID
	s.succeeds(s.ask("disconnect", "spare"), "disconnected")
	s.route(flows + nmosSection("127.0.0.1:1"))
	if r := s.ask("reload"); r.Code != 2 || !strings.Contains(r.Stderr, "nmos needs a restart") {
		t.Errorf("%+v", r)
	}

	s.route(flows + nmosSection(address))
	d.Stop(syscall.SIGKILL)
	d = s.start()
	if spare := d.Status().Flows[0]; ring == "" || spare.ID != ring || spare.State != status.Disconnected {
		t.Errorf("the ring %q became %+v", ring, spare)
	}
	answer, err := http.Get("http://" + address + "/x-nmos/node/v1.3/self")
	testkit.Must(t, err)
	defer answer.Body.Close()
	if self, err := io.ReadAll(answer.Body); err != nil || id == "" || !strings.Contains(string(self), id) {
		t.Errorf("the node was %q, and is %s, %v", id, self, err)
	}
}

func TestAStoppedSenderOutlivesAKillButNotItsNode(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	address := free.Addr().String()
	free.Close()
	const flows = "[{name: cam, sdp: a.sdp}]"
	s := newRouter(t, flows+nmosSection(address))
	d := s.start()
	id := resource.Identity{Node: uuid.MustParse(d.Status().NMOS.ID)}.ID(resource.Sender, "cam")
	answer, err := http.Post("http://"+address+"/x-nmos/connection/v1.2/bulk/senders", "application/json", strings.NewReader(
		`[{"id": "`+id.String()+`", "params": {"master_enable": false, "activation": {"mode": "activate_immediate"}}}]`))
	testkit.Must(t, err)
	defer answer.Body.Close()
	if codes, err := io.ReadAll(answer.Body); !strings.Contains(string(codes), `"code":200`) {
		t.Fatalf("the sender answered %s, %v", codes, err)
	}

	d.Stop(syscall.SIGKILL)
	d = s.start()
	if r := s.connect("cam", "b.sdp"); !strings.Contains(r.Stderr, "MXL sender") || d.Status().Flows[0].State != status.Disconnected {
		t.Errorf("a take of a stopped ring gave %+v, and the flow %+v", r, d.Status().Flows[0])
	}

	// Nothing could start it again.
	d.Stop(syscall.SIGTERM)
	s.route(flows)
	d = s.start()
	if cam := d.Status().Flows[0]; cam.State == status.Disconnected {
		t.Errorf("without a node, the flow is %+v", cam)
	}
	expectGroups(t, d, 2)

	d.Stop(syscall.SIGTERM)
	s.route(flows + nmosSection(address))
	if cam := s.start().Status().Flows[0]; cam.State == status.Disconnected {
		t.Errorf("with a node again, the flow is %+v", cam)
	}
}

func TestTheFlowsDoNotWaitForANodeThatCannotStoreItsID(t *testing.T) {
	s := newRouter(t, "[{name: cam, sdp: a.sdp}]"+nmosSection("127.0.0.1:0"))
	obstacle := testkit.Write(t, s.dir, "state", "")
	expectRefusal(t, testkit.Try(t, testkit.Binary(t), "run", "-c", s.config), "state_dir")
	if _, err := os.Stat(s.domain); err == nil {
		t.Error("the refused start made the domain")
	}
	d := s.start("sh", "-c", `exec "$@" --keep-going`, "-")
	expectGroups(t, d, 1)
	if !hasAlarm(d.Status().Alarms, "nmos_not_started") {
		t.Errorf("%+v", d.Status())
	}
	testkit.Must(t, os.Remove(obstacle))
	testkit.Eventually(t, "the node", func() bool { return d.Status().NMOS != nil && len(d.Status().Alarms) == 0 })
}

func TestTheFlowsDoNotWaitForTheNodesAddress(t *testing.T) {
	space := testkit.NewNamespace(t)
	s := newRouter(t, "[{name: cam, sdp: a.sdp}]"+nmosSection("192.0.2.100:3212"))
	d := s.start(space.Command("sh", "-c", `exec "$@" --keep-going`, "-")...)
	expectGroups(t, d, 1)
	if !hasAlarm(d.Status().Alarms, "nmos_not_started") {
		t.Errorf("%+v", d.Status())
	}
	space.IP(t, "address", "add", "192.0.2.100/32", "dev", "lo")
	testkit.Eventually(t, "the node", func() bool { return d.Status().NMOS != nil && len(d.Status().Alarms) == 0 })
}
