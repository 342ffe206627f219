package status

// Replication is the state of a flow's copies on other hosts.
type Replication struct{}
