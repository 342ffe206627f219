package sdp

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

const (
	head    = "v=0\no=- 1 1 IN IP4 192.0.2.99\ns=camera\nt=0 0\n"
	address = "c=IN IP4 233.252.0.1/64\n"
	filter  = "a=source-filter: incl IN IP4 233.252.0.1 192.0.2.1\n"
	rtpmap  = "a=rtpmap:96 raw/90000\n"
	fmtp    = "a=fmtp:96 sampling=YCbCr-4:2:2; width=1920; height=1080; exactframerate=50; depth=10; colorimetry=BT709; PM=2110GPM\n"
	clock   = "a=ts-refclk:ptp=IEEE1588-2008:traceable\na=mediaclk:direct=0\n"
	media   = "m=video 5004 RTP/AVP 96\n"
	video   = media + address + filter + rtpmap + fmtp + clock
	twin    = "m=video 5006 RTP/AVP 96\nc=IN IP4 233.252.0.2/64\na=source-filter: incl IN IP4 233.252.0.2 192.0.2.2\n" + rtpmap + fmtp + clock
	audio   = "m=audio 5008 RTP/AVP 97\nc=IN IP4 233.252.0.9/64\na=rtpmap:97 L24/48000/2\n"
	group   = "a=group:DUP red blue\n"
	single  = head + video
	dual    = head + group + video + "a=mid:red\n" + twin + "a=mid:blue\n"

	hd      = "1920x1080p50 YCbCr-4:2:2 10-bit"
	legA    = " | 233.252.0.1:5004 [192.0.2.1] 96"
	legB    = " | 233.252.0.2:5006 [192.0.2.2] 96"
	dupForm = "a=group:DUP primary secondary"
)

