//go:build vfio

package guest

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestZeroCopy(t *testing.T) {
	t.Parallel()
	runAll(t, Boot(t, Options{}), []scenario{
		{"both layouts", placeInBothLayouts},
		{"hugetlbfs", placeOnHugetlbfs},
		{"mishaps", placeThroughMishaps},
		{"without the map", placeWithoutTheMap},
	})
}

func (p *plant) addZeroCopy(name string, number int, nic *NIC, options ...string) *flow {
	return p.add(name, number, on(nic), append(options, "payload: raw", "zero_copy: true")...)
}

// expectInPlace sends clean pictures, and fails the test unless the NIC itself puts 99% of every flow's packets in place.
func (p *plant) expectInPlace(pictures int) (indexes []uint64) {
	p.t.Helper()
	before := p.Status(p.t).Flows
	indexes = p.send(pictures)
	for i, f := range p.Status(p.t).Flows {
		inPlace := int(f.Packets.InPlace - before[i].Packets.InPlace)
		p.t.Logf("flow %s: %d of %d packets in place", f.Name, inPlace, pictures*packets)
		if f.Path != "dma" || 100*inPlace < 99*pictures*packets {
			p.t.Errorf("flow %s is not placed by the NIC: %+v", f.Name, f)
		}
	}
	return indexes
}

// replace exchanges a flow for another with the same stream, and checks that its ring gets the same address.
func (p *plant) replace(old *flow, options ...string) {
	p.t.Helper()
	ring, entries := p.ring(old), p.Status(p.t).Memseg.DMAEntries
	p.remove(old)
	p.reload() // in one reload, the new ring would be made beside the old
	successor := p.addZeroCopy(old.name+"-successor", old.number, old.nics[0], options...)
	expect(p.t, "the kernel's mappings", p.reload().Memseg.DMAEntries, entries)
	expect(p.t, "the successor's ring", p.ring(successor), ring)
}

func placeInBothLayouts(t *testing.T, p *plant) {
	files := p.addZeroCopy("files", 0, p.Red, "layout: files")
	pool := p.addZeroCopy("pool", 1, p.Blue, "layout: pool")
	for _, port := range p.start("").Ports {
		expect(t, "dma_map", port.DMAMap, "iommu")
	}
	// The ring wraps, and the last pictures are compared.
	sent := slices.Concat(p.send(2), p.expectInPlace(grains))
	// How far each flow has planned ahead depends on its bursts.
	history := min(p.statusOf(files).Ring.History, p.statusOf(pool).Ring.History)
	if history < grains/2 || history >= grains {
		t.Fatalf("the history is %d of %d grains, while the NIC holds places in at least one", history, grains)
	}
	p.expectExact(sent[len(sent)-history:]...)

	intruder := p.add("intruder", 2, on(p.Red))
	expectRefusal(t, p.tryReload(), 2, `"intruder"`, `would disturb the zero_copy flow "files"`)
	p.remove(intruder)

	// Red stops to give its buffers back, and blue goes on in step.
	before := p.statusOf(pool).Packets.InPlace
	p.replace(files, "layout: files")
	p.expectExact(slices.Concat(p.send(2), p.expectInPlace(1))...)
	expect(t, "blue's packets in place since", p.statusOf(pool).Packets.InPlace-before, 3*packets)
}

func placeOnHugetlbfs(t *testing.T, p *plant) {
	p.reserveHugepages()
	p.settings = "hugepage_dir: /huge"
	p.addZeroCopy("files", 0, p.Red, "layout: files", "hugepages: require")
	p.addZeroCopy("pool", 1, p.Blue, "layout: pool", "hugepages: require")
	for _, f := range p.start("").Flows {
		expect(t, "page_size", f.PageSize, 2<<20)
	}
	expect(t, "the files on hugetlbfs", p.number("ls -A /huge | wc -l"), grains+1)
	p.expectExact(slices.Concat(p.send(2), p.expectInPlace(2))...)
}

