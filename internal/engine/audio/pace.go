package audio

import (
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
)

const (
	paceInterval = int64(250 * time.Millisecond)
	// paceProof is the intervals in a row that must show another rate, since one may hold a stall or a backlog.
	paceProof = 4
)

var sampleRates = [...]int64{44100, 48000, 96000}

// pace finds a sender with another sample rate than the SDP's. Its packets agree with each other, so only their arrival shows that.
type pace struct {
	since int64
	stamp uint32
	// rate is what the last intervals have shown in place of the SDP's.
	rate      int64
	intervals int
}

func (m *pace) observe(p *packet, stated int) {
	elapsed := p.at - m.since
	if rtp.Abs(elapsed) < paceInterval {
		return
	}
	measured := int64(int32(p.stamp-m.stamp)) * int64(time.Second) / elapsed
	m.since = p.at
	m.stamp = p.stamp
	for _, rate := range &sampleRates {
		if rtp.Abs(measured-rate) < min(rtp.Abs(rate-int64(stated))/4, rate/25) {
			if rate != m.rate {
				m.intervals = 0
			}
			m.rate = rate
			m.intervals++
			return
		}
	}
	m.intervals = 0
}

func (m *pace) wrongRate() int {
	if m.intervals < paceProof {
		return 0
	}
	return int(m.rate)
}
