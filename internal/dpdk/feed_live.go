package dpdk

// Mute has a configured feed's port transmit nothing. Its IGMP would otherwise
// go into the ring that it receives from, which takes only one sender.
func (f *Feed) Mute() { f.Port.info.max_tx_queues = 0 }
