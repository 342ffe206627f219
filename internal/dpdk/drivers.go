package dpdk

// traits is what a driver does that DPDK's API does not tell.
type traits struct {
	// inventsSpeed is for a device with no wire, whose link speed limits nothing.
	inventsSpeed bool
	// multicastLimit is how many multicast addresses a VF gets from its PF, which may report success for more.
	multicastLimit int
}

var traitsOf = map[string]traits{
	"net_e1000_igb_vf": {multicastLimit: 30},
	"net_ixgbe_vf":     {multicastLimit: 30},
	"net_iavf":         {multicastLimit: 16},
	"net_tap":          {inventsSpeed: true},
	"net_vmxnet3":      {inventsSpeed: true},
}

func (p *Port) traits() traits { return traitsOf[p.driver] }

// MulticastLimit is how many multicast addresses the device is likely to let in, or 0 for any number.
func (p *Port) MulticastLimit() int { return p.traits().multicastLimit }
