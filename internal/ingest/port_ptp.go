package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/network/ptp"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
)

// portPTP watches a port's PTP, and may relay it.
type portPTP struct {
	watcher *ptp.Watcher
	relay   *ptp.Relay // nil without ptp_tap
	// There is a mailbox for each core. socket is nil unless the kernel gets the port's PTP, and the cores do not.
	mailboxes []*ptp.Mailbox
	socket    *ptp.Socket

	// report is what Status last saw. The host's mutex guards it.
	report ptp.Report
}

// openPTP prepares an attached port.
func (h *Host) openPTP(p *port) (err error) {
	if h.config.PTP == nil || h.options.Replay {
		return nil
	}
	p.ptp = &portPTP{watcher: ptp.NewWatcher(*h.config.PTP)}
	switch tap := p.settings.PTPTap; {
	case p.Isolated() && tap != "":
		return usage.Wrong(errors.New("the kernel keeps this NIC's PTP, so there is none to relay: remove ptp_tap, and run ptp4l on the NIC's own interface"))
	case p.member != nil:
		p.ptp.socket, err = ptp.OpenSocket(p.member.Interface())
	case tap != "":
		p.ptp.relay = ptp.NewRelay(tap)
		err = p.ptp.relay.Open()
		if h.options.KeepGoing {
			return nil // the flows do not wait for it, and it has its alarm
		}
	}
	return err
}

// newPTPTap returns where one more core puts the port's PTP.
func (p *port) newPTPTap() engine.PTPTap {
	if p.ptp == nil {
		return func([]byte, rx.Gap) {}
	}
	mailbox := ptp.NewMailbox(p.settings.Address.Addr(), p.ptp.relay != nil)
	p.ptp.mailboxes = append(p.ptp.mailboxes, mailbox)
	return mailbox.Offer
}

// relay is nil unless the port has one.
func (p *port) relay() *ptp.Relay {
	if p.ptp == nil {
		return nil
	}
	return p.ptp.relay
}

// listen does not share the goroutine of the other duties, which may wait for the device.
func (t *portPTP) listen(ctx context.Context) {
	ticker := time.NewTicker(dutyInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		<-ticker.C
		for _, mailbox := range t.mailboxes {
			mailbox.Drain(t.hear)
		}
		if t.socket != nil {
			t.socket.Drain(t.hear)
		}
	}
}

func (t *portPTP) hear(d ptp.Datagram) {
	t.watcher.Hear(d.Payload, d.Came, time.Now())
	if t.relay != nil {
		t.relay.Deliver(d)
	}
}

func (t *portPTP) describe(port string) *status.PTP {
	t.report = t.watcher.Report(time.Now())
	t.report.Port = port
	if t.relay != nil {
		t.report.Relay, t.report.RelayTrouble = t.relay.Status()
	}
	return new(t.report.PTP)
}

func (t *portPTP) close() error {
	switch {
	case t.relay != nil:
		return t.relay.Close()
	case t.socket != nil:
		return t.socket.Close()
	}
	return nil
}
