package e2e

import (
	"regexp"
	"testing"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// The polling loop stores pointers that the collector does not see. If nothing else kept
// their memory alive, it would be freed here, and overwritten at once.
func TestConstantCollectionsCostNoPicture(t *testing.T) {
	const collections = 500
	s, steady := newStudio(t), liveStream(t, 0, 1)
	ports, flow := []string{redPort}, s.flow(t, "steady", steady)
	s.configure(t, ports, flow)
	d := testkit.StartDaemon(t, s.config, s.runtime, s.host.Command("env", "GOGC=0", "GODEBUG=gctrace=1,clobberfree=1")...)
	if !d.Status().Cores[0].Unmanaged {
		t.Fatal("the core polls as a goroutine")
	}
	camera, viewer := startCamera(t, s.outside, "red", shot{stream: steady}), startViewer(t, s.domain, d.Status().Flows[0])
	startCamera(t, s.outside, "red", shot{stream: liveStream(t, 1, 1)})
	first := viewer.await(t, 0).index
	collection := regexp.MustCompile(`(?m)^gc \d+ @`)
	for turn := 0; turn < 20 || len(collection.FindAllString(d.Output(), collections)) < collections; turn++ {
		s.configure(t, ports, []string{flow, s.flow(t, "guest", liveStream(t, 1+turn%2, 1))}[:min(2, 1+turn%3)]...)
		// An idle daemon allocates too little to collect often.
		for until := present() + 3; present() < until; {
			_, err := daemon.Reload(s.runtime)
			testkit.Must(t, err)
		}
	}
	viewer.checkNoneLost(t, camera, first)
}
