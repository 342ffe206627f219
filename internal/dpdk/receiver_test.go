package dpdk

import (
	"encoding/binary"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestAQueueThatStaysFullIsReadInLongRuns(t *testing.T) {
	const depth = 2048
	testkit.Must(t, Start(Options{MemoryMiB: 256}))
	feed, err := NewFeed(depth+ReadAhead, 0)
	testkit.Must(t, err)
	testkit.Must(t, feed.Port.Configure(PortOptions{}))
	testkit.Must(t, feed.Port.Start())
	defer func() { testkit.Must(t, feed.Close()) }()
	var sent, received uint32
	number := func(buffer []byte) int {
		binary.BigEndian.PutUint32(buffer, sent)
		sent++
		return 64
	}
	refill := func() {
		for feed.Waiting() < depth {
			if !feed.Send(rx.BurstSize, number) {
				t.Fatal("mbufs have gone astray")
			}
		}
	}
	receiver := feed.Port.Receiver(new(unmanaged.Thread), 0, 0, 1)
	receive := func() int {
		frames, _ := receiver.Receive()
		for _, frame := range frames {
			if got := binary.BigEndian.Uint32(frame.Bytes()); got != received {
				t.Fatalf("frame %d came in the place of %d", got, received)
			}
			received++
		}
		return len(frames)
	}
	// reads counts the polls that make room in the queue. After each, a NIC would drop what does not fit.
	reads := func(polls int) (count int) {
		for range polls {
			refill()
			if receive() != rx.BurstSize {
				t.Fatal("a burst was short, though more frames waited")
			}
			if feed.Waiting() < depth {
				count++
			}
		}
		return count
	}

	for range 3 {
		if early, late := reads(128), reads(165); early != 128 || late != 11 {
			t.Fatalf("the queue was read %d times in the first 128 polls, and %d in the next 165", early, late)
		}
		for receive() == rx.BurstSize {
			continue
		}
		if received != sent {
			t.Fatalf("a short burst came after %d frames of %d", received, sent)
		}
	}

	// What is read ahead goes back to the pool with its receiver.
	for range 4 {
		reads(129)
		receiver.Close()
		received = sent - uint32(feed.Waiting())
		receiver = feed.Port.Receiver(new(unmanaged.Thread), 0, 0, 1)
	}
	receiver.Close()
}
