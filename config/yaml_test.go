package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestALineIndentedWronglyIsTheOneNamed(t *testing.T) {
	dir := folder(t)
	lines := strings.Split(minimal+"  - name: cam2\n    sdp: one.sdp\n\n  # spare\n  - name: cam3\n    sdp: one.sdp\n    grains: 8\n    on_loss: flag\n", "\n")
	for _, number := range []int{4, 7, 8, 9, 12, 13, 14, 15} {
		line := lines[number-1]
		for indent := range 7 {
			moved := strings.Repeat(" ", indent) + strings.TrimSpace(line)
			if moved == line {
				continue
			}
			text := strings.Join(lines[:number-1], "\n") + "\n" + moved + "\n" + strings.Join(lines[number:], "\n")
			_, err := parse([]byte(text), dir)
			var named int
			_, _ = fmt.Sscanf(fmt.Sprint(err), "line %d: ", &named)
			// At the margin, a key is good YAML until the next setting.
			leadsThere := named == number || indent == 0 && named > number && strings.Contains(err.Error(), "setting above")
			if !leadsThere || !strings.Contains(err.Error(), "indent") {
				t.Errorf("line %d as %q: %v", number, moved, err)
			}
		}
	}
}

func TestOtherSlipsOfSyntaxGiveTheirLine(t *testing.T) {
	const after = "  - name: cam2\n    sdp: one.sdp\n"
	for _, slip := range []string{
		"    grains 8", "    grains:8", "    ports: [red", "    ports: [red]]", `    id: "7`, "    id: *absent", "    id: a: b", "    id: @a",
		"  - {name: b, sdp: one.sdp", "  - {name: b sdp: one.sdp}", "  -name: b",
	} {
		if _, err := parse([]byte(minimal+slip+"\n"+after), "/"); !strings.HasPrefix(fmt.Sprint(err), "line 8: ") {
			t.Errorf("%q: %v", slip, err)
		}
	}
}

func TestAliasesHaveALimit(t *testing.T) {
	dir := folder(t)
	many := func(item string, count int) string { return "[" + strings.Repeat(item+",", count) + "]\n" }
	laughs := "x-0: &a0 [a]\n"
	for level := range 70 {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", level+1, level)
	}
	for name, text := range map[string]string{
		"lists in lists": "x-r: &r {target_info: a}\nx-f: &f\n  name: a\n  sdp: one.sdp\n  replicate: " + many("*r", 1024) + "flows: " + many("*f", 1024),
		"long words":     "x-w: &w " + strings.Repeat("a ", 10000) + "\neal_args: " + many("*w", 1024),
		"wide merges":    "x-m: &m {x-a: " + many("a", 2000) + " }\nflows: " + many("{<<: *m}", 1024),
		"doubling":       laughs,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse([]byte(onePort+text), dir)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !strings.Contains(fmt.Sprint(err), "more than 1 MiB") || used > 8<<20 {
			t.Errorf("%s: %v, with %d bytes allocated", name, err, used)
		}
	}

	plant := onePort + "x-usual: &usual\n  sdp: one.sdp\n  replicate: " + many("/var/lib/ingestd/targets/a-long-host-name.json", 64) + "flows:\n"
	for i := range 127 {
		plant += fmt.Sprintf("  - {<<: *usual, name: cam%d}\n", i)
	}
	same(t, len(load(t, dir, plant).Flows[126].Replicate), 64)
}
