// Package snapshot turns a flow's newest good picture into an image.
package snapshot

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
)

// OldAge is how far from the host's clock a picture is no longer live.
const OldAge = 2 * time.Second

// Open opens a flow that has pictures.
func Open(domain *grainpool.Domain, id uuid.UUID) (*grainpool.Reader, error) {
	flow, err := domain.Describe(id)
	if err != nil {
		return nil, err
	}
	others := map[string]string{grainpool.MediaAudio: "audio", grainpool.MediaData: "ancillary data"}
	if content, found := others[flow.Video.MediaType]; found {
		return nil, fmt.Errorf("the flow %q holds %s, and has no picture: name a video flow", flow.Label, content)
	}
	return domain.Open(id)
}

// copyGrain returns a grain's pixels if it was whole and valid throughout.
func copyGrain(reader *grainpool.Reader, index uint64) []byte {
	grain, err := reader.Read(index, 0)
	if err != nil {
		return nil
	}
	payload := slices.Clone(grain.Payload)
	if reader.Check(grain) != nil {
		return nil
	}
	return payload
}

// Newest returns the newest good picture of a flow, and its index. Of interlaced video
// that is both fields of a frame or, where the ring has no good pair, one field doubled.
func Newest(reader *grainpool.Reader) (image.Image, uint64, error) {
	info := reader.Info()
	d, err := newDecoder(info)
	if err != nil {
		return nil, 0, err
	}
	for _, pairs := range []bool{info.Video.Interlaced, false} {
		head := reader.Head()
		for index := head; index > 0 && head-index < uint64(info.Grains); index-- {
			if pairs && index%2 == 0 {
				continue
			}
			second := copyGrain(reader, index)
			first := second
			if pairs {
				first = copyGrain(reader, index-1)
			}
			if first != nil && second != nil {
				return d.image(first, second), index, nil
			}
		}
	}
	return nil, 0, errors.New("its ring holds no good picture; \"ingestd status\" or the replay's summary says why")
}
