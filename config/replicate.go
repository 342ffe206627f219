package config

import (
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

// Replica is another host that gets a copy of a flow.
type Replica struct {
	// TargetInfo is the path of the description that its receiver wrote. It need not exist yet.
	TargetInfo string
	// Provider is libfabric's, such as tcp or verbs.
	Provider string
}

var providerName = regexp.MustCompile(`^[a-z0-9_]{1,32}(;[a-z0-9_]{1,32})?$`)

// SetProvider takes a provider's name. Whether the host has it is not checked.
func (r *Replica) SetProvider(text string) error {
	if !providerName.MatchString(text) {
		return fmt.Errorf("%s is not the name of a libfabric provider, such as tcp or verbs", textfile.Excerpt(text))
	}
	r.Provider = text
	return nil
}

func readReplica(node *yaml.Node, dir string) (Replica, error) {
	replica := Replica{Provider: "tcp"}
	readPath := scalar(pathIn(dir, &replica.TargetInfo))
	if node.Kind == yaml.ScalarNode {
		err := readPath(node)
		return replica, err
	}
	err := mapping(node, "a replication target", map[string]reader{"target_info": readPath, "provider": scalar(replica.SetProvider)})
	if err == nil && replica.TargetInfo == "" {
		err = errors.New("each target needs target_info, the file that its receiver wrote")
	}
	return replica, err
}
