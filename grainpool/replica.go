package grainpool

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/ingestd/ingestd/internal/textfile"
)

// ParseDescription reads an NMOS flow definition, such as a flow's flow_def.json.
func ParseDescription(definition []byte) (Description, error) { return parseDescription(definition) }

// Adopt makes the flow a copy of another writer's, by publishing that flow's definition with this
// package's tags added. For a flow with a key plane, keySize is the key's part of Spec.SliceSize.
func (w *Writer) Adopt(definition []byte, keySize int) error {
	if keySize < 0 || keySize >= max(w.spec.SliceSize, 1) {
		return fmt.Errorf("a key of %d bytes is no part of a slice of %d", keySize, w.spec.SliceSize)
	}
	var fields map[string]json.RawMessage
	var ours, theirs struct{ Tags map[string][]string }
	definition = []byte(textfile.Decode(definition))
	err := errors.Join(json.Unmarshal(definition, &fields), json.Unmarshal(definition, &theirs), json.Unmarshal(w.spec.Definition(), &ours))
	if err != nil || fields == nil {
		return errors.New("not an NMOS flow definition")
	}
	tags := ours.Tags // MXL needs a group hint, so ours stays if they have none
	maps.Copy(tags, theirs.Tags)
	tags[tagVersion], tags[tagOwner] = []string{formatVersion}, []string{w.spec.Owner}
	fields["tags"], _ = json.Marshal(tags) // strings always encode
	fields["label"], _ = json.Marshal(w.spec.Label)
	text, _ := json.MarshalIndent(fields, "", "  ")

	if w.spec.format() != formatAudio {
		w.header.sliceSizes[0] = uint32(w.spec.SliceSize - keySize)
		w.header.sliceSizes[1] = uint32(keySize)
	}
	return w.domain.replaceFile(filepath.Join(w.domain.FlowDir(w.spec.ID), definitionFile), append(text, '\n'))
}

// Advance moves the head up to index as Commit does, but leaves the grain's
// header alone. It is for a ring whose headers a remote peer writes.
func (w *Writer) Advance(index uint64) { w.advance(index) }
