package grainpool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/textfile"
)

const identityFile = "domain_def.json"

// Identify returns the id by which NMOS knows the domain (AMWA BCP-007-03). That is the id in its
// domain_def.json. A domain without that file gets one, with the given id and label.
func (d *Domain) Identify(id uuid.UUID, label string) (uuid.UUID, error) {
	path := filepath.Join(d.dir, identityFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := d.writeIdentity(path, id, label); err != nil {
			return uuid.Nil, fmt.Errorf("cannot write %s: %w; name a domain that this user may write to", path, textfile.Cause(err))
		}
	}
	text, err := textfile.Read(path)
	if err != nil {
		return uuid.Nil, err
	}
	var identity struct {
		ID string `json:"id"`
	}
	if err := decodeJSON(textfile.Decode(text), &identity); err != nil {
		return uuid.Nil, fmt.Errorf("%s: %w; correct the file or remove it", path, err)
	}
	found, err := uuid.Parse(identity.ID)
	if err != nil {
		return uuid.Nil, fmt.Errorf("%s: its id %s is not a UUID; correct the file or remove it", path, textfile.Excerpt(identity.ID))
	}
	return found, nil
}

// writeIdentity leaves a file alone that another program has written meanwhile.
func (d *Domain) writeIdentity(path string, id uuid.UUID, label string) error {
	if err := os.MkdirAll(d.dir, 0o777); err != nil {
		return err
	}
	keys := map[string]any{"id": id, "label": label, "description": label, "tags": struct{}{}}
	text, _ := json.MarshalIndent(keys, "", "  ") // strings always encode
	return d.withScratch(func(draft string) error {
		if err := os.WriteFile(draft, append(text, '\n'), 0o666); err != nil {
			return err
		}
		if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}
