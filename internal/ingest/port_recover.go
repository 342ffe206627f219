package ingest

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
)

// The pause before each try at a reset gives a PF time to finish its own. It doubles.
const firstResetPause, longestResetPause = 125 * time.Millisecond, time.Second

// wasForgotten finds a reset of which the device heard nothing.
func (p *port) wasForgotten() bool {
	p.filtering.Lock()
	defer p.filtering.Unlock()
	p.mutex.Lock()
	suspect := p.MayHaveMissedReset()
	p.mutex.Unlock()
	return suspect && p.ForgottenByPF()
}

// recover brings back a device that has asked for a reset. It tries until that works, or ctx ends.
// Meanwhile the link reads as down, and changes of flows are only noted.
func (p *port) recover(ctx context.Context) {
	began := time.Now()
	p.log.Warn("the device was reset, so the port receives nothing until it is set up again")
	p.withdraw()
	for pause := firstResetPause; ; pause = min(2*pause, longestResetPause) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		err := p.awaitCores()
		if err == nil {
			err = p.Reset()
		}
		if err == nil {
			break
		}
		if pause == firstResetPause {
			p.log.Error("the device cannot be set up yet, and will be tried until it can", zap.Error(err))
		}
	}
	p.admitVLAN()
	if err := p.restore(); err != nil {
		p.log.Error("the port is back after a reset, without all its filters; reload to try them again", zap.Error(err))
		return
	}
	p.log.Info("the port is back after a reset, with its filters and groups", zap.Duration("after", time.Since(began).Round(time.Millisecond)))
}

// withdraw takes the device out of use.
func (p *port) withdraw() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.Pause()
	p.recovering = true
	p.link = false
	p.resets++
}

// restore gives a device that was reset all that the flows want of it. The joins follow once its link is up.
func (p *port) restore() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.recovering = false
	p.Resume()
	p.agent.SetMAC(p.MAC()) // a new one is a usual cause of a reset
	clear(p.rules)
	return errors.Join(p.applyRules(), p.applyGroups())
}

func (h *Host) awaitCores() error {
	for _, c := range h.cores {
		if err := c.Do(func() {}); err != nil {
			return err
		}
	}
	return nil
}
