package switchboard

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// fakeHost notes what it is told. The daemon's tests have the real one.
type fakeHost struct {
	mutex   sync.Mutex
	applied *config.Config
	takes   [][]ingest.Switch
	stopped map[string]bool
	// whileApplying and whileTaking, if set, run inside those calls.
	whileApplying, whileTaking func() error
}

func (h *fakeHost) Start(c *config.Config) error {
	_, err := h.Apply(c)
	return err
}

func (h *fakeHost) Apply(c *config.Config) (ingest.Changes, error) {
	if h.whileApplying != nil {
		if err := h.whileApplying(); err != nil {
			return ingest.Changes{}, err
		}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.applied = c
	return ingest.Changes{}, nil
}

func (h *fakeHost) Take(ctx context.Context, switches []ingest.Switch, at int64) []ingest.Outcome {
	err := ingest.SleepUntil(ctx, at)
	if err == nil && h.whileTaking != nil {
		err = h.whileTaking()
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err == nil {
		h.takes = append(h.takes, switches)
	}
	return slices.Repeat([]ingest.Outcome{{At: grainpool.Now(), Err: err}}, len(switches))
}

func (h *fakeHost) SetWriting(flow string, writing bool) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.stopped[flow] = !writing
	return nil
}

func (h *fakeHost) CheckTake(switches []ingest.Switch) []error { return make([]error, len(switches)) }
func (h *fakeHost) HasFailed(string) bool                      { return false }

func (h *fakeHost) Ports() []ingest.PortAddress {
	return []ingest.PortAddress{{Name: "red", Address: netip.MustParseAddr("192.0.2.10")}, {Name: "blue"}}
}

// given is a flow of the last config that the host took.
func (h *fakeHost) given(name string) config.Flow {
	return h.applied.Flows[slices.IndexFunc(h.applied.Flows, func(f config.Flow) bool { return f.Name == name })]
}

// rig is a board whose config has the ports red and blue, and the files one.sdp and pair.sdp.
type rig struct {
	*Board
	t    testing.TB
	dir  string
	fake *fakeHost
}

func newRig(t *testing.T, flows string) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	testkit.Write(t, r.dir, "one.sdp", videoSDP(25, 1))
	testkit.Write(t, r.dir, "pair.sdp", videoSDP(25, 1, 2))
	r.restart(flows)
	return r
}

func (r *rig) load(flows string) *config.Config {
	c, err := config.LoadPartly(testkit.Write(r.t, r.dir, "ingestd.yaml", "domain: mxl\nruntime_dir: run\nstate_dir: var/state\n"+
		"nmos: {listen: '127.0.0.1:1', allow: [127.0.0.1]}\nports: [{name: red, device: net_null0}, {name: blue, device: net_null1}]\nflows: "+flows))
	testkit.Must(r.t, err)
	return c
}

func (r *rig) restart(flows string) {
	if r.Board != nil {
		testkit.Must(r.t, r.Close())
	}
	c := r.load(flows)
	r.fake = &fakeHost{stopped: map[string]bool{}}
	board, err := Open(c, r.fake, zap.NewNop())
	testkit.Must(r.t, err)
	r.t.Cleanup(func() { testkit.Must(r.t, board.Close()) })
	r.Board = board
	testkit.Must(r.t, r.Start(c))
}

func (r *rig) stateFile() string { return filepath.Join(r.dir, "var/state", stateFile) }

// request is for the legs of an SDP, as IS-05 takes them.
func (r *rig) request(flow, sdpText string) Request {
	legs, err := r.Legs(flow, sdpText)
	testkit.Must(r.t, err)
	return Request{flow, Connection{Enabled: true, SDP: sdpText, Legs: legs}}
}

func (r *rig) take(requests ...Request) {
	r.t.Helper()
	testkit.Must(r.t, r.Take(r.t.Context(), "a test", 0, requests...))
}

func (r *rig) expectSource(flow, want string) {
	r.t.Helper()
	_, lines := r.present()
	l := lineNamed(lines, flow)
	if got := fmt.Sprint(l.source(), " on ", l.live.Ports); got != want {
		r.t.Errorf("%s has %s, not %s", flow, got, want)
	}
}

// videoSDP has a leg for each group, which is the last byte of its address.
func videoSDP(rate int, groups ...int) string {
	text := "v=0\n"
	if len(groups) == 2 {
		text += "a=group:DUP 0 1\n"
	}
	for i, group := range groups {
		text += fmt.Sprintf("m=video 5004 RTP/AVP %d\nc=IN IP4 233.252.0.%d/64\na=rtpmap:%[1]d raw/90000\na=mid:%[3]d\n"+
			"a=fmtp:%[1]d sampling=YCbCr-4:2:2; width=96; height=8; exactframerate=%[4]d; depth=10; colorimetry=BT709\n", 100+i, group, i, rate)
	}
	return text
}

func dataSDP(group int) string {
	return fmt.Sprintf("v=0\nm=video 5004 RTP/AVP 100\nc=IN IP4 233.252.0.%d/64\na=rtpmap:100 smpte291/90000\n", group)
}
