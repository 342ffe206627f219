package sdp

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

const (
	sound     = audio + clock
	soundTwin = "m=audio 5010 RTP/AVP 97\nc=IN IP4 233.252.0.10/64\na=rtpmap:97 L24/48000/2\n" + clock
	soundPair = group + sound + "a=mid:red\n" + soundTwin + "a=mid:blue\n"
	surround  = "m=audio 5012 RTP/AVP 98\nc=IN IP4 233.252.0.11/64\na=rtpmap:98 L16/96000/6\n" + clock
	captions  = "m=video 5014 RTP/AVP 100\nc=IN IP4 233.252.0.12/64\na=rtpmap:100 smpte291/90000\n" + clock
	dataFmtp  = "a=fmtp:100 DID_SDID={0x61,0x01}; DID_SDID={0x41,0x05}; exactframerate=30000/1001\n"

	stereo      = "audio L24/48000/2"
	soundA      = " | 233.252.0.9:5008 [] 97"
	soundB      = " | 233.252.0.10:5010 [] 97"
	sixChannels = "audio L16/96000/6 | 233.252.0.11:5012 [] 98"
	captionsLeg = " | 233.252.0.12:5014 [] 100"
)

var (
	anything = Choice{AnyMedia: true}
	theAudio = Choice{Media: Audio}
	theData  = Choice{Media: Data}
)

func audioNumber(n int) Choice { return Choice{Media: Audio, Section: n} }

func ordered(text string) string { return head + sound + "a=fmtp:97 " + text + "\n" }

