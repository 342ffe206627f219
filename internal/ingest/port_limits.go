package ingest

// linkBitsPerSecond is the speed of the port's link, or 0 if that is unknown.
func (p *port) linkBitsPerSecond() float64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch {
	case p.kernel != nil:
		return p.kernel.BitsPerSecond()
	case p.recovering:
		return 0
	}
	return p.LinkBitsPerSecond()
}

// groupLimit is how many groups the port can join for flows, or 0 if no limit is known.
func (p *port) groupLimit() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	limit := p.groupLimitLocked()
	if p.ptp != nil && limit > 1 {
		limit--
	}
	return limit
}

func (p *port) groupLimitLocked() int {
	switch {
	case p.kernel != nil:
		return p.kernel.GroupLimit()
	case p.recovering:
		return 0
	}
	// One address is for the switch's queries.
	return max(p.MulticastLimit()-1, 0)
}
