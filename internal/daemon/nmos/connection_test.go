package nmos

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const (
	on           = `"master_enable": true`
	off          = `"master_enable": false`
	cancel       = `"activation": {"mode": null}`
	noActivation = `{"mode": null, "requested_time": null, "activation_time": null}`
)

func after(wait string) string {
	return `"activation": {"mode": "activate_scheduled_relative", "requested_time": "` + wait + `"}`
}

func at(when tai.Time) string {
	return `"activation": {"mode": "activate_scheduled_absolute", "requested_time": "` + when.String() + `"}`
}

func keys(all ...string) string { return strings.Join(all, ",") }

func (a answer) time(path string) tai.Time {
	when, err := tai.Parse(a.text(path))
	testkit.Must(a.t, err)
	return when
}

func (r *rig) awaitUnlocked(path string) {
	testkit.Eventually(r, "the activation", func() bool { return r.get(path+"staged").at("activation mode") == nil })
}

func TestSDPFillsTheLegsAndParametersOverrideIt(t *testing.T) {
	r := newRig(t, plainNode)
	cam := receiver("cam")
	r.get(cam+"constraints").has("0 interface_ip", `{"enum": ["192.0.2.10"]}`).has("1 interface_ip", "{}").has("1 rtp_enabled", "{}")
	r.patch(cam, on, file(videoSDP(96, 1, 2)), `"transport_params": [{}, {"destination_port": "auto", "source_ip": null}]`).is(200).
		has("transport_params", `[
		{"multicast_ip": "233.252.0.1", "source_ip": "192.0.2.1", "destination_port": 5000, "interface_ip": "auto", "rtp_enabled": true},
		{"multicast_ip": "233.252.0.2", "source_ip": null, "destination_port": "auto", "interface_ip": "auto", "rtp_enabled": true}]`)
	r.expectTakes()
	r.get(cam+"active").has("master_enable", "false").has("activation", noActivation)

	reply := r.patch(cam, now, `"sender_id": "`+someSender+`"`).is(200).has("activation mode", `"activate_immediate"`)
	r.expectTakes("cam red 233.252.0.1:5000[192.0.2.1] blue 233.252.0.2:5004[]")
	r.get(cam+"staged").has("activation", noActivation).has("transport_params 1 destination_port", `"auto"`)
	active := r.get(cam+"active").has("transport_params 1 destination_port", "5004").has("transport_params 0 interface_ip", `"192.0.2.10"`)
	active.has("activation activation_time", strconv.Quote(reply.text("activation activation_time")))
	active.has("transport_file data", strconv.Quote(videoSDP(96, 1, 2)))
	r.get(nodeAPI+"receivers/").has("0 subscription", `{"active": true, "sender_id": "`+someSender+`"}`)

	// The same SDP again undoes the overrides, and one of null leaves the legs alone.
	r.patch(cam, file(videoSDP(96, 1, 2))).has("transport_params 1 destination_port", "5000")
	r.patch(cam, `"transport_file": {"data": null, "type": null}`).has("transport_params 1 multicast_ip", `"233.252.0.2"`).has("transport_file data", "null")
}

