package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine"
)

const hugePage = 2 << 20

func size(bytes uint64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func pages(bytes uint64) uint64 { return (bytes + hugePage - 1) / hugePage }

func (f *facts) hasPCI() bool { return slices.ContainsFunc(f.ports, port.isPCI) }

func usesRDMA(flow config.Flow) bool {
	return slices.ContainsFunc(flow.Replicate, func(r config.Replica) bool { return r.Provider != "tcp" })
}

// locking says what the config locks in memory, and how many bytes that is at most.
func (f *facts) locking() (what []string, need uint64) {
	pinsRings := f.hasPCI() || slices.ContainsFunc(f.config.Flows, usesRDMA)
	if pinsRings {
		what = append(what, "the rings and mbufs")
		need = f.rings + f.sentOthers + f.mbufs
	}
	var sockets uint64
	for _, p := range f.ports {
		switch {
		case p.Interface == "":
		case p.Driver == "af_xdp":
			sockets += p.mbufs
		case p.Driver == "af_packet":
			sockets += machine.PacketSocketBytes(p.frameRoom)
		default:
			sockets += max(p.mbufs, machine.PacketSocketBytes(p.frameRoom))
		}
	}
	if sockets > 0 {
		what = append(what, "the sockets' buffers")
	}
	return what, need + sockets
}

// lockedMemory only warns, because the daemon's unit has a limit of its own.
func (f *facts) lockedMemory() []Finding {
	what, need := f.locking()
	switch lack := f.locked.Lack(strings.Join(what, " and "), need); {
	case f.locked.Unlimited:
		return ok("locked memory has no limit")
	case !f.configured:
		return warn("run ulimit -l unlimited before ingestd; its unit has LimitMEMLOCK=infinity already",
			"this process may lock %s, and a NIC's port pins every ring and mbuf", machine.Size(f.locked.Limit))
	case need == 0:
		return ok("this config pins no memory")
	case lack != nil:
		return warn(lack.Fix, "%s", lack.Cause)
	}
	return ok("this process may lock %s, which is enough for %s", machine.Size(f.locked.Limit), machine.Size(need))
}

func (f *facts) hugepages() []Finding {
	findings := f.ringsOnTmpfs()
	if f.config.HugepageDir != "" {
		findings = f.ringsOnHugetlbfs()
	}
	switch {
	case !f.hasPCI():
		return findings
	case f.reservedHuge < f.mbufs:
		return append(findings, warn(fmt.Sprintf("raise vm.nr_hugepages by %d, unless a running ingestd holds them already", pages(f.mbufs-f.reservedHuge)),
			"the mbufs want %s of hugepages and %s are free, so they get small pages, on any NUMA node", size(f.mbufs), size(f.reservedHuge))...)
	}
	return append(findings, f.hugepagesByNode()...)
}

// hugepagesByNode is for a host whose free hugepages are enough in all, so that DPDK will use them.
func (f *facts) hugepagesByNode() (findings []Finding) {
	for i, p := range f.ports {
		sameNode := func(other port) bool { return other.isPCI() && other.node == p.node }
		if !p.isPCI() || slices.ContainsFunc(f.ports[:i], sameNode) {
			continue
		}
		var need uint64
		for _, other := range f.ports {
			if sameNode(other) {
				need += other.mbufs
			}
		}
		if lack := p.nodePages.Lack(p.pci.Address, need); lack != nil {
			// A running daemon gives its pages back before it starts again.
			findings = append(findings, p.lacks(f.configured && !f.running && !p.nodePages.HoldsQueues(), lack)...)
		}
	}
	if findings == nil {
		return ok("the mbufs get hugepages: %s are free", size(f.reservedHuge))
	}
	return findings
}

func (f *facts) ringsOnTmpfs() []Finding {
	switch {
	case !f.tmpfsHuge || !f.domainDir.Tmpfs:
		return failIf(f.mustBeHuge > 0, "use Linux 6.1 or later with transparent hugepages and a domain on tmpfs, or set hugepage_dir", "the domain cannot give rings 2 MiB pages")
	case f.blockFree < max(f.newRings, 1):
		return failIf(f.blockFree < f.mustBeHuge, "run sysctl vm.compact_memory=1, or set hugepage_dir",
			"free memory has %d pages of 2 MiB, and new rings want %d", pages(f.blockFree), pages(f.newRings))
	}
	return ok("rings can have 2 MiB pages: free memory has %d", pages(f.blockFree))
}

func (f *facts) ringsOnHugetlbfs() []Finding {
	dir, free := f.config.HugepageDir, f.hugetlbFree
	if f.hugeDir.Limited {
		free = min(free, f.hugeDir.Free)
	}
	switch {
	case f.hugeDir.Path != dir || !f.hugeDir.Hugetlbfs || f.hugeDir.BlockSize != hugePage:
		return fail("run mount -t hugetlbfs -o pagesize=2M none "+dir, "hugepage_dir, %s, is not a directory on hugetlbfs with 2 MiB pages", dir)
	case !f.hugeDir.Writable:
		return fail("give it to the daemon's user, or run as that user", "this user cannot write to hugepage_dir, %s", dir)
	case free < f.newRings:
		return failIf(free < f.mustBeHuge, fmt.Sprintf("raise vm.nr_hugepages by %d", pages(f.newRings-free)), "%s has %d free pages, and new rings want %d", dir, pages(free), pages(f.newRings))
	}
	return ok("%s has %d free pages of 2 MiB", dir, pages(free))
}

func (f *facts) domain() []Finding {
	const fewer = ", or use fewer flows or grains"
	name, dir, need := f.config.Domain, f.domainDir, f.newRings
	if f.config.HugepageDir != "" && f.hugetlbFree >= need {
		need = 0
	}
	need += f.newOthers // these are never in hugepage_dir
	switch {
	case !dir.IsDir:
		return failIf(f.configured, "name a directory on tmpfs, such as "+usualDomain, "the domain %s cannot be made: %s is not a directory", name, dir.Path)
	case !dir.Writable:
		return failIf(f.configured, "give it to the daemon's user, or run as that user", "this user cannot write to %s, for the domain", dir.Path)
	case dir.Limited && dir.Free < need:
		return fail("enlarge its file system (mount -o remount,size=...)"+fewer, "the domain %s has %s free, and new rings need %s", name, size(dir.Free), size(need))
	case f.memory > 0 && f.memory < need:
		return fail("free some"+fewer, "the host has %s of memory available, and new rings need %s", size(f.memory), size(need))
	case !dir.Tmpfs:
		return failIf(f.configured && f.hasPCI(), "name a directory on tmpfs, such as "+usualDomain,
			"the domain %s is not on tmpfs, so its rings would be written to disk and cannot be pinned for a NIC", name)
	case !dir.Limited:
		return ok("the domain %s is on a tmpfs with no size limit", name)
	}
	return ok("the domain %s is on tmpfs, with %s free", name, size(dir.Free))
}

func (f *facts) budget() []Finding {
	// Only a started DPDK knows its own share: one list without hugepages, and with them up to six on each NUMA node.
	const limit, fix = dpdk.MemsegLimit, "remove %d, or move them to a second ingestd"
	own := 1
	if f.hasPCI() && f.reservedHuge >= f.mbufs {
		own = 6 * f.nodes
	}
	switch {
	case !f.configured:
		return ok("DPDK's %d memseg lists leave room for about %d flows of video; --config checks yours", limit, limit-own)
	case f.flows > limit-1:
		return fail(fmt.Sprintf(fix, f.flows-limit+own), "%d flows of video need a memseg list each, and at most %d of DPDK's %d are free", f.flows, limit-1, limit)
	case f.flows > limit-own:
		return warn(fmt.Sprintf(fix, f.flows-limit+own), "%d flows of video need a memseg list each, and with hugepages DPDK may take %d of its %d", f.flows, own, limit)
	}
	if f.otherFlows > 0 {
		return ok("the video flows take %d of %d memseg lists and %s; the %d of audio and data take none", f.flows, limit, size(f.rings), f.otherFlows)
	}
	return ok("the flows take %d of %d memseg lists and %s; one list for each grain would need %d", f.flows, limit, size(f.rings), f.grains)
}
