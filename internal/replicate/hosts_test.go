package replicate

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// threeTargets starts a sender and three receivers, each in a network namespace and each pair on a link of its own.
func threeTargets(t *testing.T, o *origin, flags ...[]string) (*testkit.Process, []*replica) {
	t.Helper()
	watched, home := spy(t, 0), testkit.NewNamespace(t)
	var replicas []*replica
	for i := range 3 {
		away, link := testkit.NewNamespace(t), fmt.Sprint("to", i)
		home.IP(t, "link", "add", link, "type", "veth", "peer", "name", "home", "netns", string(away))
		home.IP(t, "address", "add", fmt.Sprintf("10.7.%d.1/24", i), "dev", link)
		home.IP(t, "link", "set", link, "up")
		away.IP(t, "address", "add", fmt.Sprintf("10.7.%d.2/24", i), "dev", "home")
		away.IP(t, "link", "set", "home", "up")
		replicas = append(replicas, newReplica(t, away.Command(watched...), o.definition(), fmt.Sprintf("10.7.%d.2:9000", i), flags[i]...))
	}
	sender := testkit.Start(t, home.Command(slices.Concat(watched, o.sendCommand(t, replicas...))...)...)
	awaitLog(t, sender, "connected to", 3)
	return sender, replicas
}

// finish stops a program, which must exit cleanly, and decodes its report.
func finish[T any](t *testing.T, p *testkit.Process) (report T) {
	t.Helper()
	if code := p.Stop(syscall.SIGTERM); code != 0 {
		t.Fatalf("SIGTERM gave exit status %d", code)
	}
	_, text, _ := strings.Cut(p.Output(), "\n{")
	testkit.Must(t, json.NewDecoder(strings.NewReader("{"+text)).Decode(&report))
	return report
}

func wantCalls(t *testing.T, p *testkit.Process, call string, want int) {
	t.Helper()
	if got := strings.Count(p.Output(), "spy: "+call); got != want {
		t.Errorf("%d calls of %s, want %d", got, call, want)
	}
}

func TestOneFlowReachesThreeHostsWithOneRegistrationEach(t *testing.T) {
	for grains, layout := range map[int]grainpool.Layout{8: grainpool.Files, 64: grainpool.Pool} {
		t.Run(fmt.Sprint(grains, " grains"), func(t *testing.T) {
			o, count := newOrigin(t, testkit.Domain(t), smallFlow, grains, layout), fmt.Sprint("--grains=", grains)
			sender, replicas := threeTargets(t, o, []string{count}, []string{count, "--layout=pool"}, []string{"--grains=5"})
			last := uint64(firstIndex + grains + 8)
			for index := uint64(firstIndex); index <= last; index++ {
				o.deliver(t, index, replicas...)
			}
			o.invalidate(last + 1)
			for _, r := range replicas {
				r.awaitInvalid(t, o, last+1)
			}
			o.deliver(t, last+2, replicas...)

			if report := finish[status.Replication](t, sender); report.Registrations != 1 || len(report.Targets) != 3 {
				t.Errorf("the sender reports %+v", report)
			}
			wantCalls(t, sender, "fi_mr_regattr", 1)
			for _, r := range replicas {
				got := finish[Received](t, r.Process)
				if got.Registrations != 1 || got.Grains.Complete != uint64(grains+10) || got.Grains.Invalid != 1 {
					t.Errorf("a receiver reports %+v", got)
				}
				wantCalls(t, r.Process, "fi_mr_regattr", 1)
				if info, err := os.Stat(r.info); err != nil || info.Mode() != 0o600 {
					t.Errorf("the description has mode %v (%v)", info.Mode(), err)
				}
			}
		})
	}
}

func TestAKilledAndAFrozenTargetCostTheThirdNothing(t *testing.T) {
	// These grains soon fill the frozen target's socket.
	o := newOrigin(t, testkit.Domain(t), flowDefinition(1280, 360, 50, "video/v210"), 8, grainpool.Files)
	sender, replicas := threeTargets(t, o, nil, nil, nil)
	killed, frozen, healthy := replicas[0], replicas[1], replicas[2]
	index := uint64(firstIndex)
	deliver := func(count int, to ...*replica) {
		for range count {
			o.deliver(t, index, to...)
			index++
		}
	}
	deliver(3, replicas...)
	o.rows(index, 0, 100)
	killed.await(t, o, index, 100)
	killed.Stop(syscall.SIGKILL)
	testkit.Must(t, frozen.Signal(syscall.SIGSTOP))
	o.rows(index, 100, o.spec.Slices)
	healthy.await(t, o, index, o.spec.Slices)
	torn := index
	index++
	deliver(4, healthy)

	killed.start(t)
	killed.await(t, o, index-1, o.spec.Slices) // it resumes at the head
	killed.awaitInvalid(t, o, torn)
	deliver(16, healthy, killed)
	awaitLog(t, sender, "has taken no write", 1)
	deliver(3, healthy, killed)
	testkit.Must(t, frozen.Signal(syscall.SIGCONT))
	frozen.await(t, o, index-1, o.spec.Slices)
	deliver(3, replicas...)

	targets := finish[status.Replication](t, sender).Targets
	if got := targets[2]; got.Connections != 1 || got.Grains.Skipped+got.Grains.Overwritten+got.Grains.Invalid != 0 {
		t.Errorf("the healthy target: %+v", got)
	}
	if got := finish[Received](t, healthy.Process).Grains; got.Complete != index-firstIndex || got.Invalid != 0 {
		t.Errorf("the healthy target got %+v of %d grains", got, index-firstIndex)
	}
	for _, got := range targets[:2] {
		if got.Connections < 2 || got.Grains.Skipped == 0 || got.State != status.TargetConnected {
			t.Errorf("a troubled target: %+v", got)
		}
	}
	wantCalls(t, sender, "fi_mr_regattr", 1)
}

func TestProvidersWithoutConnections(t *testing.T) {
	const local, endpoint = 1 << 2, 1 << 9 // FI_MR_LOCAL and FI_MR_ENDPOINT
	for _, c := range []struct {
		name, provider string
		mrMode         int
		// onSender is how many registrations two targets take.
		onSender int
	}{
		{"virtual addresses", "shm", 0, 1},
		{"keys tied to endpoints", "tcp;ofi_rxm", endpoint, 0},
		{"local buffers tied to endpoints", "tcp;ofi_rxm", endpoint | local, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			o, prefix, provider := smallOrigin(t, 4), testkit.NewNamespace(t).Command(spy(t, c.mrMode)...), "--provider="+c.provider
			var replicas []*replica
			for range 2 {
				replicas = append(replicas, newReplica(t, prefix, o.definition(), "127.0.0.1:0", provider))
			}
			o.write(firstIndex)
			sender := testkit.Start(t, slices.Concat(prefix, o.sendCommand(t, replicas...), []string{provider})...)
			awaitLog(t, sender, "connected to", 2)
			for index := range uint64(6) {
				o.deliver(t, firstIndex+1+index, replicas...)
			}
			bound := min(c.mrMode, 1)
			if report := finish[status.Replication](t, sender); report.Registrations != c.onSender {
				t.Errorf("the sender reports %d registrations", report.Registrations)
			}
			wantCalls(t, sender, "fi_mr_regattr", c.onSender)
			wantCalls(t, sender, "fi_mr_enable", bound*c.onSender)
			for _, r := range replicas {
				finish[Received](t, r.Process)
				wantCalls(t, r.Process, "fi_mr_regattr", 1)
				wantCalls(t, r.Process, "fi_mr_enable", bound)
			}
		})
	}
}
