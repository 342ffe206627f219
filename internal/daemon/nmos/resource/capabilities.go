package resource

import (
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// The limits of package st2110.
const (
	maxWidth    = 7680
	maxHeight   = 4320
	maxChannels = 80
)

// capabilities says which senders a receiver takes (BCP-004-01). Controllers hide the others.
func capabilities(r switchboard.Receiver) object {
	var mediaTypes []string
	var constraints object
	switch r.Media {
	case sdp.Video:
		mediaTypes = []string{"video/raw"}
		constraints = videoConstraints(r)
	case sdp.Audio:
		mediaTypes = []string{"audio/L24", "audio/L16", "audio/AM824"}
		constraints = audioConstraints(r.Fixed)
	case sdp.Data:
		mediaTypes = []string{"video/smpte291"}
		constraints = dataConstraints(r.Fixed)
	}
	constraints["media_type"] = object{"enum": mediaTypes}
	set := object{}
	for name, constraint := range constraints {
		set["urn:x-nmos:cap:format:"+name] = constraint
	}
	return object{"media_types": mediaTypes, "constraint_sets": []object{set}}
}

func videoConstraints(r switchboard.Receiver) object {
	constraints := object{
		"frame_width":  between(2, maxWidth),
		"frame_height": between(1, maxHeight),
	}
	if !r.Raw {
		constraints["color_sampling"] = oneOf("YCbCr-4:2:2")
		constraints["component_depth"] = oneOf(8, 10)
	}
	if r.Fixed == nil {
		return constraints
	}
	format := r.Fixed.Format
	constraints["frame_width"] = oneOf(format.Width)
	constraints["frame_height"] = oneOf(format.Height)
	constraints["grain_rate"] = oneOf(rational(format.Rate))
	constraints["interlace_mode"] = interlaceModes(format.Scan)
	constraints["colorspace"] = oneOf(format.Colorimetry)
	constraints["transfer_characteristic"] = oneOf(format.Transfer)
	constraints["color_sampling"] = oneOf(format.Sampling)
	if r.Raw || !r.HasFormat { // only a v210 ring that format has made takes both depths
		constraints["component_depth"] = oneOf(format.Depth)
	}
	return constraints
}

func interlaceModes(scan st2110.Scan) object {
	if scan == st2110.Interlaced {
		return oneOf("interlaced_tff", "interlaced_bff") // an SDP does not say which field is first
	}
	return oneOf("progressive", "interlaced_psf") // both are stored as one progressive grain
}

func audioConstraints(fixed *sdp.Stream) object {
	if fixed == nil {
		return object{
			"channel_count": between(1, maxChannels),
			"sample_rate":   oneOf(hertz(44100), hertz(48000), hertz(96000)),
		}
	}
	return object{
		"channel_count": oneOf(fixed.Audio.Channels),
		"sample_rate":   oneOf(hertz(fixed.Audio.SampleRate)),
	}
}

func dataConstraints(fixed *sdp.Stream) object {
	if fixed == nil {
		return object{}
	}
	return object{"grain_rate": oneOf(rational(fixed.Format.Rate))}
}

func oneOf(values ...any) object { return object{"enum": values} }

func between(least, most int) object { return object{"minimum": least, "maximum": most} }

func rational(rate st2110.Rate) object { return object{"numerator": rate.Num, "denominator": rate.Den} }

func hertz(rate int) object { return rational(st2110.Rate{Num: int64(rate), Den: 1}) }
