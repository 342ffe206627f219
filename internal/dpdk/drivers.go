package dpdk

// traits is what a driver does that DPDK's API does not tell.
type traits struct {
	// inventsSpeed is for a device with no wire, whose link speed limits nothing.
	inventsSpeed bool
	// ringsPerQueue is how many rings of mbufs the driver fills for one queue. 0 means one.
	ringsPerQueue int
	// burst is the most frames to ask for at a time, of a driver that refills no more descriptors than that in a call.
	burst int
	// multicastLimit is how many multicast addresses a VF gets from its PF.
	multicastLimit int
	// listOnly is for a VF that loses its listed groups too, once it asks for all multicast.
	listOnly bool
	// addsMulticast is for a driver that empties its multicast list before it sets a new one.
	// It takes single addresses, and its PF refuses those that are too many.
	addsMulticast bool
	// missesResets is for a VF that may hear nothing of its PF's reset, and reports a good start while the PF is down.
	missesResets bool
	// sharedWithKernel is for a device whose kernel interface stays in use.
	sharedWithKernel bool
	// behindKernel is for a driver whose frames pass through the kernel's interrupts first, or a hypervisor's.
	behindKernel bool
}

var traitsOf = map[string]traits{
	"mlx5_auxiliary":   {sharedWithKernel: true},
	"mlx5_pci":         {sharedWithKernel: true},
	"net_af_packet":    {behindKernel: true},
	"net_af_xdp":       {behindKernel: true},
	"net_e1000_igb_vf": {multicastLimit: 30, listOnly: true, missesResets: true},
	"net_i40e":         {burst: 32},
	"net_iavf":         {burst: 32, multicastLimit: 16, addsMulticast: true},
	"net_ixgbe_vf":     {multicastLimit: 30},
	"net_netvsc":       {behindKernel: true},
	"net_pcap":         {behindKernel: true},
	"net_tap":          {inventsSpeed: true, behindKernel: true},
	"net_virtio":       {behindKernel: true},
	"net_virtio_user":  {behindKernel: true},
	"net_vmxnet3":      {inventsSpeed: true, ringsPerQueue: 2, behindKernel: true},
}

// DriverOfVendor is for PortOptions.Driver. It knows only the PCI vendors whose driver needs more memory than most.
func DriverOfVendor(vendor uint16) string {
	const vmware = 0x15ad
	if vendor == vmware {
		return "net_vmxnet3"
	}
	return ""
}

func (p *Port) traits() traits { return traitsOf[p.driver] }
