package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestLoadPartlyForgivesOnlyAFlowsOwnSDP(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, "empty.sdp", "")
	testkit.Write(t, dir, "good.sdp", "v=0\no=- 1 1 IN IP4 192.0.2.1\ns=cam\nt=0 0\nm=video 5004 RTP/AVP 96\nc=IN IP4 233.252.0.1/32\na=rtpmap:96 raw/90000\n"+
		"a=fmtp:96 sampling=YCbCr-4:2:2; width=48; height=4; exactframerate=50; depth=10; colorimetry=BT709\n")
	write := func(flows string) string {
		return testkit.Write(t, dir, "ingestd.yaml", "domain: mxl\nports: [{name: red, device: net_null0}]\nflows:\n"+flows)
	}
	path := write("- {name: a, sdp: empty.sdp}\n- {name: b, sdp: good.sdp}\n- {name: c, sdp: none.sdp}\n")
	c, err := LoadPartly(path)
	testkit.Must(t, err)
	_, strict := Load(path)
	if len(c.Flows) != 1 || len(c.Failed) != 2 || c.Failed[1].Position != 2 || c.Failed[0].Err.Error() != fmt.Sprint(strict) {
		t.Errorf("%+v, and Load gives %v", c, strict)
	}

	for flows, want := range map[string]string{
		"- {name: a, sdp: empty.sdp}\n- {name: a, sdp: good.sdp}\n":                             "line 4: two flows have the name",
		"- {name: a, sdp: empty.sdp}\n- {name: b, sdp: good.sdp}\n- {name: b, sdp: good.sdp}\n": "line 6: two flows have the name",
		"- {name: a, sdp: good.sdp, colour: blue}\n":                                            "colour",
	} {
		if _, err := LoadPartly(write(flows)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
