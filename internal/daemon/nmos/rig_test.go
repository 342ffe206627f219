package nmos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const (
	nodeAPI       = "/x-nmos/node/v1.3/"
	connectionAPI = "/x-nmos/connection/v1.2/"
	someSender    = "3b8be755-08ff-452b-b217-c9151eb21193"
	now           = `"activation": {"mode": "activate_immediate"}`

	plainNode = "allow: [127.0.0.1], registry: off"
	studio    = `[{name: cam, format: 96x8p25, ports: [red, blue]},
  {name: sound, media: audio, format: 48000/2, group: cam, ports: [red]},
  {name: captions, media: data, format: 96x8p25, group: cam, ports: [red]},
  {name: spare, ports: [red]}]`
)

var nodeID = uuid.MustParse("0b7c2f0e-5d0a-4a53-9c3e-7f1d2a6b8c90")

// videoSDP has a leg for each group, which is the last byte of its address.
func videoSDP(width int, groups ...int) string {
	text := "v=0\n"
	if len(groups) == 2 {
		text += "a=group:DUP 0 1\n"
	}
	for i, group := range groups {
		text += fmt.Sprintf("m=video 5000 RTP/AVP 96\nc=IN IP4 233.252.0.%d/64\na=source-filter: incl IN IP4 233.252.0.%[1]d 192.0.2.%[1]d\n"+
			"a=rtpmap:96 raw/90000\na=fmtp:96 sampling=YCbCr-4:2:2; width=%d; height=8; exactframerate=25; depth=10; colorimetry=BT709\na=mid:%d\n", group, width, i)
	}
	return text
}

const audioSDP = "v=0\nm=audio 5002 RTP/AVP 97\nc=IN IP4 233.252.0.50/64\na=rtpmap:97 L24/48000/2\n"

func file(sdp string) string {
	return fmt.Sprintf(`"transport_file": {"type": "application/sdp", "data": %q}`, sdp)
}

// host stands below the real switchboard, and notes the takes that reach it.
type host struct {
	lock    sync.Mutex
	takes   []string
	times   []int64
	stopped map[string]bool
	failure error
	// broken is a flow that the host cannot switch, and unadmitted one for which it cannot make a ring.
	broken, unadmitted string
}

var errBroken = errors.New("the flow's core has stalled")

func (*host) Start(*config.Config) error                   { return nil }
func (*host) Apply(*config.Config) (ingest.Changes, error) { return ingest.Changes{}, nil }
func (*host) CheckTake(switches []ingest.Switch) []error   { return make([]error, len(switches)) }

func (h *host) HasFailed(flow string) bool {
	h.lock.Lock()
	defer h.lock.Unlock()
	return flow == h.unadmitted
}

func (*host) Ports() []ingest.PortAddress {
	return []ingest.PortAddress{
		{Name: "red", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 0xa1}, Address: netip.MustParseAddr("192.0.2.10")},
		{Name: "blue", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 0xa2}},
	}
}

func (h *host) SetWriting(flow string, writing bool) error {
	h.lock.Lock()
	defer h.lock.Unlock()
	if flow == h.broken {
		return errBroken
	}
	h.stopped[flow] = !writing
	return nil
}

func (h *host) Take(ctx context.Context, switches []ingest.Switch, at int64) []ingest.Outcome {
	var err error
	select {
	case <-time.After(time.Duration(at - grainpool.Now())):
	case <-ctx.Done():
		err = ctx.Err()
	}
	h.lock.Lock()
	defer h.lock.Unlock()
	if err == nil {
		err = h.failure
	}
	if err == nil {
		h.takes = append(h.takes, describeTake(switches))
		h.times = append(h.times, at)
	}
	outcomes := slices.Repeat([]ingest.Outcome{{At: at, Err: err}}, len(switches))
	if i := slices.IndexFunc(switches, func(s ingest.Switch) bool { return s.Flow == h.broken }); i >= 0 {
		outcomes[i].Err = errBroken
	}
	return outcomes
}

func describeTake(switches []ingest.Switch) string {
	var flows []string
	for _, s := range switches {
		text := s.Flow
		for i, port := range s.To.Ports {
			leg := s.To.Stream.Legs[i]
			text += fmt.Sprintf(" %s %s%s", port, leg.Destination, leg.Sources)
		}
		flows = append(flows, text)
	}
	slices.Sort(flows)
	return strings.Join(flows, ", ")
}

func (h *host) seen() []string {
	h.lock.Lock()
	defer h.lock.Unlock()
	return slices.Clone(h.takes)
}

// rig is a node on loopback.
type rig struct {
	*testing.T
	dir, keys string
	host      *host
	board     *switchboard.Board
	node      *Node
	client    *http.Client
}

func newRig(t *testing.T, keys string) *rig {
	r := &rig{T: t, dir: testkit.Domain(t), keys: keys, client: clientFrom(t, "127.0.0.1")}
	r.start()
	return r
}

