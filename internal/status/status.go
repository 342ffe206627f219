// Package status defines the daemon's status document, and passes it from the
// daemon to any number of readers through a file. docs/status.md explains each field.
package status

import "time"

// Document is status.json.
type Document struct {
	Version string    `json:"version"`
	PID     int       `json:"pid,omitempty"`
	Time    time.Time `json:"time"`
	Domain  string    `json:"domain"`
	Kernel  string    `json:"kernel"`
	Memseg  Memseg    `json:"memseg"`
	Cores   []Core    `json:"cores"`
	Ports   []Port    `json:"ports"`
	Flows   []Flow    `json:"flows"`
	// Alarms are the host's own. Each flow has others.
	Alarms     []Alarm `json:"alarms"`
	LastReload *Reload `json:"last_reload,omitempty"`
	// NMOS is absent unless the config has that section.
	NMOS *NMOS `json:"nmos,omitempty"`
	// Warnings concern a replay's capture.
	Warnings []string `json:"warnings,omitempty"`
}

// Reload is how a reload ended.
type Reload struct {
	Time  time.Time `json:"time"`
	OK    bool      `json:"ok"`
	Error string    `json:"error"`
}

// Memseg is the budget of DPDK's memseg lists, and the others that mapping rings uses up.
type Memseg struct {
	Limit    int `json:"limit"`
	EAL      int `json:"eal"`
	Flows    int `json:"flows"`
	Free     int `json:"free"`
	PerGrain int `json:"per_grain_would_need"`

	VFIOMaps     Usage `json:"vfio_maps"`
	DMAEntries   Usage `json:"dma_entries"`
	LockedMemory Usage `json:"locked_memory"`
}

// Usage is one budget. Its limit is 0 where there is none.
type Usage struct {
	Used  uint64 `json:"used"`
	Limit uint64 `json:"limit"`
}

// Core is a polling thread.
type Core struct {
	CPU          int     `json:"cpu"`
	Node         int     `json:"numa_node"`
	Flows        int     `json:"flows"`
	Load         float64 `json:"load"`
	BusySeconds  float64 `json:"busy_seconds"`
	LongestGapUS float64 `json:"longest_gap_us"`
	Stalled      bool    `json:"stalled"`
	// Unmanaged is true where the thread polls outside Go's runtime.
	Unmanaged bool `json:"unmanaged"`
}

// The states of a flow.
const (
	Waiting   = "waiting"
	Receiving = "receiving"
	Lost      = "lost"
	// Disconnected is a flow that has its ring, and has been told to receive nothing.
	Disconnected = "disconnected"
	// Failed is a flow of the config that could not be admitted.
	Failed = "failed"
)

// FlowStates lists them all.
var FlowStates = []string{Waiting, Receiving, Lost, Disconnected, Failed}

// Flow is one flow and its ring.
type Flow struct {
	Name          string  `json:"name"`
	ID            string  `json:"id"`
	State         string  `json:"state"`
	Media         string  `json:"media"`
	Group         string  `json:"group"`
	Format        string  `json:"format"`
	Payload       string  `json:"payload"`
	Path          string  `json:"path"`
	PathReason    string  `json:"path_reason,omitempty"`
	Registrations int     `json:"registrations"`
	PageSize      int     `json:"page_size"`
	Core          int     `json:"core"`
	Ring          Ring    `json:"ring"`
	Grains        Grains  `json:"grains"`
	Packets       Packets `json:"packets"`
	Clock         Clock   `json:"clock"`
	Legs          []Leg   `json:"legs"`
	// Samples is for audio, whose Grains are all 0.
	Samples *Samples `json:"samples,omitempty"`
	// ANC is for data.
	ANC *ANC `json:"anc,omitempty"`
	// Connection is absent while the flow's source is the config's.
	Connection *Connection `json:"connection,omitempty"`
	// MissingLeg is the leg, 1 or 2, that the flow should have and its SDP lacks.
	MissingLeg int `json:"missing_leg,omitempty"`
	// SkewMS is how much later the second leg is. It is absent until both have delivered one packet.
	SkewMS      *float64     `json:"skew_ms,omitempty"`
	Alarms      []Alarm      `json:"alarms"`
	Replication *Replication `json:"replication,omitempty"`
}

