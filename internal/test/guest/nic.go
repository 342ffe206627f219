//go:build vfio

package guest

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// NIC is one of the guest's network cards, and the far end of its cable.
type NIC struct {
	Name string
	// Address is its PCI address in the guest.
	Address string
	// Model is QEMU's name for one of Options.Cards.
	Model string
	wire  net.Conn

	mutex sync.Mutex
	heard [][]byte
}

func (n *NIC) cable(dir string) string {
	return fmt.Sprintf("stream,id=%s,server=off,addr.type=unix,addr.path=%s/%[1]s", n.Name, dir)
}

func (n *NIC) listen() {
	var length uint32
	for binary.Read(n.wire, binary.BigEndian, &length) == nil {
		frame := make([]byte, length)
		if _, err := io.ReadFull(n.wire, frame); err != nil {
			return
		}
		n.mutex.Lock()
		n.heard = append(n.heard, frame)
		n.mutex.Unlock()
	}
}

// Heard returns the frames that the NIC has sent since the last call.
func (n *NIC) Heard() [][]byte {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	frames := n.heard
	n.heard = nil
	return frames
}

// Send puts Ethernet frames on the cable. A slow guest loses none: QEMU holds
// them back while the NIC has no buffers.
func (n *NIC) Send(t testing.TB, frames ...[]byte) {
	t.Helper()
	if err := n.write(frames...); err != nil {
		t.Fatalf("the NIC %s takes no frames: %v", n.Name, err)
	}
}

func (n *NIC) write(frames ...[]byte) error {
	var stream []byte
	for _, frame := range frames {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(len(frame))), frame...)
	}
	if err := n.wire.SetWriteDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	_, err := n.wire.Write(stream)
	return err
}

// discard keeps QEMU from blocking on what it sends.
func discard(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
