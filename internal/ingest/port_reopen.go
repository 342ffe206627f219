package ingest

import (
	"cmp"
	"fmt"

	"github.com/ingestd/ingestd/internal/dpdk"
)

// prepareSplit opens a port anew with queues for one flow's ring. No other flow is on it.
func (h *Host) prepareSplit(f *flow) error {
	p := f.placing
	p.log.Warn("zero_copy by buffer split has not yet been run on hardware: confirm it as the manual's page on zero-copy describes")
	if err := h.mutePlacing([]*flow{f}); err != nil {
		return err
	}
	split := &dpdk.Split{Ring: f.writer.Memory(), Headers: splitHeaders, Payload: splitPayload}
	if p.settings.VLAN != 0 {
		split.Headers += 4
	}
	if err := p.stop(); err != nil {
		return err
	}
	return h.revive(p, split)
}

// revive has a muted port polled again.
func (h *Host) revive(p *port, split *dpdk.Split) error {
	if p.options.Split = split; p.holdsBuffers() {
		if err := h.reopen(p); err != nil {
			return fmt.Errorf("port %q did not come back, so restart ingestd: %w", p.settings.Name, err)
		}
	}
	// A new queue, because the old one may keep frames whose payloads were in the ring.
	return h.cores[0].SetQueue(p.number, h.queue(p, 0))
}

// reopen takes a halted port's device anew.
func (h *Host) reopen(p *port) error {
	h.mutex.Lock() // Status reads the port
	defer h.mutex.Unlock()
	halted := p.Port
	err := p.Close()
	if err == nil {
		err = p.attach(h.options.Attach)
	}
	if err == nil && h.running {
		err = p.start()
	}
	if err != nil {
		p.Port = cmp.Or(p.Port, halted) // its link reads as down
		return err
	}
	if p.openReceiver(0); h.cores[0].done != nil {
		p.startDuties()
	}
	return nil
}