func TestEachWayToConnectAndDisconnect(t *testing.T) {
	r := newRig(t, plainNode)
	pair := file(videoSDP(96, 1, 2))
	for _, c := range []struct{ name, keys, want string }{
		{"an SDP of one leg", keys(on, file(videoSDP(96, 3))), "cam red 233.252.0.3:5000[192.0.2.3]"},
		{"the second leg alone", keys(on, pair, `"transport_params": [{"rtp_enabled": false}, {}]`), "cam blue 233.252.0.2:5000[192.0.2.2]"},
		{"parameters alone", `"transport_params": [{}, {"multicast_ip": "233.252.0.9", "source_ip": "0.0.0.0"}]`, "cam blue 233.252.0.9:5000[]"},
		{"unicast", `"transport_params": [{"rtp_enabled": true, "multicast_ip": null}, {"multicast_ip": null, "interface_ip": "192.0.2.77"}]`,
			"cam red 192.0.2.10:5000[192.0.2.1] blue 192.0.2.77:5000[]"},
		{"both legs off", `"transport_params": [{"rtp_enabled": false}, {"rtp_enabled": false}]`, "cam"},
		{"an empty file", keys(off, `"transport_file": {"data": "", "type": "application/sdp"}`), "cam"},
		{"off with an SDP that does not fit", keys(off, file(audioSDP)), "cam"},
	} {
		r.patch(receiver("cam"), c.keys, now).is(200)
		if takes := r.host.seen(); takes[len(takes)-1] != c.want {
			t.Errorf("%s gave %q, not %q", c.name, takes[len(takes)-1], c.want)
		}
	}
	r.patch(receiver("spare"), on, now).is(200)
	r.get(receiver("spare")+"active").has("master_enable", "true")
}

func TestRefusedPatchChangesNothing(t *testing.T) {
	r := newRig(t, plainNode)
	cam := receiver("cam")
	r.patch(cam, on, file(videoSDP(96, 1, 2)), now).is(200)
	before := r.everything()
	leg := func(key string) string { return `"transport_params": [{` + key + `}, {}]` }
	for keys, words := range map[string]string{
		`"Master_Enable": false`:                    `the key "Master_Enable"`,
		`"master_enable": null`:                     "true or false",
		`"transport_params": [{}]`:                  "is 1, and must be 2",
		`"transport_params": [{}, {}, {}]`:          "is 3, and must be 2",
		`"transport_params": []`:                    "is 0, and must be 2",
		`"transport_params": [null, {}]`:            "must be a JSON object",
		leg(`"fec_enabled": false`):                 `the key "fec_enabled"`,
		leg(`"multicast_ip": "192.0.2.1"`):          "multicast group",
		leg(`"multicast_ip": "ff3e::1"`):            "IPv4",
		leg(`"source_ip": "233.252.0.1"`):           "sender's IPv4 address",
		leg(`"interface_ip": "192.0.2.11"`):         "can only be 192.0.2.10",
		leg(`"destination_port": 65536`):            "1 to 65535",
		leg(`"destination_port": 5000.5`):           "1 to 65535",
		leg(`"destination_port": "5000"`):           "1 to 65535",
		file(videoSDP(192, 3)):                      "192",
		file(audioSDP):                              "audio",
		file("hello"):                               "cam",
		file(strings.Repeat("a", 65<<10)):           "64 KiB",
		`"transport_file": {"data": "v=0"}`:         "application/sdp",
		`"activation": {}`:                          "needs a mode",
		`"activation": {"mode": ["x"]}`:             "needs a mode",
		strings.Replace(after(""), `""`, "null", 1): "needs a requested_time",
		after("1.5"):                                "seconds:nanoseconds",
		after("0:1000000000"):                       "seconds:nanoseconds",
		after("99999999999999999999:0"):             "seconds:nanoseconds",
		`"sender_id": "cam1"`:                       "UUID",
		`"master_enable": true}{`:                   "not JSON",
	} {
		r.patch(cam, `"sender_id": "`+someSender+`"`, now, keys).refuses(http.StatusBadRequest, words)
	}
	r.patch(receiver("nobody"), now).refuses(http.StatusNotFound, "no receiver")
	r.host.failure = errors.New("the port has no room")
	r.patch(cam, file(videoSDP(96, 5)), now).refuses(http.StatusInternalServerError, "no room")
	if got := r.everything(); got != before {
		t.Errorf("refused requests changed\n%s\ninto\n%s", before, got)
	}
	if s := r.node.Status(); s.Activations != 1 || s.FailedActivations != 1 {
		t.Errorf("the status is %+v", s)
	}
}

