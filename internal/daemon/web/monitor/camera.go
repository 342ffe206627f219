package monitor

import (
	"bytes"
	"errors"
	"hash/crc32"
	"image"
	"image/jpeg"
	"math"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/tools/snapshot"
)

const (
	jpegQuality = 70
	// mostTries bounds the work on a ring whose writer overtakes the reader.
	mostTries = 2
	// statusLag is how long after Subject.Whole more whole grains may have come, in a flow that is well.
	statusLag = 300 * time.Millisecond
)

// studio is the memory that all the cameras use in turn.
type studio struct {
	canvas  image.RGBA
	encoded bytes.Buffer
}

// camera takes one flow's thumbnails.
type camera struct {
	ring[*grainpool.Reader]
	visited time.Time

	// thumbnailer is for one reader and one box.
	thumbnailer *snapshot.Thumbnailer
	madeFor     *grainpool.Reader
	box         image.Point

	picture  Picture
	checksum uint32
	// grain is what the picture shows, and whole the Subject.Whole with which it was taken.
	grain grainpool.Grain
	whole time.Time
}

// review drops a picture that has proved wrong: that of an earlier source, or of a grain that was withdrawn.
// It also lets go of a ring that was deleted, whose memory its successor may need.
func (c *camera) review(subject Subject) {
	if subject.Whole.IsZero() {
		c.picture = Picture{}
		c.close()
	}
	if !c.isOpen {
		return
	}
	c.try(func(reader *grainpool.Reader) error {
		if c.picture.JPEG != nil && errors.Is(reader.Check(c.grain), grainpool.ErrInvalid) {
			c.picture = Picture{}
			c.visited = time.Time{}
		}
		_, err := reader.Read(math.MaxUint64, 0)
		return goneOrNil(err)
	})
}

func (c *camera) try(read func(*grainpool.Reader) error) {
	err := c.use(read)
	switch {
	case errors.Is(err, grainpool.ErrGone):
		c.picture = Picture{}
	case err != nil:
		c.picture = Picture{Problem: err.Error()}
	default:
		c.picture.Problem = ""
	}
}

// visit takes a new picture, unless no whole grain has come since the last.
func (c *camera) visit(subject Subject, box image.Point, studio *studio, serial *uint64) {
	if c.picture.JPEG != nil && subject.Whole.Equal(c.whole) {
		return
	}
	c.try(func(reader *grainpool.Reader) (err error) {
		if reader != c.madeFor || box != c.box {
			if c.thumbnailer, err = snapshot.NewThumbnailer(reader.Info(), box); err != nil {
				return err
			}
			c.madeFor = reader
			c.box = box
		}
		grain, found := drawNewest(reader, func(payload []byte) { c.thumbnailer.Draw(&studio.canvas, payload) })
		if !found {
			return nil
		}
		video := reader.Info().Video
		c.grain = grain
		c.whole = subject.Whole
		c.picture.Transfer = video.Transfer
		return c.keep(studio, airTime(video.GrainRate().Time(grain.Index), subject.Whole), serial)
	})
}

// drawNewest draws the newest grain that stays whole and valid while it is drawn.
// Of interlaced video it prefers the first field, so that the picture does not bob.
func drawNewest(reader *grainpool.Reader, draw func(payload []byte)) (grainpool.Grain, bool) {
	info := reader.Info()
	tries := 0
	head := reader.Head()
	for index := head; index > 0 && head-index < uint64(info.Grains) && tries < mostTries; index-- {
		grain, err := reader.Read(index, 0)
		if err != nil {
			continue
		}
		if info.Video.Interlaced && index%2 == 1 && tries == 0 {
			if first, err := reader.Read(index-1, 0); err == nil {
				grain = first
			}
		}
		draw(grain.Payload)
		if reader.Check(grain) == nil {
			return grain, true
		}
		tries++
	}
	return grainpool.Grain{}, false
}

// airTime is the time of a grain's index, but no later than the last whole grain, which a concealed one repeats.
func airTime(tai int64, whole time.Time) time.Time {
	age := max(0, time.Duration(grainpool.Now()-tai), time.Since(whole)-statusLag)
	return time.Now().Add(-age)
}

// keep makes the canvas the flow's picture. One that has not changed is not encoded or sent again.
func (c *camera) keep(studio *studio, at time.Time, serial *uint64) error {
	checksum := crc32.ChecksumIEEE(studio.canvas.Pix)
	if c.picture.JPEG != nil && checksum == c.checksum {
		c.picture.Still += max(0, at.Sub(c.picture.Time))
		c.picture.Time = at
		return nil
	}
	studio.encoded.Reset()
	if err := jpeg.Encode(&studio.encoded, &studio.canvas, &jpeg.Options{Quality: jpegQuality}); err != nil {
		return err
	}
	*serial++
	c.checksum = checksum
	c.picture.JPEG = bytes.Clone(studio.encoded.Bytes())
	c.picture.Serial = *serial
	c.picture.Time = at
	c.picture.Still = 0
	return nil
}
