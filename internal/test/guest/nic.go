//go:build vfio

package guest

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// NIC is one of the guest's network cards, and the far end of its cable.
type NIC struct {
	Name string
	// Address is its PCI address in the guest.
	Address string
	wire    net.Conn
}

// Send puts Ethernet frames on the cable. A slow guest loses none: QEMU holds
// them back while the NIC has no buffers.
func (n *NIC) Send(t testing.TB, frames ...[]byte) {
	t.Helper()
	var stream []byte
	for _, frame := range frames {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(frame))), frame...)
	}
	testkit.Must(t, n.wire.SetWriteDeadline(time.Now().Add(time.Minute)))
	if _, err := n.wire.Write(stream); err != nil {
		t.Fatalf("the NIC %s takes no frames: %v", n.Name, err)
	}
}

// discard keeps QEMU from blocking on what it sends.
func discard(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
