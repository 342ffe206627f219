package inventory

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// Flow is what its files tell of a flow.
type Flow struct {
	Name   string    `json:"name"`
	ID     uuid.UUID `json:"id"`
	Media  string    `json:"media"`
	Format string    `json:"format"`
	Bytes  uint64    `json:"bytes"`
	// Ours is true if ingestd made it.
	Ours      bool `json:"ours"`
	HasWriter bool `json:"has_writer"`
	// AgeSeconds is how far the head is behind the host's clock. It is absent before the first grain.
	AgeSeconds *float64 `json:"age_seconds,omitempty"`
	// Error says why the flow cannot be read. The other fields have what could.
	Error string `json:"error,omitempty"`
}

// List returns a domain's flows, by name.
func List(domain *grainpool.Domain) ([]Flow, error) {
	ids, err := domain.IDs()
	flows := []Flow{}
	for _, id := range ids {
		flows = append(flows, inspect(domain, id))
	}
	slices.SortStableFunc(flows, func(a, b Flow) int { return strings.Compare(a.Name, b.Name) })
	return flows, err
}

func inspect(domain *grainpool.Domain, id uuid.UUID) Flow {
	flow := Flow{ID: id, Bytes: sizeOf(domain.FlowDir(id))}
	var lockErr error
	flow.HasWriter, lockErr = domain.HasWriter(id)
	description, err := describe(domain, id)
	if err == nil {
		flow.Name = description.Label
		flow.Ours = description.Version != ""
		err = flow.readRing(domain, description)
	}
	if err := cmp.Or(err, lockErr); err != nil {
		flow.Error = err.Error()
	}
	return flow
}

func (f *Flow) readRing(domain *grainpool.Domain, description grainpool.Description) error {
	if audio := description.Audio; audio.Channels > 0 {
		f.Media = sdp.Audio.String()
		f.Format = fmt.Sprintf("%d/%d", audio.SampleRate, audio.Channels)
		reader, err := domain.OpenAudio(f.ID)
		if err != nil {
			return err
		}
		f.setAge(grainpool.Rate{Num: int64(reader.Info().Audio.SampleRate), Den: 1}, reader.Head())
		return reader.Close()
	}
	f.Media = sdp.Video.String()
	f.Format = describeVideo(description.Video)
	open := domain.Open
	if description.Video.MediaType == grainpool.MediaData {
		f.Media = sdp.Data.String()
		open = domain.OpenData
	}
	reader, err := open(f.ID)
	if err != nil {
		return err
	}
	f.setAge(reader.Info().GrainRate, reader.Head())
	return reader.Close()
}

func (f *Flow) setAge(rate grainpool.Rate, head uint64) {
	if head != 0 {
		f.AgeSeconds = new(Age(rate, head, grainpool.Now()).Seconds())
	}
}

// Age is how far an index is behind a TAI time. That of a replay can be ahead.
func Age(rate grainpool.Rate, index uint64, now int64) time.Duration {
	return time.Duration(now - rate.Time(index)).Round(time.Millisecond)
}

// sizeOf follows links to files, which may be on hugetlbfs.
func sizeOf(dir string) (bytes uint64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // what cannot be read is not counted
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			bytes += uint64(info.Size())
		}
		return nil
	})
	return bytes
}

func describeVideo(v grainpool.Video) string {
	scan := "p"
	if v.Interlaced {
		scan = "i"
	}
	rate := math.Round(100*float64(v.FrameRate.Num)/float64(v.FrameRate.Den)) / 100
	if v.MediaType == grainpool.MediaData {
		return fmt.Sprintf("%s%g", scan, rate)
	}
	return fmt.Sprintf("%dx%d%s%g %s", v.Width, v.Height, scan, rate, strings.TrimPrefix(v.MediaType, "video/"))
}