func clientFrom(t *testing.T, address string) *http.Client {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
	client := &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func (r *rig) configure(flows string) *config.Config {
	c, err := config.Load(testkit.Write(r, r.dir, "ingestd.yaml", "domain: mxl\nstate_dir: state\nnmos: {listen: '127.0.0.1:0', "+r.keys+"}\n"+
		"ports: [{name: red, device: net_ring0}, {name: blue, device: net_ring1}]\nflows: "+flows))
	testkit.Must(r, err)
	return c
}

func (r *rig) start() {
	c := r.configure(studio)
	r.host = &host{stopped: map[string]bool{}}
	var err error
	r.board, err = switchboard.Open(c, r.host, zap.NewNop())
	testkit.Must(r, err)
	testkit.Must(r, r.board.Start(c))
	r.node, err = Listen(c.NMOS)
	testkit.Must(r, err)
	r.node.heartbeat = 50 * time.Millisecond
	r.Cleanup(r.stop)
	testkit.Must(r, r.node.Start(r.board, nodeID, c.Domain, zap.NewNop()))
}

func (r *rig) stop() {
	if r.node != nil {
		r.node.Close()
		testkit.Must(r, r.board.Close())
		r.node = nil
	}
}

func (r *rig) reload(flows string) {
	_, err := r.board.Reload(r.configure(flows))
	testkit.Must(r, err)
}

func id(kind resource.Kind, flow string) string {
	return resource.Identity{Node: nodeID}.ID(kind, flow).String()
}

func receiver(flow string) string {
	return connectionAPI + "single/receivers/" + id(resource.Receiver, flow) + "/"
}

func sender(flow string) string {
	return connectionAPI + "single/senders/" + id(resource.Sender, flow) + "/"
}

// answer is a reply with its body decoded.
type answer struct {
	t      *testing.T
	code   int
	header http.Header
	body   any
}

// send takes headers as pairs of a name and a value.
func (r *rig) send(method, path, body string, headers ...string) answer {
	r.Helper()
	request, err := http.NewRequest(method, r.node.security.scheme()+"://"+r.node.address().String()+path, strings.NewReader(body))
	testkit.Must(r, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := r.client.Do(request)
	testkit.Must(r, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(r, err)
	a := answer{t: r.T, code: response.StatusCode, header: response.Header}
	if len(text) > 0 {
		testkit.Must(r, json.Unmarshal(text, &a.body))
	}
	return a
}

func (r *rig) get(path string) answer {
	r.Helper()
	return r.send(http.MethodGet, path, "").is(http.StatusOK)
}

// patch stages some keys of a sender or a receiver.
func (r *rig) patch(path string, keys ...string) answer {
	r.Helper()
	return r.send(http.MethodPatch, path+"staged", "{"+strings.Join(keys, ",")+"}")
}

// bulk takes pairs of a flow and the keys of its params.
func (r *rig) bulk(pairs ...string) answer {
	r.Helper()
	var items []string
	for pair := range slices.Chunk(pairs, 2) {
		items = append(items, fmt.Sprintf(`{"id": %q, "params": {%s}}`, id(resource.Receiver, pair[0]), pair[1]))
	}
	return r.send(http.MethodPost, connectionAPI+"bulk/receivers", "["+strings.Join(items, ",")+"]").is(http.StatusOK)
}

func (r *rig) expectTakes(want ...string) {
	r.Helper()
	if got := r.host.seen(); !slices.Equal(got, want) {
		r.Fatalf("the host had the takes %q, not %q", got, want)
	}
}

// everything is all that a request could change about the flow cam.
func (r *rig) everything() string {
	return fmt.Sprint(r.get(receiver("cam")+"staged").body, r.get(receiver("cam")+"active").body, r.get(nodeAPI+"receivers").body, r.host.seen())
}

func (a answer) is(code int) answer {
	a.t.Helper()
	if a.code != code {
		a.t.Fatalf("the code is %d, not %d: %v", a.code, code, a.body)
	}
	return a
}

func (a answer) refuses(code int, words string) {
	a.t.Helper()
	a.is(code).has("code", strconv.Itoa(code))
	if !strings.Contains(a.text("error"), words) {
		a.t.Fatalf("the error does not say %q: %v", words, a.body)
	}
}

// at follows keys and indexes, which spaces part.
func (a answer) at(path string) any {
	a.t.Helper()
	value := a.body
	for step := range strings.FieldsSeq(path) {
		found := false
		switch container := value.(type) {
		case map[string]any:
			value, found = container[step]
		case []any:
			if i, _ := strconv.Atoi(step); i < len(container) {
				value = container[i]
				found = true
			}
		}
		if !found {
			a.t.Fatalf("there is no %q in %v", path, a.body)
		}
	}
	return value
}

func (a answer) text(path string) string {
	a.t.Helper()
	return fmt.Sprint(a.at(path))
}

// has compares a part of the body with some JSON.
func (a answer) has(path, want string) answer {
	a.t.Helper()
	var wanted any
	testkit.Must(a.t, json.Unmarshal([]byte(want), &wanted))
	if got := a.at(path); !reflect.DeepEqual(got, wanted) {
		a.t.Fatalf("%q is %v, not %s", path, got, want)
	}
	return a
}
