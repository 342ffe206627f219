package config

import (
	"errors"

	"go.yaml.in/yaml/v3"
)

// Replica is another host that gets a copy of a flow.
type Replica struct{}

func readReplica(*yaml.Node, string) (Replica, error) {
	return Replica{}, errors.New("this release cannot replicate flows: remove the key")
}
