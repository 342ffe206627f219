//go:build vfio

package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/sender"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/testkit"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Emulation on a loaded host stalls for longer than any real picture lasts. So
// a picture here lasts ten seconds, and the guest's clock is set forward to each
// one's time as soon as the one before has been received. No deadline depends on
// speed, and a picture's index is known before it is sent.
var rate = grainpool.Rate{Num: 1, Den: 10}

const (
	// A picture has 480 packets, which is more than the NIC holds buffers for. Some span two rows.
	width, height, packetSize = 640, 360, 1200
	grains                    = 8
)

var pattern = sender.NewPattern(width)

// flow is a flow of the config, and its sender.
type flow struct {
	name    string
	nics    []*NIC // one for each leg
	options []string
	stream  *sdp.Stream
	senders []*sender.Sender
}

// plant is a guest with the flows that it is to receive.
type plant struct {
	*Guest
	t *testing.T
	// settings are more lines of the config.
	settings string
	flows    []*flow
	// next is the index of the next picture.
	next uint64
}

// newPlant returns a plant without flows. Its test fails if the kernel logs a DMA fault.
func newPlant(t *testing.T, g *Guest) *plant {
	t.Cleanup(func() {
		if faults := g.Faults(t); len(faults) > 0 {
			t.Errorf("the kernel logged DMA faults:\n%s", faults)
		}
	})
	return &plant{Guest: g, t: t, next: rate.Index(time.Now().UnixNano())}
}

// add puts a flow in the config. Flows with the same number have the same addresses.
func (p *plant) add(name string, number int, nics []*NIC, options ...string) *flow {
	format, err := sender.ParseFormat(fmt.Sprintf("%dx%dp%d/%d", width, height, rate.Num, rate.Den))
	testkit.Must(p.t, err)
	f := &flow{name: name, nics: nics, options: options, stream: sender.Describe(format, number, len(nics))}
	for leg := range nics {
		s, err := sender.New(f.stream, leg, pattern, packetSize)
		testkit.Must(p.t, err)
		f.senders = append(f.senders, s)
	}
	testkit.Write(p.t, p.Share, name+".sdp", string(sender.SDP(f.stream)))
	p.flows = append(p.flows, f)
	return f
}

func on(nics ...*NIC) []*NIC { return nics }

func (p *plant) remove(f *flow) {
	p.flows = slices.DeleteFunc(p.flows, func(other *flow) bool { return other == f })
}

func (p *plant) configure() {
	config := fmt.Sprintf("domain: %s\n%s\nports:\n", Domain, p.settings)
	for i, nic := range on(p.Red, p.Blue) {
		config += fmt.Sprintf("  - {name: %s, device: %q, address: 192.0.2.%d/24}\n", nic.Name, nic.Address, 10+i)
	}
	var flows []string
	for _, f := range p.flows {
		var ports []string
		for _, nic := range f.nics {
			ports = append(ports, nic.Name)
		}
		keys := fmt.Sprintf("name: %s, sdp: %[1]s.sdp, grains: %d, ports: [%s]", f.name, grains, strings.Join(ports, ", "))
		flows = append(flows, "{"+strings.Join(append([]string{keys}, f.options...), ", ")+"}")
	}
	p.Configure(p.t, config+"flows: ["+strings.Join(flows, ", ")+"]\n")
}

func (p *plant) start(prefix string) *status.Document {
	p.t.Helper()
	p.configure()
	p.StartDaemon(p.t, prefix)
	return p.Status(p.t)
}

func (p *plant) tryReload() testkit.Result {
	p.configure()
	return p.Try(p.t, "ingestd reload")
}

func (p *plant) reload() *status.Document {
	p.t.Helper()
	if result := p.tryReload(); result.Code != 0 {
		p.t.Fatalf("the reload failed: %s", result.Stderr)
	}
	return p.Status(p.t)
}

// picture returns the frames of one leg's picture.
func (f *flow) picture(leg int, index uint64) (frames [][]byte) {
	s := f.senders[leg]
	for s.Begin(index); !s.Done(); {
		frame := make([]byte, sender.Overhead+packetSize)
		frames = append(frames, frame[:s.Next(frame)])
	}
	return frames
}

// send sends so many pictures of every flow, and returns their indexes.
func (p *plant) send(pictures int) (indexes []uint64) {
	p.t.Helper()
	for range pictures {
		indexes = append(indexes, p.sendEdited(func(_ *NIC, frames [][]byte) [][]byte { return frames }))
	}
	return indexes
}

// sendEdited sends one picture of every flow, after edit has had each NIC's
// frames. It returns the picture's index, once the daemon has read them all.
func (p *plant) sendEdited(edit func(nic *NIC, frames [][]byte) [][]byte) uint64 {
	p.t.Helper()
	index := p.next
	p.next++
	traffic := map[*NIC][][]byte{}
	for _, f := range p.flows {
		for leg, nic := range f.nics {
			traffic[nic] = append(traffic[nic], f.picture(leg, index)...)
		}
	}
	expected := received(p.Status(p.t))
	p.Run(p.t, fmt.Sprintf("date -s @%d", rate.Time(index)/1e9))
	for nic, frames := range traffic {
		frames = edit(nic, frames)
		nic.Send(p.t, frames...)
		expected += uint64(len(frames))
	}
	p.Await(p.t, "the daemon to read a picture", func(d *status.Document) bool { return received(d) >= expected })
	return index
}

func received(d *status.Document) (frames uint64) {
	for _, port := range d.Ports {
		frames += port.Received
	}
	return frames
}

func (p *plant) statusOf(f *flow) status.Flow {
	p.t.Helper()
	flows := p.Status(p.t).Flows
	i := slices.IndexFunc(flows, func(s status.Flow) bool { return s.Name == f.name })
	if i < 0 {
		p.t.Fatalf("the daemon has no flow %s", f.name)
	}
	return flows[i]
}

var errWrongBytes = errors.New("the grain is offered as good, and its bytes are wrong")

// compare copies a flow's files out of the guest, and gives for each index nil or what is wrong with its grain.
func (p *plant) compare(f *flow, indexes ...uint64) (results []error) {
	p.t.Helper()
	report, dir := p.statusOf(f), filepath.Join(p.Share, "domain")
	testkit.Must(p.t, os.RemoveAll(dir))
	p.Run(p.t, fmt.Sprintf("mkdir /share/domain; /usr/bin/cp -rL %s/%s* /share/domain/", Domain, report.ID))
	domain, err := grainpool.OpenDomain(dir)
	testkit.Must(p.t, err)
	reader, err := domain.Open(uuid.MustParse(report.ID))
	testkit.Must(p.t, err)
	defer reader.Close()
	for _, index := range indexes {
		grain, err := reader.Read(index, 0)
		if err == nil && !pattern.Matches(index, grain.Payload, height, report.Payload == "raw") {
			err = errWrongBytes
		}
		results = append(results, err)
	}
	return results
}

// expectExact fails the test unless these grains of every flow hold their pictures, bit for bit.
func (p *plant) expectExact(indexes ...uint64) {
	p.t.Helper()
	for _, f := range p.flows {
		for i, err := range p.compare(f, indexes...) {
			if err != nil {
				p.t.Errorf("flow %s, picture %d of %d: %v\n%+v", f.name, i+1, len(indexes), err, p.statusOf(f))
			}
		}
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
