// Package deploytest tests what is in deploy and scripts, and the operator's manual.
package deploytest

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/engine/rtp"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func path(name string) string { return filepath.Join(testkit.Root(), name) }

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	testkit.Must(t, err)
	return string(text)
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	testkit.Need(t, "systemd-analyze")
	dir := t.TempDir()
	installed := strings.NewReplacer("/usr/bin/ingestd", testkit.Binary(t), "/usr/sbin/ingestd-bind", path("scripts/ingestd-bind"), "/usr/sbin/ingestd-tap", path("scripts/ingestd-tap"))
	verify := []string{"systemd-analyze", "verify", "--man=no"}
	for _, unit := range []string{"ingestd.service", "ingestd-bind@.service", "ingestd-tap@.service", "ingestd-ptp4l.service"} {
		verify = append(verify, testkit.Write(t, dir, unit, installed.Replace(read(t, path("deploy/systemd/"+unit)))))
	}
	testkit.Must(t, os.Mkdir(dir+"/ingestd.service.d", 0o755))
	testkit.Write(t, dir, "ingestd.service.d/kernel-nic.conf", regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(read(t, path("deploy/examples/kernel-nic.conf")), "$1"))
	// An unknown key or value is only a warning.
	if r := testkit.Try(t, verify...); r.Code != 0 || strings.Contains(r.Stderr, "ingestd") {
		t.Errorf("%+v", r)
	}
}

func TestTheUserIsMade(t *testing.T) {
	testkit.Need(t, "systemd-sysusers")
	out := testkit.Try(t, "systemd-sysusers", "--dry-run", "--root", t.TempDir(), path("deploy/systemd/ingestd.sysusers"))
	if out.Code != 0 || !strings.Contains(out.Stderr, "user 'ingestd'") || !strings.Contains(out.Stderr, "group 'mxl'") {
		t.Errorf("%+v", out)
	}
}

func TestPromtoolAcceptsTheRulesAndTheyFire(t *testing.T) {
	testkit.Need(t, "promtool")
	testkit.Run(t, "promtool", "check", "rules", path("deploy/prometheus/alerts.yaml"))
	testkit.Run(t, "promtool", "test", "rules", "testdata/alerts.yaml")
}

func TestTheExampleConfigIsSound(t *testing.T) {
	if out := testkit.Run(t, testkit.Binary(t), "check", path("deploy/examples/ingestd.yaml")); !strings.Contains(out, "on port blue") || strings.Contains(out, "warning") {
		t.Error(out)
	}
}

func TestEachCommandHasAManualPage(t *testing.T) {
	dir := t.TempDir()
	testkit.Run(t, testkit.Binary(t), "man", dir)
	for page, want := range map[string]string{"ingestd.1": "ingestd-doctor(1)", "ingestd-run.1": "--config", "ingestd-top.1": "--interval"} {
		if !strings.Contains(read(t, filepath.Join(dir, page)), want) {
			t.Errorf("%s lacks %s", page, want)
		}
	}
}

func TestTheManualHasEachAlarmAndDropReason(t *testing.T) {
	var names []string
	for _, match := range regexp.MustCompile(`\{"(\w+)", f`).FindAllStringSubmatch(read(t, path("internal/ingest/alarm/alarm.go")), -1) {
		names = append(names, match[1])
	}
	if len(names) < 15 {
		t.Fatalf("found only the alarms %q", names)
	}
	for reason := range rtp.NumReasons {
		names = append(names, reason.String())
	}
	manual := read(t, path("docs/alarms.md"))
	for _, name := range names {
		if !strings.Contains(manual, "\n| `"+name+"` |") {
			t.Errorf("docs/alarms.md has no row for %s", name)
		}
	}
}

func TestTheManualHasEachStatusField(t *testing.T) {
	manual := read(t, path("docs/status.md"))
	var walk func(reflect.Type)
	walk = func(kind reflect.Type) {
		switch kind.Kind() {
		case reflect.Pointer, reflect.Slice:
			walk(kind.Elem())
		case reflect.Struct:
			for field := range kind.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
					if walk(field.Type); !strings.Contains(manual, "`"+name+"`") {
						t.Errorf("docs/status.md lacks %s, of %s", name, kind)
					}
				}
			}
		}
	}
	walk(reflect.TypeFor[status.Document]())
}

func TestTheArchitecturePageHasEachPackage(t *testing.T) {
	page := read(t, path("docs/architecture.md"))
	for dir := range strings.FieldsSeq(testkit.Run(t, "go", "list", "-C", testkit.Root(), "-f", "{{.Dir}}", "./...")) {
		name, err := filepath.Rel(testkit.Root(), dir)
		testkit.Must(t, err)
		if !strings.Contains(page, "`"+strings.TrimPrefix(name, "internal/")+"`") {
			t.Errorf("docs/architecture.md lacks %s", name)
		}
	}
}