// Connection says who gave a flow its source, or parked it, and when.
type Connection struct {
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Samples counts an audio flow's samples, each once for all its channels.
type Samples struct {
	Received     uint64 `json:"received"`
	Silenced     uint64 `json:"silenced"`
	Slipped      uint64 `json:"slipped"`
	ChannelOrder string `json:"channel_order,omitempty"`
	// NotPCM lists the channels, from 1, whose AES3 status says that they carry data.
	NotPCM []int `json:"not_pcm,omitempty"`
}

// ANC counts a data flow's ANC packets.
type ANC struct {
	Kinds []ANCKind `json:"kinds"`
	// Others counts the packets of the kinds that came once Kinds was full.
	Others uint64 `json:"others"`
	// BadChecksums were passed on. Overflowed counts the pictures whose packets did not fit a grain.
	BadChecksums uint64 `json:"bad_checksums"`
	Overflowed   uint64 `json:"overflowed"`
}

// ANCKind counts the ANC packets with one DID and SDID. The common kinds have a name.
type ANCKind struct {
	DID     uint8  `json:"did"`
	SDID    uint8  `json:"sdid"`
	Name    string `json:"name,omitempty"`
	Packets uint64 `json:"packets"`
}

// Ring is a flow's memory.
type Ring struct {
	Layout string `json:"layout"`
	Grains int    `json:"grains"`
	Bytes  int    `json:"bytes"`
	Head   uint64 `json:"head"`
	Node   int    `json:"numa_node"`
	// History is the grains that readers can use: slots that are posted to the NIC hold none.
	History int `json:"history"`
	// Samples is the length of each channel, for audio. Readers can use half.
	Samples int `json:"samples,omitempty"`
}

// Grains counts a flow's indexes by what they got.
type Grains struct {
	Complete  uint64 `json:"complete"`
	Damaged   uint64 `json:"damaged"`
	Missed    uint64 `json:"missed"`
	Concealed uint64 `json:"concealed"`
	// Withdrawn counts the grains that were published as valid, and flagged afterwards.
	Withdrawn uint64 `json:"withdrawn"`
}

// Packets counts a flow's packets by what became of them.
type Packets struct {
	Placed    uint64            `json:"placed"`
	InPlace   uint64            `json:"in_place"`
	Duplicate uint64            `json:"duplicate"`
	Lost      uint64            `json:"lost"`
	Dropped   map[string]uint64 `json:"dropped"`
}

// Clock says how a flow's indexes relate to the host's time.
type Clock struct {
	// Source is "rtp", "host", or "none" before the first picture.
	Source          string  `json:"source"`
	OffsetMS        float64 `json:"offset_ms"`
	ArrivalDelayMS  float64 `json:"arrival_delay_ms"`
	SkippedIndexes  uint64  `json:"skipped_indexes"`
	DroppedPictures uint64  `json:"dropped_pictures"`
	Steps           uint64  `json:"steps"`
	SenderRestarts  uint64  `json:"sender_restarts"`
	// Reference is the clock that the SDP names. ReferenceMatches is absent where that cannot be told.
	Reference        string `json:"reference,omitempty"`
	ReferenceMatches *bool  `json:"reference_matches,omitempty"`
}

// Leg is one network's copy of a flow.
type Leg struct {
	Port     string `json:"port"`
	Group    string `json:"group"`
	UDPPort  uint16 `json:"udp_port"`
	Source   string `json:"source"`
	Dispatch string `json:"dispatch"`
	Received uint64 `json:"received"`
	Lost     uint64 `json:"lost"`
	// Timing is absent unless the flow has that option.
	Timing *Timing `json:"timing,omitempty"`
}

// Alarm is something that is wrong now.
type Alarm struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}