func TestScheduledActivationLocksUntilItIsCancelled(t *testing.T) {
	r := newRig(t, plainNode)
	cam := receiver("cam")
	begun := tai.Now()
	due := r.patch(cam, on, file(videoSDP(96, 1)), after("3600:5")).is(202).has("activation requested_time", `"3600:5"`).time("activation activation_time")
	if wait := tai.Time(time.Hour + 5); due < begun+wait || due > tai.Now()+wait {
		t.Errorf("asked at %s, it is due at %s", begun, due)
	}
	before := r.everything()
	r.patch(cam, off).refuses(http.StatusLocked, due.String())
	r.patch(cam, now).refuses(http.StatusLocked, "cancel")
	r.patch(cam, cancel, file(audioSDP)).is(http.StatusBadRequest)
	if r.everything() != before {
		t.Error("a refused request changed something")
	}
	r.patch(cam, cancel).is(200).has("activation", noActivation).has("transport_params 0 multicast_ip", `"233.252.0.1"`)
	r.expectTakes()

	// A time that has passed means now.
	r.patch(cam, at(1)).is(202)
	r.awaitUnlocked(cam)
	r.expectTakes("cam red 233.252.0.1:5000[192.0.2.1]")
	if when := r.get(cam+"active").has("activation requested_time", `"0:1"`).time("activation activation_time"); when < begun {
		t.Errorf("it was activated at %s", when)
	}
}

func TestBulkIsOneTakeOfThoseThatPass(t *testing.T) {
	r := newRig(t, plainNode)
	r.bulk("cam", keys(on, file(videoSDP(96, 1)), now), "nobody", now, "captions", keys(file(audioSDP), now), "sound", keys(on, file(audioSDP), now)).
		has("0", fmt.Sprintf(`{"id": %q, "code": 200}`, id(resource.Receiver, "cam"))).has("1 code", "404").has("2 code", "400").has("3 code", "200")
	r.bulk("cam", keys(off, now), "cam", keys(on, now)).has("0 code", "400").has("1 code", "400")
	for _, body := range []string{`{}`, `[{"id": "x", "params": {}}]`, `[{"id": "` + someSender + `"}]`} {
		r.send(http.MethodPost, connectionAPI+"bulk/receivers", body).is(http.StatusBadRequest)
	}
	r.send(http.MethodGet, connectionAPI+"bulk/receivers", "").refuses(http.StatusMethodNotAllowed, "POST")
	r.expectTakes("cam red 233.252.0.1:5000[192.0.2.1], sound red 233.252.0.50:5002[]")
}

func TestBulkThatFailsInPartSaysWhichItemsAreOnAir(t *testing.T) {
	r := newRig(t, plainNode)
	r.host.broken = "cam"
	r.host.unadmitted = "spare"
	r.bulk("cam", keys(on, file(videoSDP(96, 1)), now), "sound", keys(on, file(audioSDP), now), "spare", keys(on, file(videoSDP(96, 2)), now)).
		has("0 code", "500").has("1 code", "200").has("2 code", "500")
	r.get(receiver("cam")+"active").has("master_enable", "false")
	r.get(receiver("sound")+"active").has("master_enable", "true")

	item := func(flow string) string {
		return fmt.Sprintf(`{"id": %q, "params": {%s}}`, id(resource.Sender, flow), keys(off, now))
	}
	r.send(http.MethodPost, connectionAPI+"bulk/senders", "["+keys(item("captions"), item("cam"), item("sound"))+"]").
		has("0 code", "200").has("1 code", "500").has("2 code", "200")
	if stopped := r.host.stopped; !stopped["captions"] || stopped["cam"] || !stopped["sound"] {
		t.Errorf("the stopped rings are %v", stopped)
	}

	r.bulk("cam", after("0:1"), "sound", after("0:1"))
	r.awaitUnlocked(receiver("sound"))
	if s := r.node.Status(); s.Activations != 4 || s.FailedActivations != 4 {
		t.Errorf("the status is %+v", s)
	}
}

