package nmos

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// registry is a Registration API that insists on parents first.
type registry struct {
	url string
	// kill closes its port and its connections.
	kill func()

	lock     sync.Mutex
	versions map[string]string
	requests []string
	// fault is the code of every reply, unless it is 0. A registry that hangs gives none.
	fault   int
	hangs   bool
	refuses string
	// hangsOn is the start of the requests that get no reply.
	hangsOn string
}

func newRegistry(t *testing.T) *registry {
	g := &registry{}
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	g.url = server.URL
	g.kill = server.Close
	return g
}

func (g *registry) with(change func()) {
	g.lock.Lock()
	defer g.lock.Unlock()
	change()
}

func (g *registry) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	var posted struct {
		Type string
		Data map[string]any
	}
	_ = json.NewDecoder(request.Body).Decode(&posted) // only a resource has a body
	what := strings.TrimPrefix(request.URL.Path, "/x-nmos/registration/v1.3/")
	code := 0
	g.with(func() {
		g.requests = append(g.requests, strings.TrimSpace(request.Method+" "+what+" "+posted.Type))
		hangs := g.hangs || g.hangsOn != "" && strings.HasPrefix(request.Method+" "+what, g.hangsOn)
		if code = g.fault; code == 0 && !hangs {
			code = g.answer(request.Method, what, posted.Type, posted.Data)
		}
	})
	if code == 0 {
		<-request.Context().Done()
		return
	}
	out.WriteHeader(code)
	fmt.Fprint(out, `{"error": "not\u001b[2J liked"}`)
}

func (g *registry) answer(method, what, kind string, data map[string]any) int {
	if what != "resource" {
		if g.versions[path.Base(what)] == "" {
			return http.StatusNotFound
		}
		if method == http.MethodPost {
			return http.StatusOK
		}
		delete(g.versions, path.Base(what))
		if strings.HasPrefix(what, "resource/nodes/") {
			clear(g.versions)
		}
		return http.StatusNoContent
	}
	for _, key := range []string{"node_id", "device_id", "source_id", "flow_id"} {
		if parent, ok := data[key].(string); ok && g.versions[parent] == "" || kind == g.refuses {
			return http.StatusBadRequest
		}
	}
	if g.versions == nil {
		g.versions = map[string]string{}
	}
	id := fmt.Sprint(data["id"])
	known := g.versions[id] != ""
	g.versions[id] = fmt.Sprint(data["version"])
	if known {
		return http.StatusOK
	}
	return http.StatusCreated
}

func (g *registry) count(prefix string) (count int) {
	g.with(func() {
		for _, request := range g.requests {
			if strings.HasPrefix(request, prefix) {
				count++
			}
		}
	})
	return count
}

func (g *registry) awaitHeartbeats(t *testing.T) {
	enough := g.count("POST health") + 3
	testkit.Eventually(t, "heartbeats", func() bool { return g.count("POST health") >= enough })
}

func registeredWith(registries ...*registry) string {
	var urls []string
	for _, g := range registries {
		urls = append(urls, "'"+g.url+"'")
	}
	return "allow: [127.0.0.1], registry: [" + strings.Join(urls, ",") + "]"
}

func (r *rig) awaitState(state string, g *registry) {
	r.Helper()
	testkit.Eventually(r, "the state "+state, func() bool {
		s := r.node.Status()
		return s.State == state && s.Registry == g.url
	})
}

// awaitCopy waits until a registry has just what the Node API has.
func (r *rig) awaitCopy(g *registry) {
	r.Helper()
	want := map[string]string{nodeID.String(): r.get(nodeAPI + "self").text("version")}
	for _, kind := range []string{"devices", "sources", "flows", "senders", "receivers"} {
		list := r.get(nodeAPI + kind)
		for i := range list.body.([]any) {
			want[list.text(fmt.Sprint(i, " id"))] = list.text(fmt.Sprint(i, " version"))
		}
	}
	testkit.Eventually(r, "the registry to have every resource", func() (equal bool) {
		g.with(func() { equal = maps.Equal(g.versions, want) })
		return equal
	})
	r.awaitState(status.NMOSRegistered, g)
}

func TestRegistryFollowsTheNodeFromStartToEnd(t *testing.T) {
	t.Parallel()
	g := newRegistry(t)
	g.versions = map[string]string{nodeID.String(): "1:0", "left by an earlier run": "1:0"}
	r := newRig(t, "allow: [127.0.0.1], registry: '"+g.url+"/x-nmos/registration/v1.3/'")
	r.awaitCopy(g)
	r.patch(receiver("spare"), on, file(videoSDP(96, 1)), now).is(200)
	r.awaitCopy(g)
	r.reload("[{name: cam, format: 96x8p25, ports: [red]}]")
	r.awaitCopy(g)

	posts := g.count("POST resource")
	g.awaitHeartbeats(t)
	if g.count("POST resource") != posts {
		t.Error("resources were sent again with no change")
	}
	g.with(func() { clear(g.versions) })
	r.awaitCopy(g)
	if s := r.node.Status(); s.Registrations != 2 || s.RegistryFailures != 0 || r.node.Alarms() != nil {
		t.Errorf("the status is %+v, with the alarms %v", s, r.node.Alarms())
	}
	r.stop()
	if g.with(func() {}); len(g.versions) != 0 {
		t.Errorf("the registry still has %v", g.versions)
	}
}

