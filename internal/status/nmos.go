package status

// The states of an NMOS node.
const (
	// NMOSOff: the config asks for no registry. The node's APIs are served all the same.
	NMOSOff = "off"
	// NMOSSearching: no registry has been found, or none has answered.
	NMOSSearching = "searching"
	// NMOSRegistered: the registry has every resource, and answers the heartbeats.
	NMOSRegistered = "registered"
	// NMOSRefused: the registry answers, and has refused a resource.
	NMOSRefused = "refused"
)

// NMOSStates lists them all.
var NMOSStates = []string{NMOSOff, NMOSSearching, NMOSRegistered, NMOSRefused}

// AlarmNMOSUnregistered is the host's alarm for a node that controllers cannot find in a registry.
const AlarmNMOSUnregistered = "nmos_unregistered"

// NMOS is the daemon as an NMOS node.
type NMOS struct {
	ID string `json:"id"`
	// Registry is the URL of the registry in use. It is empty while there is none.
	Registry string `json:"registry"`
	State    string `json:"state"`
	// Error says why the state is searching or refused.
	Error string `json:"error,omitempty"`
	// Registrations counts the times that the node has registered from the start.
	Registrations uint64 `json:"registrations"`
	// RegistryFailures counts the times that a registry did not answer, or answered with a fault of its own.
	RegistryFailures uint64 `json:"registry_failures"`
	// Activations counts the IS-05 activations that were carried out, and FailedActivations those that could not be.
	Activations       uint64 `json:"activations"`
	FailedActivations uint64 `json:"failed_activations"`
	// Forbidden counts the requests that got 403, and Limited those that got 429.
	Forbidden uint64 `json:"forbidden"`
	Limited   uint64 `json:"limited"`
}
