package daemon

import (
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// fakeSystemd sets the environment of a unit with a watchdog, and returns a function that waits for its next message.
func fakeSystemd(t *testing.T) (next func() string) {
	name := fmt.Sprintf("@ingestd-test-%d-%s", os.Getpid(), t.Name())
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: name})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, socket.Close()) })
	t.Setenv("NOTIFY_SOCKET", name)
	t.Setenv("WATCHDOG_USEC", "4")
	return func() string {
		message := make([]byte, 1024)
		testkit.Must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		n, err := socket.Read(message)
		testkit.Must(t, err)
		return string(message[:n])
	}
}

func TestTheWatchdogIsFedOnlyWhileEveryCoreAnswers(t *testing.T) {
	next, s := fakeSystemd(t), newSupervisor()
	for _, c := range []struct {
		stalled bool
		want    []string
	}{
		{false, []string{"WATCHDOG=1", "STATUS=Flows receiving: 1 of 2. Alarms: 1."}},
		{true, nil},
		{false, []string{"WATCHDOG=1"}},
	} {
		time.Sleep(time.Millisecond)
		s.report(&status.Document{
			Cores: []status.Core{{}, {Stalled: c.stalled}},
			Flows: []status.Flow{{State: status.Receiving}, {State: status.Lost, Alarms: []status.Alarm{{}}}},
		})
		notify("end")
		var got []string
		for message := next(); message != "end"; message = next() {
			got = append(got, message)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with stalled %v, systemd got %q, want %q", c.stalled, got, c.want)
		}
	}
}
