package metrics

import (
	"fmt"
	"strconv"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func isAudio(f *status.Flow) bool { return f.Media == sdp.Audio.String() }

// media emits what depends on a flow's media. Audio has no series for grains, so that no rule on them can fire for it.
func (s scope) media(f *status.Flow) {
	s.with("media", f.Media).with("group", f.Group).gauge("flow_media_info", "What a flow carries, and its group.", 1)
	if !isAudio(f) {
		s.grains(f.Grains)
	}
	if f.Samples != nil {
		s.gauge("flow_ring_samples", "The length of each channel's ring.", float64(f.Ring.Samples))
		s.samples(f.Samples)
	}
	if f.ANC != nil {
		s.anc(f.ANC)
	}
}

func (s scope) grains(g status.Grains) {
	s.counters("flow_grains_total", "Indexes, by what they got.", "result",
		map[string]uint64{"complete": g.Complete, "damaged": g.Damaged, "missed": g.Missed})
	s.counter("flow_concealed_grains_total", "Grains published as valid with pixels of an earlier picture or, for data, empty.", g.Concealed)
	s.counter("flow_withdrawn_grains_total", "Grains published as valid, and flagged afterwards.", g.Withdrawn)
}

func (s scope) samples(samples *status.Samples) {
	s.counters("flow_samples_total", "Indexes of an audio flow, by what they got.", "result",
		map[string]uint64{"received": samples.Received, "silenced": samples.Silenced})
	s.counter("flow_slipped_samples_total", "Samples added or dropped to follow the host's clock.", samples.Slipped)
	if samples.ChannelOrder != "" {
		s.with("order", samples.ChannelOrder).gauge("flow_channel_order_info", "The channel order that the SDP states.", 1)
	}
	for _, channel := range samples.NotPCM {
		s.with("channel", strconv.Itoa(channel)).gauge("flow_not_pcm", "Present while a channel carries data.", 1)
	}
}

func (s scope) anc(anc *status.ANC) {
	for _, kind := range anc.Kinds {
		one := s.with("did", fmt.Sprintf("0x%02X", kind.DID)).with("sdid", fmt.Sprintf("0x%02X", kind.SDID)).with("kind", kind.Name)
		one.counter("flow_anc_packets_total", "ANC packets, by DID and SDID.", kind.Packets)
	}
	s.counter("flow_anc_other_packets_total", "ANC packets of kinds that came after the list of kinds was full.", anc.Others)
	s.counter("flow_anc_bad_checksums_total", "ANC packets that were passed on with a bad checksum.", anc.BadChecksums)
	s.counter("flow_overflowed_grains_total", "Pictures with more data than a grain holds.", anc.Overflowed)
}
