package engine_test

import (
	"testing"

	"github.com/ingestd/ingestd/st2110/sdp"
)

func TestSoundAndDataLeaveVideoOnTheShortPath(t *testing.T) {
	// unforeseenVideo counts the video packets that take the general path.
	unforeseenVideo := func(withOthers bool) (unforeseen, all uint64) {
		var others uint64
		camera := source{legs: 1, loses: func(media sdp.Media, _ int, _ int64) bool {
			switch {
			case media == sdp.Video:
				all++
			case withOthers:
				others++
			default:
				return true
			}
			return false
		}}
		s := onAir(t, "96x200p50", false, 400*ms, camera)
		s.runUntil(startTime + 500*ms)
		return s.inputs[0].Stats().Unforeseen - others, all
	}
	alone, all := unforeseenVideo(false)
	if beside, _ := unforeseenVideo(true); beside != alone || alone > all/5 {
		t.Errorf("of %d video packets, %d take the general path alone, and %d beside sound and data", all, alone, beside)
	}
}
