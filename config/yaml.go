package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

// maxItems bounds each list, and maxMerges the "<<" keys behind one mapping.
const (
	maxItems  = 1024
	maxMerges = 16
)

// reader takes the value of one key.
type reader func(node *yaml.Node) error

// placedError already says on which line it is.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return placedError{fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))}
}

func parseDocument(text string) (*yaml.Node, error) {
	text = strings.ReplaceAll(text, "\u00a0", " ") // as pasted from a web page
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("it is empty: a config needs domain, ports and flows")
		case errors.Is(err, io.EOF):
			return root, checkAliases(root)
		case err != nil:
			return nil, explainSyntax(err, text)
		case len(document.Content) == 0 || isEmpty(document.Content[0]):
		case root != nil:
			return nil, errorAt(&document, "a second YAML document starts here: remove the \"---\"")
		default:
			root = document.Content[0]
		}
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isEmpty(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func scalar(set setter) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return errors.New("it takes one value, not a list or keys")
		}
		if isEmpty(node) {
			return errors.New("it has no value: give one, or remove the key")
		}
		text := strings.TrimSpace(node.Value)
		if strings.TrimLeft(text, "“”‘’„") != text && node.Style == 0 {
			return fmt.Errorf("%s is in curly quotes, which YAML takes as part of the value: use straight ones", textfile.Excerpt(text))
		}
		return set(text)
	}
}

// list reads each item. A lone value counts as a list of one.
func list(item reader) reader {
	return func(node *yaml.Node) error {
		switch {
		case isEmpty(node):
			return nil
		case node.Kind == yaml.MappingNode:
			return errors.New("it takes a list: start each item with \"- \"")
		case node.Kind == yaml.ScalarNode:
			return item(node)
		case len(node.Content) > maxItems:
			return fmt.Errorf("it has %d items, and the limit is %d", len(node.Content), maxItems)
		}
		for _, child := range node.Content {
			if err := item(resolve(child)); err != nil {
				return err
			}
		}
		return nil
	}
}

// mapping reads the keys of what is being described, such as "a flow", and refuses any other.
func mapping(node *yaml.Node, what string, readers map[string]reader) error {
	done := map[string]bool{}
	// A key of the mapping itself wins over one that is merged in.
	for queue, merges := []*yaml.Node{node}, 0; len(queue) > 0; queue, merges = queue[1:], merges+1 {
		node := resolve(queue[0])
		if node.Kind != yaml.MappingNode || merges > maxMerges {
			return errorAt(node, "%s is written as keys and values: %s", what, keyList(readers))
		}
		if err := checkKeys(node, what, readers); err != nil {
			return err
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			keyNode, value := node.Content[i], resolve(node.Content[i+1])
			key := keyNode.Value
			switch read := readers[key]; {
			case key == "<<" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case key == "<<":
				queue = append(queue, value)
			case strings.HasPrefix(key, "x-") || done[key]:
			default:
				done[key] = true
				if err := read(value); errors.As(err, &placedError{}) {
					return err
				} else if err != nil {
					return errorAt(keyNode, "%s: %w", key, err)
				}
			}
		}
	}
	return nil
}

// checkKeys runs before any value is read: a key that is indented too little is also missed where it belongs.
func checkKeys(node *yaml.Node, what string, readers map[string]reader) error {
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key := keyNode.Value
		if line, twice := lines[key]; twice {
			return errorAt(keyNode, "%s is already set on line %d: keep one, or check the indentation", textfile.Excerpt(key), line)
		}
		lines[key] = keyNode.Line
		if readers[key] == nil && key != "<<" && !strings.HasPrefix(key, "x-") {
			return errorAt(keyNode, "unknown key %s in %s: %s", textfile.Excerpt(key), what, suggest(key, readers))
		}
	}
	return nil
}

func keyList(readers map[string]reader) string {
	return "its keys are " + strings.Join(slices.Sorted(maps.Keys(readers)), ", ")
}

func suggest(key string, readers map[string]reader) string {
	best, least := "", 3
	for _, known := range slices.Sorted(maps.Keys(readers)) {
		if d := editDistance(strings.ToLower(key[:min(len(key), 32)]), known); d < least {
			best, least = known, d
		}
	}
	if best == "" {
		return "check its spelling and indentation; " + keyList(readers)
	}
	return fmt.Sprintf("did you mean %q?", best)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
