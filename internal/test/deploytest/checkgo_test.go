package deploytest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// pathWithGo returns a PATH whose go says that it is a release, and fails at all else. With no release, it has no go.
func pathWithGo(t *testing.T, release string) string {
	dir := t.TempDir()
	for _, tool := range []string{"awk", "cat", "dirname", "sort"} {
		found, err := exec.LookPath(tool)
		testkit.Must(t, err)
		testkit.Must(t, os.Symlink(found, filepath.Join(dir, tool)))
	}
	if release != "" {
		script := "#!/bin/sh\n[ $1 = env ] && echo " + release + " && exit\necho its own complaint >&2\nexit 1\n"
		testkit.Must(t, os.Chmod(testkit.Write(t, dir, "go", script), 0o755))
	}
	return "PATH=" + dir
}

func TestAGoThatCannotBuildIsToldTheFix(t *testing.T) {
	testkit.Run(t, path("scripts/check-go"))
	for release, want := range map[string]string{
		"":          "no go command",
		"go1.19.8":  "is Go 1.19.8",
		"go1.24.4":  "is Go 1.24.4",
		"go1.26.0":  "is Go 1.26.0",
		"go1.100.0": "its own complaint",
	} {
		r := testkit.Try(t, "env", pathWithGo(t, release), path("scripts/check-go"))
		hasFix := strings.Contains(r.Stderr, "go.dev/dl")
		if r.Code != 1 || !strings.Contains(r.Stderr, want) || hasFix != (release != "go1.100.0") {
			t.Errorf("with %q: %+v", release, r)
		}
	}
}