// edit replaces pairs of old and new text, each of which must occur.
func edit(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("the fixture has no " + pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func summary(s *Stream) string {
	text := [...]string{
		Video: s.Format.String(),
		Audio: strings.TrimSpace(fmt.Sprint("audio ", s.Audio, " ", s.ChannelOrder)),
		Data:  fmt.Sprint("data ", s.Format.Rate, " ", s.Format.Scan),
	}[s.Media]
	for _, leg := range s.Legs {
		if text += fmt.Sprintf(" | %s %s %d", leg.Destination, leg.Sources, leg.PayloadType); leg.ClockOffset != 0 {
			text += fmt.Sprint(" +", leg.ClockOffset)
		}
	}
	return text
}

func notes(s *Stream) string { return strings.Join(slices.Concat(s.Warnings, s.Skipped), "\n") }

func inUTF16(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

// outcome is a stream and parts of its notes or, with no stream, parts of the refusal.
type outcome struct {
	stream string
	says   []string
}

func gives(stream string, says ...string) outcome { return outcome{stream, says} }
func refused(says ...string) outcome              { return outcome{"", says} }

func (want outcome) check(t *testing.T, text string, options Options) {
	t.Helper()
	stream, err := Parse([]byte(text), options)
	want.compare(t, stream, err)
}

func (want outcome) compare(t *testing.T, stream *Stream, err error) {
	t.Helper()
	got, said := "", fmt.Sprint(err)
	if err == nil {
		got, said = summary(stream), notes(stream)
	}
	if got != want.stream || len(want.says) == 0 && said != "" {
		t.Fatalf("got %q with %q, want %q", got, said, want.stream)
	}
	for _, part := range want.says {
		if !strings.Contains(said, part) {
			t.Errorf("%q does not say %q", said, part)
		}
	}
}

var forms = map[string]struct {
	text string
	outcome
}{
	"plain":               {single, gives(hd + legA)},
	"CRLF":                {edit(single, "\n", "\r\n"), gives(hd + legA)},
	"CR":                  {edit(single, "\n", "\r"), gives(hd + legA)},
	"BOM":                 {"\ufeff" + single, gives(hd + legA)},
	"UTF-16":              {inUTF16("\ufeff" + edit(single, "\n", "\r\n")), gives(hd + legA)},
	"Latin-1":             {edit(single, "camera", "cam\xe9ra"), gives(hd + legA)},
	"upper case":          {strings.ToUpper(single), gives(hd + legA)},
	"lower case":          {strings.ToLower(single), gives(hd + legA)},
	"blank and indented":  {edit(single, "\n", " \n\n\t"), gives(hd + legA)},
	"no final newline":    {strings.TrimSpace(single), gives(hd + legA)},
	"wide spacing":        {edit(single, " ", "  ", ";", " ;", "=", " = "), gives(hd + legA)},
	"tight spacing":       {edit(single, "; ", ";", ": ", ":"), gives(hd + legA)},
	"no-break spaces":     {edit(single, " ", "\u00a0"), gives(hd + legA)},
	"attribute order":     {head + media + clock + fmtp + filter + rtpmap + address, gives(hd + legA)},
	"session-level lines": {head + address + filter + clock + media + rtpmap + fmtp, gives(hd + legA)},
	"own address wins":    {head + "c=IN IP4 233.252.0.77/1\n" + video, gives(hd + legA)},
	"FFmpeg's heading":    {"SDP:\n" + single, gives(hd + legA)},
	"block packing":       {edit(single, "2110GPM", "2110BPM; MAXUDP=8960; TROFF=638; PAR=1:1; SSN=ST2110-20: 2017;"), gives(hd + legA)},
	"second payload type": {edit(single, "AVP 96", "AVP 97 96", rtpmap, "a=rtpmap:97 H264/90000\na=fmtp:97 width=2\n"+rtpmap), gives(hd+legA, "type 97, and only 96")},
	"no filter":           {edit(single, filter, ""), gives(hd + " | 233.252.0.1:5004 [] 96")},
	"wildcard filter":     {edit(single, "IP4 233.252.0.1 ", "IP4 * "), gives(hd + legA)},
	"unicast":             {edit(single, filter, "", "233.252.0.1/64", "192.0.2.10"), gives(hd + " | 192.0.2.10:5004 [] 96")},
	"clock offset":        {edit(single, "direct=0", "direct=963214424 rate=90000"), gives(hd + legA + " +963214424")},
	"sender's clock":      {edit(single, "direct=0", "sender"), gives(hd + legA)},
	"no clock":            {edit(single, clock, ""), gives(hd+legA, "ts-refclk")},
	"audio first":         {head + audio + video, gives(hd+legA, "L24 audio")},

	"two raw formats":     {edit(single, "AVP 96", "AVP 96 97") + edit(rtpmap+fmtp, ":96", ":97", "=50", "=25"), gives(hd+legA, "type 97, and only 96")},
	"unlisted format":     {dual + edit(rtpmap, "96", "98"), gives(hd+legA+legB, "type 98")},
	"privacy":             {single + "a=privacy:protocol=RTP; mode=AES-128-CTR\n", gives(hd+legA, "a=privacy", "encrypted")},
	"privacy in session":  {head + "a=privacy:protocol=RTP_KV\n" + video, gives(hd+legA, "encrypted")},
	"privacy on leg 2":    {dual + "a=privacy:protocol=RTP\n", gives(hd+legA+legB, "encrypted")},
	"privacy is off":      {single + "a=privacy:protocol=NULL; mode=NULL\n", gives(hd + legA)},
	"HDCP on leg 2":       {dual + "a=hkep:9000 IN IP4 192.0.2.1\n", gives(hd+legA+legB, "HDCP")},
	"SRTP keys":           {single + "a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:x\n", gives(hd+legA, "encrypted")},
	"unknown colour":      {edit(single, "BT709", "P3"), gives(hd+legA, "colorimetry P3", "BT2020")},
	"inactive":            {single + "a=inactive\n", gives(hd+legA, "line 12", "not sending")},
	"both inactive":       {edit(dual, clock, clock+"a=inactive\n"), gives(hd+legA+legB, "not sending")},
	"zeroed and inactive": {edit(dual, "233.252.0.1", "0.0.0.0") + "a=inactive\n", gives(hd+legB, "not sending", "unprotected")},
	"both zeroed":         {edit(dual, "233.252.0.1", "0.0.0.0", "video 5006", "video 0"), refused("0.0.0.0 at line 7", "port 0", "enable the sender")},
	"only source is zero": {edit(single, "192.0.2.1\n", "0.0.0.0\n"), refused("source 0.0.0.0")},
	"zero among sources":  {edit(single, "192.0.2.1\n", "192.0.2.1 0.0.0.0\n"), refused("line 7", "0.0.0.0")},
	"third leg is off":    {edit(dual, "red blue", "red blue green") + twin + "a=mid:green\na=inactive\n", gives(hd+legA+legB, "third copy")},
	"legs spelled apart":  {edit(dual, twin, edit(twin, "BT709", "BT.709")), gives(hd + legA + legB)},

	"decimal rate":     {edit(single, "=50", "=59.94"), gives("1920x1080p59.94 YCbCr-4:2:2 10-bit" + legA)},
	"spaced fraction":  {edit(single, "=50", "=100 / 2"), gives(hd + legA)},
	"a=framerate":      {edit(single, "exactframerate=50; ", "") + "a=framerate:50\n", gives(hd + legA)},
	"interlace":        {edit(single, "=50;", "=25; interlace;"), gives("1920x1080i25 YCbCr-4:2:2 10-bit" + legA)},
	"interlace=1":      {edit(single, "=50;", "=25; interlace=1;"), gives("1920x1080i25 YCbCr-4:2:2 10-bit" + legA)},
	"interlace=0":      {edit(single, "=50;", "=50; interlace=0;"), gives(hd + legA)},
	"interlace, no ;":  {edit(single, "=50", "=25", "GPM", "GPM interlace"), gives("1920x1080i25 YCbCr-4:2:2 10-bit" + legA)},
	"interlace, comma": {edit(single, "=50", "=25", "GPM", "GPM,interlace"), gives("1920x1080i25 YCbCr-4:2:2 10-bit" + legA)},
	"PsF":              {edit(single, "=50;", "=25; interlace; segmented;"), gives("1920x1080psf25 YCbCr-4:2:2 10-bit" + legA)},
	"8-bit 2160":       {edit(single, "1920", "3840", "1080", "2160", "depth=10", "depth=8"), gives("3840x2160p50 YCbCr-4:2:2 8-bit" + legA)},
	"float RGB":        {edit(single, "YCbCr-4:2:2", "rgb", "depth=10", "depth=16f"), gives("1920x1080p50 RGB 16-bit float" + legA)},
	"ICtCp":            {edit(single, "YCbCr-4:2:2", "ictcp-4:2:0"), gives("1920x1080p50 ICtCp-4:2:0 10-bit" + legA)},

	"group":             {dual, gives(hd + legA + legB)},
	"group at the end":  {edit(dual, group, "") + group, gives(hd + legA + legB)},
	"group with comma":  {edit(dual, "red blue", "red,blue"), gives(hd + legA + legB)},
	"group round audio": {edit(dual, twin, audio+twin), gives(hd+legA+legB, "L24")},
	"ssrc-group": {edit(single, "192.0.2.1\n", "192.0.2.1 192.0.2.2\na=ssrc-group:DUP 1 2\n"),
		gives(hd + legA + " | 233.252.0.1:5004 [192.0.2.2] 96")},
	"ssrc-group, two addresses": {single + "c=IN IP4 233.252.0.2/64\na=source-filter: incl IN IP4 233.252.0.2 192.0.2.2\na=ssrc-group:DUP 1 2\n",
		gives(hd + legA + " | 233.252.0.2:5004 [192.0.2.2] 96")},

	"two sections, no group": {edit(dual, group, ""), gives(hd+legA, dupForm, "line 13")},
	"group, no mids":         {head + group + video + twin, gives(hd+legA, dupForm)},
	"group, wrong mid":       {edit(dual, "mid:blue", "mid:green"), gives(hd+legA, dupForm)},
	"group of another kind":  {edit(dual, ":DUP", ":FID"), gives(hd+legA, dupForm)},
	"group, one section":     {head + group + video + "a=mid:red\n", gives(hd+legA, dupForm, "unprotected")},
	"group, one bare":        {head + group + video, gives(hd+legA, dupForm)},
	"group with no members":  {head + "a=group:DUP\n" + video, gives(hd+legA, dupForm)},
	"second leg is off":      {edit(dual, "video 5006", "video 0"), gives(hd+legA, "second leg", "port 0 at line 14", "unprotected")},
	"two sources, no group":  {edit(single, "192.0.2.1\n", "192.0.2.1 192.0.2.2\n"), gives(hd+" | 233.252.0.1:5004 [192.0.2.1 192.0.2.2] 96", dupForm)},
	"filter for a twin":      {single + "a=source-filter: incl IN IP4 233.252.0.2 192.0.2.2\n", gives(hd+legA, dupForm)},
	"two mids":               {single + "a=mid:red\na=mid:blue\n", gives(hd+legA, dupForm)},
	"duplication-delay":      {single + "a=duplication-delay:50\n", gives(hd+legA, dupForm)},
	"identical legs":         {edit(dual, twin, video), gives(hd+legA+legA, "same address")},
	"ssrc-group, one source": {single + "a=ssrc-group:DUP 1 2\n", refused("line 12", dupForm)},
	"ssrc-group in session":  {head + "a=ssrc-group:DUP 1 2\n" + video, refused("line 5", dupForm)},
	"two c= lines":           {single + "c=IN IP4 233.252.0.2/64\n", refused("line 12", dupForm)},
	"two addresses in c=":    {edit(single, "/64", "/64,233.252.0.2"), refused("line 6", dupForm)},
	"range of addresses":     {edit(single, "/64", "/64/2"), refused("line 6", dupForm)},
	"range of ports":         {edit(single, "5004", "5004/2"), refused("line 5", dupForm)},
	"two files in one":       {single + head + twin, refused("line 12", dupForm)},
	"three legs":             {edit(dual, "red blue", "red blue green") + twin + "a=mid:green\n", refused("3 copies")},
	"legs that differ":       {edit(dual, twin, edit(twin, "BT709", "BT2020")), refused("line 14", "BT2020", "BT709")},

	"empty":              {" \n", refused("empty")},
	"not an SDP":         {"domain: /dev/shm/mxl\n", refused("line 1", "not an SDP line")},
	"folded":             {edit(single, " height", "\n height"), refused("line 10", "folded")},
	"no media":           {head, refused("no m= line")},
	"audio":              {head + audio, refused("L24 audio")},
	"ancillary":          {edit(single, "raw/", "smpte291/"), refused("ancillary")},
	"JPEG XS":            {edit(single, "raw/", "jxsv/"), refused("JPEG XS")},
	"encrypted":          {edit(single, "RTP/AVP", "RTP/SAVP"), refused("line 5", "RTP/SAVP")},
	"IPv6":               {edit(single, address, "c=IN IP6 ff3e::1234\n"), refused("line 6", "IPv6")},
	"no address":         {edit(single, address, ""), refused("c=IN IP4")},
	"host name":          {edit(single, "233.252.0.1/64", "camera"), refused("line 6", "camera")},
	"port too high":      {edit(single, "5004", "65536"), refused("line 5", "65536")},
	"payload type 128":   {edit(single, "96", "128"), refused("128")},
	"mistyped filter":    {edit(single, "233.252.0.1 192", "233.252.0.7 192"), refused("line 7", "233.252.0.1")},
	"excluding filter":   {edit(single, "incl", "excl"), refused("line 7", "incl")},
	"group as a source":  {edit(single, "192.0.2.1\n", "233.252.0.2\n"), refused("line 7", "multicast")},
	"no fmtp":            {edit(single, fmtp, ""), refused("a=fmtp:96")},
	"no width":           {edit(single, "width=1920; ", ""), refused("line 9", "width")},
	"no rate":            {edit(single, "exactframerate=50; ", ""), refused("exactframerate", "--rate")},
	"decimal comma":      {edit(single, "=50", "=59,94"), refused("line 9", "59,94")},
	"spaced number":      {edit(single, "1080", "1 080"), refused("line 9", "080")},
	"two widths":         {edit(single, "depth", "width=1280; depth"), refused("width twice")},
	"odd width":          {edit(single, "1920", "1921"), refused("even")},
	"too tall":           {edit(single, "1080", "4322"), refused("4320")},
	"bad offset":         {edit(single, "direct=0", "direct=x"), refused("line 11", "offset")},
	"terminal escape":    {edit(single, "BT709", "\x1b[2J"), refused(`\x1b[2J`)},
	"too many sections":  {single + strings.Repeat(audio, 256), refused("256")},
	"past the file size": {single + strings.Repeat("\n", 1<<20), refused("1 MiB")},
}

func TestForms(t *testing.T) {
	for name, form := range forms {
		t.Run(name, func(t *testing.T) { form.check(t, form.text, Options{}) })
	}
}

func TestAGroupOfAudioSaysNothingAboutTheVideo(t *testing.T) {
	stream, err := Parse([]byte(head+group+video+audio+"a=mid:red\n"+audio+"a=mid:blue\n"), Options{})
	testkit.Must(t, err)
	if got := notes(stream); got != "L24 audio (ST 2110-30)" {
		t.Errorf("notes: %q", got)
	}
}

func TestRateOptionOnlyFillsAGap(t *testing.T) {
	options := Options{Rate: st2110.Rate{Num: 25, Den: 1}}
	gives("1920x1080p25 YCbCr-4:2:2 10-bit"+legA).check(t, edit(single, "exactframerate=50; ", ""), options)
	gives(hd+legA, "rate option (25/1) is not used").check(t, single, options)
}

func TestColour(t *testing.T) {
	for keys, want := range map[string][3]string{
		"":                      {"BT709", "SDR", "NARROW"},
		"colorimetry=BT.2020;":  {"BT2020", "SDR", "NARROW"},
		"colorimetry=BT.709-6;": {"BT709", "SDR", "NARROW"},
		"colorimetry=bt_2100; TCS=BT.2100-LIN-PQ;": {"BT2100", "BT2100LINPQ", "NARROW"},
		"colorimetry=ITU-R BT. 2020;":              {"BT2020", "SDR", "NARROW"},
		"colorimetry=Rec.601; RANGE=FULL_PROTECT":  {"BT601", "SDR", "FULLPROTECT"},
		"colorimetry=ST 2065-1; TCS=ST.428-1":      {"ST2065-1", "ST428-1", "NARROW"},
		"colorimetry=SMPTE240M;":                   {"SMPTE240M", "SDR", "NARROW"},
		"colorimetry=BT601-5;":                     {"BT601", "SDR", "NARROW"},
		"colorimetry=bt2100; TCS=PQ; RANGE=full":   {"BT2100", "PQ", "FULL"},
	} {
		stream, err := Parse([]byte(edit(single, "colorimetry=BT709;", keys)), Options{})
		testkit.Must(t, err)
		if f := stream.Format; [3]string{f.Colorimetry, f.Transfer, f.Range} != want {
			t.Errorf("%q gives %+v, want %v", keys, f, want)
		}
	}
}

func TestSamples(t *testing.T) {
	stream := func(format string, legs ...string) string {
		return format + " YCbCr-4:2:2 10-bit | " + strings.Join(legs, " | ")
	}
	wide := stream("1920x1080i25", "232.80.177.113:27346 [172.29.80.65] 97")
	samples := map[string]outcome{
		"01-1080p50-single":                gives(stream("1920x1080p50", "239.20.112.1:50020 [192.168.8.34] 96")),
		"02-1080p50-dup":                   gives(stream("1920x1080p50", "239.21.125.2:50020 [192.168.20.202] 98", "239.121.125.2:50120 [192.169.20.202] 98")),
		"03-720p5994-dup-no-tp":            gives(stream("1280x720p59.94", "239.100.9.10:50000 [192.168.100.2] 112", "239.101.9.10:50020 [192.168.101.2] 112")),
		"04-1080i50-single-wide":           gives(wide),
		"05-1080i50-dup-one-group":         gives(stream("1920x1080i25", "239.50.2.2:50050 [192.168.60.34] 96", "239.50.2.2:50150 [192.168.60.38] 96")),
		"06-1080i5994-dup-extmap":          gives(stream("1920x1080i29.97", "239.22.142.1:50020 [192.168.9.142] 96", "239.122.142.1:50120 [192.168.109.142] 96"), "HDCP"),
		"07-1080i50-crlf-clock-offset":     gives(stream("1920x1080i25", "232.250.98.80:5010 [172.29.226.25] 103 +1876655126")),
		"08-1080p25-with-audio-no-origin":  gives(stream("1920x1080p25", "230.156.10.25:7000 [1.1.63.9] 96"), "L24"),
		"09-1080i5994-after-audio-and-anc": gives(stream("1920x1080i29.97", "225.164.5.190:20000 [172.30.64.176] 96"), "L24", "smpte291"),
		"10-1080i50-no-refclk":             gives(wide, "clock is not stated"),
		"11-rfc4175-no-frame-rate":         refused("exactframerate"),
		"12-raw-folded-fmtp":               refused("line 11"),
		"13-raw-no-fmtp":                   refused("fmtp"),
		"14-no-media":                      refused("m="),
		"15-audio-l24":                     refused("L24"),
		"16-audio-l24-16ch":                refused("L24"),
		"17-audio-am824-pt-mismatch":       refused("AM824"),
		"18-anc-smpte291":                  refused("smpte291"),
		"19-jpegxs-2160p50-dup":            refused("jxsv", "JPEG XS"),
		"20-sdi-2022-6":                    refused("SMPTE2022-6"),
		"21-h264":                          refused("H264"),
		"../eemebe_t_1080i59":              gives(stream("1920x1080i29.97", "239.0.1.2:50000 [192.168.1.212] 96")),
	}
	read := func(t *testing.T, name string) string {
		data, err := os.ReadFile(testkit.Sample(t, "sdp/"+name+".sdp"))
		testkit.Must(t, err)
		return string(data)
	}
	for name, want := range samples {
		t.Run(name, func(t *testing.T) { want.check(t, read(t, name), Options{}) })
	}
	gives(stream("1920x1080i29.97", "232.58.66.134:5000 [172.29.80.65] 96 +744520299")).
		check(t, read(t, "11-rfc4175-no-frame-rate"), Options{Rate: st2110.Rate{Num: 30000, Den: 1001}})
}

func FuzzParse(f *testing.F) {
	for _, form := range forms {
		if len(form.text) < 4096 {
			f.Add([]byte(form.text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		stream, err := Parse(data, Options{})
		if err != nil {
			if message := err.Error(); textfile.Printable(message) != message {
				t.Fatalf("the refusal %q would act on a terminal", message)
			}
			return
		}
		checkAccepted(t, stream)
	})
}

func checkAccepted(t *testing.T, stream *Stream) {
	if _, err := stream.Format.Raster(); err != nil && stream.Media == Video || len(stream.Legs) < 1 || len(stream.Legs) > 2 {
		t.Fatalf("accepted %s: %v", summary(stream), err)
	}
	if stream.MissingLeg > 2 || stream.MissingLeg != 0 && len(stream.Legs) != 1 {
		t.Fatalf("accepted %s with leg %d missing", summary(stream), stream.MissingLeg)
	}
	for _, warning := range stream.Warnings {
		if textfile.Printable(warning) != warning {
			t.Fatalf("the warning %q would act on a terminal", warning)
		}
	}
	for _, leg := range stream.Legs {
		if leg.Destination.Addr().IsUnspecified() || slices.ContainsFunc(leg.Sources, netip.Addr.IsUnspecified) {
			t.Fatalf("accepted %s", summary(stream))
		}
		if !leg.Destination.Addr().Is4() || leg.Destination.Port() == 0 || leg.PayloadType > 127 || len(leg.Sources) > maxSources {
			t.Fatalf("accepted %s", summary(stream))
		}
	}
}
