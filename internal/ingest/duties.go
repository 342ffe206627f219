package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/network/ptp"
)

const (
	dutyInterval = 20 * time.Millisecond
	// The link is read at every so many turns, because some NICs are slow to answer.
	linkTurns = 5
	// pfInterval is how often a silent VF may ask its PF whether it was reset.
	pfInterval = time.Second
)

// startDuties runs the port's IGMP, ARP, ping and PTP, and its recovery from resets, off the polling threads.
func (p *port) startDuties() {
	p.mutex.Lock()
	p.agent = ipstack.New(p.agentConfig())
	if p.member == nil {
		p.agent.SetGroups(p.groups, time.Now())
	}
	p.mutex.Unlock()

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	p.quit = func() { cancel(); running.Wait() }
	if p.ptp != nil {
		running.Go(func() { p.ptp.listen(ctx) })
	}
	if p.relay() != nil {
		running.Go(func() { p.relay().Forward(ctx, p.withAgent) })
	}
	running.Go(func() {
		ticker := time.NewTicker(dutyInterval)
		defer ticker.Stop()
		askPF := rate.Sometimes{Interval: pfInterval}
		for turn := 0; ctx.Err() == nil; turn++ {
			p.doDuties(<-ticker.C, turn%linkTurns == 0)
			forgotten := false
			askPF.Do(func() { forgotten = p.wasForgotten() })
			if p.AsksForReset() || forgotten {
				p.recover(ctx)
			}
		}
		p.mutex.Lock()
		if p.Driver() == "net_af_packet" {
			p.agent.Forget(ptp.Group) // a leave could cut off a ptp4l on the same interface
		}
		p.agent.Leave(time.Now())
		p.mutex.Unlock()
		<-ticker.C // the leaves must be on the wire before the device stops
	})
}

// withAgent lends out the agent, once the device is free to send.
func (p *port) withAgent(use func(*ipstack.Agent)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	use(p.agent)
}

func (p *port) agentConfig() ipstack.Config {
	failing := false // so that a port that cannot send is logged once
	settings := ipstack.Config{
		MAC: p.MAC(), Address: p.settings.Address.Addr(), VLAN: p.settings.VLAN, MTU: min(p.options.MTU, 1500),
		// The kernel gets an isolated device's ARP, so the agent must not announce an address there.
		Answer: !p.Isolated(),
		Send: func(frame []byte) {
			if p.recovering {
				return
			}
			err := p.Transmit(frame)
			if err != nil && p.link && !failing {
				p.log.Warn("the port cannot send IGMP, ARP, ping or PTP", zap.Error(err))
			}
			failing = err != nil && p.link
		},
	}
	if p.kernel != nil {
		if !settings.Address.IsValid() && len(p.kernel.Addresses) > 0 {
			settings.Address = p.kernel.Addresses[0]
		}
		if p.Driver() == "net_af_packet" {
			// AF_PACKET only copies frames, so the kernel still answers for its own addresses.
			settings.Answer = !slices.Contains(p.kernel.Addresses, settings.Address)
		} else if len(p.kernel.Addresses) > 0 {
			p.log.Warn("AF_XDP takes every frame of this interface, so PTP and other programs get none at its address; to share it, set driver: af_packet")
		}
	}
	return settings
}

func (p *port) doDuties(now time.Time, readLink bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if was := p.link; readLink {
		if p.link = p.linkUp(); p.link && !was {
			p.rejoin(now)
		}
	}
	before := p.agent.Version(now)
	for _, mailbox := range p.mailboxes {
		mailbox.Drain(func(frame []byte) {
			p.agent.Handle(frame, now)
			if relay := p.relay(); relay != nil {
				relay.DeliverARP(frame)
			}
		})
	}
	if version := p.agent.Version(now); version < before {
		p.log.Warn("the querier speaks an older IGMP, so joins name no source, and groups in 232/8 may not arrive; set the switch to IGMPv3", zap.Int("version", version))
	}
	p.agent.Tick(now)
}