var choices = map[string]struct {
	text   string
	choice Choice
	outcome
}{
	"video by default":     {head + sound + captions + video, anything, gives(hd+legA, "L24 audio", "ancillary")},
	"video, chosen":        {head + sound + video, Choice{Media: Video}, gives(hd + legA)},
	"audio by default":     {head + sound + captions, anything, gives(stereo+soundA, "ancillary")},
	"data by default":      {head + captions + dataFmtp + sound, anything, gives("data 30000/1001 0"+captionsLeg, "L24")},
	"past JPEG XS":         {head + edit(video, "raw/", "jxsv/") + sound, anything, gives(stereo+soundA, "JPEG XS")},
	"video off, not audio": {head + edit(video, "video 5004", "video 0") + sound, anything, refused("switched off")},
	"nothing to receive":   {edit(single, "raw/", "jxsv/"), anything, refused("JPEG XS", "L24", "smpte291")},
	"no audio":             {single, theAudio, refused(`"raw"`, "media audio")},

	"lower case":        {strings.ToLower(head + sound), theAudio, gives(stereo + soundA)},
	"UTF-16":            {inUTF16("\ufeff" + edit(head+sound, "\n", "\r\n")), theAudio, gives(stereo + soundA)},
	"wide spacing":      {edit(head+sound, "L24/48000/2", "L24 / 48000 / 2"), theAudio, gives(stereo + soundA)},
	"AM824":             {edit(head+sound, "L24/48000/2", "am824/44100/80"), theAudio, gives("audio AM824/44100/80" + soundA)},
	"no count":          {edit(head+sound, "48000/2", "48000"), theAudio, gives("audio L24/48000/1" + soundA)},
	"static type":       {edit(head+sound, "a=rtpmap:97 L24/48000/2\n", "", "97", "10"), anything, gives("audio L16/44100/2 | 233.252.0.9:5008 [] 10")},
	"clock offset":      {edit(head+sound, "direct=0", "direct=2216659908 rate=48000"), theAudio, gives(stereo + soundA + " +2216659908")},
	"source filter":     {head + sound + edit(filter, "0.1 ", "0.9 "), theAudio, gives(stereo + " | 233.252.0.9:5008 [192.0.2.1] 97")},
	"encrypted":         {head + sound + "a=privacy:protocol=RTP\n", theAudio, gives(stereo+soundA, "the sound will be noise")},
	"81 channels":       {edit(head+sound, "48000/2", "48000/81"), theAudio, refused("line 7", "81 channels")},
	"32 kHz":            {edit(head+sound, "48000", "32000"), theAudio, refused("line 7", "32000")},
	"no sample rate":    {edit(head+sound, "/48000/2", ""), theAudio, refused("line 7", "like L24/48000/8")},
	"type not offered":  {edit(head+sound, "AVP 97", "AVP 96"), anything, refused("line 7 is not on its m= line")},
	"order":             {ordered("channel-order=SMPTE2110.(M,M)"), theAudio, gives(stereo + " SMPTE2110.(M,M)" + soundA)},
	"order, loosely":    {ordered(`TSMODE=SAMP; Channel-Order = "SMPTE2110.( LtRt, U01 )" TSDELAY=0`), theAudio, gives(stereo + " SMPTE2110.(LtRt,U01)" + soundA)},
	"order with escape": {ordered("channel-order=\x1b[2J"), theAudio, gives(stereo+soundA, `\x1b[2J`, "left out")},

	"pair":             {head + soundPair, theAudio, gives(stereo + soundA + soundB)},
	"pair by video's":  {edit(dual, "red", "v1", "blue", "v2") + soundPair, theAudio, gives(stereo + soundA + soundB)},
	"first leg off":    {edit(head+soundPair, "audio 5008", "audio 0"), theAudio, gives(stereo+soundB, "first leg", "unprotected")},
	"and group gone":   {edit(head+soundPair, "audio 5008", "audio 0", group, ""), theAudio, gives(stereo+soundB, "first leg")},
	"legs that differ": {edit(head+soundPair, soundTwin, edit(soundTwin, "L24", "L16")), theAudio, refused("L16/48000/2", "L24/48000/2")},

	"first of two":       {head + sound + surround, theAudio, gives(stereo+soundA, "line 10", "section")},
	"second":             {single + sound + surround, audioNumber(2), gives(sixChannels)},
	"a pair counts once": {head + soundPair + surround, audioNumber(2), gives(sixChannels)},
	"the pair is first":  {head + soundPair + surround, audioNumber(1), gives(stereo + soundA + soundB)},
	"off keeps its place": {edit(head+sound+surround, "audio 5008", "audio 0", "a=rtpmap:97 L24/48000/2\n", ""),
		audioNumber(2), gives(sixChannels)},
	"off, chosen":        {edit(head+sound+surround, "audio 5008", "audio 0"), audioNumber(1), refused("section 1", "port 0")},
	"off, by default":    {edit(single+sound+surround, "audio 5008", "audio 0"), theAudio, refused("section 1", "port 0")},
	"past the last":      {head + soundPair, audioNumber(2), refused("no section 2", "it has 1")},
	"or the only one":    {head + surround, Choice{Media: Audio, Section: 3, OrOnly: true}, gives(sixChannels)},
	"or only, of two":    {head + sound + surround, Choice{Media: Audio, Section: 3, OrOnly: true}, refused("no section 3")},
	"second video":       {single + twin, Choice{AnyMedia: true, Section: 2}, gives(hd + legB)},
	"another codec":      {edit(head+sound+surround, "L24", "opus"), audioNumber(1), refused("opus")},
	"past another codec": {edit(single+sound+surround, "L24", "opus"), theAudio, gives(sixChannels, "opus")},

	"data with no rate":     {head + captions, theData, gives("data 0/0 0" + captionsLeg)},
	"data takes its video":  {edit(single, "=50;", "=25; interlace;") + captions + dataFmtp, theData, gives("data 25/1 1" + captionsLeg)},
	"data by a bad video":   {edit(single, fmtp, "") + captions + dataFmtp, theData, gives("data 30000/1001 0"+captionsLeg, "video at line 5")},
	"data with a bad rate":  {head + captions + edit(dataFmtp, "30000/1001", "fast"), theData, refused("line 10", "fast")},
	"data on another clock": {edit(head+captions, "90000", "48000"), theData, refused("not 90000")},
}

