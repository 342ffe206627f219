package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/dma"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine"
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/network/ipstack"
	"github.com/ingestd/ingestd/internal/network/kernelnic"
)

// port is a DPDK port with everything that the host keeps beside it. It is a dma.Device.
type port struct {
	*dpdk.Port
	number   int
	settings config.Port
	options  dpdk.PortOptions
	log      *zap.Logger
	kernel   *kernelnic.Interface // nil for a DPDK device
	dmaKind  dma.Kind
	ptp      *portPTP // nil unless the config has that section
	// awaitCores returns once every core has finished the poll that it was in.
	awaitCores func() error

	timing portTiming

	// One of each for every core.
	threads   []*unmanaged.Thread
	receivers []*dpdk.Receiver
	inputs    []*engine.Input
	mailboxes []*ipstack.Mailbox

	// filtering keeps a change of groups apart from a slow question to the PF, for which the status must not wait.
	// It is taken before mutex.
	filtering sync.Mutex
	// mutex guards the device's control calls, and what follows.
	mutex sync.Mutex
	// recovering is true while the device belongs to recover, which does not hold the mutex.
	recovering bool
	resets     uint64
	agent      *ipstack.Agent
	// member joins in the agent's place, where the kernel hears the switch's queries.
	member *kernelnic.Member
	// groups and destinations are what the flows want. Each destination has a core.
	groups       ipstack.Groups
	destinations map[netip.AddrPort]int
	rules        map[netip.AddrPort]rule
	// groupsWarning is what whyGroupsMayFail says.
	groupsWarning string
	link          bool
	quit          func()
	deviceMissed  total
	deviceErrors  total
	missed        uint64
	missedAt      int64
}

func newPort(number int, settings config.Port, cores int, log *zap.Logger) (p *port, err error) {
	p = &port{
		number: number, settings: settings, log: log.With(zap.String("port", settings.Name)), dmaKind: dma.None,
		options: dpdk.PortOptions{MTU: settings.MTU, VLAN: settings.VLAN, Queues: cores, Cores: cores, Placement: cores == 1},
		rules:   map[netip.AddrPort]rule{},
	}
	switch address := settings.PCIAddress(); {
	case settings.Interface != "":
		if p.kernel, err = kernelnic.Open(settings.Interface); err != nil {
			return nil, err
		}
		if settings.MTU > p.kernel.MTU {
			return nil, errors.Join(fmt.Errorf("mtu is %d, and the kernel has %d on %s: raise that with \"ip link set\"", settings.MTU, p.kernel.MTU, settings.Interface), p.kernel.Close())
		}
		p.options.MTU, p.options.Queues = cmp.Or(settings.MTU, min(p.kernel.MTU, 9216)), p.kernel.Queues()
	case address != "":
		device := machine.PCI(address)
		p.options.Driver = dpdk.DriverOfVendor(device.Vendor)
		if p.dmaKind = dma.IOMMU; device.KeepsKernelDriver() {
			p.dmaKind = dma.PerDevice
			p.options.MTU = cmp.Or(settings.MTU, kernelnic.MTUOfPCI(address)) // for the size of DPDK's heap
		}
		return p, device.Usable()
	case p.captureFile() != "":
		return p, checkCapture(p.captureFile())
	}
	return p, nil
}

// captureFile is the file that a net_pcap port reads, if any.
func (p *port) captureFile() string {
	for argument := range strings.SplitSeq(p.settings.Device, ",") {
		if path, ok := strings.CutPrefix(argument, "rx_pcap="); ok {
			return path
		}
	}
	return ""
}

func checkCapture(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil // to look into a pipe would use up its start
	}
	reader, err := capture.Open(path)
	if err != nil {
		return err
	}
	return reader.Close()
}

// DMAKind says what a DMA map does for this port.
func (p *port) DMAKind() dma.Kind { return p.dmaKind }

func (p *port) attach(supply func(config.Port) (*dpdk.Port, error)) (err error) {
	switch {
	case p.kernel != nil:
		return p.attachInterface()
	case supply != nil:
		p.Port, err = supply(p.settings)
	default:
		if p.Port, err = dpdk.Attach(p.settings.Device); err != nil && p.dmaKind == dma.None {
			err = fmt.Errorf("%w; name a PCI address like 0000:3b:00.0 or a virtual device like net_null0, or use interface: for a kernel NIC", err)
		}
	}
	if err != nil {
		return err
	}
	if p.Driver() == "net_virtio_user" {
		p.dmaKind = dma.PerDevice
	}
	if p.Isolated() {
		if err := p.shareWithKernel(); err != nil {
			return err
		}
	}
	if p.options.Steered = p.options.Cores > 1 && p.CanSteer(p.options.Cores); !p.options.Steered {
		p.options.Queues = 1
	}
	return p.Configure(p.options)
}

