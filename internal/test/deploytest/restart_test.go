package deploytest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// setting returns the value of a key in the daemon's unit, or "".
func setting(t *testing.T, key string) string {
	match := regexp.MustCompile(`(?m)^` + key + `=(.*)$`).FindStringSubmatch(read(t, path("deploy/systemd/ingestd.service")))
	if match == nil {
		return ""
	}
	return match[1]
}

func TestOnlyStartsThatKeepFailingAreSlowed(t *testing.T) {
	runtimeDir, programs := t.TempDir(), t.TempDir()
	testkit.Must(t, os.Chmod(testkit.Write(t, programs, "sleep", "#!/bin/sh\necho \"paused $1\""), 0o755))
	run := func(key string) string {
		command := strings.ReplaceAll(strings.TrimPrefix(setting(t, key), "-"), "$$", "$")
		return testkit.Run(t, "env", "RUNTIME_DIRECTORY="+runtimeDir, "PATH="+programs+":"+os.Getenv("PATH"), "sh", "-c", command)
	}
	for range 2 {
		for try, want := range []string{"", "", "", "paused 10\n", "paused 10\n"} {
			if got := run("ExecStartPre"); got != want {
				t.Errorf("try %d: got %q, want %q", try+1, got, want)
			}
		}
		run("ExecStartPost") // the daemon got ready
	}
	if setting(t, "Restart") != "always" || setting(t, "RestartPreventExitStatus") != "" {
		t.Error("a crash, whose status is 2, would not be restarted")
	}
}

func TestEachWayToDeployKeepsGoing(t *testing.T) {
	testkit.Run(t, testkit.Binary(t), "run", "--keep-going", "--help")
	for _, file := range []string{"systemd/ingestd.service", "kubernetes/daemonset.yaml", "kubernetes/Containerfile"} {
		if !regexp.MustCompile(`run\W+--keep-going`).MatchString(read(t, path("deploy/"+file))) {
			t.Errorf("%s lacks --keep-going", file)
		}
	}
}
