package replicate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const benchGrains = 8

var (
	benchFlow = flowDefinition(1920, 1080, 50, "video/v210")
	loopback  = netip.MustParseAddrPort("127.0.0.1:0")
)

// BenchmarkLoopback moves 1080p grains by turns through the real sender and receiver, and through a
// bare loop of writes of the same size between rings of the same size. It reports the median ratio.
func BenchmarkLoopback(b *testing.B) {
	for _, rows := range []int{1080, 135} {
		b.Run(fmt.Sprint(rows, " rows a write"), func(b *testing.B) {
			o := newOrigin(b, testkit.Domain(b), benchFlow, benchGrains, grainpool.Files)
			for index := range uint64(benchGrains) {
				o.write(firstIndex + index)
			}
			files, err := openSource(o.domain, flowID, new(atomic.Int64))
			testkit.Must(b, err)
			b.Cleanup(func() { testkit.Must(b, files.release()) })
			turns := [2]func(grains uint64){realTurn(b, o, files, rows), bareTurn(b, files, rows)}

			const grains = 32
			var ratios []float64
			var total [2]time.Duration
			for b.Loop() {
				var took [2]time.Duration
				for i := range turns {
					which, start := (i+len(ratios))%2, time.Now()
					turns[which](grains)
					took[which] = time.Since(start)
					total[which] += took[which]
				}
				ratios = append(ratios, float64(took[1])/float64(took[0]))
			}
			slices.Sort(ratios)
			bits := float64(8 * grains * files.grains.Info().GrainSize * len(ratios))
			b.ReportMetric(bits/float64(total[0]), "Gbit/s")
			b.ReportMetric(bits/float64(total[1]), "bare-Gbit/s")
			b.ReportMetric(100*ratios[len(ratios)/2], "%-of-bare")
		})
	}
}

// inBackground runs work until the end of the test.
func inBackground(t testing.TB, work func(ctx context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
}

func dial(t testing.TB, files *source, d *description, greeting []byte) (*libfabric.Route, *libfabric.Link) {
	route, err := libfabric.Toward("tcp", d.address())
	testkit.Must(t, err)
	t.Cleanup(route.Close)
	ring, err := files.ring(route)
	testkit.Must(t, err)
	link, err := ring.Dial(route, greeting)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, link.Close()) })
	testkit.Must(t, connect(t.Context(), link, d, files.format))
	return route, link
}

func realTurn(t testing.TB, o *origin, files *source, rows int) func(grains uint64) {
	options := ReceiveOptions{
		Domain: openDomain(t, testkit.Domain(t)), FlowDef: o.definition(), TargetInfo: filepath.Join(t.TempDir(), "target.json"),
		Provider: "tcp", Listen: loopback, Grains: benchGrains, Log: zap.NewNop(),
	}
	inBackground(t, func(ctx context.Context) error { _, err := Receive(ctx, options); return err })
	var d *description
	testkit.Eventually(t, "the description", func() bool { d, _ = readDescription(options.TargetInfo); return d != nil })
	route, link := dial(t, files, d, greeting(d.ID, files.format))
	s := newStream(files.grains, d, route, link)
	s.maxRows, s.next = rows, o.Head()+1
	base := o.Head()
	return func(grains uint64) {
		for goal := s.counts.Complete + grains; s.counts.Complete < goal; {
			// The source stays ahead, and leaves its pixels as they are.
			for o.Head() < base+min(s.counts.Complete+benchGrains/2, goal) {
				o.Claim(o.Head() + 1)
				o.Commit(o.Head()+1, o.spec.Slices)
			}
			o.Wake(0)
			testkit.Must(t, s.step())
		}
	}
}

func bareTurn(b *testing.B, files *source, rows int) func(grains uint64) {
	route, err := libfabric.At("tcp", loopback)
	testkit.Must(b, err)
	b.Cleanup(route.Close)
	ring, err := libfabric.OpenRing(route, newOrigin(b, testkit.Domain(b), benchFlow, benchGrains, grainpool.Files).Memory(), new(atomic.Int64))
	testkit.Must(b, err)
	listener, err := ring.Listen(route)
	testkit.Must(b, err)
	inBackground(b, func(ctx context.Context) error {
		request, err := listener.Next(time.Minute)
		if request == nil {
			return errors.Join(errors.New("no connection"), err)
		}
		link, err := request.Accept(nil)
		for up := false; err == nil && !up; {
			up, err = link.Watch(lookInterval)
		}
		for err == nil && ctx.Err() == nil {
			_, err = link.Poll(lookInterval)
		}
		return errors.Join(link.Close(), listener.Close(), ring.Close())
	})
	_, link := dial(b, files, &description{AddressFormat: listener.Address.Format, Address: listener.Address.Bytes}, nil)
	size, stride, each := rows*files.grains.Info().SliceSize, len(files.grains.Memory())/benchGrains, 1080/rows
	return func(grains uint64) {
		const depth = 8
		for posted, done, count := 0, 0, int(grains)*each; done < count; {
			for ; posted < count && posted-done < depth; posted++ {
				at := posted/each%benchGrains*stride + payloadOffset + posted%each*size
				testkit.Must(b, link.Write(files.grains.Memory()[at:][:size], libfabric.Remote{Addr: uint64(at), Key: listener.Start.Key}, 1))
			}
			completions, err := link.Poll(lookInterval)
			testkit.Must(b, err)
			done += len(completions)
		}
	}
}

// Garbage would make the collector stop the polling threads of a daemon that replicates.
func TestMovingGrainsAllocatesNothing(t *testing.T) {
	o := smallOrigin(t, benchGrains)
	o.write(firstIndex)
	files, err := openSource(o.domain, flowID, new(atomic.Int64))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, files.release()) })
	turn := realTurn(t, o, files, 16)
	if each := testing.AllocsPerRun(200, func() { turn(1) }); each > 0 {
		t.Errorf("%v allocations for each grain", each)
	}
}
