package nmos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func (r *rig) resource(kind resource.Kind, flow string) answer {
	r.Helper()
	return r.get(nodeAPI + string(kind) + "s/" + id(kind, flow))
}

func (r *rig) domainID() string {
	var definition struct{ ID string }
	text, _ := os.ReadFile(filepath.Join(r.dir, "mxl", "domain_def.json"))
	_ = json.Unmarshal(text, &definition) // a file that is missing gives no id
	return definition.ID
}

func TestEveryLevelListsItsChildren(t *testing.T) {
	r := newRig(t, plainNode)
	var walk func(path string) int
	walk = func(path string) int {
		reply := r.send(http.MethodGet, path, "")
		if bare := r.send(http.MethodGet, strings.TrimSuffix(path, "/"), ""); fmt.Sprint(bare.body) != fmt.Sprint(reply.body) {
			t.Errorf("%s differs without its slash", path)
		}
		if reply.header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s has no CORS header", path)
		}
		if !strings.Contains(path, "bulk/") && !strings.HasSuffix(path, "transportfile/") {
			reply.is(http.StatusOK)
		}
		count := 1
		children, _ := reply.body.([]any)
		for _, child := range children {
			if name, ok := child.(string); ok {
				count += walk(path + name)
			}
		}
		return count
	}
	// The roots, the Node API, 4 receivers in two versions, and 3 senders in one.
	if count, want := walk("/"), 4+7+2*(7+4*5)+3*6; count != want {
		t.Errorf("the walk found %d paths, not %d", count, want)
	}
	r.send(http.MethodGet, nodeAPI+"nothing", "").refuses(http.StatusNotFound, "no such path")
	r.send(http.MethodPatch, "/"+receiver("cam")+"/staged/", "{}").is(http.StatusOK)
	r.send(http.MethodPut, nodeAPI+"receivers/"+id(resource.Receiver, "cam")+"/target", "{}").refuses(http.StatusNotImplemented, "IS-05")
}

func TestResourcesDescribeTheFlows(t *testing.T) {
	r := newRig(t, plainNode+", advertise: gateway.example.net")
	const limit = "caps constraint_sets 0 urn:x-nmos:cap:format:"
	const hint = "tags urn:x-nmos:tag:grouphint/v1.0 0"
	r.get(nodeAPI+"self").has("interfaces 1", `{"name": "blue", "chassis_id": null, "port_id": "02-00-00-00-00-a2"}`).
		has("href", fmt.Sprintf(`"http://gateway.example.net:%d/"`, r.node.address().Port()))
	r.resource(resource.Receiver, "cam").has("interface_bindings", `["red", "blue"]`).has(hint, `"cam in:Video"`).
		has(limit+"frame_width", `{"enum": [96]}`).has(limit+"grain_rate enum", `[{"numerator": 25, "denominator": 1}]`)
	r.resource(resource.Receiver, "spare").has(limit+"frame_width", `{"minimum": 2, "maximum": 7680}`).has(limit+"component_depth enum", "[8, 10]")
	r.resource(resource.Receiver, "sound").has("format", `"urn:x-nmos:format:audio"`).has(limit+"channel_count enum", "[2]")
	r.resource(resource.Receiver, "captions").has("format", `"urn:x-nmos:format:data"`).has("caps media_types", `["video/smpte291"]`)
	r.resource(resource.Source, "sound").has("channels", `[{"label": "Channel 1"}, {"label": "Channel 2"}]`)
	r.resource(resource.Flow, "sound").has("media_type", `"audio/float32"`).has("source_id", strconv.Quote(id(resource.Source, "sound")))
	r.resource(resource.Sender, "cam").has(hint, `"cam:Video"`).has("manifest_href", "null").has("flow_id", strconv.Quote(id(resource.Flow, "cam")))
}

