package config

import "go.yaml.in/yaml/v3"

// maxAliased bounds the text that a config's aliases stand for, in bytes. Aliases of
// aliases multiply, so without it a small file could take minutes and all memory.
const maxAliased = 1 << 20

// aliasMeter adds up what aliases stand for, without writing them out.
type aliasMeter struct {
	// sizes has each anchor whose end has been reached.
	sizes map[*yaml.Node]int
	total int
}

func checkAliases(root *yaml.Node) error {
	meter := aliasMeter{sizes: map[*yaml.Node]int{}}
	_, err := meter.size(root)
	return err
}

// size is about the length of a node with its aliases written out.
func (m *aliasMeter) size(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		size, ended := m.sizes[node.Alias]
		if !ended {
			return 0, errorAt(node, "this alias is inside its own anchor, or in another YAML document: move it")
		}
		m.total += size
		if m.total > maxAliased {
			return 0, errorAt(node, "the aliases up to here stand for more than 1 MiB of text, which is the limit: use fewer, or shorter anchors")
		}
		return size, nil
	}
	size := len(node.Value) + len(", ")
	for _, child := range node.Content {
		childSize, err := m.size(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		m.sizes[node] = size
	}
	return size, nil
}
