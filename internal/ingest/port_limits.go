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

// groupLimit is how many groups the port can join, or 0 if no limit is known.
func (p *port) groupLimit() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.groupLimitLocked()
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
