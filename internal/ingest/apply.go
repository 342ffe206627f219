package ingest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/memseg"
)

// Changes names the flows that Apply touched.
type Changes struct {
	Added     []string `json:"added"`
	Removed   []string `json:"removed"`
	Changed   []string `json:"changed"`
	Unchanged int      `json:"unchanged"`
}

// AlsoChanged counts flows as changed that Apply itself left alone.
func (c *Changes) AlsoChanged(names []string) {
	for _, name := range names {
		if !slices.Contains(slices.Concat(c.Added, c.Removed, c.Changed), name) {
			c.Changed = append(c.Changed, name)
			c.Unchanged--
		}
	}
}

// Apply makes the host's flows those of a config. Flows that are the same in both
// are not disturbed. If any part fails, the old flows stay.
func (h *Host) Apply(c *config.Config) (Changes, error) {
	h.changing.Lock()
	defer h.changing.Unlock()
	if keys := needRestart(h.config, c); len(keys) > 0 {
		return Changes{}, usage.Wrong(fmt.Errorf("a change of %s needs a restart: restart ingestd, or undo that change", strings.Join(keys, " and ")))
	}
	domain, plans, err := h.plan(c)
	if err != nil {
		return Changes{}, err
	}
	var kept, leaving []*flow
	for _, f := range h.flows {
		if slices.ContainsFunc(plans, f.matches) {
			kept = append(kept, f)
		} else {
			leaving = append(leaving, f)
		}
	}
	coming := slices.DeleteFunc(slices.Clone(plans), func(p plan.Flow) bool {
		return slices.ContainsFunc(kept, func(f *flow) bool { return f.matches(p) })
	})
	budget := memseg.Count()
	afterwards := budget
	afterwards.Flows, afterwards.Free = budget.Flows-len(leaving), budget.Free+len(leaving)
	if err := afterwards.Fits(len(coming)); err != nil {
		return Changes{}, usage.Wrong(err)
	}
	if err := checkPlacing(kept, coming); err != nil {
		return Changes{}, usage.Wrong(err)
	}
	domain.Sweep()
	if err := checkRoom(domain, coming); err != nil {
		return Changes{}, err
	}
	admitted, err := h.exchange(domain, kept, leaving, coming, budget.Free)
	if err != nil {
		return Changes{}, err
	}
	all := slices.Concat(kept, admitted)
	position := func(f *flow) int {
		return slices.IndexFunc(plans, func(p plan.Flow) bool { return p.Name == f.plan.Name })
	}
	slices.SortFunc(all, func(a, b *flow) int { return position(a) - position(b) })
	err = h.setFlows(all)
	h.config, h.domain = c, domain
	for _, f := range admitted {
		f.announce(h.log)
	}
	h.deleteUnwanted(plans, leaving)
	return describe(kept, leaving, admitted), err
}

func (f *flow) matches(p plan.Flow) bool {
	a, b := f.plan, p
	// Options count by what they came to: a default that is written out changes nothing.
	return a.Spec == b.Spec && a.Stream.Format == b.Stream.Format && reflect.DeepEqual(a.Stream.Legs, b.Stream.Legs) &&
		slices.Equal(a.Ports, b.Ports) && a.OnLoss == b.OnLoss && a.MaxConceal == b.MaxConceal && a.MaxSkew == b.MaxSkew && a.ZeroCopy == b.ZeroCopy
}