func TestVersionsRiseOnlyWithWhatChanged(t *testing.T) {
	r := newRig(t, plainNode)
	before := r.resource(resource.Receiver, "cam")
	others := func() string {
		return fmt.Sprint(r.get(nodeAPI+"self").body, r.get(nodeAPI+"flows").body, r.resource(resource.Receiver, "sound").body)
	}
	unchanged := others()
	for range 2 {
		r.patch(receiver("cam"), off, `"sender_id": "`+someSender+`"`, now).is(200)
		next := r.resource(resource.Receiver, "cam").has("subscription", `{"active": false, "sender_id": null}`)
		if next.time("version") <= before.time("version") || next.text("caps version") != before.text("caps version") {
			t.Errorf("an activation turned %v into %v", before.body, next.body)
		}
		before = next
	}
	if others() != unchanged {
		t.Error("an activation changed other resources")
	}
}

func TestSenderFollowsItsRing(t *testing.T) {
	r := newRig(t, plainNode)
	spare := sender("spare")
	r.send(http.MethodGet, spare+"active", "").is(http.StatusNotFound)
	r.patch(receiver("spare"), on, file(videoSDP(96, 1)), now).is(200)
	first := r.get(spare+"active").has("transport_params 0 mxl_domain_id", strconv.Quote(r.domainID())).text("transport_params 0 mxl_flow_id")
	r.patch(spare, `"transport_params": [{"mxl_flow_id": "`+first+`", "mxl_domain_id": null}]`).is(200)
	version := r.resource(resource.Sender, "spare").time("version")

	r.patch(receiver("spare"), file(videoSDP(192, 1)), now).is(200)
	ring := strconv.Quote(r.board.Receivers()[3].Ring.ID.String())
	r.get(spare+"constraints").has("0 mxl_flow_id enum 0", ring)
	r.get(spare+"staged").has("transport_params 0 mxl_flow_id", ring)
	r.resource(resource.Flow, "spare").has("frame_width", "192")
	r.patch(spare, `"transport_params": [{"mxl_flow_id": "`+first+`"}]`).refuses(http.StatusBadRequest, "can only be")
	if r.resource(resource.Sender, "spare").time("version") <= version {
		t.Error("a new ring did not give the sender a new version")
	}
}

func TestSenderStopsAndStartsTheWriting(t *testing.T) {
	r := newRig(t, plainNode)
	cam := sender("cam")
	old := strings.Replace(cam, "v1.2", "v1.1", 1)
	r.patch(old, off, now).refuses(http.StatusConflict, "v1.2")
	r.send(http.MethodGet, old+"active", "").is(http.StatusConflict)
	r.patch(cam, file(audioSDP)).is(http.StatusBadRequest)

	r.patch(cam, off, `"transport_params": [{"mxl_flow_id": "auto"}]`, now).is(200)
	r.resource(resource.Sender, "cam").has("subscription active", "false")
	r.patch(cam, on, after("3600:0")).is(202)
	r.patch(cam, cancel).is(200)
	if !r.host.stopped["cam"] {
		t.Fatal("the ring is still written")
	}
	r.patch(cam, `"receiver_id": "`+someSender+`"`, after("0:1000000")).is(202)
	r.awaitUnlocked(cam)
	r.resource(resource.Sender, "cam").has("subscription", `{"active": true, "receiver_id": "`+someSender+`"}`)
	if r.host.stopped["cam"] {
		t.Fatal("the ring is still stopped")
	}
}

func TestDomainKeepsItsID(t *testing.T) {
	r := newRig(t, plainNode)
	made := r.domainID()
	path := filepath.Join(r.dir, "mxl", "domain_def.json")
	testkit.Must(t, os.Remove(path))
	testkit.Eventually(t, "the file to be written again", func() bool { return r.domainID() == made })
	r.stop()
	testkit.Must(t, os.Remove(path))
	r.start()
	r.get(sender("cam")+"active").has("transport_params 0 mxl_domain_id", strconv.Quote(made))
	r.stop()
	testkit.Write(t, filepath.Dir(path), filepath.Base(path), `{"id": "`+someSender+`"}`)
	r.start()
	r.get(sender("cam")+"active").has("transport_params 0 mxl_domain_id", strconv.Quote(someSender))
}
