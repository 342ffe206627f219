//go:build vfio

package guest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestChanges(t *testing.T) {
	t.Parallel()
	runAll(t, Boot(t, Options{}), []scenario{
		{"a new source on another port", newSourceOnAnotherPort},
		{"rings on hugetlbfs", changesOnHugetlbfs},
	})
}

func newSourceOnAnotherPort(t *testing.T, p *plant) {
	p.rows = 16
	first := p.add("cam", 0, on(p.Red))
	p.start("")
	p.expectExact(p.send(2)...)
	before := p.Status(t)
	p.remove(first)
	p.add("cam", 1, on(p.Blue))
	expect(t, "the budgets", p.reload().Memseg, before.Memseg)
	p.next += 30 // so that the clock goes forward, however long that took
	p.expectExact(p.send(2)...)
	expect(t, "the complete grains", p.Status(t).Flows[0].Grains.Complete, 4)
	expect(t, "the admissions", p.number("grep -c 'flow admitted' /tmp/log"), 1)
}

func changesOnHugetlbfs(t *testing.T, p *plant) {
	p.reserveHugepages()
	p.settings = "hugepage_dir: /huge"
	p.rows = 16
	p.ports = on(p.Red)
	cam := p.add("cam", 0, on(p.Red), "hugepages: require")
	folder := Domain + "/" + p.start("").Flows[0].ID + ".mxl-flow"
	files := func() string { return p.Run(t, "ls -Ai /huge") }

	t.Log("a longer ring that does not fit")
	before := files()
	cam.grains = reservedPages
	expectRefusal(t, p.tryReload(), 1, "/huge has too few 2 MiB pages", "vm.nr_hugepages")
	expect(t, "the files on hugetlbfs", files(), before)
	cam.grains = grains
	p.reload()
	p.expectExact(p.send(1)...)

	t.Log("a flow that is deleted as MXL's tools do it")
	p.Run(t, "rm -r "+folder)
	testkit.Eventually(t, "the ring", func() bool { return strings.Contains(p.Run(t, "cat /tmp/log"), "has been made again") })
	p.Await(t, "the new ring's status", func(d *status.Document) bool { return d.Flows[0].Registrations == 1 && d.Flows[0].Grains.Complete == 0 })
	expect(t, "the files on hugetlbfs", p.number("ls -A /huge | wc -l"), grains)
	expect(t, "the links that lead somewhere", p.number(fmt.Sprintf("ls -L %s/grains/* | wc -l", folder)), grains)
	p.next += 30
	p.expectExact(p.send(1)...)
}
