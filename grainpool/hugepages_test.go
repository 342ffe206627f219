package grainpool

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// large has slots just under 2 MiB.
func large(hugepages Hugepages) Spec {
	spec := small(Files)
	spec.Slices, spec.SliceSize, spec.Grains, spec.Hugepages = 1000, 2000, 2, hugepages
	return spec
}

// hugeBytes asks the kernel how much of a domain is mapped by huge pages, and how much is mapped at all.
func hugeBytes(t *testing.T, d *Domain) (huge, present int) {
	smaps, err := os.ReadFile("/proc/self/smaps")
	testkit.Must(t, err)
	for _, match := range regexp.MustCompile(regexp.QuoteMeta(d.Dir())+`\S*/grains/(?s:.*?)Rss: *(\d+)(?s:.*?)ShmemPmdMapped: *(\d+)`).FindAllSubmatch(smaps, -1) {
		rss, _ := strconv.Atoi(string(match[1]))
		pmd, _ := strconv.Atoi(string(match[2]))
		huge, present = huge+pmd<<10, present+rss<<10
	}
	return huge, present
}

func TestPaddingForHugepages(t *testing.T) {
	tiny := small(Files)
	tiny.Hugepages = HugepagesPrefer
	got := fmt.Sprint(tiny.RingSize()>>10, large(HugepagesOff).RingSize()>>10, large(HugepagesPrefer).RingSize()>>10)
	if got != "256 3968 4096" {
		t.Errorf("the rings have %s KiB", got)
	}
}

// Whether huge pages can be had depends on the host, but what is reported must be what the kernel did.
func TestThePageSizeIsTheKernels(t *testing.T) {
	for _, choice := range []Hugepages{HugepagesOff, HugepagesPrefer, HugepagesRequire} {
		d := domainIn(t, privateMount(t, "tmpfs", "size=16m"))
		w, err := d.Create(large(choice))
		if choice == HugepagesRequire && errors.Is(err, errNoHugepages) {
			expectEntries(t, d.Dir(), "")
			continue
		}
		testkit.Must(t, err)
		size, shortfall := w.PageSize()
		huge, present := hugeBytes(t, d)
		t.Logf("choice %d: %d-byte pages, %v", choice, size, shortfall)
		if isHuge := size == 2<<20; present != len(w.Memory()) || isHuge != (huge == present) ||
			isHuge != (choice != HugepagesOff && shortfall == nil) || choice == HugepagesRequire && !isHuge {
			t.Errorf("choice %d: %d bytes are present and %d huge, of %d", choice, present, huge, len(w.Memory()))
		}
		testkit.Must(t, w.Close())
	}
}

func TestAHugepageDirWithTooFewPages(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), large(HugepagesRequire)
	spec.HugepageDir = privateMount(t, "tmpfs", "size=1m")
	mustRefuse(t, d, spec, "is not on hugetlbfs")
	spec.HugepageDir = privateMount(t, "hugetlbfs", "pagesize=2M,size=2M")
	mustRefuse(t, d, spec, "it needs 2 in "+spec.HugepageDir)
	expectEntries(t, d.Dir(), "")

	spec.Hugepages = HugepagesPrefer
	mustCreate(t, d, spec, Created)
	if info, err := os.Lstat(flowPath(d, "grains/data.0")); err != nil || !info.Mode().IsRegular() {
		t.Errorf("the grain file is %v, %v", info, err)
	}
	expectEntries(t, spec.HugepageDir, "")
}