// Some registries keep a deleted node's children until their next sweep.
func TestLeavingDeletesChildrenFirst(t *testing.T) {
	t.Parallel()
	g := newRegistry(t)
	r := newRig(t, registeredWith(g))
	r.awaitCopy(g)
	var want, got []string
	for _, kind := range []string{"receiver", "sender", "flow", "source", "device", "node"} {
		want = append(want, slices.Repeat([]string{kind + "s"}, g.count("POST resource "+kind))...)
	}
	r.stop()
	g.with(func() {
		for _, request := range g.requests {
			if what, ok := strings.CutPrefix(request, "DELETE resource/"); ok {
				got = append(got, path.Dir(what))
			}
		}
	})
	if !slices.Equal(got, want) {
		t.Errorf("it deleted %v, want %v", got, want)
	}
}

func TestLeavingDeletesTheNodeThoughItsChildrenTakeTooLong(t *testing.T) {
	t.Parallel()
	g := newRegistry(t)
	g.hangsOn = "DELETE resource/senders"
	r := newRig(t, registeredWith(g))
	r.awaitCopy(g)
	r.stop()
	testkit.Eventually(t, "the node to be deleted", func() bool { return g.count("DELETE resource/nodes") == 1 })
}

func TestAnotherRegistryTakesOver(t *testing.T) {
	t.Parallel()
	first, twin, hanging, stranger := newRegistry(t), newRegistry(t), newRegistry(t), newRegistry(t)
	hanging.hangs = true
	r := newRig(t, registeredWith(first, twin, hanging, stranger))
	r.awaitCopy(first)

	// One of the same cluster knows the node, and needs only heartbeats.
	first.with(func() {
		twin.with(func() { twin.versions = maps.Clone(first.versions) })
		first.fault = http.StatusServiceUnavailable
	})
	twin.awaitHeartbeats(t)
	if twin.count("POST resource") != 0 {
		t.Error("the node registered again in the same cluster")
	}

	// A take does not wait for a registry, and the next one learns of it.
	twin.with(func() { twin.fault = http.StatusInternalServerError })
	testkit.Eventually(t, "the registry that hangs to be tried", func() bool { return hanging.count("") > 0 })
	r.patch(receiver("cam"), on, file(videoSDP(96, 1)), now).is(200)
	r.awaitCopy(stranger)
	stranger.with(func() {
		if want := []string{"POST health/nodes/" + nodeID.String(), "POST resource node"}; !slices.Equal(stranger.requests[:2], want) {
			t.Errorf("the first requests were %q", stranger.requests[:2])
		}
	})

	// The first comes back with what it had before the take.
	first.with(func() { first.fault = 0 })
	stranger.with(func() { stranger.fault = http.StatusBadGateway })
	r.awaitCopy(first)
}

func TestARegistryDiesAndTheNextGetsEverything(t *testing.T) {
	t.Parallel()
	first, second := newRegistry(t), newRegistry(t)
	r := newRig(t, registeredWith(first, second))
	r.awaitCopy(first)
	first.kill()
	r.awaitCopy(second)
	r.patch(receiver("spare"), on, file(videoSDP(96, 1)), now).is(200)
	r.awaitCopy(second)
	if s := r.node.Status(); s.RegistryFailures == 0 || r.node.Alarms() != nil {
		t.Errorf("the status is %+v, with the alarms %v", s, r.node.Alarms())
	}
}

func TestNoRegistryIsAnAlarmUntilOneAnswers(t *testing.T) {
	t.Parallel()
	g := newRegistry(t)
	g.fault = http.StatusNotFound
	r := newRig(t, registeredWith(g))
	testkit.Eventually(t, "the alarm", func() bool { return r.node.Alarms() != nil && g.count("") > 0 && r.node.Status().Error != "" })
	if alarm := r.node.Alarms()[0]; alarm.Code != status.AlarmNMOSUnregistered || !strings.Contains(alarm.Message, g.url+" failed: it answers 404") {
		t.Errorf("the alarm is %v", alarm)
	}
	g.with(func() { g.fault = 0 })
	r.awaitCopy(g)
	if alarms := r.node.Alarms(); alarms != nil {
		t.Errorf("the alarms are %v", alarms)
	}
}

func TestRefusedResourceIsShownAndNotRepeated(t *testing.T) {
	t.Parallel()
	choosy, g := newRegistry(t), newRegistry(t)
	choosy.refuses = "node"
	g.refuses = "receiver"
	r := newRig(t, registeredWith(choosy, g))
	r.awaitState(status.NMOSRefused, g)
	g.awaitHeartbeats(t)
	want := "refused the receiver " + id(resource.Receiver, "cam") + ` with 400 "not\x1b[2J liked"`
	if alarms := r.node.Alarms(); len(alarms) != 1 || !strings.Contains(alarms[0].Message, want) || g.count("POST resource receiver") != 4 {
		t.Errorf("after %d requests, the alarms are %q", g.count("POST resource receiver"), alarms)
	}

	g.with(func() { g.fault = http.StatusInternalServerError })
	choosy.awaitHeartbeats(t)
	if posts := choosy.count("POST resource"); posts != 1 {
		t.Errorf("the node was offered %d times to the registry that refused it", posts)
	}
	g.with(func() {
		g.fault = 0
		g.refuses = ""
	})
	r.bulk("cam", now, "sound", now, "captions", now, "spare", now)
	r.awaitCopy(g)
}
