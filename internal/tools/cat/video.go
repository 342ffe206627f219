package cat

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	frameMarker = "FRAME\n"
	// repeatTime is how long the last good frame stands in. Then it is black, so that a dead feed does not pass for a still.
	repeatTime = time.Second
)

// videoSource gives YUV4MPEG2. Its units are frames, of one grain or of two fields.
type videoSource struct {
	*grainpool.Reader
	planes *planes
	// A frame is unpacked into spare, which becomes shown only once its grains have been checked.
	shown, spare []byte
	// repeatsLeft is negative while shown is black.
	repeatsLeft int
}

func openVideo(domain *grainpool.Domain, id uuid.UUID) (source, error) {
	reader, err := domain.Open(id)
	if err != nil {
		return nil, err
	}
	planes, err := newPlanes(reader.Info())
	if err != nil {
		reader.Close()
		return nil, fmt.Errorf("the flow %q cannot be YUV4MPEG2: %w", reader.Info().Label, err)
	}
	v := &videoSource{Reader: reader, planes: planes, repeatsLeft: -1}
	for _, frame := range []*[]byte{&v.shown, &v.spare} {
		*frame = append([]byte(frameMarker), make([]byte, planes.size())...)
		planes.paintBlack((*frame)[len(frameMarker):]) // which also faults its pages in
	}
	return v, nil
}

func (v *videoSource) shape() shape {
	return shape{unit: "frames", rate: v.planes.video.FrameRate, held: uint64(v.Info().Grains/v.planes.fields + v.planes.fields - 1)}
}

func (v *videoSource) end() uint64 { return endOf(v.Reader, v.planes.fields) }

func endOf(reader *grainpool.Reader, grainsPerUnit int) uint64 {
	head := reader.Head()
	if head == 0 {
		return 0
	}
	return head/uint64(grainsPerUnit) + 1
}

func (v *videoSource) header(uint64) []byte {
	video := v.planes.video
	scan, aspect, levels := "p", "1:1", "LIMITED"
	if video.Interlaced {
		scan = "t"
	}
	if video.Width == 720 && video.Height <= 576 {
		aspect = "0:0" // standard definition may be 4:3 or 16:9
	}
	if strings.HasPrefix(video.Range, "FULL") {
		levels = "FULL"
	}
	return fmt.Appendf(nil, "YUV4MPEG2 W%d H%d F%d:%d I%s A%s C%s XCOLORRANGE=%s\n",
		video.Width, video.Height, video.FrameRate.Num, video.FrameRate.Den, scan, aspect, v.planes.name(), levels)
}

func (v *videoSource) read(frame, _ uint64, wait time.Duration) ([]byte, uint64, error) {
	var grains [2]grainpool.Grain
	fields := grains[:v.planes.fields]
	for i := range fields {
		var err error
		fields[i], err = v.Read(frame*uint64(len(fields))+uint64(i), wait)
		if err != nil {
			return nil, 0, err
		}
	}
	for i, field := range fields {
		v.planes.unpack(v.spare[len(frameMarker):], field.Payload, i)
	}
	for _, field := range fields {
		if err := v.Check(field); err != nil {
			return nil, 0, err
		}
	}
	v.shown, v.spare = v.spare, v.shown
	v.repeatsLeft = int(v.shape().units(repeatTime))
	return v.shown, 1, nil
}

func (v *videoSource) fill(_, _ uint64) ([]byte, uint64) {
	if v.repeatsLeft == 0 {
		v.planes.paintBlack(v.shown[len(frameMarker):])
	}
	v.repeatsLeft--
	return v.shown, 1
}
