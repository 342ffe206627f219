// Package replicate copies a flow to other hosts by remote writes from its ring into
// theirs, as MXL Fabrics does. docs/replication.md describes the protocol.
package replicate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/textfile"
)

// description is MXL's target info: all that a sender needs to write into a receiver's ring.
type description struct {
	ID            uint64   `json:"id,string"`
	Provider      string   `json:"provider"`
	AddressFormat uint32   `json:"addressFormat"`
	Address       []byte   `json:"fabricAddress"`
	Regions       []region `json:"regions"`
	// Bounce is there for audio. Each region is then one of its entries.
	Bounce *bounceBuffer `json:"bounceBufferInfo,omitempty"`
	// Receiver is receiverMark where there is no connection to say so in. MXL ignores the key.
	Receiver string `json:"receiver,omitempty"`
}

const receiverMark = "ingestd"

type bounceBuffer struct {
	Entries   uint64 `json:"entryCount,string"`
	EntrySize uint64 `json:"entrySize,string"`
}

// region is one slot or entry, from its header on.
type region struct {
	Addr uint64 `json:"addr,string"`
	Len  uint64 `json:"len,string"`
	Key  uint64 `json:"rkey,string"`
}

func (d *description) address() libfabric.Address {
	return libfabric.Address{Format: d.AddressFormat, Bytes: d.Address}
}

func readDescription(path string) (*description, error) {
	text, err := textfile.ReadOrdinary(path)
	if errors.Is(err, textfile.ErrNotOrdinary) {
		return nil, fmt.Errorf("%s is not an ordinary file: a target description is read again for each connection", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; copy here the target description that the receiver wrote", err)
	}
	d, err := parseDescription(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a target description: %w; use the file that the receiver wrote", path, err)
	}
	return d, nil
}

func parseDescription(text []byte) (*description, error) {
	var d description
	var keys map[string]json.RawMessage
	text = []byte(textfile.Decode(text))
	if json.Unmarshal(text, &keys) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	for _, key := range []string{"provider", "addressFormat", "fabricAddress", "regions", "id"} {
		if keys[key] == nil {
			return nil, fmt.Errorf("it has no %q", key)
		}
	}
	// The decoder's own message could quote a key to the ring.
	if json.Unmarshal(text, &d) != nil {
		return nil, errors.New("id, addr, len, rkey, entryCount and entrySize must be decimal strings, addressFormat a number, and fabricAddress base64")
	}
	switch {
	case !d.address().Valid():
		return nil, errors.New("its fabricAddress does not fit its addressFormat")
	case len(d.Regions) == 0 || len(d.Regions) > maxSlots:
		return nil, fmt.Errorf("it has %d regions, and a ring has 1 to %d", len(d.Regions), maxSlots)
	}
	if err := d.checkRegions(); err != nil {
		return nil, err
	}
	return &d, nil
}

func (d *description) checkRegions() error {
	kind, headerLen := "a grain", uint64(payloadOffset)
	if d.Bounce != nil {
		kind, headerLen = "an entry", entryHeaderSize
		if d.Bounce.Entries != uint64(len(d.Regions)) || d.Bounce.EntrySize != d.Regions[0].Len {
			return errors.New("its bounceBufferInfo does not fit its regions")
		}
		if d.Bounce.EntrySize > maxEntrySize {
			return fmt.Errorf("its entries have over %d bytes", maxEntrySize)
		}
	}
	for i, r := range d.Regions {
		if r.Len <= headerLen || r.Len != d.Regions[0].Len || r.Addr > math.MaxUint64-r.Len {
			return fmt.Errorf("region %d does not have the size and place of %s", i, kind)
		}
	}
	return nil
}

// descriptionFile is a description in the making. It is opened first, so that a
// path that cannot be written is found before a flow is created.
type descriptionFile struct {
	path    string
	scratch *os.File
}

func newDescriptionFile(path string) (*descriptionFile, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an ordinary file: name one for the target description", path)
	}
	scratch, err := os.CreateTemp(filepath.Dir(path), ".target-info-") // for its owner only
	if err != nil {
		return nil, fmt.Errorf("cannot write the target description %s: %w; name a file in a directory that this user may write to", path, textfile.Cause(err))
	}
	return &descriptionFile{path, scratch}, nil
}

// publish replaces the file in one step, since a sender may read it at any time.
func (f *descriptionFile) publish(d *description) error {
	if err := json.NewEncoder(f.scratch).Encode(d); err != nil {
		return err
	}
	return os.Rename(f.scratch.Name(), f.path)
}

func (f *descriptionFile) close() {
	f.scratch.Close()
	_ = os.Remove(f.scratch.Name()) // it is gone if it was published
}