func TestScheduledBulkKeepsItsTimeWithoutThoseThatLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t, plainNode)
	const wait = 3 * time.Second
	// The kernel's clock has no leap seconds until a time daemon tells it, and a controller's always has.
	kernelTime := grainpool.Now() + int64(wait)
	due := tai.Time(time.Now().Add(37*time.Second + wait).UnixNano())
	r.bulk("cam", keys(on, file(videoSDP(96, 1)), at(due)), "sound", keys(on, file(audioSDP), at(due)), "captions", at(due), "spare", at(due)).has("1 code", "202")
	r.patch(receiver("captions"), cancel).is(200)
	r.reload(strings.Replace(studio, "spare", "other", 1))
	r.awaitUnlocked(receiver("sound"))
	r.expectTakes("cam red 233.252.0.1:5000[192.0.2.1], sound red 233.252.0.50:5002[]")
	if miss := time.Duration(r.host.times[0] - kernelTime); miss.Abs() > time.Second {
		t.Errorf("the take was asked for %s from its time", miss)
	}
	if when := r.get(receiver("cam") + "active").time("activation activation_time"); when < due {
		t.Errorf("it is due at %s, and was activated at %s", due, when)
	}
	if s := r.node.Status(); s.Activations != 2 || s.FailedActivations != 1 {
		t.Errorf("the status is %+v", s)
	}
}

func TestCancelThatRacesWithItsActivationLeavesNoLock(t *testing.T) {
	r := newRig(t, plainNode)
	for i := range 40 {
		soon := after(fmt.Sprint("0:", i*50_000))
		r.bulk("cam", soon, "sound", soon, "captions", soon).has("0 code", "202").has("1 code", "202").has("2 code", "202")
		var cancels sync.WaitGroup
		for _, flow := range []string{"cam", "sound"} {
			cancels.Go(func() { r.patch(receiver(flow), cancel).is(200) })
		}
		cancels.Wait()
		r.awaitUnlocked(receiver("captions"))
		if got := strings.Count(fmt.Sprint(r.host.seen()), "captions"); got != i+1 {
			t.Fatalf("after %d rounds, the flow that was never cancelled had %d takes", i+1, got)
		}
	}
}

func TestStagedFollowsACommandAndARestart(t *testing.T) {
	r := newRig(t, plainNode)
	cam := receiver("cam")
	r.patch(cam, on, file(videoSDP(96, 1))).is(200)
	legs, err := r.board.Legs("cam", videoSDP(96, 7))
	testkit.Must(t, err)
	connection := switchboard.Connection{Enabled: true, SDP: videoSDP(96, 7), Legs: legs}
	testkit.Must(t, r.board.Take(t.Context(), "a command", 0, switchboard.Request{Flow: "cam", Connection: connection}))
	r.get(cam+"staged").has("transport_params 0 multicast_ip", `"233.252.0.7"`).has("activation", noActivation)

	r.patch(cam, `"sender_id": "`+someSender+`"`, now).is(200)
	r.patch(cam, off, after("3600:0")).is(202)
	active := fmt.Sprint(r.get(cam + "active").body)
	r.stop()
	r.start()
	if got := fmt.Sprint(r.get(cam + "active").body); got != active {
		t.Errorf("a restart turned\n%s\ninto\n%s", active, got)
	}
	r.get(cam+"staged").has("master_enable", "true").has("activation", noActivation)
}

func TestBulkGivesDataTheRateOfItsVideo(t *testing.T) {
	r := newRig(t, plainNode)
	r.reload("[{name: cam, ports: [red]}, {name: captions, media: data, group: cam, ports: [red]}]")
	const dataSDP = "v=0\nm=video 5006 RTP/AVP 100\nc=IN IP4 233.252.0.60/64\na=rtpmap:100 smpte291/90000\n"
	r.bulk("captions", keys(on, file(dataSDP), now), "cam", keys(on, file(videoSDP(96, 1)), now)).has("0 code", "200").has("1 code", "200")
	r.resource(resource.Flow, "captions").has("grain_rate", `{"numerator": 25, "denominator": 1}`)
}
