// Package grainpool writes and reads MXL flows: rings in shared memory that hold pictures or
// ancillary data, as grains, or audio, as samples. Stock MXL applications read what a Writer writes.
// A Writer's ring is one address range, so it can be registered with a device once.
package grainpool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/machine/vmem"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Domain is a directory of flows, normally on tmpfs. The zero Domain has no
// directory, and only tells the defaults of one without options.
type Domain struct {
	dir     string
	history time.Duration
	layout  Layout
}

// OpenDomain reads the options of the domain in dir. It creates nothing: a
// directory that does not exist yet is made along with its first flow.
func OpenDomain(dir string) (*Domain, error) {
	domain := &Domain{dir: dir}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("the domain %s is not a directory: name one on tmpfs, such as /dev/shm/mxl", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot use the domain %s: %w; name a directory on tmpfs, such as /dev/shm/mxl", dir, textfile.Cause(err))
	}
	path := filepath.Join(dir, "options.json")
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return domain, nil
	} else if err != nil {
		return nil, err
	}
	if err := domain.applyOptions(textfile.Decode(text)); err != nil {
		return nil, fmt.Errorf("%s: %w; correct the file or remove it", path, err)
	}
	return domain, nil
}

func (d *Domain) applyOptions(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	var options struct {
		History   *float64 `json:"urn:x-mxl:option:history_duration/v1.0"`
		GrainPool bool     `json:"grainPool"`
	}
	if err := decodeJSON(text, &options); err != nil {
		return err
	}
	if options.History != nil {
		if *options.History < 1 || *options.History > float64(24*time.Hour) {
			return fmt.Errorf("the history duration, %v ns, is outside 1 ns to 24 hours", *options.History)
		}
		d.history = time.Duration(*options.History)
	}
	if options.GrainPool {
		d.layout = Pool
	}
	return nil
}

// decodeJSON says what is wrong in the terms of the file, not of Go.
func decodeJSON(text string, target any) error {
	err := json.Unmarshal([]byte(text), target)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: not JSON: %w", 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %.40s", textfile.Excerpt(cmp.Or(mismatch.Field, "the whole file")), mismatch.Value)
	}
	return err
}

// Dir is the domain's directory.
func (d *Domain) Dir() string { return d.dir }

// DefaultLayout is Pool where options.json has "grainPool": true, and otherwise Files.
func (d *Domain) DefaultLayout() Layout { return cmp.Or(d.layout, Files) }

// DefaultGrains is the ring length that holds the domain's history duration, and at least MinGrains.
func (d *Domain) DefaultGrains(grainRate Rate) int {
	return max(MinGrains, int(mulAddDiv(uint64(d.historyDuration()), uint64(grainRate.Num), 0, uint64(grainRate.Den)*nsPerSecond)))
}

// DefaultSamples is the Audio.Length that lets readers go back by the domain's history duration, as MXL rounds it.
func (d *Domain) DefaultSamples(sampleRate int) int {
	history := mulAddDiv(uint64(d.historyDuration()), uint64(sampleRate), 0, nsPerSecond)
	return vmem.RoundUp(max(2*int(history), 1), 1024)
}

func (d *Domain) historyDuration() time.Duration { return cmp.Or(d.history, 200*time.Millisecond) }

// FlowDir is the folder of a flow.
func (d *Domain) FlowDir(id uuid.UUID) string { return filepath.Join(d.dir, id.String()+flowSuffix) }

// Describe reads the definition of one flow. Its Video.MediaType tells which reader opens it.
func (d *Domain) Describe(id uuid.UUID) (Description, error) { return readDescription(d.FlowDir(id)) }

// IDs lists the domain's flows by the names of their folders, whether or not they can be read.
func (d *Domain) IDs() ([]uuid.UUID, error) {
	entries, err := os.ReadDir(d.dir)
	if err != nil {
		return nil, fmt.Errorf("cannot list the domain %s: %w", d.dir, textfile.Cause(err))
	}
	var ids []uuid.UUID
	for _, entry := range entries {
		id, err := uuid.Parse(strings.TrimSuffix(entry.Name(), flowSuffix))
		if err == nil && entry.Name() == id.String()+flowSuffix {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Flows describes the domain's flows. It leaves out any whose definition cannot be read.
func (d *Domain) Flows() ([]Description, error) {
	ids, err := d.IDs()
	var flows []Description
	for _, id := range ids {
		if flow, err := d.Describe(id); err == nil && flow.ID == id {
			flows = append(flows, flow)
		}
	}
	return flows, err
}

// Remove deletes a flow that this package made and that no writer holds.
func (d *Domain) Remove(id uuid.UUID) error { return d.RemoveHeld(id, nil) }

// RemoveHeld is Remove for a caller that may itself have a lock on the flow, as for Hold.
func (d *Domain) RemoveHeld(id uuid.UUID, held *os.File) error {
	header, err := d.Hold(id, held)
	if err != nil {
		return err
	}
	defer header.Close()
	return d.discard(d.FlowDir(id))
}
