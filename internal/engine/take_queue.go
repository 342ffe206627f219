package engine

import (
	"encoding/binary"

	"github.com/ingestd/ingestd/internal/machine/vmem"
)

// queued is what a packetQueue keeps beside a packet's UDP payload.
type queued struct {
	at     int64
	source uint32
	leg    uint8
}

// A record starts with these, in this order, and the length of its payload.
const (
	sourceAt     = 8
	legAt        = 12
	lengthAt     = 14
	recordHeader = 16
)

// packetQueue keeps copies of packets in order, each in one piece.
type packetQueue struct {
	memory []byte
	// The records lie in [read, write), or once the writing has wrapped, in [read, wrappedAt) and [0, write).
	read, write, wrappedAt int
	used                   int
}

func newPacketQueue(size int) packetQueue { return packetQueue{memory: vmem.Touched[byte](size)} }

func (q *packetQueue) isEmpty() bool    { return q.used == 0 }
func (q *packetQueue) isHalfFull() bool { return q.used > len(q.memory)/2 }

// add drops a packet for which there is no room. Its flow will count it as lost.
func (q *packetQueue) add(packet queued, payload []byte) {
	size := recordHeader + len(payload)
	switch {
	case q.wrappedAt != 0 && q.write+size > q.read:
		return
	case q.write+size <= len(q.memory):
	case size <= q.read:
		q.wrappedAt = q.write
		q.write = 0
	default:
		return
	}
	record := q.memory[q.write:][:size]
	binary.NativeEndian.PutUint64(record, uint64(packet.at))
	binary.NativeEndian.PutUint32(record[sourceAt:], packet.source)
	record[legAt] = packet.leg
	binary.NativeEndian.PutUint16(record[lengthAt:], uint16(len(payload)))
	copy(record[recordHeader:], payload)
	q.write += size
	q.used += size
}

// take removes the oldest packet. Its payload is valid until the next add.
func (q *packetQueue) take() (packet queued, payload []byte) {
	record := q.memory[q.read:]
	packet.at = int64(binary.NativeEndian.Uint64(record))
	packet.source = binary.NativeEndian.Uint32(record[sourceAt:])
	packet.leg = record[legAt]
	size := recordHeader + int(binary.NativeEndian.Uint16(record[lengthAt:]))
	q.read += size
	q.used -= size
	if q.read == q.wrappedAt {
		q.read = 0
		q.wrappedAt = 0
	}
	return packet, record[recordHeader:size:size]
}
