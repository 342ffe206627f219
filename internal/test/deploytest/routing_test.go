package deploytest

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestEachWayToDeployKeepsTheState(t *testing.T) {
	if made := filepath.Join("/var/lib", setting(t, "StateDirectory")); made != config.DefaultStateDir {
		t.Errorf("the unit makes %s", made)
	}
	manifest := read(t, path("deploy/kubernetes/daemonset.yaml"))
	for _, want := range []string{"{name: state, mountPath: ", "{name: state, hostPath: {path: "} {
		if !strings.Contains(manifest, want+config.DefaultStateDir) {
			t.Errorf("the DaemonSet lacks %q", want)
		}
	}
}

func TestWhatTheExampleConfigLeavesOutIsSoundToo(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, "cam1.sdp", read(t, path("deploy/examples/cam1.sdp")))
	whole := regexp.MustCompile(`(?m)^#(\w|  )`).ReplaceAllString(read(t, path("deploy/examples/ingestd.yaml")), "$1")
	c, err := config.Load(testkit.Write(t, dir, "ingestd.yaml", whole))
	testkit.Must(t, err)
	if c.NMOS == nil || len(c.Flows) != 3 || c.StateDir != config.DefaultStateDir {
		t.Errorf("%+v", c)
	}
}
