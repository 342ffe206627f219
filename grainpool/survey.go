package grainpool

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Survey is what a domain holds under the id of a Spec.
type Survey struct {
	Exists bool
	// Reusable is true if the flow there has the spec's shape, so that its writer needs no new room.
	Reusable bool
	// Otherwise, to delete it would free so many bytes in the domain and on hugetlbfs.
	// A file that a process has open or mapped frees nothing.
	InDomain, OnHugetlbfs uint64
}

// Survey looks at the flow that a spec would reuse or replace. It changes nothing.
func (d *Domain) Survey(spec Spec) (survey Survey) {
	if same, _ := d.hasShape(spec); same { // Prepare gives the error
		return Survey{Exists: true, Reusable: true}
	}
	grains := filepath.Join(d.FlowDir(spec.ID), grainsDir)
	channels := filepath.Join(d.FlowDir(spec.ID), channelsFile)
	entries, _ := os.ReadDir(grains) // no flow frees nothing
	survey.InDomain = sizeIfClosed(channels)
	_, err := os.Stat(channels)
	survey.Exists = len(entries) > 0 || err == nil
	for _, entry := range entries {
		size := sizeIfClosed(filepath.Join(grains, entry.Name()))
		if entry.Type().IsRegular() {
			survey.InDomain += size
		} else {
			survey.OnHugetlbfs += size
		}
	}
	return survey
}

func sizeIfClosed(path string) uint64 {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0
	}
	defer file.Close() // which ends the lease
	// The kernel grants a write lease only on a file that nobody else has open or mapped.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); errors.Is(err, unix.EAGAIN) {
		return 0
	}
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return uint64(info.Size())
}
