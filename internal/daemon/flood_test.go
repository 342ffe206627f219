package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// flood is what some clients ask of the NMOS node, over and over.
type flood struct {
	name, method string
	// path may name a receiver, as {id}.
	path, body string
}

var floods = []flood{
	{name: "quiet"},
	{"control", http.MethodGet, "/", ""},
	{"reads", http.MethodGet, "/x-nmos/node/v1.3/receivers", ""},
	{"takes", http.MethodPatch, "/x-nmos/connection/v1.1/single/receivers/{id}/staged", `{"activation": {"mode": "activate_immediate"}}`},
	{"nonsense", http.MethodPatch, "/x-nmos/connection/v1.1/single/receivers/{id}/staged", strings.Repeat("[", 60<<10)},
}

// BenchmarkGapsUnderAFlood gives the longest gap between polls in each of several seconds, for a quiet daemon and under each flood.
// The status has only the longest gap since the start, so each second has a daemon of its own. The floods take turns.
func BenchmarkGapsUnderAFlood(b *testing.B) {
	const seconds = 9
	allowed, _ := cpus.Allowed()
	if len(allowed) < 2 {
		b.Skip("this needs two cores")
	}
	polling := allowed[len(allowed)-1]
	testkit.Binary(b)
	gaps := map[string][]float64{}
	requests, served := map[string]int64{}, map[string]int64{}
	for range seconds {
		for _, f := range floods {
			gap, asked, answered := f.measure(b, allowed, polling)
			gaps[f.name] = append(gaps[f.name], gap)
			requests[f.name] += asked
			served[f.name] += answered
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, f := range floods {
		slices.Sort(gaps[f.name])
		b.Logf("%-8s  median %5.0f µs  worst %5.0f µs  %5d requests a second, of which %d were within the rate",
			f.name, gaps[f.name][seconds/2], gaps[f.name][seconds-1], requests[f.name]/seconds, served[f.name]/seconds)
	}
}

// measure runs a daemon with 37 flows for a second of the flood. net_null never lets its loop rest, and a capture feeds the first flow.
func (f flood) measure(b *testing.B, allowed []int, polling int) (gapUS float64, asked, answered int64) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(b, err)
	address := free.Addr().String()
	testkit.Must(b, free.Close())
	dir := testkit.Domain(b)
	testkit.Run(b, testkit.Binary(b), "gen", "--format", "720p50", "--pictures", "20", "-o", dir+"/cam.pcap")
	text := fmt.Sprintf("domain: mxl\nruntime_dir: run\nstate_dir: %s\ncores: [%d]\nspin: true%s\n", b.TempDir(), polling, nmosSection(address)) +
		fmt.Sprintf("ports: [{name: busy, device: net_null0}, {name: capture, device: 'net_pcap0,rx_pcap=%s/cam.pcap'}]\n", dir) +
		"flows:\n- {name: cam, sdp: cam.sdp, ports: [capture]}\n"
	for i := range 36 {
		text += fmt.Sprintf("- {name: flow%d, sdp: cam.sdp, ports: [busy], grains: 2}\n", i)
	}
	testkit.Must(b, cpus.Vacate([]int{polling}))
	everyCore := strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ",")
	d := testkit.StartDaemon(b, testkit.Write(b, dir, "ingestd.yaml", text), dir+"/run", "taskset", "-c", everyCore)

	asked, answered = f.pour(b, "http://"+address)
	d.Stop(syscall.SIGTERM)
	var last struct {
		Cores []struct {
			Gap float64 `json:"longest_gap_us"`
		}
	}
	testkit.Must(b, json.Unmarshal([]byte(testkit.Run(b, "cat", dir+"/run/status.json")), &last))
	testkit.Run(b, "rm", "-r", dir)
	return last.Cores[0].Gap, asked, answered
}

// pour sends the flood for a second, from 64 clients that each ask again as soon as they have an answer.
func (f flood) pour(b *testing.B, node string) (asked, answered int64) {
	const clients = 64
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	listing, err := client.Get(node + "/x-nmos/node/v1.3/receivers")
	testkit.Must(b, err)
	defer listing.Body.Close()
	var receivers []struct{ ID string }
	testkit.Must(b, json.NewDecoder(listing.Body).Decode(&receivers))

	if f.name == "control" {
		// This flood never reaches the daemon. It shows what a busy host does to a core that is not isolated.
		other := httptest.NewServer(http.NotFoundHandler())
		defer other.Close()
		node = other.URL
	}
	second, cancel := context.WithTimeout(b.Context(), time.Second)
	defer cancel()
	var all, withinRate atomic.Int64
	var group sync.WaitGroup
	for i := 0; i < clients && f.path != ""; i++ {
		url := node + strings.Replace(f.path, "{id}", receivers[1+i%(len(receivers)-1)].ID, 1)
		group.Go(func() {
			for second.Err() == nil {
				request, _ := http.NewRequestWithContext(second, f.method, url, strings.NewReader(f.body)) // the URL is sound
				request.Header.Set("Content-Type", "application/json")
				reply, err := client.Do(request)
				if err != nil {
					continue
				}
				_, _ = io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
				all.Add(1)
				if reply.StatusCode != http.StatusTooManyRequests {
					withinRate.Add(1)
				}
			}
		})
	}
	<-second.Done()
	group.Wait()
	if f.path != "" && withinRate.Load() == 0 {
		b.Fatalf("no request of the flood %q was answered", f.name)
	}
	return all.Load(), withinRate.Load()
}
