package nmos

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/daemon/nmos/resource"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// offer is a sender's SDP, and its properties in the words of BCP-004-01.
type offer struct {
	sdp        string
	properties map[string]any
}

func perSecond(count float64) map[string]any {
	return map[string]any{"numerator": count, "denominator": 1.0}
}

// with returns an offer that differs in one property.
func (o offer) with(name string, value any, old, replacement string) offer {
	properties := maps.Clone(o.properties)
	properties[name] = value
	return offer{strings.Replace(o.sdp, old, replacement, 1), properties}
}

// fits decides as a controller does.
func (o offer) fits(constraints map[string]any) bool {
	for name, item := range constraints {
		constraint := item.(map[string]any)
		value := o.properties[strings.TrimPrefix(name, "urn:x-nmos:cap:format:")]
		if listed, ok := constraint["enum"].([]any); ok {
			if !slices.ContainsFunc(listed, func(one any) bool { return fmt.Sprint(one) == fmt.Sprint(value) }) {
				return false
			}
		} else if number := float64(value.(int)); number < constraint["minimum"].(float64) || number > constraint["maximum"].(float64) {
			return false
		}
	}
	return true
}

func videoOffers() []offer {
	usual := offer{videoSDP(96, 1), map[string]any{
		"media_type": "video/raw", "frame_width": 96, "frame_height": 8, "grain_rate": perSecond(25), "interlace_mode": "progressive",
		"color_sampling": "YCbCr-4:2:2", "component_depth": 10, "colorspace": "BT709", "transfer_characteristic": "SDR",
	}}
	return []offer{
		usual,
		usual.with("media_type", "video/jxsv", "raw/", "jxsv/"),
		usual.with("frame_width", 7680, "width=96", "width=7680"),
		usual.with("frame_width", 7682, "width=96", "width=7682"),
		usual.with("frame_height", 4320, "height=8", "height=4320"),
		usual.with("frame_height", 4322, "height=8", "height=4322"),
		usual.with("grain_rate", perSecond(50), "rate=25", "rate=50"),
		usual.with("interlace_mode", "interlaced_tff", "depth", "interlace; depth"),
		usual.with("interlace_mode", "interlaced_psf", "depth", "interlace; segmented; depth"),
		usual.with("color_sampling", "RGB", "YCbCr-4:2:2", "RGB"),
		usual.with("color_sampling", "ICtCp-4:2:2", "YCbCr", "ICtCp"),
		usual.with("component_depth", 8, "depth=10", "depth=8"),
		usual.with("component_depth", 12, "depth=10", "depth=12"),
		usual.with("colorspace", "BT2020", "BT709", "BT2020"),
		usual.with("transfer_characteristic", "HLG", "depth", "TCS=HLG; depth"),
	}
}

func audioOffers() []offer {
	usual := offer{audioSDP, map[string]any{"media_type": "audio/L24", "sample_rate": perSecond(48000), "channel_count": 2}}
	return []offer{
		usual,
		usual.with("media_type", "audio/L16", "L24", "L16"),
		usual.with("media_type", "audio/AM824", "L24", "AM824"),
		usual.with("media_type", "audio/L20", "L24", "L20"),
		usual.with("sample_rate", perSecond(32000), "48000", "32000"),
		usual.with("sample_rate", perSecond(44100), "48000", "44100"),
		usual.with("sample_rate", perSecond(96000), "48000", "96000"),
		usual.with("channel_count", 80, "48000/2", "48000/80"),
		usual.with("channel_count", 81, "48000/2", "48000/81"),
	}
}

func TestCapabilitiesAreJustWhatAReceiverTakes(t *testing.T) {
	r := newRig(t, plainNode)
	testkit.Write(t, r.dir, "own.sdp", videoSDP(96, 9))
	for i, options := range []string{
		"payload: v210", "payload: raw", "format: 96x8p25", "format: 96x8psf25", "format: 96x8i50", "format: 96x8p25, payload: raw",
		"format: 96x8p25, transfer: HLG", "sdp: own.sdp, id: " + someSender, "media: audio", "media: audio, format: 48000/2",
	} {
		name := fmt.Sprint("flow", i)
		r.reload("[{name: " + name + ", ports: [red], " + options + "}]")
		offers := videoOffers()
		if strings.Contains(options, "audio") {
			offers = audioOffers()
		}
		constraints := r.resource(resource.Receiver, name).at("caps constraint_sets 0").(map[string]any)
		for _, o := range offers {
			// A scheduled activation is checked in full, and makes no ring.
			reply := r.patch(receiver(name), on, file(o.sdp), after("3600:0"))
			if fits := o.fits(constraints); fits != (reply.code == http.StatusAccepted) {
				t.Errorf("with %q, the capabilities say %t and the receiver %d to %v", options, fits, reply.code, o.properties)
			}
			r.patch(receiver(name), cancel).is(200)
		}
	}
}
