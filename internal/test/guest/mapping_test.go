//go:build vfio

package guest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestMapping(t *testing.T) {
	t.Parallel()
	runAll(t, Boot(t, Options{}), []scenario{
		{"hugepages", hugepages},
		{"sixteen flows", sixteenFlows},
		{"a link goes down", linkGoesDown},
		{"a port closes", portCloses},
	})
}

func hugepages(t *testing.T, p *plant) {
	p.reserveHugepages()
	p.settings = "hugepage_dir: /huge"
	p.rows = 16
	var flows []*flow
	for i, layout := range []string{"files", "pool", "files"} {
		flows = append(flows, p.add(fmt.Sprint(layout, i), i, on(p.Red), "layout: "+layout, "hugepages: require"))
	}
	d := p.start("")
	for _, f := range d.Flows {
		expect(t, "page_size", f.PageSize, 2<<20)
	}
	expect(t, "the files on hugetlbfs", p.number("ls -A /huge | wc -l"), 2*grains+1)
	if ringPages := 3 * grains; p.number("cat "+hugepagePool+"free_hugepages") >= reservedPages-ringPages {
		t.Error("DPDK's own memory is not on hugepages")
	}
	if m := d.Memseg; m.EAL < 2 || m.Free != 128-m.EAL-len(flows) {
		t.Errorf("the budget does not count the lists of DPDK's hugepages: %+v", m)
	}
	p.expectExact(p.send(2)...)

	// These rings touch, so DPDK holds them as one map, which it now has to split.
	p.remove(flows[1])
	expect(t, "the kernel's mappings", p.reload().Memseg.DMAEntries.Used, d.Memseg.DMAEntries.Used-1)
	expect(t, "the files on hugetlbfs", p.number("ls -A /huge | wc -l"), 2*grains)
	p.expectExact(p.send(1)...)
}

// span is a range of I/O addresses.
type span struct{ start, end uint64 }

var traceLine = regexp.MustCompile(`iova=0x(\w+) - 0x(\w+)`)

// traced returns the ranges that the kernel's IOMMU driver maps, or unmaps, while change runs.
func (p *plant) traced(event string, change func()) (spans []span) {
	const dir = "/sys/kernel/tracing/"
	p.Run(p.t, "cd "+dir+"; echo 4096 >buffer_size_kb; echo >trace; echo iommu:"+event+" >set_event")
	change()
	for _, match := range traceLine.FindAllStringSubmatch(p.Run(p.t, "cd "+dir+"; echo >set_event; cat trace >/tmp/trace; cat /tmp/trace"), -1) {
		start, _ := strconv.ParseUint(match[1], 16, 64)
		end, _ := strconv.ParseUint(match[2], 16, 64)
		if last := len(spans) - 1; last >= 0 && spans[last].end == start {
			spans[last].end = end
		} else {
			spans = append(spans, span{start, end})
		}
	}
	return spans
}

// ring is where the daemon has a flow's grain files in its memory.
func (p *plant) ring(f *flow) span {
	var s span
	lines := slices.Collect(strings.Lines(p.Run(p.t, "grep "+p.statusOf(f).ID+".*/grains/ /proc/$(cat /tmp/pid)/maps")))
	_, err := fmt.Sscanf(lines[0], "%x-", &s.start)
	testkit.Must(p.t, err)
	_, err = fmt.Sscanf(lines[len(lines)-1], "%x-%x", new(uint64), &s.end)
	testkit.Must(p.t, err)
	return s
}

func (p *plant) memseg() (m status.Memseg) {
	testkit.Must(p.t, json.Unmarshal([]byte(p.Run(p.t, "ingestd memseg --json")), &m))
	return m
}

func sixteenFlows(t *testing.T, p *plant) {
	before := p.start("").Memseg
	p.rows = 16
	for i := range 16 {
		// Half of them are on both ports, which share a container.
		p.add(fmt.Sprint("cam", i), i, on(p.Red, p.Blue)[:1+i%2], "payload: raw", "layout: "+[]string{"files", "pool"}[i/8])
	}
	ringBytes := uint64(p.reload().Flows[0].Ring.Bytes)
	m := p.memseg()
	expect(t, "the lists of flows", m.Flows, 16)
	expect(t, "the free lists", m.Free, before.Free-16)
	expect(t, "per_grain_would_need", m.PerGrain, 128)
	expect(t, "vfio_maps", m.VFIOMaps, status.Usage{Used: 16, Limit: 256})
	expect(t, "dma_entries", m.DMAEntries, status.Usage{Used: before.DMAEntries.Used + 16, Limit: 65535})
	expect(t, "locked_memory", m.LockedMemory.Used, before.LockedMemory.Used+16*ringBytes)
	p.expectExact(p.send(1)...)

	old := p.flows[5]
	ring := p.ring(old)
	p.remove(old)
	if unmapped := p.traced("unmap", func() { p.reload() }); !slices.Equal(unmapped, []span{ring}) {
		t.Errorf("the IOMMU unmapped %x, and the ring was %x", unmapped, ring)
	}
	successor := p.add("successor", 5, old.nics, "payload: raw")
	if mapped := p.traced("map", func() { p.reload() }); !slices.Equal(mapped, []span{ring}) {
		t.Errorf("the IOMMU mapped %x, and the ring is %x", mapped, ring)
	}
	expect(t, "the successor's ring", p.ring(successor), ring)
	expect(t, "the budget", p.memseg(), m)
	p.expectExact(p.send(1)...)

	p.flows = nil
	expect(t, "the budget without flows", p.reload().Memseg, before)
}

func linkGoesDown(t *testing.T, p *plant) {
	both := p.add("both", 0, on(p.Red, p.Blue))
	p.start("")
	sent := p.send(1)
	p.SetLink(t, p.Red, false)
	defer p.SetLink(t, p.Red, true)
	p.Await(t, "only red's link to be down", func(d *status.Document) bool { return !d.Ports[0].Link && d.Ports[1].Link })
	sent = append(sent, p.sendEdited(func(nic *NIC, frames [][]byte) [][]byte {
		if nic == p.Red {
			return nil
		}
		return frames
	}))
	p.SetLink(t, p.Red, true)
	p.Await(t, "red's link", func(d *status.Document) bool { return d.Ports[0].Link })
	p.expectExact(append(sent, p.send(1)...)...)
	legs := p.statusOf(both).Legs
	expect(t, "the packets on red and blue", [2]uint64{legs[0].Received, legs[1].Received}, [2]uint64{2 * packets, 3 * packets})
}
