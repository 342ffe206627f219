// Package dma maps a registered ring for the devices that receive into it.
//
// All ports on vfio-pci share one IOMMU container, and DPDK keeps no count: a
// second map does nothing, and the first unmap takes the ring from every port.
// So a ring is mapped once for each address space, and its users are counted here.
package dma

import (
	"errors"
	"slices"

	"github.com/ingestd/ingestd/memseg"
)

// Kind says what mapping a ring for a device does.
type Kind string

// The kinds of mapping.
const (
	// IOMMU: the ring enters the VFIO container that all such ports share.
	IOMMU Kind = "iommu"
	// PerDevice: the driver registers the ring with its own hardware, as mlx5 does.
	PerDevice Kind = "device"
	// None: the call is accepted and does nothing, as on a virtual device.
	None Kind = "none"
)

// Device is a port for which memory can be mapped. Its dynamic type must be comparable.
type Device interface {
	DMAKind() Kind
	MapDMA(memory []byte) error
	UnmapDMA(memory []byte) error
}

func shareAddressSpace(a, b Device) bool {
	return a == b || a.DMAKind() == IOMMU && b.DMAKind() == IOMMU
}

// Mapping is one ring, and the devices that can reach it. It is for one goroutine.
type Mapping struct {
	memory  []byte
	devices []Device
}

// Map makes a ring reachable by some devices. If one fails, it undoes the others.
func Map(ring *memseg.Registration, devices ...Device) (*Mapping, error) {
	m := &Mapping{memory: ring.Memory()}
	for _, device := range devices {
		if err := m.Add(device); err != nil {
			return nil, errors.Join(err, m.Close())
		}
	}
	return m, nil
}

// Add makes the ring reachable by one more device, unless it is already.
func (m *Mapping) Add(device Device) error {
	if !m.reaches(device) {
		if err := device.MapDMA(m.memory); err != nil {
			return explain(err, device, len(m.memory))
		}
	}
	if !slices.Contains(m.devices, device) {
		m.devices = append(m.devices, device)
	}
	return nil
}

func (m *Mapping) reaches(device Device) bool {
	return slices.ContainsFunc(m.devices, func(other Device) bool { return shareAddressSpace(device, other) })
}

// Release ends one device's use of the ring, and unmaps it unless another in the
// same container remains. Call it before the device is closed.
func (m *Mapping) Release(device Device) error {
	i := slices.Index(m.devices, device)
	if i < 0 {
		return nil
	}
	m.devices = slices.Delete(m.devices, i, i+1)
	if m.reaches(device) {
		return nil
	}
	if err := device.UnmapDMA(m.memory); err != nil {
		m.devices = slices.Insert(m.devices, i, device)
		return err
	}
	return nil
}

// Close unmaps the ring everywhere. If it fails, the ring's addresses must not be
// used again: a later map of them would seem to work, and DMA would go to the old pages.
func (m *Mapping) Close() error {
	var errs []error
	for _, device := range slices.Backward(slices.Clone(m.devices)) {
		errs = append(errs, m.Release(device))
	}
	return errors.Join(errs...)
}
