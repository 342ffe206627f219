package alarm

import (
	"fmt"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/network/ipv4"
)

// whySilent adds what the leg's port has seen instead.
func (f Facts) whySilent(i int) string {
	leg := f.describeLeg(i)
	switch port := f.Ports[i]; {
	case !port.Link:
		return leg + ", whose link is down"
	case f.recent(port.WrongVLAN.At):
		return fmt.Sprintf("%s, which expects VLAN %d and gets VLAN %d", leg, port.VLAN, port.WrongVLAN.VLAN)
	case f.recent(port.Unclaimed.At):
		return fmt.Sprintf("%s, which does get packets for %s:%d", leg, ipv4.Address(port.Unclaimed.Address), port.Unclaimed.Port)
	}
	return leg
}

// withGroupLimits adds to a message what the ports of some legs say of their limits on groups.
func withGroupLimits(message string, ports ...Port) string {
	for _, port := range ports {
		if port.GroupsMayFail != "" && !strings.Contains(message, port.GroupsMayFail) {
			message += " " + port.GroupsMayFail
		}
	}
	return message
}

func (f Facts) noPackets() string {
	if f.arriving() || f.Settling {
		return ""
	}
	var legs []string
	for i := range f.Ports {
		legs = append(legs, f.whySilent(i))
	}
	message := fmt.Sprintf("No packets arrive for %s. Check the sender, the SDP's address and the switch's IGMP.", strings.Join(legs, ", or for "))
	return withGroupLimits(message, f.Ports...)
}

func (f Facts) legDown() string {
	for i := range f.Ports {
		if f.Stats.LegDown(i) && f.arriving() && !f.Settling {
			message := fmt.Sprintf("The flow is unprotected, because nothing arrives on leg %d, %s. Check that leg's network and sender.", i+1, f.whySilent(i))
			return withGroupLimits(message, f.Ports[i])
		}
	}
	for i := range f.Ports {
		if f.isUseless(i) {
			return fmt.Sprintf("The flow is unprotected, because none of the packets on leg %d, %s, can be used: %s. Check that leg's sender against the SDP.",
				i+1, f.describeLeg(i), f.whyDropped())
		}
	}
	return ""
}

// isUseless reports whether one of two legs delivers, but could replace no packet, and no alarm of its own says why.
func (f Facts) isUseless(i int) bool {
	s := f.Stats
	if s.LegPatience == 0 || s.Split.Difference != rtp.NoDifference || f.excessSkew() != "" {
		return false
	}
	// A change of sender costs the later leg a picture or two.
	return f.recent(s.Legs[i].LastAt) && s.Legs[1-i].LastUsefulAt-s.Legs[i].LastUsefulAt > s.LegPatience+3*f.period()
}

// whereLost tells drops in the NIC's ring from loss in the network.
func (f Facts) whereLost(legs ...int) string {
	for _, i := range legs {
		if port := f.Ports[i]; f.within(port.MissedAt, 2*hold) {
			return fmt.Sprintf("The port %s has dropped %d in its receive ring, so this host is too slow. Give the polling core less to do.",
				f.Flow.Ports[i], port.Missed)
		}
	}
	return "This host dropped none, so look at the network and the sender."
}

func (f Facts) packetLoss() string {
	if !f.within(f.Stats.LastLossAt, hold) {
		return ""
	}
	if len(f.Ports) == 1 {
		return fmt.Sprintf("%d packets were lost. %s", f.Stats.Lost, f.whereLost(0))
	}
	if split := f.Stats.Split; split.Difference != rtp.NoDifference {
		return fmt.Sprintf("%d packets were lost, and the other leg cannot replace them. %s", f.Stats.Lost, f.whereLost(split.Followed))
	}
	return fmt.Sprintf("%d packets were lost on both legs. %s", f.Stats.Lost, f.whereLost(0, 1))
}

func (f Facts) legLoss() string {
	for i := range f.Ports {
		if leg := f.Stats.Legs[i]; len(f.Ports) == 2 && f.within(leg.LastLossAt, hold) && !f.Stats.LegDown(i) {
			return fmt.Sprintf("On leg %d, %s, %d packets were lost. %s", i+1, f.describeLeg(i), leg.Lost, f.whereLost(i))
		}
	}
	return ""
}

func (f Facts) excessSkew() string {
	skew := time.Duration(f.Stats.Skew).Abs()
	bothArrive := f.recent(min(f.Stats.Legs[0].LastAt, f.Stats.Legs[1].LastAt))
	if !f.Stats.SkewKnown || skew <= f.Flow.MaxSkew+time.Millisecond || !bothArrive {
		return ""
	}
	return fmt.Sprintf("The legs are %s apart, and max_skew is %s. The later leg may come too late to replace lost packets. Raise max_skew.",
		skew.Round(100*time.Microsecond), f.Flow.MaxSkew)
}
