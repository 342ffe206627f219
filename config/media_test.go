package config

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	audio = "m=audio 5004 RTP/AVP 97\nc=IN IP4 233.252.0.3/64\na=rtpmap:97 L24/48000/8\n"
	data  = "m=video 5004 RTP/AVP 100\nc=IN IP4 233.252.0.5/64\na=rtpmap:100 smpte291/90000\n"

	// The first flow added to noFlows is on line 6, and a key added to withNMOS on line 8.
	noFlows  = onePort + "flows:\n"
	withNMOS = onePort + "nmos:\n  listen: 192.0.2.100:3212\n  allow: 192.0.2.0/24\n"
)

var interlaced = strings.Replace(video, "=50", "=25; interlace", 1)

func timingOf(flow Flow) string {
	return fmt.Sprint(flow.Stream.Format.Rate, " ", scanOf(flow.Stream.Format))
}

func mustRefuse(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %s", err, part)
		}
	}
}

var mediaMistakes = map[string]string{
	noFlows + "- {name: a, sdp: audio.sdp, grains: 4}":                                                                           `line 6: grains does not fit audio: remove it from flow "a"`,
	noFlows + "- {name: a, sdp: audio.sdp, on_loss: flag}":                                                                       "on_loss does not fit audio",
	noFlows + "- {name: a, sdp: all.sdp, media: data, range: FULL}":                                                              "range does not fit data",
	noFlows + "- {name: a, format: 720p50, media: data, hugepages: off}":                                                         "hugepages does not fit data",
	noFlows + "- {name: a, format: 48000/2}":                                                                                     `add "media: audio"`,
	noFlows + "- {name: a, sdp: audio.sdp, format: 1080p50}":                                                                     "does not fit the audio",
	noFlows + "- {name: a, format: HD}":                                                                                          `line 6: format: "HD" is not a format like`,
	noFlows + "- {name: a, format: 48000/0, media: audio}":                                                                       "0 channels",
	noFlows + "- {name: a, format: 720p50, transfer: HGL}":                                                                       `"HGL" is not one of SDR`,
	noFlows + "- {name: a, sdp: one.sdp, format: 720p50}":                                                                        "its size is 1920x1080, not 1280x720",
	noFlows + "- {name: a, sdp: one.sdp, transfer: PQ}":                                                                          "its transfer is SDR, not PQ",
	noFlows + "- {name: a, sdp: one.sdp, media: audio}":                                                                          "fits media audio",
	noFlows + "- {name: a, sdp: one.sdp, section: 2}":                                                                            "no section 2",
	noFlows + "- {name: a, sdp: data.sdp}":                                                                                       `line 6: flow "a": nothing gives the data's frame rate`,
	noFlows + "- {name: a, sdp: data.sdp, group: g}\n- {name: b, sdp: one.sdp, group: g}\n- {name: c, format: 720p25, group: g}": `"b" and "c", differ`,
	noFlows + strings.Repeat("- {name: a}\n", 513):                                                                               "line 518: there are 513 flows, and the limit is 512",

	withNMOS + "flows: [{name: a, id: " + someID + "}]":       "needs a format",
	withNMOS + "flows: [{name: a}, {name: a, sdp: one.sdp}]":  "two flows have the name",
	withNMOS + "  registry: [dns, http://192.0.2.5]\n":        "line 8: registry: give one of",
	withNMOS + "  registry: 192.0.2.5:8010\n":                 "or a URL like",
	withNMOS + "  origins: https://panel.example.net/page\n":  "line 8: origins:",
	withNMOS + "  advertise: 192.0.2.1:80\n":                  "with no port",
	withNMOS + "  tls: {cert: a.pem}\n":                       "line 8: tls: it needs cert and key",
	onePort + "nmos: {listen: 192.0.2.100:3212}":              "line 5: nmos: it needs allow",
	onePort + "nmos: {allow: 192.0.2.0/24}":                   "it needs listen",
	onePort + "nmos: {listen: 3212}":                          "not an IP address with a port",
	onePort + "nmos: {listen: 0.0.0.0:80, allow: 192.0.2.1}":  "add advertise",
	onePort + "nmos: {listen: 192.0.2.1:80, allow: everyone}": "not a network",
}

func TestMistakesOfMediaAndNMOS(t *testing.T) {
	dir := folder(t)
	for text, want := range mediaMistakes {
		_, err := Load(testkit.Write(t, dir, "ingestd.yaml", text))
		mustRefuse(t, err, want)
	}
}

