package alarm

import (
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
)

func TestSenderTimingSaysWhereToLook(t *testing.T) {
	leg := func(port, verdict string) status.Leg {
		return status.Leg{Port: port, Timing: &status.Timing{Declared: status.NarrowLinear, Verdict: verdict}}
	}
	for _, c := range []struct{ red, blue, want string }{
		{status.Narrow, status.NarrowLinear, ""},
		{status.TimingUnknown, status.TimingUnknown, ""},
		{status.NarrowLinear, status.NotCompliant, "port blue as not compliant.  The other leg arrives as declared"},
		{status.TimingUnknown, status.Wide, "port blue as wide.  The network adds"},
		{status.Wide, status.Wide, "port red as wide.  The network adds"},
	} {
		got := SenderTiming([]status.Leg{leg("red", c.red), leg("blue", c.blue)})
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0].Message, c.want)) {
			t.Errorf("%s and %s: got %+v", c.red, c.blue, got)
		}
	}
}
