package replicate

import (
	"syscall"
	"testing"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func (o *origin) sendOver(t *testing.T, provider string, r *replica) *Sender {
	sender := NewSender(o.domain, flowID, zap.NewNop())
	t.Cleanup(func() { testkit.Must(t, sender.Close()) })
	o.write(firstIndex)
	sender.SetTargets([]config.Replica{{TargetInfo: r.info, Provider: provider}})
	r.await(t, o, firstIndex, o.spec.Slices)
	return sender
}

// lateAndRetracted sends a grain that ends after the next, and then flags both the older one and the newest.
func lateAndRetracted(t *testing.T, o *origin, r *replica) {
	const late = firstIndex + 1
	o.rows(late, 0, 10)
	o.deliver(t, late+1, r)
	o.rows(late, 10, 64)
	r.await(t, o, late, 64)
	for index := uint64(late); index <= late+1; index++ {
		o.invalidate(index)
		testkit.Eventually(t, "the grain to be taken back", func() bool {
			valid, invalid, _, ok := r.grain(t, index)
			return ok && invalid && valid == 0
		})
	}
	o.deliver(t, late+2, r)
	r.await(t, o, firstIndex, 64)
}

var eachKindOfEndpoint = []string{"tcp", "tcp;ofi_rxm", "shm"}

func TestALateLegLeavesTheHeadOfMXLsTargetAlone(t *testing.T) {
	for _, provider := range eachKindOfEndpoint {
		t.Run(provider, func(t *testing.T) {
			o, target := smallOrigin(t, 8), newMXLTarget(t, provider, 4)
			o.sendOver(t, provider, target.replica)
			lateAndRetracted(t, o, target.replica)
		})
	}
}

func TestALateGrainOutlastsASlowApplicationAtMXLsTarget(t *testing.T) {
	o, target := smallOrigin(t, 8), newMXLTarget(t, "tcp", 4)
	sender := o.sendOver(t, "tcp", target.replica)
	target.holding.Store(true)
	o.rows(firstIndex+1, 0, 10)
	o.write(firstIndex + 2)
	awaitTarget(t, sender, "the later grain", func(target status.Target) bool { return target.Grains.Complete == 2 })
	o.rows(firstIndex+1, 10, 64)
	awaitTarget(t, sender, "the late grain", func(target status.Target) bool { return target.Grains.Complete == 3 })
	target.holding.Store(false)
	target.await(t, o, firstIndex+2, 64)
	target.await(t, o, firstIndex+1, 64)
}

func TestOurReceiverFollowsALateLegAndARetraction(t *testing.T) {
	for _, provider := range eachKindOfEndpoint {
		t.Run(provider, func(t *testing.T) {
			o := smallOrigin(t, 8)
			r := localReplica(t, o.definition(), "--provider="+provider, "--grains=4")
			o.sendOver(t, provider, r)
			lateAndRetracted(t, o, r)
			if got := finish[Received](t, r.Process).Grains; got.Invalid != 2 {
				t.Errorf("the receiver counts %+v", got)
			}
			r.await(t, o, firstIndex, 64)
		})
	}
}

func TestAReceiverKeepsItsFlowOverARestart(t *testing.T) {
	for _, media := range []string{"video/v210", "video/v210a", "video/raw"} {
		o := newOrigin(t, testkit.Domain(t), flowDefinition(100, 20, 50, media), 4, "files")
		r := localReplica(t, o.definition())
		o.sendOver(t, "tcp", r)
		reader, err := openDomain(t, r.domain).Open(flowID)
		testkit.Must(t, err)
		defer reader.Close()
		r.Stop(syscall.SIGTERM)
		r.start(t)
		o.deliver(t, firstIndex+1, r)
		if _, err := reader.Read(firstIndex+1, 0); err != nil {
			t.Errorf("a reader of %s from before the restart: %v", media, err)
		}
	}
}

func TestEachRefusalFitsVerbs(t *testing.T) {
	const room = 55
	for format, want := range map[string]string{
		"192x64p50 video/v210 BT709 SDR NARROW":                               "192x64p50 video/v210 BT709 SDR NARROW",
		"1920x1080p60000/1001 video/v210 BT709 SDR NARROW":                    "1920x1080p60000/1001 v210 BT709 SDR NARROW",
		"3840x2160p60000/1001 video/raw YCbCr-4:2:2 10-bit BT2020 HLG NARROW": "3840x2160p60000/1001 raw YCbCr-4:2:2 10-bit...",
	} {
		reason := fitRefusal(refusal(greeting(7, "other"), 7, format), room)
		if len(reason) > room || string(reason) != greetingMark+"f"+want {
			t.Errorf("%d bytes: %q", len(reason), reason)
		}
	}
}
