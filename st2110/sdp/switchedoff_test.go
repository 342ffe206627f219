package sdp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func expectOneLeg(t *testing.T, text string, missing int) {
	t.Helper()
	gives(hd+[]string{legB, legA}[missing-1], "unprotected").check(t, text, Options{})
	stream, err := Parse([]byte(text), Options{})
	testkit.Must(t, err)
	if stream.MissingLeg != missing || len(stream.Warnings) != 1 || len(stream.Skipped) != 0 {
		t.Errorf("leg %d is missing, with %q; want leg %d and one warning", stream.MissingLeg, notes(stream), missing)
	}
}

func TestEitherLegMayBeSwitchedOff(t *testing.T) {
	// In each form, # is the last digit of the leg's addresses.
	for name, edits := range map[string][]string{
		"all zero":         {"233.252.0.#", "0.0.0.0", "192.0.2.#", "0.0.0.0"},
		"zero group":       {"233.252.0.#", "0.0.0.0"},
		"zero c= alone":    {"233.252.0.#/64", "0.0.0.0"},
		"zero source":      {"192.0.2.#", "0.0.0.0"},
		"zero filter":      {"233.252.0.# 192.0.2.#", "0.0.0.0 0.0.0.0"},
		"zero IPv6":        {"IP4 233.252.0.#/64", "IP6 ::"},
		"zero format too":  {"233.252.0.#", "0.0.0.0", "1920", "0"},
		"port 0":           {"video 500", "video 0 RTP/AVP 96\ni="},
		"port 0, bare":     {"video 500", "video 0 RTP/AVP 96\ni=", rtpmap, "", fmtp, ""},
		"inactive":         {clock, clock + "a=inactive\n"},
		"inactive, stale":  {clock, "a=Inactive\n", "1920", "1280"},
		"inactive, no map": {rtpmap, "a=inactive\n"},
	} {
		for off := range 2 {
			t.Run(fmt.Sprint(name, off+1), func(t *testing.T) {
				legs := []string{video, twin}
				for i := 0; i < len(edits); i += 2 {
					legs[off] = edit(legs[off], strings.ReplaceAll(edits[i], "#", fmt.Sprint(off+1)), edits[i+1])
				}
				expectOneLeg(t, head+group+legs[0]+"a=mid:red\n"+legs[1]+"a=mid:blue\n", off+1)
			})
		}
	}
}

func TestOtherFormsOfOneLeg(t *testing.T) {
	const ssrcGroup, nowhere = "a=ssrc-group:DUP 1 2\n", "c=IN IP4 0.0.0.0\n"
	for name, c := range map[string]struct {
		text    string
		missing int
	}{
		"no first section":        {head + group + twin + "a=mid:blue\n", 1},
		"no second section":       {head + group + video + "a=mid:red\n", 2},
		"first zeroed, no group":  {head + edit(video, "233.252.0.1", "0.0.0.0") + twin, 1},
		"session inactive":        {edit(dual, group, group+"a=inactive\n") + "a=sendonly\n", 1},
		"first of two sources":    {head + edit(twin, "192.0.2.2", "0.0.0.0 192.0.2.2") + ssrcGroup, 1},
		"second of two sources":   {head + edit(video, "192.0.2.1", "192.0.2.1 0.0.0.0") + ssrcGroup, 2},
		"first of two addresses":  {head + edit(twin, "c=", nowhere+"c=") + ssrcGroup, 1},
		"second of two addresses": {single + nowhere + ssrcGroup, 2},
	} {
		t.Run(name, func(t *testing.T) { expectOneLeg(t, c.text, c.missing) })
	}
}
