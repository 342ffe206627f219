package timing_test

import (
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/timing"
)

// BenchmarkAnalysis measures the work that is done off the polling cores.
func BenchmarkAnalysis(b *testing.B) {
	c := newCamera(b, "1080p59.94", timing.Narrow, 4320)
	packets := c.sendEvenly(60)
	headers := make([]timing.Header, len(packets))
	for i, p := range packets {
		headers[i], _ = timing.ReadHeader(p.rtp)
	}
	for b.Loop() {
		analyser := timing.New(c.stream, 0)
		for i, p := range packets {
			analyser.Take(headers[i], timing.Arrival{Earliest: p.at - 1000, Latest: p.at + 1000})
		}
		if got := analyser.Result(); got.Verdict != status.Narrow {
			b.Fatalf("got %+v", got)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(packets)), "ns/packet")
}
