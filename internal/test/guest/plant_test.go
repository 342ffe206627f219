//go:build vfio

package guest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Emulation on a loaded host stalls for longer than any real picture lasts. So
// a picture here lasts ten seconds, and the guest's clock is set forward to each
// one's time as soon as the one before has been received. No deadline depends on
// speed, and a picture's index is known before it is sent.
var rate = grainpool.Rate{Num: 1, Den: 10}

const (
	// A picture has more packets than the NIC holds buffers for. Some span two rows.
	width, height, packetSize = 640, 360, 1200
	packets, grains           = 480, 8
)

var pattern = sender.NewPattern(width)

// flow is a flow of the config, and its sender.
type flow struct {
	name    string
	number  int
	nics    []*NIC // one for each leg
	grains  int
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
	// portKeys are more keys of each port, each after a comma.
	portKeys string
	ports    []*NIC
	flows    []*flow
	// rows and rate are those of the flows that are added next.
	rows int
	rate grainpool.Rate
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
	return &plant{Guest: g, t: t, ports: on(g.Red, g.Blue), rows: height, rate: rate, next: rate.Index(time.Now().UnixNano())}
}

type scenario struct {
	name string
	run  func(*testing.T, *plant)
}

// runAll runs scenarios one after another in one guest, because a boot is slow.
func runAll(t *testing.T, g *Guest, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.run(t, newPlant(t, g)) })
	}
}

// number runs a script that prints one.
func (p *plant) number(script string) int {
	p.t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(p.Run(p.t, script)))
	testkit.Must(p.t, err)
	return n
}

const (
	hugepagePool  = "/sys/kernel/mm/hugepages/hugepages-2048kB/"
	reservedPages = 200
)

// reserveHugepages sets 2 MiB pages aside until the test ends. DPDK then uses them too.
func (p *plant) reserveHugepages() {
	p.t.Helper()
	p.t.Cleanup(func() { p.Run(p.t, "echo 0 >"+hugepagePool+"nr_hugepages") })
	if got := p.number(fmt.Sprintf("cd %s; echo %d >nr_hugepages; cat free_hugepages", hugepagePool, reservedPages)); got != reservedPages {
		p.t.Fatalf("the guest has %d hugepages free, and the test needs %d", got, reservedPages)
	}
}

// add puts a flow in the config. Flows with the same number have the same addresses.
func (p *plant) add(name string, number int, nics []*NIC, options ...string) *flow {
	format, err := sender.ParseFormat(fmt.Sprintf("%dx%dp%d/%d", width, p.rows, p.rate.Num, p.rate.Den))
	testkit.Must(p.t, err)
	f := &flow{name: name, number: number, nics: nics, grains: grains, options: options, stream: sender.Describe(format, number, len(nics))}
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
	for i, nic := range p.ports {
		config += fmt.Sprintf("  - {name: %s, device: %q, address: 192.0.2.%d/24%s}\n", nic.Name, nic.Address, 10+i, p.portKeys)
	}
	var flows []string
	for _, f := range p.flows {
		var ports []string
		for _, nic := range f.nics {
			ports = append(ports, nic.Name)
		}
		keys := fmt.Sprintf("name: %s, sdp: %[1]s.sdp, grains: %d, ports: [%s]", f.name, f.grains, strings.Join(ports, ", "))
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

// copyOut returns a copy of the guest's domain.
func (p *plant) copyOut() *grainpool.Domain {
	p.t.Helper()
	dir := p.t.TempDir()
	p.Run(p.t, "tar -chC "+Domain+" . >/tmp/domain.tar; dd if=/tmp/domain.tar of=/share/domain.tar bs=4M; rm /tmp/domain.tar") // 9p is slow at small writes
	testkit.Run(p.t, "tar", "-xf", filepath.Join(p.Share, "domain.tar"), "-C", dir)
	domain, err := grainpool.OpenDomain(dir)
	testkit.Must(p.t, err)
	return domain
}

// compare gives, for each index, nil or what is wrong with a flow's grain.
func (p *plant) compare(domain *grainpool.Domain, f *flow, indexes ...uint64) (results []error) {
	p.t.Helper()
	descriptions, err := domain.Flows()
	testkit.Must(p.t, err)
	i := slices.IndexFunc(descriptions, func(d grainpool.Description) bool { return d.Label == f.name })
	if i < 0 {
		p.t.Fatalf("the domain has no flow %s", f.name)
	}
	reader, err := domain.Open(descriptions[i].ID)
	testkit.Must(p.t, err)
	defer reader.Close()
	for _, index := range indexes {
		grain, err := reader.Read(index, 0)
		if err == nil && !pattern.Matches(index, grain.Payload, f.stream.Format.Height, slices.Contains(f.options, "payload: raw")) {
			err = errWrongBytes
		}
		results = append(results, err)
	}
	return results
}

// expectExact fails the test unless these grains of every flow hold their pictures, bit for bit.
func (p *plant) expectExact(indexes ...uint64) {
	p.t.Helper()
	domain := p.copyOut()
	for _, f := range p.flows {
		for i, err := range p.compare(domain, f, indexes...) {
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
