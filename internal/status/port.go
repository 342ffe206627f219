package status

// Port is a network attachment.
type Port struct {
	Name     string            `json:"name"`
	Device   string            `json:"device"`
	Driver   string            `json:"driver"`
	Link     bool              `json:"link"`
	DMAMap   string            `json:"dma_map"`
	Node     int               `json:"numa_node"`
	Received uint64            `json:"received"`
	HandedOn uint64            `json:"handed_on"`
	RxMissed uint64            `json:"rx_missed"`
	RxErrors uint64            `json:"rx_errors"`
	Resets   uint64            `json:"resets"`
	Dropped  map[string]uint64 `json:"dropped"`
	Groups   int               `json:"groups"`
	IGMP     int               `json:"igmp_version"`
	// PTP is absent unless the config has that section.
	PTP *PTP `json:"ptp,omitempty"`
}