// arpRequest asks, in the shortest of frames, for red's address.
var arpRequest = slices.Concat(
	[]byte{255, 255, 255, 255, 255, 255, 2, 0, 0, 0, 0, 1, 8, 6}, []byte{0, 1, 8, 0, 6, 4, 0, 1},
	[]byte{2, 0, 0, 0, 0, 1, 192, 0, 2, 1}, []byte{0, 0, 0, 0, 0, 0, 192, 0, 2, 10}, make([]byte, 18))

func lose(at int) func([][]byte) [][]byte {
	return func(frames [][]byte) [][]byte { return slices.Delete(frames, at, at+1) }
}

func insertARP(at int) func([][]byte) [][]byte {
	return func(frames [][]byte) [][]byte { return slices.Insert(frames, at, arpRequest) }
}

// jumble reorders and repeats frames, and puts foreign ones of any length between them. It loses none.
func jumble(frames [][]byte) [][]byte {
	random := rand.New(rand.NewPCG(4, 2110))
	for range 10 {
		at := random.IntN(packets / 4)
		frames[at], frames[at+3] = frames[at+3], frames[at]
		frames = slices.Insert(frames, random.IntN(packets/4), frames[at], slices.Concat(arpRequest, make([]byte, random.IntN(1450))))
	}
	return frames
}

func placeThroughMishaps(t *testing.T, p *plant) {
	// With one port, to stop it also empties the VFIO container.
	p.ports = on(p.Red)
	f := p.addZeroCopy("cam", 0, p.Red)
	p.start("")
	first := p.send(2)[0]
	for _, mishap := range []struct {
		name string
		edit func([][]byte) [][]byte
		want error
		// late means so near the end that the NIC already holds places of the next picture.
		late bool
	}{
		{"a lost packet", lose(100), grainpool.ErrInvalid, false},
		{"a lost last packet", lose(packets - 1), grainpool.ErrInvalid, true},
		{"an ARP frame", insertARP(100), nil, false},
		{"a late ARP frame", insertARP(packets - 2), nil, true},
		{"a jumble", jumble, nil, false},
	} {
		before := p.statusOf(f).Packets.InPlace
		struck := p.sendEdited(func(_ *NIC, frames [][]byte) [][]byte { return mishap.edit(frames) })
		t.Logf("with %s, %d of %d packets were in place", mishap.name, p.statusOf(f).Packets.InPlace-before, packets)
		if mishap.late {
			p.send(1)
		}
		p.expectInPlace(1)
		p.Await(t, "the pictures to be settled", func(d *status.Document) bool {
			return d.Flows[0].Grains.Complete+d.Flows[0].Grains.Damaged == p.next-first
		})
		if got := p.compare(p.copyOut(), f, struck-1, struck, struck+1); got[0] != nil || !errors.Is(got[1], mishap.want) || got[2] != nil {
			t.Errorf("before, with and after %s, the grains are %v, want only the second to be %v", mishap.name, got, mishap.want)
		}
	}
	expect(t, "the grains", p.statusOf(f).Grains, status.Grains{Complete: 12, Damaged: 2})
	expect(t, "the lost packets", p.statusOf(f).Packets.Lost, 2)

	p.replace(f)
	p.expectExact(slices.Concat(p.send(2), p.expectInPlace(1))...)
}

// This is the control: the other tests would notice if the map did nothing.
func placeWithoutTheMap(t *testing.T, p *plant) {
	testkit.Run(t, "cc", "-shared", "-fPIC", "-o", filepath.Join(p.Share, "no-map.so"), "testdata/no-map.c")
	p.ports = on(p.Red)
	f := p.addZeroCopy("cam", 0, p.Red)
	p.start("env LD_PRELOAD=/share/no-map.so")
	sent := p.send(3)
	results := p.compare(p.copyOut(), f, sent...)
	// The CPU writes the first picture, from which the packing is learned.
	if results[0] != nil || !errors.Is(results[2], errWrongBytes) {
		t.Errorf("the grains are %v, want the first exact and the last wrong", results)
	}
	if len(p.Faults(t)) == 0 {
		t.Error("the kernel logged no DMA fault")
	}
}
