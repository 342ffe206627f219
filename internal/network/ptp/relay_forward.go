package ptp

import (
	"context"
	"net/netip"
	"os"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/network/ipstack"
)

const (
	// mostRequests in a second is twice what a follower may send.
	mostRequests  = 256
	retryInterval = time.Second
)

// Sender lends out a port's IP stack, once the port is free to send.
type Sender = func(use func(*ipstack.Agent))

// Forward sends the TAP's delay requests and ARP requests, and nothing else, until ctx ends.
// So no program on this host can become the network's grandmaster.
func (r *Relay) Forward(ctx context.Context, send Sender) {
	for ctx.Err() == nil {
		if tap, err := r.attach(); err == nil {
			r.forwardFrom(ctx, tap, send)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}

func (r *Relay) forwardFrom(ctx context.Context, tap *os.File, send Sender) {
	_ = tap.SetReadDeadline(time.Time{}) // a TAP takes deadlines
	stop := context.AfterFunc(ctx, func() { _ = tap.SetReadDeadline(time.Now()) })
	defer stop()
	buffer := make([]byte, 1514)
	for {
		length, err := tap.Read(buffer)
		if err != nil {
			break
		}
		r.forward(buffer[:min(length, len(buffer))], grainpool.Now(), send)
	}
	if ctx.Err() == nil {
		_ = r.Close() // the TAP was deleted, as the next attach will say
	}
}

func (r *Relay) forward(frame []byte, readAt int64, send Sender) {
	packet := decode(frame)
	if question := arpIn(packet, layers.ARPRequest); question != nil {
		r.forwardARP(question, send)
		return
	}
	udp, isUDP := packet.Layer(layers.LayerTypeUDP).(*layers.UDP)
	if !isUDP || udp.DstPort != eventPort && udp.DstPort != generalPort {
		return // the kernel's own IGMP and IPv6
	}
	request, isRequest := delayRequestIn(packet, udp)
	passes := isRequest && r.allowance.Allow()
	if passes {
		send(func(agent *ipstack.Agent) {
			passes = addStay(request.Payload, readAt)
			if passes {
				agent.SendUDP(request)
			}
		})
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if passes {
		r.counts.Sent++
	} else {
		r.counts.Blocked++
	}
}

// delayRequestIn finds a Delay_Req for PTP's group or for one host.
func delayRequestIn(packet gopacket.Packet, udp *layers.UDP) (request ipstack.UDP, found bool) {
	ip, isIPv4 := packet.NetworkLayer().(*layers.IPv4)
	m, err := parse(udp.Payload)
	if !isIPv4 || err != nil || m.kind() != kindDelayRequest || udp.DstPort != eventPort {
		return request, false
	}
	to, _ := netip.AddrFromSlice(ip.DstIP)
	toMAC := packet.LinkLayer().(*layers.Ethernet).DstMAC
	request = ipstack.UDP{ToMAC: toMAC, To: netip.AddrPortFrom(to, eventPort), TOS: ip.TOS, TTL: ip.TTL, Payload: m}
	return request, to == Group || to.IsGlobalUnicast() || to.IsLinkLocalUnicast()
}

func (r *Relay) forwardARP(question *layers.ARP, send Sender) {
	target := netip.AddrFrom4([4]byte(question.DstProtAddress))
	isAnnouncement := target == netip.AddrFrom4([4]byte(question.SourceProtAddress))
	if isAnnouncement || !r.allowance.Allow() {
		return
	}
	r.mutex.Lock()
	r.question = question
	r.mutex.Unlock()
	send(func(agent *ipstack.Agent) { agent.RequestARP(target) })
}
