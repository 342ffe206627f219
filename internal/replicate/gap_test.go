package replicate

import (
	"testing"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// Each delivery also passes the target's own check: see checkNoOldGrain.
func TestAGapShowsNoOldGrainAtMXLsTarget(t *testing.T) {
	for _, provider := range eachKindOfEndpoint {
		t.Run(provider, func(t *testing.T) {
			o, target := smallOrigin(t, 8), newMXLTarget(t, provider, 4)
			target.followsClock.Store(true)
			o.sendOver(t, provider, target.replica)
			for _, start := range []uint64{firstIndex + 1, firstIndex + 1000, firstIndex - 1000} {
				if start < firstIndex {
					o.Reset()
				}
				for index := start; index < start+4; index++ {
					o.deliver(t, index, target.replica)
				}
			}
		})
	}
}

// The longer ring takes more headers than can be queued at once.
func TestGrainsMissedBetweenConnectionsAreInvalidAtMXLsTarget(t *testing.T) {
	for _, grains := range []uint64{4, 2 * maxQueued} {
		o, target := smallOrigin(t, 8), newMXLTarget(t, "tcp", int(grains))
		sender := o.sendOver(t, "tcp", target.replica)
		for index := uint64(firstIndex + 1); index < firstIndex+grains; index++ {
			o.deliver(t, index, target.replica)
		}
		sender.SetTargets(nil)
		resumed := firstIndex + 2*grains - 1
		o.write(resumed)
		sender.SetTargets([]config.Replica{{TargetInfo: target.info, Provider: "tcp"}})
		target.await(t, o, resumed, 64)
		for index := firstIndex + grains; index < resumed; index++ {
			if _, invalid, _, ok := target.grain(t, index); !ok || !invalid {
				t.Fatalf("grain %d of a ring of %d is not flagged", index-firstIndex, grains)
			}
		}
		want := status.TargetGrains{Complete: 1}
		awaitTarget(t, sender, "no count for the flags", func(target status.Target) bool { return target.Grains == want })
		testkit.Must(t, sender.Close())
	}
}
