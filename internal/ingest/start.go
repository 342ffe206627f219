package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/memseg"
	"github.com/ingestd/ingestd/st2110/sdp"
)

// open is given the config with the flows that may fail too.
func (h *Host) open(whole *config.Config) error {
	c := h.config
	start := dpdk.Options{MemoryMiB: 128, Extra: c.EALArgs}
	for i, settings := range c.Ports {
		p, err := newPort(i, settings, max(len(c.Cores), 1), h.log)
		if err != nil {
			return fmt.Errorf("port %q: %w", settings.Name, err)
		}
		p.options.Timestamps = wantsTimestamps(whole, settings.Name)
		h.ports = append(h.ports, p)
		start.MemoryMiB += p.options.MemoryMiB()
		if settings.PCIAddress() != "" {
			start.PCI = append(start.PCI, settings.Device)
		}
	}
	// Hugepages put the mbufs on the NIC's own node, and spare its IOMMU.
	start.Hugepages = len(start.PCI) > 0 && machine.FreeHugepages() >= uint64(start.MemoryMiB)<<20
	if len(start.PCI) == 0 {
		start.MemoryMiB += 1024 // nothing pins this heap, so room for later hosts in the process costs nothing
	}
	if err := dpdk.Start(start); err != nil {
		return explainPorts(err, start, h.ports...)
	}
	if !dpdk.UsesVirtualAddresses() {
		return usage.Wrong(errors.New("DPDK is using physical addresses (IOVA as PA), which is not supported: remove --iova-mode from eal_args, and enable the IOMMU"))
	}
	videos := slices.DeleteFunc(slices.Clone(c.Flows), func(f config.Flow) bool { return f.Carries() != sdp.Video })
	if err := memseg.Count().Fits(len(videos)); err != nil {
		return usage.Wrong(err)
	}
	for _, p := range h.ports {
		if err := p.attach(h.options.Attach); err != nil {
			return fmt.Errorf("port %q (%s): %w", p.settings.Name, cmp.Or(p.settings.Device, p.settings.Interface), explainPorts(err, start, p))
		}
		if err := h.openPTP(p); err != nil {
			return fmt.Errorf("port %q: %w", p.settings.Name, err)
		}
	}
	return h.makeCores()
}

// explainStart adds the usual reason why a PCI device cannot be taken.
func explainStart(err error, start dpdk.Options) error {
	if limit := machine.DMAEntryLimit(); len(start.PCI) > 0 && limit > 0 && errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; DPDK maps each of its hugepages, and the kernel allows %d mappings in a container: raise the dma_entry_limit parameter of vfio_iommu_type1", err, limit)
	}
	if len(start.PCI) > 0 {
		return machine.Explain(err, machine.LockedMemory().Lack("the mbufs", uint64(start.MemoryMiB)<<20))
	}
	return err
}