func (p *port) attachInterface() error {
	try := func(device string) error {
		return p.kernel.Watch(p.socketBytes(device), func() (err error) {
			if p.Port, err = dpdk.Attach(device); err != nil {
				return err
			}
			if err = p.Configure(p.options); err != nil {
				_, _ = p.Close(), dpdk.Messages() // the first error is the one that explains
				p.Port = nil
			}
			return err
		})
	}
	name, driver := p.settings.Interface, p.settings.Driver
	if driver == "auto" && p.kernel.CarriesHostTraffic() {
		p.log.Info("using AF_PACKET, because AF_XDP would take the host's own traffic on this interface")
	} else if driver != "af_packet" {
		err := p.kernel.TakeForXDP(func() error {
			return try(fmt.Sprintf("net_af_xdp%d,iface=%s,queue_count=%d", p.number, name, p.options.Queues))
		})
		if err == nil || driver == "af_xdp" {
			return err
		}
		p.log.Warn("AF_XDP is not available, so using the slower AF_PACKET", zap.Error(err))
	}
	p.options.Queues = 1
	frame := p.options.FrameRoom()
	return try(fmt.Sprintf("net_af_packet%d,iface=%s,framesz=%d,blocksz=%d,framecnt=%d", p.number, name, frame, 64*frame, machine.PacketFrames))
}

// queueOf is the queue that a core reads where the port steers. Ports take turns
// at giving a core queue 0, which gets whatever no rule claims.
func (p *port) queueOf(core int) int {
	cores := p.options.Cores
	return (core + cores - p.number%cores) % cores
}

func (h *Host) newInput(p *port, core int, thread *unmanaged.Thread) *engine.Input {
	p.awaitCores = h.awaitCores
	p.threads = append(p.threads, thread)
	p.receivers = append(p.receivers, nil)
	p.mailboxes = append(p.mailboxes, ipstack.NewMailbox())
	p.openReceiver(core)
	var tap engine.Tap
	if !h.options.Replay {
		tap = p.mailboxes[core].Offer
	}
	input := engine.NewInput(h.permit, h.queue(p, core), uint16(p.settings.VLAN), tap)
	input.TakePTP(h.permit, p.newPTPTap())
	p.inputs = append(p.inputs, input)
	return input
}

func (p *port) openReceiver(core int) {
	first, queues := p.queueOf(core), 1
	if !p.options.Steered {
		if queues = 0; first == 0 {
			queues = p.options.Queues
		}
	}
	p.receivers[core] = p.Receiver(p.threads[core], core, first, queues)
}

// queue is what a core reads of a port.
func (h *Host) queue(p *port, core int) rx.Queue {
	queue := rx.NewQueue(h.permit, p.receivers[core].Receive)
	switch {
	case h.options.Wrap != nil:
		return rx.NewQueue(h.permit, h.options.Wrap(p.number, core, queue))
	case p.captureFile() != "" && p.queueOf(core) == 0 && !h.options.Replay:
		return rx.NewQueue(h.permit, (&paced{queue: queue}).Receive)
	}
	return queue
}

func (p *port) start() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err := p.Start(); err != nil {
		return err
	}
	p.admitVLAN()
	p.link = p.linkUp()
	return nil
}

func (p *port) linkUp() bool {
	if p.kernel != nil {
		return p.kernel.LinkUp()
	}
	return !p.recovering && p.LinkUp()
}

// stop leaves the groups and halts the device. No core may be polling it.
func (p *port) stop() error {
	if p.Port == nil {
		return nil
	}
	if p.quit != nil {
		p.quit()
		p.quit = nil
	}
	err := p.steer(nil)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, receiver := range p.receivers {
		receiver.Close()
	}
	// A recovery that was cut short has left rules that the device no longer has.
	clear(p.rules)
	p.recovering = false
	if p.member != nil {
		err = errors.Join(err, p.member.Set(nil))
	}
	return errors.Join(err, p.Halt())
}

func (p *port) close() error {
	var errs []error
	if p.Port != nil {
		errs = append(errs, p.Close())
	}
	if p.kernel != nil {
		errs = append(errs, p.kernel.Close())
	}
	if p.ptp != nil {
		errs = append(errs, p.ptp.close())
	}
	return errors.Join(errs...)
}
