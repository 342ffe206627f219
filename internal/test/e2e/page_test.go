// The browser's bindings are slow to compile a second time, for the race detector.
//go:build !race

package e2e

import (
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/browser"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// coloursOfTile lists the colours that are wide enough to be a bar, as the browser has decoded them, with each part 0 or 1.
const coloursOfTile = `(() => {
	const image = document.querySelector(".tile .picture:not(.old) img");
	if (!image?.complete || !image.naturalWidth) return [];
	const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
	canvas.drawImage(image, 0, 0);
	const row = canvas.getImageData(0, 36, image.naturalWidth, 1).data;
	const part = (value) => (Math.abs(value - 191) < 24 ? 1 : value < 24 ? 0 : "?");
	const colours = Array.from({length: image.naturalWidth}, (_, x) => [0, 1, 2].map((i) => part(row[4 * x + i])).join(""));
	return [...new Set(colours)].filter((colour) => !colour.includes("?") && colours.filter((other) => other === colour).length > 5);
})()`

// showsInTime causes a fault and waits for it to show. It tries again if that took over 3 s, since the machine may have been busy.
func showsInTime(t *testing.T, what string, cause, shown, mend func()) {
	t.Helper()
	for range 3 {
		began := time.Now()
		cause()
		shown()
		took := time.Since(began)
		t.Logf("%s showed after %s", what, took.Round(10*time.Millisecond))
		mend()
		if took < 3*time.Second {
			return
		}
	}
	t.Errorf("%s never showed within 3 s", what)
}

func TestThePageShowsALiveFlowAndItsFaults(t *testing.T) {
	s := newStudio(t)
	cable(t, s.host, "blue", s.outside, "blue")
	// Chromium drops its requests when a link gets an address, even the one for the page itself.
	s.host.DisableIPv6(t, "all")
	pair := liveStream(t, 0, 2)
	ports := []string{"name: red, interface: red, driver: af_packet", "name: blue, interface: blue, driver: af_packet"}
	// Concealment keeps the ring moving when the sender is dead, and the page must not believe it.
	s.configure(t, ports, s.flow(t, "cam", pair)+", ports: [red, blue], on_loss: conceal, max_conceal: 1m")
	text, err := os.ReadFile(s.config)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(s.config, append(text, "web: 127.0.0.1:9464\n"...), 0o644))
	d := s.start(t)
	tab := browser.Open(t, "http://127.0.0.1:9464/", s.host.Command()...)
	tab.AwaitText(".tile", "cam", "No signal yet", "128x72p25", pair.Legs[0].Destination.String())

	stopSender := s.startPair(t, pair)
	isWell := func() {
		tab.Await(`!document.body.matches(".gone") && document.querySelector(".tile.ok .picture:not(.old) img") && !document.querySelector(".tile .mark:not(.ok)")`)
	}
	isWell()
	bars := []string{"111", "110", "011", "010", "101", "100", "001", "000"}
	testkit.Eventually(t, "the sender's bars, in their order", func() bool {
		got := browser.Evaluate[[]string](tab, coloursOfTile)
		at := slices.Index(got, bars[0])
		return at >= 0 && slices.Equal(slices.Concat(got[at:], got[:at]), bars)
	})

	setBlue := func(state string) { s.outside.IP(t, "link", "set", "blue", state) }
	showsInTime(t, "a pulled leg",
		func() { setBlue("down") },
		func() { tab.AwaitText(".tile.warning", "blue no link", "leg_down", "The flow is unprotected") },
		func() { setBlue("up"); isWell() })
	showsInTime(t, "a dead sender",
		func() { stopSender() },
		func() {
			tab.AwaitText(".tile.fault", "No signal", "s old", "red silent", "blue silent", "No packets arrive")
		},
		func() { stopSender = s.startPair(t, pair); isWell() })
	isGone := func() {
		tab.AwaitText("#outage", "does not answer")
		tab.AwaitText(".tile", "Not live")
	}
	showsInTime(t, "a daemon that hangs",
		func() { testkit.Must(t, d.Signal(syscall.SIGSTOP)) },
		isGone,
		func() { testkit.Must(t, d.Signal(syscall.SIGCONT)); isWell() })
	showsInTime(t, "a dead daemon",
		func() { d.Stop(syscall.SIGKILL) },
		isGone,
		func() { d = s.start(t); isWell() })
}

// startPair sends the same packets on red and blue, until the test ends or stop is called.
func (s *studio) startPair(t *testing.T, pair *sdp.Stream) (stop func()) {
	t.Helper()
	var senders []*sender.Sender
	var sockets []int
	for leg, link := range []string{"red", "blue"} {
		packets, err := sender.New(pair, leg, livePattern, 1200)
		testkit.Must(t, err)
		senders = append(senders, packets)
		sockets = append(sockets, rawSocket(t, s.outside, link, 0))
	}
	var isStopped atomic.Bool
	buffer := make([]byte, 1500)
	index := present()
	repeat(t, func() {
		index = max(index+1, present())
		time.Sleep(time.Duration(liveRate.Time(index) - grainpool.Now()))
		for leg, packets := range senders {
			for packets.Begin(index); !packets.Done() && !isStopped.Load(); {
				_, _ = unix.Write(sockets[leg], buffer[:packets.Next(buffer)]) // a link that is down refuses it
			}
		}
	})
	return func() { isStopped.Store(true) }
}
