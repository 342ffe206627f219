package monitor

import (
	"image"
	"slices"
	"time"

	"github.com/ingestd/ingestd/grainpool"
)

const (
	// pixelsPerSecond bounds the work: more flows get smaller thumbnails, and then fewer.
	pixelsPerSecond = 40 * 256 * 144
	leastInterval   = 500 * time.Millisecond
)

// Gallery is the thumbnail of each video flow that has had a picture. It does not change.
type Gallery struct {
	// Interval is how often each is made.
	Interval time.Duration
	Pictures []Picture
}

// Picture is a flow's last good picture, or why its ring cannot be shown.
type Picture struct {
	Flow    string
	Problem string
	JPEG    []byte
	// Serial grows with each new JPEG of any flow.
	Serial uint64
	// Time is when the picture was on air. The thumbnail has been the same for Still before that.
	Time  time.Time
	Still time.Duration
	// Transfer is the flow's transfer function, which is not applied.
	Transfer string
}

// photographer takes the video flows in turn.
type photographer struct {
	flows  map[Subject]*camera
	serial *uint64
	// credit is the pixels that may still be made.
	credit int
	studio
}

func thumbnailBox(flows int) image.Point {
	switch {
	case flows <= 2:
		return image.Pt(960, 540)
	case flows <= 4:
		return image.Pt(640, 360)
	case flows <= 9:
		return image.Pt(480, 270)
	case flows <= 20:
		return image.Pt(320, 180)
	}
	return image.Pt(256, 144)
}

func (p *photographer) pass(subjects Subjects, now time.Time) *Gallery {
	p.flows = follow(p.flows, subjects.Video, func(s Subject) *camera {
		return &camera{ring: ring[*grainpool.Reader]{dir: subjects.Domain, id: s.ID, open: (*grainpool.Domain).Open}}
	})
	box := thumbnailBox(len(subjects.Video))
	cost := box.X * box.Y
	p.credit = min(p.credit, 0) + pixelsPerSecond/int(time.Second/passInterval)
	turns := slices.SortedStableFunc(slices.Values(subjects.Video), func(a, b Subject) int {
		return p.flows[a.key()].visited.Compare(p.flows[b.key()].visited)
	})
	for _, subject := range turns {
		flow := p.flows[subject.key()]
		flow.review(subject)
		if p.credit > 0 && now.Sub(flow.visited) > leastInterval-passInterval/2 && !subject.Whole.IsZero() {
			flow.visited = now
			p.credit -= cost
			flow.visit(subject, box, &p.studio, p.serial)
		}
	}
	gallery := &Gallery{Interval: max(leastInterval, time.Duration(len(turns)*cost)*time.Second/pixelsPerSecond)}
	for _, subject := range subjects.Video {
		if picture := p.flows[subject.key()].picture; picture.JPEG != nil || picture.Problem != "" {
			picture.Flow = subject.Name
			gallery.Pictures = append(gallery.Pictures, picture)
		}
	}
	return gallery
}

func (p *photographer) close() {
	for _, flow := range p.flows {
		flow.close()
	}
}
