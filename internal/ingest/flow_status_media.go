package ingest

import (
	"fmt"

	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/internal/engine/audio"
	"github.com/ingestd/ingestd/internal/engine/video"
	"github.com/ingestd/ingestd/internal/status"
)

func (f *flow) describeVideo(report *status.Flow, s *video.Stats) {
	report.Payload = f.plan.Payload
	report.Grains = status.Grains{Complete: s.Complete, Damaged: s.Damaged, Missed: s.Missed, Concealed: s.Concealed, Withdrawn: s.Withdrawn}
	report.Ring.History -= s.ClaimedAhead
	report.Packets.InPlace = s.InPlace
	report.Clock.DroppedPictures = s.Surplus
	report.PathReason = f.whyDirect
	switch {
	case s.Unpredictable:
		report.PathReason = "the sender's packing cannot be predicted: it must cut every picture alike, and send it in order"
	case s.CutElsewhere:
		report.PathReason = fmt.Sprintf("the NIC splits off payloads of %d bytes behind one row header, and the sender packs otherwise; turn zero_copy off", splitPayload)
	case f.places():
		report.Path = "dma"
	}
}

func (f *flow) describeAudio(report *status.Flow, s *audio.Stats) {
	sound := f.plan.Spec.Audio
	report.Payload = "float32"
	report.Ring.Samples = sound.Length
	report.Samples = &status.Samples{
		Received: s.Received, Silenced: s.Silenced, Slipped: s.Slipped,
		ChannelOrder: sound.ChannelOrder, NotPCM: s.ChannelsNotPCM(sound.Channels),
	}
}

func describeData(report *status.Flow, s *ancillary.Stats) {
	report.Payload = "smpte291"
	report.Grains = status.Grains{Complete: s.Complete, Damaged: s.Damaged, Missed: s.Missed, Concealed: s.Concealed, Withdrawn: s.Withdrawn}
	report.Clock.DroppedPictures = s.Surplus
	report.ANC = &status.ANC{Kinds: []status.ANCKind{}, Others: s.OtherTypes, BadChecksums: s.BadChecksums, Overflowed: s.Overflowed.Count}
	for _, t := range s.Types {
		if t.Packets > 0 {
			report.ANC.Kinds = append(report.ANC.Kinds, status.ANCKind{DID: t.DID, SDID: t.SDID, Name: ancillary.TypeName(t.DID, t.SDID), Packets: t.Packets})
		}
	}
}