func TestDataTakesItsRateAndScanInOrderOfPrecedence(t *testing.T) {
	dir := folder(t)
	testkit.Write(t, dir, "stated.sdp", data+"a=fmtp:100 exactframerate=24\n")
	const fields = "- {name: cam, sdp: fields.sdp}\n"
	for flows, want := range map[string]string{
		"- {name: d, sdp: all.sdp, media: data, group: cam, format: 720p60}\n" + fields:                  "60/1 progressive",
		"- {name: d, sdp: all.sdp, media: data, group: cam}\n" + fields:                                  "25/1 interlaced",
		"- {name: d, sdp: data.sdp, group: g}\n- {name: v, format: 1080i59.94, group: g}\n":              "30000/1001 interlaced",
		"- {name: d, sdp: data.sdp, group: cam}\n- {name: proxy, format: 720p50, group: cam}\n" + fields: "25/1 interlaced",
		"- {name: d, sdp: all.sdp, media: data, rate: 30}\n" + fields:                                    "50/1 progressive",
		"- {name: d, sdp: stated.sdp}\n":                                                                 "24/1 progressive",
		"- {name: d, sdp: data.sdp, rate: 30}\n":                                                         "30/1 progressive",
	} {
		same(t, timingOf(load(t, dir, noFlows+flows).Flows[0]), want)
	}
}

func TestDataFailsWithTheVideoOfItsGroup(t *testing.T) {
	dir := folder(t)
	c, err := LoadPartly(testkit.Write(t, dir, "ingestd.yaml", noFlows+
		"- {name: d, sdp: data.sdp, rate: 25, group: cam}\n- {name: cam, sdp: none.sdp}\n- {name: a, sdp: audio.sdp, group: cam}\n"))
	testkit.Must(t, err)
	same(t, []int{len(c.Flows), len(c.Failed)}, []int{1, 2})
	mustRefuse(t, c.Failed[0].Err, "line 6", `flow "cam" has failed`)
}

// Python's uuid.uuid5 gave these, and they can never change.
func TestIDsOfEveryMediaArePinned(t *testing.T) {
	dir := folder(t)
	testkit.Write(t, dir, "l16.sdp", strings.NewReplacer("L24", "L16", "0.3/", "0.4/").Replace(audio))
	testkit.Write(t, dir, "8bit.sdp", strings.Replace(video, "depth=10", "depth=8", 1))
	const videoID, audioID, dataID = "f9fd3797-4cc3-5770-9f35-90eba74bd744", "5d5b922e-4e7c-516e-b225-6f07462e04dc", "13eba958-3122-52d7-866a-672adf71a088"
	for options, want := range map[string]string{
		"sdp: one.sdp, group: studio":     videoID,
		"format: 1080p50":                 videoID,
		"format: 1080p50, sdp: 8bit.sdp":  videoID,
		"sdp: 8bit.sdp":                   "7ad94fdc-fd50-5666-a6df-634f4a5db576",
		"sdp: audio.sdp":                  audioID,
		"sdp: l16.sdp, group: studio":     audioID,
		"format: 48000/8, media: audio":   audioID,
		"sdp: data.sdp, format: 1080i50":  dataID,
		"media: data, format: 720x576i25": dataID,
	} {
		same(t, load(t, dir, noFlows+"- {name: cam1, "+options+"}").Flows[0].FlowID().String(), want)
	}
}

func TestRolesAreUniqueAndDependOnNoOtherFlow(t *testing.T) {
	var hints []string
	for _, flow := range load(t, folder(t), noFlows+`
- {name: "a:b", sdp: audio.sdp, group: "cam:1"}
- {name: "a%3Ab", sdp: audio.sdp, group: "cam:1"}
- {name: "cam:1", sdp: one.sdp}
- {name: anc, sdp: data.sdp, group: "cam:1"}
- {name: mic, sdp: audio.sdp}`).Flows {
		hints = append(hints, flow.GroupHint())
	}
	same(t, hints, []string{"cam_1:Audio a%3Ab", "cam_1:Audio a%253Ab", "cam_1:Video", "cam_1:Data anc", "mic:Audio"})
}

