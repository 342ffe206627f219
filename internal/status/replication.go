package status

// Replication is the state of a flow's copies on other hosts.
type Replication struct {
	// Registrations is how many memory registrations the flow holds with libfabric now.
	Registrations int      `json:"registrations"`
	Targets       []Target `json:"targets"`
}

// The states of a target.
const (
	// TargetConnecting: its description is good, and it has not answered yet.
	TargetConnecting = "connecting"
	// TargetConnected: it takes grains as they come.
	TargetConnected = "connected"
	// TargetStalled: it is connected, but has not taken a write for a second.
	TargetStalled = "stalled"
	// TargetFailed: the last attempt ended in Target.Error, and another follows.
	TargetFailed = "failed"
)

// TargetStates lists every state of a target.
var TargetStates = []string{TargetConnecting, TargetConnected, TargetStalled, TargetFailed}

// Target is one receiver of a flow.
type Target struct {
	// TargetInfo is the path of its description. No two targets of a flow have the same.
	TargetInfo string `json:"target_info"`
	Provider   string `json:"provider"`
	// Address is empty until the description has been read.
	Address string       `json:"address"`
	State   string       `json:"state"`
	Error   string       `json:"error,omitempty"`
	Grains  TargetGrains `json:"grains"`
	// Samples is there once an audio flow has sent any. Its Grains and Lag stay 0.
	Samples TargetSamples `json:"samples,omitzero"`
	Bytes   uint64        `json:"bytes"`
	// Lag is how many grains the source's head is past the last one that the target has in part or whole.
	Lag         uint64 `json:"lag_grains"`
	Connections uint64 `json:"connections"`
}

// TargetGrains counts a flow's indexes by how they reached a target.
type TargetGrains struct {
	Complete uint64 `json:"complete"`
	// Invalid grains were invalid at the source, and Overwritten ones left its ring on their way.
	Invalid     uint64 `json:"invalid"`
	Overwritten uint64 `json:"overwritten"`
	// Skipped grains were never sent, because the target was behind or away.
	Skipped uint64 `json:"skipped"`
}

// TargetSamples counts an audio flow's indexes by how they reached a target.
type TargetSamples struct {
	Sent uint64 `json:"sent"`
	// Skipped samples passed while the target was slow or away. It has silence for them.
	Skipped uint64 `json:"skipped"`
}
