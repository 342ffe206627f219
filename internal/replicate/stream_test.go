package replicate

import (
	"bytes"
	"encoding/binary"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestAGrainOverwrittenOnItsWayIsInvalid(t *testing.T) {
	// A grain is larger than the socket's buffers, so its end is read after it was overwritten.
	o := newOrigin(t, testkit.Domain(t), flowDefinition(3840, 1080, 50, "video/v210"), 2, grainpool.Files)
	r := localReplica(t, o.definition(), "--grains=4")
	sender := o.sendTo(t, r)
	testkit.Must(t, r.Signal(syscall.SIGSTOP))
	o.rows(firstIndex, 0, o.spec.Slices)
	awaitTarget(t, sender, "a stall", func(target status.Target) bool { return target.State == status.TargetStalled })
	if _, alarms := sender.Status(); len(alarms) != 1 || alarms[0].Code != "target_slow" {
		t.Errorf("the alarms are %v", alarms)
	}
	o.rows(firstIndex+2, 0, o.spec.Slices)
	awaitTarget(t, sender, "lag", func(target status.Target) bool { return target.Lag == 2 })
	testkit.Must(t, r.Signal(syscall.SIGCONT))
	r.awaitInvalid(t, o, firstIndex)
	r.await(t, o, firstIndex+2, o.spec.Slices)
	awaitTarget(t, sender, "the count", func(target status.Target) bool {
		return target.Grains.Overwritten == 1 && target.Grains.Complete == 1 && target.Lag == 0
	})
}

func TestTheTargetFollowsItsSource(t *testing.T) {
	o := smallOrigin(t, 8)
	r := localReplica(t, o.definition(), "--grains=4")
	sender, index := o.sendTo(t, r), uint64(firstIndex)

	t.Log("slices arrive before the grain is whole")
	for rows := 8; rows <= 64; rows += 8 {
		o.rows(index, rows-8, rows)
		r.await(t, o, index, rows)
	}
	t.Log("a grain that waits for its other leg holds up no later one")
	o.rows(index+1, 0, 10)
	o.deliver(t, index+2, r)
	o.rows(index+1, 10, 64)
	r.await(t, o, index+1, 64)

	t.Log("a grain that is given up half way, and one that is skipped, are invalid")
	o.rows(index+3, 0, 10)
	r.await(t, o, index+3, 10)
	o.invalidate(index + 3)
	o.deliver(t, index+5, r)
	r.awaitInvalid(t, o, index+3)
	r.awaitInvalid(t, o, index+4)

	t.Log("a grain that is never finished makes way in the shorter ring")
	o.rows(index+6, 0, 10)
	for next := index + 7; next < index+12; next++ {
		o.deliver(t, next, r)
	}
	t.Log("a gap in the source is not the target's loss")
	o.deliver(t, index+1000, r)
	want := status.TargetGrains{Complete: 10, Invalid: 3}
	awaitTarget(t, sender, "the counts", func(target status.Target) bool { return target.Grains == want && target.Connections == 1 })
	if _, alarms := sender.Status(); alarms != nil {
		t.Errorf("the alarms are %v", alarms)
	}

	t.Log("the clock steps back")
	o.Reset()
	o.deliver(t, index-1000, r)
	if head := binary.LittleEndian.Uint64(readFile(t, flowFile(r.domain, "data"))[200:]); head != index-1000 {
		t.Errorf("the target's head is %d", head)
	}

	t.Log("the writer closes and reopens its files, and then replaces them")
	for i, grains := range []int{8, 6} {
		testkit.Must(t, o.Close())
		o = newOrigin(t, o.domain.Dir(), smallFlow, grains, grainpool.Files)
		o.deliver(t, index+uint64(i), r)
	}
	if report, _ := sender.Status(); report.Registrations != 1 {
		t.Errorf("%d registrations are held", report.Registrations)
	}

	t.Log("a sender that ends leaves no reader waiting")
	o.rows(index+2, 0, 10)
	r.await(t, o, index+2, 10)
	testkit.Must(t, sender.Close())
	r.awaitInvalid(t, o, index+2)
	r.await(t, o, index+1, 64)
}

func TestAKeyPlaneAndTheDefinitionAreCopied(t *testing.T) {
	definition := flowDefinition(100, 20, 50, "video/v210a")
	o := newOrigin(t, testkit.Domain(t), definition, 4, grainpool.Files)
	r := newReplica(t, nil, testkit.Write(t, t.TempDir(), "def.json", "\ufeff"+definition), "[::1]:0")
	// A monitor that only opens the port does no harm.
	d, err := readDescription(r.info)
	testkit.Must(t, err)
	probe, err := net.Dial("tcp", d.address().String())
	testkit.Must(t, err)
	probe.Close()

	o.sendTo(t, r)
	copy(o.Claim(firstIndex), o.picture(firstIndex))
	o.Commit(firstIndex, 7)
	const fill, key = 384, 136
	testkit.Eventually(t, "both planes' first rows", func() bool {
		valid, _, got, _ := r.grain(t, firstIndex)
		return valid == 7 && bytes.Equal(got[20*fill:][:7*key], o.picture(firstIndex)[20*fill:][:7*key])
	})
	o.Commit(firstIndex, 20)
	r.await(t, o, firstIndex, 20)
	if sizes := readFile(t, flowFile(r.domain, "data"))[136:]; binary.LittleEndian.Uint64(sizes) != fill|key<<32 {
		t.Errorf("the slice sizes are % x", sizes[:8])
	}
	for _, kept := range []string{`"kept"`, "studio:Video", "video/v210a"} {
		if text := string(readFile(t, flowFile(r.domain, "flow_def.json"))); !strings.Contains(text, kept) {
			t.Errorf("the definition lost %s: %s", kept, text)
		}
	}
}
