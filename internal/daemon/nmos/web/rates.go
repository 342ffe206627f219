package web

import (
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
)

// Requests a second. Each budget holds burstSeconds of its rate, so that a controller can read or switch every flow at once.
const (
	readRate     = 500
	writeRate    = 100
	strangerRate = 200
	burstSeconds = 10
	// maxBudgets bounds the memory that a wide `allow` can cost.
	maxBudgets = 1024
)

// rates has a budget for the reads and one for the writes of each allowed address, and one that all others share.
// So a flood from one host cannot use up a controller's.
type rates struct {
	lock    sync.Mutex
	budgets map[spender]*rate.Limiter
}

type spender struct {
	peer      netip.Addr
	perSecond int
}

func (r *rates) admit(peer netip.Addr, allowed, write bool) bool {
	who := spender{perSecond: strangerRate}
	switch {
	case allowed && write:
		who = spender{peer, writeRate}
	case allowed:
		who = spender{peer, readRate}
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	budget := r.budgets[who]
	if budget == nil {
		if r.budgets == nil || len(r.budgets) >= maxBudgets {
			r.budgets = map[spender]*rate.Limiter{}
		}
		budget = rate.NewLimiter(rate.Limit(who.perSecond), who.perSecond*burstSeconds)
		r.budgets[who] = budget
	}
	return budget.Allow()
}