func needRestart(old, next *config.Config) (keys []string) {
	for key, same := range map[string]bool{
		"domain": old.Domain == next.Domain, "runtime_dir": old.RuntimeDir == next.RuntimeDir,
		"metrics": old.Metrics == next.Metrics, "hugepage_dir": old.HugepageDir == next.HugepageDir,
		"cores": slices.Equal(old.Cores, next.Cores), "spin": old.Spin == next.Spin,
		"eal_args": slices.Equal(old.EALArgs, next.EALArgs), "ports": slices.Equal(old.Ports, next.Ports),
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// exchange takes the leaving flows off the air and admits the coming ones. Those
// that need nothing from a leaving flow go first, so most failures disturb nothing.
func (h *Host) exchange(domain *grainpool.Domain, kept, leaving []*flow, coming []plan.Flow, freeLists int) (admitted []*flow, err error) {
	admitAll := func(plans, beside []plan.Flow) error {
		wanted := slices.Clone(beside)
		for _, f := range kept {
			wanted = append(wanted, f.plan)
		}
		for _, p := range plans {
			f, err := h.admit(domain, p, slices.Concat(kept, admitted), wanted)
			if err != nil {
				for _, f := range slices.Backward(admitted) {
					err = errors.Join(err, f.abandon())
				}
				admitted = nil
				return err
			}
			admitted = append(admitted, f)
		}
		return nil
	}
	var early, late, old []plan.Flow
	for _, p := range coming {
		if len(early) < freeLists && !slices.ContainsFunc(leaving, func(f *flow) bool { return f.plan.Spec.ID == p.Spec.ID || mustWaitFor(p, f) }) {
			early = append(early, p)
		} else {
			late = append(late, p)
		}
	}
	if err := admitAll(early, coming); err != nil || len(leaving) == 0 {
		return admitted, err
	}
	if err := errors.Join(h.mutePlacing(leaving), h.setFlows(kept)); errors.Is(err, engine.ErrStalled) {
		return nil, err // nothing can safely be given back
	}
	for _, f := range leaving {
		old = append(old, f.plan)
		if err := h.retire(f); err != nil {
			h.log.Error("a ring could not be given back", zap.Error(err))
		}
	}
	if err = admitAll(late, coming); err != nil {
		restoreErr := admitAll(old, old)
		return nil, errors.Join(err, restoreErr, h.setFlows(slices.Concat(kept, admitted)))
	}
	return admitted, nil
}

// setFlows puts exactly these flows on the air.
func (h *Host) setFlows(flows []*flow) error {
	assignments := make([]engine.Assignment, len(flows))
	for i, f := range flows {
		assignments[i] = engine.Assignment{Video: f.connection, Core: f.core}
		for _, p := range f.ports {
			assignments[i].Inputs = append(assignments[i].Inputs, p.number)
		}
	}
	h.mutex.Lock()
	h.flows = flows
	var errs []error
	for i, c := range h.cores {
		errs = append(errs, c.Assign(i, assignments))
	}
	h.mutex.Unlock()
	return errors.Join(append(errs, h.subscribe())...)
}

// deleteUnwanted removes the flows that left the config, now or while this daemon was not running.
func (h *Host) deleteUnwanted(plans []plan.Flow, leaving []*flow) {
	found, _ := h.domain.Flows() // a domain that does not exist has none
	for _, d := range found {
		ours := d.Owner == h.options.Owner && d.Owner != "" || slices.ContainsFunc(leaving, func(f *flow) bool { return f.plan.Spec.ID == d.ID })
		if !ours || slices.ContainsFunc(plans, func(p plan.Flow) bool { return p.Spec.ID == d.ID }) {
			continue
		}
		if err := h.domain.Remove(d.ID); err != nil {
			h.log.Warn("a flow that left the config was not deleted", zap.String("flow", d.Label), zap.Error(err))
		} else {
			h.log.Info("flow deleted", zap.String("flow", d.Label), zap.Stringer("id", d.ID))
		}
	}
}

func describe(kept, leaving, admitted []*flow) Changes {
	changes := Changes{Added: []string{}, Removed: []string{}, Changed: []string{}, Unchanged: len(kept)}
	named := func(list []*flow, f *flow) bool {
		return slices.ContainsFunc(list, func(other *flow) bool { return other.plan.Name == f.plan.Name })
	}
	for _, f := range admitted {
		if named(leaving, f) {
			changes.Changed = append(changes.Changed, f.plan.Name)
		} else {
			changes.Added = append(changes.Added, f.plan.Name)
		}
	}
	for _, f := range leaving {
		if !named(admitted, f) {
			changes.Removed = append(changes.Removed, f.plan.Name)
		}
	}
	return changes
}

// checkRoom refuses new rings that the domain or the host's memory cannot hold.
// A tmpfs may be larger than memory, and to fill it would get processes killed.
func checkRoom(domain *grainpool.Domain, coming []plan.Flow) error {
	existing, _ := domain.Flows()
	need := uint64(0)
	for _, p := range coming {
		if p.Spec.HugepageDir == "" && !slices.ContainsFunc(existing, func(d grainpool.Description) bool { return d.ID == p.Spec.ID }) {
			need += uint64(p.Spec.RingSize())
		}
	}
	const fix = "the new rings need %.1f MiB and %.1f MiB are free; %s, or use fewer flows or grains"
	if dir := machine.ReadDirectory(domain.Dir()); dir.Limited && need > dir.Free {
		return fmt.Errorf("the domain %s has no space left: "+fix, domain.Dir(), float64(need)/(1<<20), float64(dir.Free)/(1<<20), "enlarge its file system")
	}
	if free := machine.AvailableMemory(); free > 0 && need > free {
		return fmt.Errorf("the host has too little memory: "+fix, float64(need)/(1<<20), float64(free)/(1<<20), "free some")
	}
	return nil
}
