package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/network/kernelnic"
	"github.com/ingestd/ingestd/internal/network/ptp"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const usualDomain = "/dev/shm/mxl"

// facts is all that the checks know. Sizes are in bytes.
type facts struct {
	// configured is false without a config file. The ports are then the NICs on vfio-pci.
	configured bool
	config     *config.Config
	ports      []port
	cores      []core
	notes      []note
	// running is true if a daemon holds the config's runtime directory.
	running bool
	// daemon is the status of that daemon, or without a config of the usual one. It may be nil.
	daemon    *status.Document
	daemonAge time.Duration

	routing

	// flows and grains count video alone: no other ring is registered with DPDK, or mapped for a NIC.
	// A flow that awaits its first source counts among the flows.
	flows, grains int
	// rings is the size of the video's rings, newRings of those that the domain does not hold yet,
	// and mustBeHuge of the new ones with "hugepages: require".
	rings, newRings, mustBeHuge uint64
	// otherFlows counts audio and data. newOthers is the size of their new rings, and sentOthers of those that RDMA pins.
	otherFlows            int
	newOthers, sentOthers uint64
	mbufs                 uint64

	groups, nodes          int
	mayReadInterfaces      bool
	locked                 machine.Locked
	memory, reservedHuge   uint64
	hugetlbFree, blockFree uint64 // in 2 MiB pages: set aside, and in ordinary free memory
	tmpfsHuge              bool
	domainDir, hugeDir     machine.Directory
	runtimeDir             machine.Directory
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
	// driverLack is what DPDK lacks for the port, and captureErr why its rx_pcap cannot be read.
	driverLack *machine.Lack
	captureErr error
	nodePages  machine.NodePages
	// tapErr says what is wrong with the port's ptp_tap.
	tapErr error
	// mbufs is the size of the port's own, and frameRoom that of one frame.
	mbufs     uint64
	frameRoom int
}

// note is one of a flow's warnings.
type note struct{ flow, sdp, text string }

func (f *facts) port(name string) *port {
	return &f.ports[slices.IndexFunc(f.ports, func(p port) bool { return p.Name == name })]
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
		groups: machine.IOMMUGroups(), nodes: machine.NUMANodes(),
		mayReadInterfaces: machine.Capable(unix.CAP_NET_RAW) && machine.Capable(unix.CAP_NET_ADMIN),
		locked:            machine.LockedMemory(), memory: machine.AvailableMemory(), reservedHuge: machine.FreeHugepages(),
		hugetlbFree: uint64(max(machine.FreeHugetlbPages(), 0)) * hugePage, blockFree: uint64(machine.FreeHugeBlocks()) * hugePage,
		tmpfsHuge: machine.TmpfsHugepages(), kernel: pixels.Kernels()[0].Name,
	}
	f.clock, f.clockErr = machine.ReadClock()
	if f.configured {
		var err error
		if f.config, err = config.Load(configPath); err != nil {
			return nil, usage.Wrong(err)
		}
		f.runtimeDir = machine.ReadDirectory(f.config.RuntimeDir)
		f.routing = gatherRouting(f.config)
		f.running = status.Running(f.config.RuntimeDir) == nil
	} else {
		for _, address := range machine.VFIONICs() {
			f.config.Ports = append(f.config.Ports, config.Port{Name: address, Device: address})
		}
	}
	f.daemon, _ = status.Read(cmp.Or(f.config.RuntimeDir, config.DefaultRuntimeDir)) // none need be running
	if f.daemon != nil {
		f.daemonAge = time.Since(f.daemon.Time)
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
	installed := dpdk.Installation(f.config.EALArgs)
	for _, settings := range f.config.Ports {
		p := port{Port: settings, node: -1}
		switch address := p.PCIAddress(); {
		case address != "":
			p.pci = machine.PCI(address)
			p.mates = p.pci.GroupMates()
			p.groupErr = unix.Access("/dev/vfio/"+p.pci.Group, unix.R_OK|unix.W_OK)
			p.node = p.pci.Node
			p.nodePages = machine.ReadNodePages(p.node)
			p.driverLack = installed.PCILack(p.pci, p.Device)
		case p.Interface != "":
			p.nic = machine.ReadInterface(p.Interface)
			p.node = p.nic.Node
			p.driverLack = installed.InterfaceLack(p.Driver)
		default:
			p.driverLack = installed.VirtualLack(p.Device)
			p.captureErr = checkCapture(p.Device)
		}
		if p.PTPTap != "" {
			p.tapErr = ptp.CheckTAP(p.PTPTap)
		}
		const largestFromKernel = 9216
		cores := len(f.config.Cores)
		options := dpdk.PortOptions{MTU: cmp.Or(p.MTU, min(p.nic.MTU, largestFromKernel)), Queues: cores, Cores: cores}
		options.Driver = dpdk.DriverOfVendor(p.pci.Vendor)
		if p.pci.KeepsKernelDriver() {
			options.MTU = cmp.Or(p.MTU, kernelnic.MTUOfPCI(p.pci.Address))
		}
		p.mbufs = uint64(options.MemoryMiB()) << 20
		p.frameRoom = options.FrameRoom()
		f.mbufs += p.mbufs
		f.ports = append(f.ports, p)
	}
}

// checkCapture does not open the file, which may be a pipe.
func checkCapture(device string) error {
	for argument := range strings.SplitSeq(device, ",") {
		if path, named := strings.CutPrefix(argument, "rx_pcap="); named {
			if err := unix.Access(path, unix.R_OK); err != nil {
				return fmt.Errorf("cannot read the capture %s: %w", path, err)
			}
		}
	}
	return nil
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
		isNew := !slices.ContainsFunc(existing, func(d grainpool.Description) bool { return d.ID == p.Spec.ID })
		f.count(p, isNew)
		for _, name := range p.Ports {
			f.port(name).bitRate += p.BitRate()
		}
		for _, text := range p.Doubts() {
			f.notes = append(f.notes, note{p.Name, p.SDP, text})
		}
	}
	for _, awaiting := range f.config.Awaiting {
		f.count(plan.Flow{Flow: awaiting.Flow}, false)
	}
	return err
}

// count adds a flow to the budgets. One that awaits its first source has no size yet.
func (f *facts) count(p plan.Flow, isNew bool) {
	var size, newSize uint64
	if p.Stream != nil {
		size = uint64(p.Spec.RingSize())
	}
	if isNew {
		newSize = size
	}
	if p.Carries() != sdp.Video {
		f.otherFlows++
		f.newOthers += newSize
		if usesRDMA(p.Flow) {
			f.sentOthers += size
		}
		return
	}
	f.flows++
	f.grains += p.Spec.Grains
	f.rings += size
	f.newRings += newSize
	if p.Spec.Hugepages == grainpool.HugepagesRequire {
		f.mustBeHuge += newSize
	}
}
