package doctor

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/usage"
)

const usualDomain = "/dev/shm/mxl"

// facts is all that the checks know. Sizes are in bytes.
type facts struct {
	// configured is false without a config file. The ports are then the NICs on vfio-pci.
	configured bool
	config     *config.Config
	ports      []port
	cores      []core

	flows, grains int
	// rings is the size of all rings, newRings of those that the domain does not hold yet,
	// and mustBeHuge of the new ones with "hugepages: require".
	rings, newRings, mustBeHuge uint64
	mbufs                       uint64

	groups, nodes          int
	mayReadInterfaces      bool
	locked                 machine.Locked
	memory, reservedHuge   uint64
	hugetlbFree, blockFree uint64 // in 2 MiB pages: set aside, and in ordinary free memory
	tmpfsHuge              bool
	domainDir, hugeDir     machine.Directory
	clock                  machine.Clock
	clockErr               error
	kernel                 string
}

type port struct {
	config.Port
	pci   machine.PCIDevice
	mates []machine.PCIDevice
	// groupErr says why the device's VFIO group cannot be opened.
	groupErr error
	nic      machine.Interface
	node     int
	bitRate  float64
}

type core struct {
	cpu, node int
	absent    error
	isolated  bool
	siblings  string
}

func gather(configPath string) (*facts, error) {
	f := &facts{
		configured: configPath != "", config: &config.Config{Domain: usualDomain},
		groups: machine.IOMMUGroups(), nodes: machine.NUMANodes(), mayReadInterfaces: machine.Capable(unix.CAP_NET_RAW),
		locked: machine.LockedMemory(), memory: machine.AvailableMemory(), reservedHuge: machine.FreeHugepages(),
		hugetlbFree: uint64(max(machine.FreeHugetlbPages(), 0)) * hugePage, blockFree: uint64(machine.FreeHugeBlocks()) * hugePage,
		tmpfsHuge: machine.TmpfsHugepages(), kernel: pixels.Kernels()[0].Name,
	}
	f.clock, f.clockErr = machine.ReadClock()
	if f.configured {
		var err error
		if f.config, err = config.Load(configPath); err != nil {
			return nil, usage.Wrong(err)
		}
	} else {
		for _, address := range machine.VFIONICs() {
			f.config.Ports = append(f.config.Ports, config.Port{Name: address, Device: address})
		}
	}
	if f.domainDir = machine.ReadDirectory(f.config.Domain); f.config.HugepageDir != "" {
		f.hugeDir = machine.ReadDirectory(f.config.HugepageDir)
	}
	f.gatherPorts()
	if err := f.gatherCores(); err != nil {
		return nil, err
	}
	return f, f.gatherFlows()
}

func (f *facts) gatherPorts() {
	f.mbufs = 128 << 20 // DPDK's own needs
	for _, settings := range f.config.Ports {
		p := port{Port: settings, node: -1}
		if address := p.PCIAddress(); address != "" {
			p.pci = machine.PCI(address)
			p.mates, p.node, p.groupErr = p.pci.GroupMates(), p.pci.Node, unix.Access("/dev/vfio/"+p.pci.Group, unix.R_OK|unix.W_OK)
		} else if p.Interface != "" {
			p.nic = machine.ReadInterface(p.Interface)
			p.node = p.nic.Node
		}
		f.ports = append(f.ports, p)
		f.mbufs += uint64(dpdk.PortOptions{MTU: cmp.Or(p.MTU, p.nic.MTU), Queues: len(f.config.Cores), Cores: len(f.config.Cores)}.MemoryMiB()) << 20
	}
}

func (f *facts) gatherCores() error {
	list := f.config.Cores
	if len(list) == 0 {
		node := -1
		if len(f.ports) > 0 {
			node = f.ports[0].node
		}
		cpu, err := cpus.Choose(node)
		if err != nil {
			return err
		}
		list = []int{cpu}
	}
	for _, cpu := range list {
		f.cores = append(f.cores, core{cpu, cpus.Node(cpu), cpus.Check(cpu), slices.Contains(cpus.Isolated(), cpu), machine.Siblings(cpu)})
	}
	return nil
}

func (f *facts) gatherFlows() error {
	domain := new(grainpool.Domain)
	if f.configured && f.domainDir.IsDir && f.domainDir.Writable { // else the domain's own check has the fix
		var err error
		if domain, err = grainpool.OpenDomain(f.config.Domain); err != nil {
			return err
		}
	}
	plans, err := plan.All(f.config, domain, "")
	existing, _ := domain.Flows() // a domain that does not exist has none
	for _, p := range plans {
		size := uint64(p.Spec.RingSize())
		f.flows, f.grains, f.rings = f.flows+1, f.grains+p.Spec.Grains, f.rings+size
		if !slices.ContainsFunc(existing, func(d grainpool.Description) bool { return d.ID == p.Spec.ID }) {
			if f.newRings += size; p.Spec.Hugepages == grainpool.HugepagesRequire {
				f.mustBeHuge += size
			}
		}
		for _, name := range p.Ports {
			f.ports[slices.IndexFunc(f.ports, func(p port) bool { return p.Name == name })].bitRate += p.BitRate()
		}
	}
	return err
}
