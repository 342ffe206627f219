package main_test

import (
	"runtime"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestBenchLive(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testkit.Missing(t, "a second core")
	}
	d := newDesk(t)
	const small = "bench --live --flows 2 --format 192x32p200 --rounds 1 --duration 1ms"
	d.holds(d.run(small+" --json"), "ns_per_packet.engine", "ns_per_packet.limit", "live.flows=2", "live.verdict", "live.load",
		"live.busy_against_engine", "live.queue.size=4096", "live.packets.sent=208", "live.packets.lost=0", "live.pictures.sent=16",
		"live.stalls.count", "live.empty_loop.count", "live.sender.share")
	d.says(d.run(small+" --readers"), "LOST PICTURES", "an empty loop", "2 readers woke")
	d.refuses("bench --readers", 2, "add --live")
	d.refuses("bench --live --cores 2", 2, "leave out --cores")
}
