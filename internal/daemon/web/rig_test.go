package web

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const rigChannels = 8

var rigRate = grainpool.Rate{Num: 60000, Den: 1001}

// rig stands in for a daemon: it keeps real rings moving, and tells a server of them.
type rig struct {
	*Server
	domain *grainpool.Domain
	videos []*grainpool.Writer
	sounds []*grainpool.Writer
	flows  []status.Flow

	lock sync.Mutex
	// edit changes each status before it is published. If it returns false, none is.
	edit func(*status.Document) bool
}

// newRig has so many cameras, each with sound and data.
func newRig(t testing.TB, cameras, width, height int) *rig {
	t.Helper()
	domain, err := grainpool.OpenDomain(testkit.Domain(t))
	testkit.Must(t, err)
	r := &rig{domain: domain}
	for i := range cameras {
		r.addCamera(t, i+1, width, height)
	}
	r.Server, err = Listen("", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, r.Close()) })
	started := time.Now()
	r.Publish(r.status(0))
	every(t, time.Duration(rigRate.Time(1)), r.write)
	every(t, 250*time.Millisecond, func() {
		document := r.status(time.Since(started))
		r.lock.Lock()
		defer r.lock.Unlock()
		if r.edit == nil || r.edit(document) {
			r.Publish(document)
		}
	})
	return r
}

// every runs a step until the test ends.
func every(t testing.TB, interval time.Duration, step func()) {
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(interval); t.Context().Err() == nil; <-ticks {
			step()
		}
	})
	t.Cleanup(running.Wait)
}

// setEdit returns once no status is being made with the edit before.
func (r *rig) setEdit(edit func(*status.Document) bool) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.edit = edit
}

func (r *rig) addCamera(t testing.TB, number, width, height int) {
	group := fmt.Sprint("cam", number)
	add := func(name, media, format string, spec grainpool.Spec) *grainpool.Writer {
		spec.ID = uuid.New()
		spec.Label = name
		r.flows = append(r.flows, status.Flow{Name: name, ID: spec.ID.String(), Group: group, Media: media, Format: format, Ring: status.Ring{Bytes: 1}})
		if media == "data" {
			return nil
		}
		writer, err := r.domain.Create(spec)
		testkit.Must(t, err)
		t.Cleanup(func() { testkit.Must(t, writer.Close()) })
		return writer
	}
	const grains = 6
	video := add(group, "video", "1920x1080p59.94 YCbCr-4:2:2 10-bit", grainpool.Spec{
		Video: grainpool.Video{
			MediaType: grainpool.MediaV210, Width: width, Height: height, FrameRate: rigRate, Sampling: "YCbCr-4:2:2", Depth: 10, Colorspace: "BT709",
		},
		Slices: height, SliceSize: pixels.V210Stride(width), Grains: grains, Layout: grainpool.Files,
	})
	picture := scene(number, width, height)
	for index := range uint64(grains) {
		copy(video.Payload(index), picture)
	}
	sound := add(group+"-audio", "audio", "L24/48000/8", grainpool.Spec{
		Audio: grainpool.Audio{SampleRate: 48000, Channels: rigChannels, Length: r.domain.DefaultSamples(48000)},
	})
	// Channel n of the first camera is at -6n dBFS.
	samples := sound.Samples()
	for i := range samples {
		channel := 1 + (i/(len(samples)/rigChannels)+number-1)%rigChannels
		samples[i] = float32(math.Pow(10, -6*float64(channel)/20) * math.Sin(float64(i)))
	}
	add(group+"-data", "data", "ancillary data p59.94", grainpool.Spec{})
	r.videos = append(r.videos, video)
	r.sounds = append(r.sounds, sound)
}

// scene is v210 with shapes and grain, so that it costs JPEG about what a camera's picture does.
func scene(number, width, height int) (picture []byte) {
	noise := rand.New(rand.NewPCG(1, uint64(number)))
	for y := range height {
		for word := range pixels.V210Stride(width) / 4 {
			across := float64(word) * 1.5 / float64(width)
			down := float64(y) / float64(height)
			luma := uint32(400+250*math.Sin(9*across+float64(number))*math.Cos(7*down*across)) + noise.Uint32N(100)
			blue := uint32(512 + 100*math.Sin(float64(number)+3*down))
			red := uint32(512 + 100*math.Cos(2*float64(number)+across))
			words := [4]uint32{blue | luma<<10 | red<<20, luma | blue<<10 | luma<<20, red | luma<<10 | blue<<20, luma | red<<10 | luma<<20}
			picture = binary.LittleEndian.AppendUint32(picture, words[word%4])
		}
	}
	return picture
}

// write changes only the top of each picture, which is enough to make its thumbnail a new one.
func (r *rig) write() {
	const changedBytes = 4 * 5120
	now := grainpool.Now()
	index := rigRate.Index(now)
	for _, video := range r.videos {
		if index > video.Head() {
			payload := video.Claim(index)
			copy(payload[:min(changedBytes, len(payload)/40)], payload[len(payload)/2+int(index%97)*16:])
			video.Commit(index, math.MaxUint16)
		}
	}
	for _, sound := range r.sounds {
		sound.CommitSamples(grainpool.Rate{Num: 48000, Den: 1}.Index(now))
	}
}

// status says that all has been well for some time.
func (r *rig) status(elapsed time.Duration) *status.Document {
	grains := rigRate.Index(int64(elapsed))
	document := &status.Document{
		Version: "1.2.3", Time: time.Now().UTC(), Domain: r.domain.Dir(), Alarms: []status.Alarm{}, Flows: []status.Flow{},
		Memseg: status.Memseg{Limit: 128, EAL: 4, Flows: len(r.videos), Free: 124 - len(r.videos)},
		Cores:  []status.Core{{CPU: 2, Flows: len(r.flows), Load: 0.42}},
		Ports:  []status.Port{{Name: "red", Device: "0000:3b:00.0", Link: true}, {Name: "blue", Device: "0000:3b:00.1", Link: true}},
	}
	for i, flow := range r.flows {
		flow.State = status.Receiving
		flow.Alarms = []status.Alarm{}
		flow.Clock = status.Clock{Source: "rtp", ArrivalDelayMS: 0.64}
		flow.SkewMS = new(1.25)
		flow.Grains.Complete = grains
		for leg, port := range document.Ports {
			flow.Legs = append(flow.Legs, status.Leg{
				Port: port.Name, Group: fmt.Sprint("233.252.0.", 2*i+leg+1), UDPPort: 5004, Source: fmt.Sprint("192.0.2.", leg+1), Received: grains * 4320,
			})
		}
		switch flow.Media {
		case "audio":
			flow.Samples = &status.Samples{Received: grains * 800}
		case "data":
			flow.ANC = &status.ANC{Kinds: []status.ANCKind{
				{DID: 0x60, SDID: 0x60, Name: "time code", Packets: grains}, {DID: 0x61, SDID: 1, Name: "captions", Packets: grains},
			}}
		}
		document.Flows = append(document.Flows, flow)
	}
	return document
}
