package ingest

import (
	"cmp"
	"fmt"
	"math"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// space is bytes in each place that a ring may take them from.
// A tmpfs may be larger than memory, and to fill it would get processes killed.
type space struct{ domain, memory, hugetlbfs int64 }

func wantsHugetlbfs(spec grainpool.Spec) bool {
	return spec.HugepageDir != "" && spec.Hugepages != grainpool.HugepagesOff
}

// less takes a ring from where the writer would. What is short goes below zero.
func (s space) less(spec grainpool.Spec) space {
	size := int64(spec.RingSize())
	if wantsHugetlbfs(spec) && (size <= s.hugetlbfs || spec.Hugepages == grainpool.HugepagesRequire) {
		s.hugetlbfs -= size
		return s
	}
	s.domain -= size
	s.memory -= size
	return s
}

// lessAsWished is less, but never falls back on small pages.
func (s space) lessAsWished(spec grainpool.Spec) space {
	if wantsHugetlbfs(spec) {
		s.hugetlbfs -= int64(spec.RingSize())
		return s
	}
	return s.less(spec)
}

func (s space) plus(old grainpool.Survey) space {
	return space{s.domain + int64(old.InDomain), s.memory + int64(old.InDomain), s.hugetlbfs + int64(old.OnHugetlbfs)}
}

func (s space) isShort() bool { return min(s.domain, s.memory, s.hugetlbfs) < 0 }

// room is what new rings can have: now, and once the old rings that are to give way have been deleted.
type room struct {
	domain      *grainpool.Domain
	hugepageDir string
	now, later  space
	// reclaims lets a ring that nothing has open give way to its successor. That is
	// for a start: later a ring is on air, and has to stay until the new one is whole.
	reclaims bool
}

func measureRoom(domain *grainpool.Domain, hugepageDir string, reclaims bool) room {
	const unlimited = math.MaxInt64 / 2
	freeIn := func(path string) int64 {
		if dir := machine.ReadDirectory(path); dir.Limited {
			return int64(dir.Free)
		}
		return unlimited
	}
	free := space{domain: freeIn(domain.Dir()), memory: cmp.Or(int64(machine.AvailableMemory()), unlimited)}
	if hugepageDir != "" {
		free.hugetlbfs = min(max(int64(machine.FreeHugetlbPages()), 0)*vmem.HugePage, freeIn(hugepageDir))
	}
	return room{domain: domain, hugepageDir: hugepageDir, now: free, later: free, reclaims: reclaims}
}

// take returns the room that is left beside the rings of some flows, or says
// why they do not fit. It marks those that fit only once an old ring is deleted.
func (r room) take(flows []*flow) (room, error) {
	olds := map[*flow]grainpool.Survey{}
	for _, f := range flows {
		olds[f] = r.domain.Survey(f.plan.Spec)
	}
	flows = flowsWhere(flows, func(f *flow) bool { return !olds[f].Reusable })
	besideTheOld := r.now
	for _, f := range flows {
		besideTheOld = besideTheOld.lessAsWished(f.plan.Spec)
	}

	var replacing *flow
	for _, f := range flows {
		if old := olds[f]; old.Exists {
			replacing = f
			f.needsOldRoom = r.reclaims && isWorthReclaiming(besideTheOld, old)
		}
		if f.needsOldRoom {
			r.later = r.later.plus(olds[f])
		}
	}
	before := r.later
	for _, f := range flows {
		spec := f.plan.Spec
		r.later = r.later.less(spec)
		f.waitsForRoom = f.needsOldRoom || r.now.less(spec).isShort()
		if !f.waitsForRoom {
			r.now = r.now.less(spec)
		}
	}
	return r, r.explainShortage(before, replacing)
}

func isWorthReclaiming(left space, old grainpool.Survey) bool {
	return min(left.domain, left.memory) < 0 && old.InDomain > 0 || left.hugetlbfs < 0 && old.OnHugetlbfs > 0
}

func (r room) explainShortage(before space, replacing *flow) error {
	note := ""
	if replacing != nil && r.reclaims {
		note = fmt.Sprintf("; the old ring of %q gives up its room only if no reader has it open", replacing.plan.Name)
	} else if replacing != nil {
		note = fmt.Sprintf("; the new ring of %q needs room beside its old one, unless you close its readers and restart", replacing.plan.Name)
	}
	short := func(what string, had, left int64, fix string) error {
		const mebibyte = 1 << 20
		return fmt.Errorf("%s: the new rings need %.1f MiB and %.1f MiB are free; %s, or use fewer flows or grains%s",
			what, float64(had-left)/mebibyte, float64(had)/mebibyte, fix, note)
	}
	switch left := r.later; {
	case left.domain < 0:
		return short("the domain "+r.domain.Dir()+" has no space left", before.domain, left.domain, "enlarge its file system")
	case left.memory < 0:
		return short("the host has too little memory", before.memory, left.memory, "free some")
	case left.hugetlbfs < 0 && !machine.ReadDirectory(r.hugepageDir).Hugetlbfs:
		return fmt.Errorf("the hugepage directory %s is not on hugetlbfs with 2 MiB pages: mount one there, with pagesize=2M", r.hugepageDir)
	case left.hugetlbfs < 0:
		return short("the hugepage directory "+r.hugepageDir+" has too few 2 MiB pages", before.hugetlbfs, left.hugetlbfs, "raise vm.nr_hugepages")
	}
	return nil
}
