package ingest

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/mcast"
)

const (
	dutyInterval = 20 * time.Millisecond
	// The link is read at every so many turns, because some NICs are slow to answer.
	linkTurns = 5
)

// startDuties runs the port's IGMP, ARP and ping, off the polling threads.
func (p *port) startDuties() {
	settings := mcast.Config{
		MAC: p.MAC(), Address: p.settings.Address.Addr(), Answer: true, VLAN: p.settings.VLAN, MTU: min(p.options.MTU, 1500),
		Send: func(frame []byte) {
			if err := p.Transmit(frame); err != nil && p.link {
				p.log.Warn("a control frame was not sent", zap.Error(err))
			}
		},
	}
	if p.kernel != nil {
		if !settings.Address.IsValid() && len(p.kernel.Addresses) > 0 {
			settings.Address = p.kernel.Addresses[0]
		}
		// AF_PACKET only copies frames, so the kernel still answers for its own addresses.
		settings.Answer = p.Driver() != "net_af_packet" || !slices.Contains(p.kernel.Addresses, settings.Address)
	}
	p.mutex.Lock()
	p.agent = mcast.New(settings)
	p.agent.SetGroups(p.groups, time.Now())
	p.agent.Announce()
	p.mutex.Unlock()

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	p.quit = func() { cancel(); <-done }
	go func() {
		defer close(done)
		ticker := time.NewTicker(dutyInterval)
		defer ticker.Stop()
		for turn := 0; ctx.Err() == nil; turn++ {
			p.doDuties(<-ticker.C, turn%linkTurns == 0)
		}
		p.mutex.Lock()
		p.agent.Leave(time.Now())
		p.mutex.Unlock()
		<-ticker.C // the leaves must be on the wire before the device stops
	}()
}

func (p *port) doDuties(now time.Time, readLink bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if was := p.link; readLink {
		if p.link = p.linkUp(); p.link && !was {
			p.agent.LinkUp(now)
		}
	}
	for _, mailbox := range p.mailboxes {
		mailbox.Drain(func(frame []byte) { p.agent.Handle(frame, now) })
	}
	p.agent.Tick(now)
}

// setGroups opens the device's filter to some groups, then joins exactly those.
func (p *port) setGroups(groups mcast.Groups) (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.kernel != nil {
		err = p.kernel.SetMulticast(groups.MACs())
	} else {
		err = p.SetMulticast(groups.MACs())
	}
	if p.groups = groups; p.agent != nil {
		p.agent.SetGroups(groups, time.Now())
	}
	return err
}
