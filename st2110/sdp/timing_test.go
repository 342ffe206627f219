package sdp

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/textfile"
)

const traceable = "ptp=IEEE1588-2008:traceable"

func TestReferenceClocks(t *testing.T) {
	const identity = "08-00-11-FF-FE-22-89-C6"
	for text, want := range map[string]ReferenceClock{
		traceable:                                {PTP: true, Traceable: true, Domain: -1},
		"PTP=Traceable":                          {PTP: true, Traceable: true, Domain: -1},
		"ptp=IEEE1588-2008:" + identity + ":127": {PTP: true, Grandmaster: identity, Domain: 127},
		"ptp=IEEE1588-2008:" + identity + ":0":   {PTP: true, Grandmaster: identity, Domain: 0},

		"ptp=IEEE1588-2008:08-00-11-ff-fe-22-89-c6":               {PTP: true, Grandmaster: identity, Domain: -1},
		"ptp=IEEE1588-2008:08 00 11 FF FE 22 89 C6:42":            {PTP: true, Grandmaster: identity, Domain: 42},
		"ptp=IEEE1588-2019:08:00:11:FF:FE:22:89:C6:42":            {PTP: true, Grandmaster: identity, Domain: 42},
		"ptp=IEEE1588-2008:080011.fffe.2289c6:domain-nmbr=7":      {PTP: true, Grandmaster: identity, Domain: 7},
		"ptp=IEEE1588-2008:08-00-11-FF-FE-22-89-C6:domain-name=a": {PTP: true, Grandmaster: identity, Domain: -1},

		"ptp=IEEE1588-2008:08-00-11-22-89-C6":          {PTP: true, Domain: -1},
		"ptp=IEEE1588-2008:08-00-11-FF-FE-22-89-C6-01": {PTP: true, Domain: -1},
		"ptp=IEEE1588-2008:08-00-11-FF-FE-22-89-C":     {PTP: true, Domain: -1},
		"localmac=40-a3-6b-a0-2b-d2":                   {Domain: -1},
		"ntp=/traceable/":                              {Domain: -1},
	} {
		stream, err := Parse([]byte(edit(single, traceable, text)), Options{})
		testkit.Must(t, err)
		want.Text = text
		if !slices.Equal(stream.Clocks, []ReferenceClock{want}) {
			t.Errorf("%s: got %+v", text, stream.Clocks)
		}
	}
}

func TestClocksOfTheSessionAndOfBothLegs(t *testing.T) {
	for want, text := range map[string]string{
		traceable:                  dual,
		"local":                    head + "a=ts-refclk:local\n" + media + address + rtpmap + fmtp,
		"local gps " + traceable:   strings.Replace(dual, traceable, "local\na=ts-refclk:gps", 1),
		strings.Repeat("x", 100):   edit(single, traceable, strings.Repeat("x", 5000)),
		textfile.Printable("a\ab"): edit(single, traceable, "a\ab"),
	} {
		stream, err := Parse([]byte(text), Options{})
		testkit.Must(t, err)
		var got []string
		for _, clock := range stream.Clocks {
			got = append(got, clock.Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestShapes(t *testing.T) {
	for _, c := range []struct {
		keys    string
		want    Shape
		warning string
	}{
		{"", Shape{}, ""},
		{"TP=2110TPN", Shape{Type: "2110TPN"}, ""},
		{"tp = 2110tpnl; TROFF=0", Shape{Type: "2110TPNL", HasReadOffset: true}, ""},
		{"TP=2110TPW; TROFF=637.674; CMAX=9; MAXUDP=8960", Shape{"2110TPW", 637674 * time.Nanosecond, true, 9, 8960}, ""},
		{"TP=narrow", Shape{}, `TP "narrow" is not one of`},
		{"TROFF=NaN", Shape{}, `TROFF "NaN" is not`},
		{"TROFF=-1", Shape{}, `TROFF "-1" is not`},
		{"CMAX=0", Shape{}, `CMAX "0" is not`},
		{"MAXUDP=big", Shape{}, `MAXUDP "big" is not`},
	} {
		stream, err := Parse([]byte(edit(single, "PM=2110GPM", c.keys)), Options{})
		testkit.Must(t, err)
		warnings := strings.Join(stream.Warnings, "\n")
		if stream.Shape != c.want || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: got %+v and %q", c.keys, stream.Shape, warnings)
		}
	}
}

func TestLegsOfDifferentShapesAreReceived(t *testing.T) {
	stream, err := Parse([]byte(strings.Replace(dual, "PM=2110GPM", "TP=2110TPW", 1)), Options{})
	testkit.Must(t, err)
	if stream.Shape.Type != "2110TPW" || len(stream.Legs) != 2 || len(stream.Warnings) != 1 {
		t.Errorf("got %+v", stream)
	}
}