func TestAnotherSDPFollowsTheFlowsRules(t *testing.T) {
	c := load(t, folder(t), onePort+`  - {name: blue, device: net_null1}
nmos: {listen: 192.0.2.100:3212, allow: 192.0.2.0/24}
x-ports: &both {ports: [red, blue]}
flows:
- {<<: *both, name: fixed, format: 1080p50, colorimetry: BT.2020}
- {<<: *both, name: waits, media: audio, section: 2}
- {<<: *both, name: free, sdp: fields.sdp}
- {<<: *both, name: anc, sdp: data.sdp, group: free}
- {<<: *both, name: named, sdp: audio.sdp, id: `+someID+"}\n")
	fixed, free, anc, named, waits := c.Flows[0], c.Flows[1], c.Flows[2], c.Flows[3], c.Awaiting[0]
	same(t, []any{len(fixed.Stream.Legs), len(fixed.Ports), waits.Position, waits.Carries(), waits.FlowID()}, []any{0, 0, 1, sdp.Audio, uuid.Nil})
	with := func(flow Flow, text string) Flow {
		t.Helper()
		next, err := flow.WithSDP([]byte(text))
		testkit.Must(t, err)
		return next
	}

	wide := strings.Replace(video, "depth=10", "depth=8; colorimetry=BT2020", 1)
	secondLeg := with(fixed, "a=group:DUP a b\n"+wide+"a=mid:b\n")
	same(t, []any{secondLeg.Ports, secondLeg.FlowID(), secondLeg.Stream.Format.Depth}, []any{[]string{"blue"}, fixed.FlowID(), 8})
	_, err := secondLeg.WithSDP([]byte(interlaced))
	mustRefuse(t, err, "its frame rate is 25/1, not 50/1", "its scan is interlaced", "its colorimetry is BT709, not BT2020")
	_, err = fixed.WithSDP([]byte(strings.Replace(wide, "4:2:2", "4:4:4", 1)))
	mustRefuse(t, err, "its sampling is YCbCr-4:4:4, not YCbCr-4:2:2")

	stereo := strings.Replace(audio, "/8", "/2", 1)
	same(t, with(waits.Flow, video+audio+stereo).Stream.Audio.Channels, 2)
	same(t, with(waits.Flow, audio).Stream.Audio.Channels, 8)
	_, err = named.WithSDP([]byte(stereo))
	mustRefuse(t, err, "its count of channels is 2, not 8")
	_, err = free.WithSDP([]byte(audio))
	mustRefuse(t, err, "fits media video")

	same(t, timingOf(with(anc, data)), "25/1 interlaced")
	faster := with(free, video)
	same(t, []any{faster.SDPText, timingOf(free)}, []any{interlaced, "25/1 interlaced"})
	followed, err := anc.AmongFlows([]Flow{faster})
	testkit.Must(t, err)
	same(t, []string{timingOf(followed), timingOf(anc)}, []string{"50/1 progressive", "25/1 interlaced"})
	same(t, followed.Stream.Warnings, anc.Stream.Warnings)
	if warnings := with(anc, data+"a=fmtp:100 exactframerate=24\n").Stream.Warnings; !strings.Contains(fmt.Sprint(warnings), "would be 24/1") {
		t.Errorf("another rate gives only %q", warnings)
	}
}

func TestEveryKeyOfNMOS(t *testing.T) {
	dir := folder(t)
	same(t, load(t, dir, withNMOS).NMOS.Discovery, "auto")
	c := load(t, dir, onePort+`state_dir: state
nmos:
  listen: 0.0.0.0:3212
  allow: [192.0.2.7/24, 198.51.100.1]
  registry: [http://192.0.2.5:8010/, https://registry.example.net]
  advertise: ingest.example.net
  search: studio.example.net
  id: `+someID+`
  label: Gallery 1
  origins: [HTTPS://Panel.example.net/]
  tls: {cert: /c.pem, key: k.pem, ca: /ca.pem}
`)
	same(t, c.StateDir, dir+"/state")
	same(t, c.NMOS, &NMOS{
		Listen: "0.0.0.0:3212", Allow: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.51.100.1/32")},
		Registries: []string{"http://192.0.2.5:8010", "https://registry.example.net"}, Advertise: "ingest.example.net",
		Search: []string{"studio.example.net"}, ID: uuid.MustParse(someID), Label: "Gallery 1",
		Origins: []string{"https://panel.example.net"}, TLS: &TLS{Cert: "/c.pem", Key: dir + "/k.pem", CA: "/ca.pem"},
	})
}