func TestChoices(t *testing.T) {
	for name, c := range choices {
		t.Run(name, func(t *testing.T) {
			stream, err := Select([]byte(c.text), c.choice, Options{})
			c.compare(t, stream, err)
		})
	}
}

func TestSelectGivesTheVideoThatParseGives(t *testing.T) {
	for name, form := range forms {
		want, err := Parse([]byte(form.text), Options{})
		got, _ := Select([]byte(form.text), anything, Options{})
		if err == nil && !reflect.DeepEqual(got, want) || err != nil && got != nil && got.Media == Video {
			t.Errorf("%s: got %+v, want %+v (%v)", name, got, want, err)
		}
	}
}

func TestTheRateOptionFillsTheGapOfData(t *testing.T) {
	options := Options{Rate: st2110.Rate{Num: 25, Den: 1}}
	for text, want := range map[string]outcome{
		head + captions:            gives("data 25/1 0" + captionsLeg),
		head + captions + dataFmtp: gives("data 30000/1001 0"+captionsLeg, "rate option (25/1) is not used"),
	} {
		stream, err := Select([]byte(text), theData, options)
		want.compare(t, stream, err)
	}
}

func TestSamplesOfAudioAndData(t *testing.T) {
	for _, c := range []struct {
		name   string
		choice Choice
		outcome
	}{
		{"08-1080p25-with-audio-no-origin", theAudio, gives("audio L24/48000/6 | 230.156.10.26:7010 [1.1.63.9] 97")},
		{"09-1080i5994-after-audio-and-anc", theAudio, gives("audio L24/48000/8 | 225.0.1.16:20000 [172.30.64.176] 97")},
		{"09-1080i5994-after-audio-and-anc", theData, gives("data 30000/1001 1 | 225.17.0.16:20000 [172.30.64.176] 100")},
		{"15-audio-l24", anything, gives("audio L24/48000/2 | 239.1.1.1:20000 [10.1.1.236] 97")},
		{"16-audio-l24-16ch", anything, gives("audio L24/48000/16 SVIP.(ST) | 239.30.112.2:50030 [192.168.8.38] 97")},
		{"17-audio-am824-pt-mismatch", anything, refused("line 8")},
		{"18-anc-smpte291", anything, gives("data 0/0 0 | 239.1.1.1:20000 [10.1.1.236] 100")},
	} {
		data, err := os.ReadFile(testkit.Sample(t, "sdp/"+c.name+".sdp"))
		testkit.Must(t, err)
		stream, err := Select(data, c.choice, Options{})
		c.compare(t, stream, err)
	}
}

func FuzzSelect(f *testing.F) {
	for _, c := range choices {
		f.Add([]byte(c.text), int8(c.choice.Media), int8(c.choice.Section), c.choice.AnyMedia, c.choice.OrOnly)
	}
	f.Fuzz(func(t *testing.T, data []byte, media, section int8, anyMedia, orOnly bool) {
		stream, err := Select(data, Choice{Media(media), anyMedia, int(section), orOnly}, Options{})
		if err != nil {
			if message := err.Error(); textfile.Printable(message) != message {
				t.Fatalf("the refusal %q would act on a terminal", message)
			}
			return
		}
		if !anyMedia && stream.Media != Media(media) || (stream.Media == Audio) != (stream.Audio.Check() == nil) {
			t.Fatalf("accepted %s as %s", summary(stream), Media(media))
		}
		if text := fmt.Sprint(stream.ChannelOrder, stream.Skipped); textfile.Printable(text) != text || len(stream.ChannelOrder) > maxChannelOrder {
			t.Fatalf("passed on %q", text)
		}
		checkAccepted(t, stream)
	})
}
