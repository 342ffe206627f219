package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// roleEscapes keep a name from ending the role early, and still keep any two names apart.
var roleEscapes = strings.NewReplacer("%", "%25", ":", "%3A")

// GroupName is the group option, or else the flow's name.
func (f Flow) GroupName() string { return cmp.Or(f.Group, f.Name) }

// Role is the flow's part in its group: "Video" if the group has the flow's name, and else like "Audio cam1-left".
// It depends on no other flow, so it is the same whichever flows come and go.
func (f Flow) Role() string {
	role := [...]string{sdp.Video: "Video", sdp.Audio: "Audio", sdp.Data: "Data"}[f.Carries()]
	if f.GroupName() == f.Name {
		return role
	}
	return role + " " + roleEscapes.Replace(f.Name)
}

// GroupHint is the group and the role as NMOS writes them: "cam1:Video".
func (f Flow) GroupHint() string {
	return strings.ReplaceAll(f.GroupName(), ":", "_") + ":" + f.Role()
}

// AmongFlows returns a data flow with the rate and scan of its group's video, if that is among flows.
// It fails if nothing gives the flow a rate. Load has done this for a config's flows. Other media are returned as they are.
func (f Flow) AmongFlows(flows []Flow) (Flow, error) {
	if f.Carries() != sdp.Data || f.HasFormat() {
		return f, nil
	}
	videos := f.groupVideos(flows)
	for _, video := range videos {
		if timing(video.Stream.Format) != timing(videos[0].Stream.Format) {
			return f, fmt.Errorf("the videos of its group, %q and %q, differ in rate or scan: give it a format, like 1080i50", videos[0].Name, video.Name)
		}
	}
	if len(videos) > 0 {
		f.follow(timing(videos[0].Stream.Format))
	}
	if f.Stream == nil {
		return f, nil
	}
	return f, f.checkTimed()
}

func (f *Flow) follow(video st2110.Format) {
	if f.Stream != nil {
		stream := *f.Stream // other copies of the flow keep theirs
		if stream.Format == f.groupTiming {
			stream.Format = video // that was the last video's rate, and not the SDP's
		}
		retime(&stream, video)
		f.Stream = &stream
	}
	f.groupTiming = video
}

// groupVideos returns the video that has the group's name or, without one, all videos of the group.
func (f Flow) groupVideos(flows []Flow) (videos []Flow) {
	for _, other := range flows {
		if other.Stream == nil || other.Stream.Media != sdp.Video || other.GroupName() != f.GroupName() {
			continue
		}
		if other.Name == f.GroupName() {
			return []Flow{other}
		}
		videos = append(videos, other)
	}
	return videos
}

// timing is the part of a format that ancillary data shares with its video.
func timing(format st2110.Format) st2110.Format {
	return st2110.Format{Rate: format.Rate, Scan: format.Scan}
}

// retime gives data a rate and scan. It warns if the SDP gives neither the frames' rate nor the fields'.
func retime(stream *sdp.Stream, format st2110.Format) {
	stated := stream.Format.Rate
	isFieldRate := format.Scan != st2110.Progressive && stated.Num*format.Rate.Den == 2*format.Rate.Num*stated.Den
	if stated != (st2110.Rate{}) && stated != format.Rate && !isFieldRate {
		stream.Warnings = append(slices.Clone(stream.Warnings), fmt.Sprintf(
			"the data's rate would be %s, but the flow's format or its group's video gives %s, which is used", stated, format.Rate))
	}
	stream.Format = format
}

func (f Flow) checkTimed() error {
	if f.Carries() == sdp.Data && f.Stream.Format.Rate == (st2110.Rate{}) {
		return errors.New("nothing gives the data's frame rate: put the flow in the group of its video, " +
			"or give it a format or a rate (format: 1080i50 in a config, --format 1080i50 on the command line)")
	}
	return nil
}
