//go:build vfio

package guest

import (
	"testing"
)

func TestDirectPath(t *testing.T) {
	g := Boot(t, Options{})
	t.Run("both layouts", func(t *testing.T) {
		p := newPlant(t, g)
		p.add("files", 0, on(g.Red), "layout: files")
		p.add("pool", 1, on(g.Blue), "layout: pool", "payload: raw")
		for _, port := range p.start("").Ports {
			expect(t, "dma_map", port.DMAMap, "iommu")
			expect(t, "the driver", port.Driver, "net_virtio")
		}
		p.expectExact(p.send(3)...)
	})
}
