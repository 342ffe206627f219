package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/usage"
)

// Changes names the flows that Apply touched.
type Changes struct {
	Added     []string `json:"added"`
	Removed   []string `json:"removed"`
	Changed   []string `json:"changed"`
	Unchanged int      `json:"unchanged"`
	// Reopen has the flows whose readers must open them again.
	Reopen []string `json:"reopen"`
	// Failed has the flows that are off the air.
	Failed []string `json:"failed"`
	// Warnings say why, and what else is wrong although the config was accepted.
	Warnings []string `json:"warnings"`
}

// AlsoChanged counts flows as changed that Apply itself left alone.
func (c *Changes) AlsoChanged(names []string) {
	for _, name := range names {
		if !slices.Contains(slices.Concat(c.Added, c.Removed, c.Changed, c.Failed), name) {
			c.Changed = append(c.Changed, name)
			c.Unchanged--
		}
	}
}

// Apply makes the host's flows those of a config. Flows that are the same in both are not disturbed.
//
// An error means that nothing has changed. prepare checks and builds all that it can beside the flows
// on air, and commit takes the step that cannot be undone. What goes wrong after that is an alarm.
func (h *Host) Apply(c *config.Config) (Changes, error) {
	h.changing.Lock()
	defer h.changing.Unlock()
	if keys := needRestart(h.config, c); len(keys) > 0 {
		return Changes{}, usage.Wrong(fmt.Errorf("a change of %s needs a restart: restart ingestd, or undo that change", strings.Join(keys, " and ")))
	}
	remade := h.maintain()
	change, err := h.prepare(c)
	if err != nil {
		return Changes{}, err
	}
	change.remade = remade
	return h.carryOut(change)
}

func (h *Host) carryOut(c *change) (Changes, error) {
	if err := h.commit(c); err != nil {
		return Changes{}, errors.Join(err, c.discard())
	}
	h.tunePTP(c.config.PTP)
	h.finish()
	if c.first {
		for _, f := range c.flows {
			if f.failure != nil && !c.optional[f] {
				return Changes{}, errors.Join(f.failure, h.abandon())
			}
		}
	}
	return h.describe(c), nil
}

func needRestart(old, next *config.Config) (keys []string) {
	for key, same := range map[string]bool{
		"domain": old.Domain == next.Domain, "runtime_dir": old.RuntimeDir == next.RuntimeDir,
		"metrics": old.Metrics == next.Metrics, "web": old.Web == next.Web, "hugepage_dir": old.HugepageDir == next.HugepageDir,
		"cores": slices.Equal(old.Cores, next.Cores), "spin": old.Spin == next.Spin,
		"eal_args": slices.Equal(old.EALArgs, next.EALArgs), "ports": slices.Equal(old.Ports, next.Ports),
		"whether there is a ptp section": (old.PTP == nil) == (next.PTP == nil),
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (h *Host) describe(c *change) Changes {
	h.routing.Lock()
	defer h.routing.Unlock()
	changes := Changes{Added: []string{}, Removed: []string{}, Changed: []string{}, Reopen: []string{}, Failed: []string{}, Warnings: []string{}}
	for _, f := range c.flows {
		name := f.configured.Name
		old := flowNamed(c.leaving, name)
		_, kept := c.kept[f]
		switch {
		case f.failure != nil:
			changes.Failed = append(changes.Failed, name)
			changes.Warnings = append(changes.Warnings, f.failure.Error())
			continue
		case old != nil || slices.Contains(c.switched, f) || slices.Contains(c.remade, name):
			changes.Changed = append(changes.Changed, name)
		case kept:
			changes.Unchanged++
		default:
			changes.Added = append(changes.Added, name)
		}
		if slices.Contains(c.remade, name) || !kept && f.strandsReaders(old) {
			changes.Reopen = append(changes.Reopen, name)
		}
	}
	for _, f := range c.leaving {
		if flowNamed(c.flows, f.configured.Name) == nil {
			changes.Removed = append(changes.Removed, f.configured.Name)
		}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, alarm := range h.alarms() {
		changes.Warnings = append(changes.Warnings, alarm.Message)
	}
	return changes
}

// strandsReaders reports whether a new flow has other files than its readers may have open. old may be nil.
func (f *flow) strandsReaders(old *flow) bool {
	switch {
	case f.writer == nil || f.replaced():
		return true
	case old == nil || !old.hadRing:
		return false
	}
	return old.plan.Spec.ID != f.plan.Spec.ID || f.writer.Origin() != grainpool.Reused
}
