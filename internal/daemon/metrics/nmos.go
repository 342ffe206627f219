package metrics

import "github.com/ingestd/ingestd/internal/status"

func (s scope) nmos(n *status.NMOS) {
	s.with("id", n.ID).with("registry", n.Registry).gauge("nmos_info", "The node, and the registry in use.", 1)
	s.state("nmos_state", "1 for the state that the node is in.", n.State, status.NMOSStates)
	s.counter("nmos_registrations_total", "Times that the node has registered from the start.", n.Registrations)
	s.counter("nmos_registry_failures_total", "Times that a registry did not answer, or answered with a fault of its own.", n.RegistryFailures)
	s.counters("nmos_activations_total", "IS-05 activations, by how they ended.", "result",
		map[string]uint64{"made": n.Activations, "failed": n.FailedActivations})
	s.counters("nmos_refused_requests_total", "Requests that were refused, by reason.", "reason",
		map[string]uint64{"forbidden": n.Forbidden, "limited": n.Limited})
}
