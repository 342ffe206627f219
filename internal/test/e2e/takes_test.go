package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// router is a controller that switches a group's video, data and audio with one bulk request.
type router struct {
	client    *http.Client
	receivers []string
}

func newRouter(t *testing.T, s *studio, labels ...string) *router {
	t.Helper()
	r := &router{client: s.controller(t), receivers: make([]string, len(labels))}
	var receivers []struct{ ID, Label string }
	ask(t, r.client, http.MethodGet, "node/v1.3/receivers", nil, &receivers)
	for i, label := range labels {
		for _, receiver := range receivers {
			if receiver.Label == label {
				r.receivers[i] = receiver.ID
			}
		}
	}
	return r
}

func (r *router) take(t *testing.T, source *lockedCamera, activation map[string]string, wantCode int) {
	t.Helper()
	var items []any
	for i, id := range r.receivers {
		file := map[string]string{"type": "application/sdp", "data": string(sender.SDP(source.streams[i]))}
		items = append(items, map[string]any{"id": id, "params": map[string]any{"master_enable": true, "activation": activation, "transport_file": file}})
	}
	body, err := json.Marshal(items)
	testkit.Must(t, err)
	var results []struct {
		Code  int
		Error string
	}
	ask(t, r.client, http.MethodPost, "connection/v1.2/bulk/receivers", bytes.NewReader(body), &results)
	for _, result := range results {
		if result.Code != wantCode {
			t.Fatalf("the take gave %+v", results)
		}
	}
}

// atPicture is the activation at the time of a picture.
func atPicture(t *testing.T, index uint64) map[string]string {
	t.Helper()
	var clock unix.Timex
	_, err := unix.Adjtimex(&clock) // with no mode set, it only reads
	testkit.Must(t, err)
	at := time.Unix(0, liveRate.Time(index))
	if clock.Tai == 0 {
		at = at.Add(37 * time.Second)
	}
	return map[string]string{"mode": "activate_scheduled_absolute", "requested_time": fmt.Sprintf("%d:%d", at.Unix(), at.Nanosecond())}
}

func TestAHundredTakesAreCleanAndCostOtherFlowsNothing(t *testing.T) {
	const takes, scheduledEvery = 100, 25
	s := newStudio(t)
	cameras := []*lockedCamera{newLockedCamera(t, 0), newLockedCamera(t, 1), newLockedCamera(t, 2)}
	var flows []string
	for group, camera := range map[string]*lockedCamera{"taken": cameras[0], "other": cameras[2]} {
		for i, media := range []string{"video", "data", "audio"} {
			flows = append(flows, fmt.Sprintf("{%s, group: %s, max_skew: 150ms}", s.essence(t, group+"-"+media, camera.streams[i]), group))
		}
	}
	testkit.Write(t, s.domain, "options.json", `{"urn:x-mxl:option:history_duration/v1.0": 5000000000}`)
	testkit.Write(t, s.dir, filepath.Base(s.config), fmt.Sprintf("domain: %s\nruntime_dir: %s\nstate_dir: state\nports: [{%s}]\nflows: [%s]\n%s",
		s.domain, s.runtime, socketedPort[0], strings.Join(flows, ", "), nodeKeys))
	d := s.start(t)
	floor := startFloor(t, rawSocket(t, s.outside, "red", 0), cameras)
	taken := newMonitor(t, s.domain, d.Status(), "taken", cameras)
	other := newMonitor(t, s.domain, d.Status(), "other", cameras)
	router := newRouter(t, s, "taken-video", "taken-data", "taken-audio")

	// onAir has the camera that some pictures must show.
	onAir := map[uint64]sender.Camera{}
	first := present() + 10
	taken.watch(t, first, first+1)
	for take := 1; take <= takes; take++ {
		camera := sender.Camera(take % 2)
		index := present() + 15
		if take%scheduledEvery == 0 {
			router.take(t, cameras[camera], atPicture(t, index), http.StatusAccepted)
			if liveRate.Time(index)-grainpool.Now() > int64(300*time.Millisecond) {
				onAir[index-1] = 1 - camera
				onAir[index] = camera
			}
			taken.watch(t, first, index+10) // by then the receivers are free again
		} else {
			router.take(t, cameras[camera], map[string]string{"mode": "activate_immediate"}, http.StatusOK)
			index = present()
			onAir[index] = camera
			taken.watch(t, first, index)
		}
		other.watch(t, first, index-1)
	}
	last := present()
	taken.watch(t, first, last)
	other.watch(t, first, last)

	judged, cuts := 0, 0
	for index := first; index < last; index++ {
		if !floor.wasPunctualAround(index) {
			continue
		}
		judged++
		picture := taken.seen[index]
		camera, isWhole := picture.camera()
		if want, isKnown := onAir[index]; !isWhole || isKnown && camera != want {
			t.Errorf("picture %d has %v, and the camera for it is %d (%t)", index-first, picture, want, isKnown)
		}
		if picture != taken.seen[index-1] {
			cuts++
		}
		if camera, isWhole := other.seen[index].camera(); !isWhole || camera != 2 {
			t.Errorf("picture %d of the other flows has %v", index-first, other.seen[index])
		}
	}
	if t.Logf("%d of %d pictures were sent in time, with %d cuts", judged, last-first, cuts); cuts < takes/10 {
		t.Error("that is too few to judge by")
	}
	for _, flow := range d.Status().Flows {
		if flow.Grains.Withdrawn > 0 {
			t.Errorf("%s withdrew %d grains", flow.Name, flow.Grains.Withdrawn)
		}
	}
}
