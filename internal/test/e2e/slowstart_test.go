package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

// A free-running sender's timestamps cannot show how long its pictures have waited.
func TestWhatArrivesDuringTheStartIsNotPublished(t *testing.T) {
	s := newStudio(t)
	stream := liveStream(t, 0, 1)
	s.configure(t, []string{redPort + ", driver: af_packet"}, s.flow(t, "cam", stream))

	// The daemon opens its port, and then waits for this lock to make its ring.
	domain, err := os.Open(s.domain)
	testkit.Must(t, err)
	testkit.Must(t, unix.Flock(int(domain.Fd()), unix.LOCK_EX))
	d := testkit.Start(t, s.host.Command(testkit.Binary(t), "run", "--config", s.config)...)
	waiting := regexp.MustCompile(fmt.Sprintf(`-> FLOCK .* %d `, d.Pid))
	testkit.Eventually(t, "the daemon to wait", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		return waiting.Match(locks)
	})

	wire := rawSocket(t, s.outside, "red", 0)
	packets, err := sender.New(stream, 0, livePattern, 1200)
	testkit.Must(t, err)
	send := func(picture uint64) {
		frame := make([]byte, 1500)
		for packets.Begin(picture); !packets.Done(); {
			_, err := unix.Write(wire, frame[:packets.Next(frame)])
			testkit.Must(t, err)
		}
	}
	anHourAgo := present() - 25*3600
	send(anHourAgo)
	testkit.Must(t, domain.Close())

	var flow status.Flow
	picture := anHourAgo
	testkit.Eventually(t, "a good picture", func() bool {
		document, err := status.Read(s.runtime)
		if err != nil {
			return false
		}
		flow = document.Flows[0]
		picture++
		send(picture)
		return flow.Grains.Complete > 0
	})
	reader := openFlow(t, s.domain, flow)
	for index := reader.Head() - 124; index <= reader.Head(); index++ {
		if grain, err := reader.Read(index, 0); err == nil && livePattern.Matches(anHourAgo, grain.Payload, liveRows, false) {
			t.Errorf("the picture that waited for the start is good at index %d", index)
		}
	}
}
