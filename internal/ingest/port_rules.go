package ingest

import (
	"errors"
	"fmt"
	"net/netip"

	"go.uber.org/zap"
)

// rule is an rte_flow rule. remove is nil if the device refused it.
type rule struct {
	core   int
	remove func() error
}

// steer makes the device's rules match wanted, which gives a core for each destination.
func (p *port) steer(wanted map[netip.AddrPort]int) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.destinations = wanted
	return p.applyRules()
}

func (p *port) applyRules() error {
	if p.recovering {
		return nil
	}
	var errs []error
	for destination, r := range p.rules {
		if core, kept := p.destinations[destination]; !kept || core != r.core {
			if delete(p.rules, destination); r.remove != nil {
				errs = append(errs, r.remove())
			}
		}
	}
	for destination, core := range p.destinations {
		if _, known := p.rules[destination]; !known && (p.options.Steered || p.Isolated()) {
			errs = append(errs, p.addRule(destination, core))
		}
	}
	return errors.Join(errs...)
}

// addRule fails only for an isolated device. On others, packets without a rule are handed on to their core.
func (p *port) addRule(destination netip.AddrPort, core int) error {
	queue := 0
	if p.options.Steered {
		queue = p.queueOf(core)
	}
	remove, err := p.Steer(destination, queue)
	if err != nil && p.Isolated() {
		return fmt.Errorf("nothing can arrive for %s: %w; this NIC needs a rule for each flow, which takes CAP_NET_RAW and CAP_NET_ADMIN", destination, err)
	}
	if err != nil {
		p.log.Warn("the NIC cannot steer a flow, so it is dispatched in software", zap.Stringer("destination", destination), zap.Error(err))
	}
	p.rules[destination] = rule{core, remove}
	return nil
}

// dispatch says how a destination's packets reach a core.
func (p *port) dispatch(destination netip.AddrPort, core int) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch {
	case p.rules[destination].remove != nil && (p.options.Steered || p.queueOf(core) == 0):
		return "rte_flow"
	case p.queueOf(core) != 0:
		return "software"
	}
	return "none"
}
