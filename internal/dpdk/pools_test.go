package dpdk

import (
	"fmt"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestSteeredQueuesShareNoMbufs(t *testing.T) {
	testkit.Must(t, Start(Options{MemoryMiB: 256}))
	for i, steered := range []bool{false, true} {
		port, err := Attach(fmt.Sprint("net_null", i))
		testkit.Must(t, err)
		testkit.Must(t, port.Configure(PortOptions{Queues: 2, Cores: 2, Steered: steered}))
		testkit.Must(t, port.Start())
		// Enough bursts to go round any pool, so that a shared one hands each queue mbufs that the other has had.
		queueOf, shared := map[*byte]int{}, false
		for turn := range 1000 {
			queue := turn / 500
			receiver := port.Receiver(new(unmanaged.Thread), queue, queue, 1)
			burst, _ := receiver.Receive()
			for _, frame := range burst {
				earlier, seen := queueOf[frame.Data]
				queueOf[frame.Data], shared = queue, shared || seen && earlier != queue
			}
			receiver.Close()
		}
		if len(queueOf) == 0 || shared == steered {
			t.Errorf("steered is %v, and sharing among %d mbufs is %v", steered, len(queueOf), shared)
		}
		testkit.Must(t, port.Close())
	}
}
