package dma

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ingestd/ingestd/internal/machine"
)

// explain names the limit behind a failed map, and its fix.
func explain(err error, device Device, size int) error {
	if device.DMAKind() == None {
		return err
	}
	mebibytes := (size + 1<<20 - 1) >> 20
	switch {
	case errors.Is(err, unix.ENOMEM):
		locked := machine.LockedMemory()
		if locked.Unlimited {
			return fmt.Errorf("%w: the ring's %d MiB cannot be pinned, or DPDK's table of %d VFIO maps is full; use fewer flows or grains", err, mebibytes, machine.VFIOUserMaps)
		}
		return fmt.Errorf("%w: the ring pins %d MiB, %d MiB are locked already, and the locked memory limit (RLIMIT_MEMLOCK) is %s; raise it with LimitMEMLOCK=infinity or ulimit -l",
			err, mebibytes, locked.Used>>20, machine.Size(locked.Limit))
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf("%w: the kernel allows %d mappings in a container; raise the dma_entry_limit parameter of vfio_iommu_type1", err, machine.DMAEntryLimit())
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.EFAULT):
		return fmt.Errorf("%w: the IOMMU cannot reach the ring or pin its pages; put the domain on tmpfs", err)
	}
	return err
}
