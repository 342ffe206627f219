package config

import (
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestALoneLegKeepsItsOwnPort(t *testing.T) {
	dir := t.TempDir()
	pair := func(first, second string) string {
		return "a=group:DUP a b\n" + first + "a=mid:a\n" + second + "a=mid:b\n"
	}
	const inactive = video + "a=inactive\n"
	for _, test := range []struct{ sdp, named, want string }{
		{video, "red blue", "red"},
		{video, "blue red", "blue"},
		{video, "red red", "red"},
		{pair(video, inactive), "red blue", "red"},
		{pair(inactive, video), "red blue", "blue"},
		{pair(inactive, video), "blue red", "red"},
		{pair(inactive, video), "red", "red"},
	} {
		flow, err := LoadFlow("cam", testkit.Write(t, dir, "cam.sdp", test.sdp), DefaultOptions())
		testkit.Must(t, err)
		flow.NamedPorts = strings.Fields(test.named)
		flow.assignPorts()
		same(t, flow.Ports, []string{test.want})
		same(t, strings.Count(strings.Join(flow.Stream.Warnings, "\n"), "unprotected"), 1)
	}
}
