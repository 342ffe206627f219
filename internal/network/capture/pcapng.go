package capture

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	sectionMagic = "\x0a\x0d\x0d\x0a"
	// maxRecord bounds what a length in the file can make us allocate.
	maxRecord = 256 << 10
)

// blockGuard passes on whole pcapng blocks with sane lengths. pcapgo would allocate
// whatever a length says, and takes a file that stops inside a block for a clean end.
type blockGuard struct {
	input *bufio.Reader
	order binary.ByteOrder
	block []byte
	left  []byte
	err   error
}

func (g *blockGuard) Read(buffer []byte) (int, error) {
	for len(g.left) == 0 {
		if g.err == nil {
			g.err = g.nextBlock()
		}
		if g.err != nil {
			return 0, g.err
		}
	}
	n := copy(buffer, g.left)
	g.left = g.left[n:]
	return n, nil
}

func (g *blockGuard) nextBlock() error {
	const interfaceBlock, oldPacketBlock, simplePacketBlock, packetBlock = 1, 2, 3, 6
	head, err := g.input.Peek(12)
	if err != nil {
		if len(head) > 0 {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	isSection := string(head[:4]) == sectionMagic
	if isSection {
		if g.order = binary.ByteOrder(binary.LittleEndian); head[8] == 0x1a {
			g.order = binary.BigEndian
		}
	}
	kind, length := g.order.Uint32(head), int(g.order.Uint32(head[4:]))
	if !isSection && kind != interfaceBlock && kind != oldPacketBlock && kind != simplePacketBlock && kind != packetBlock && length >= 12 {
		if _, err := g.input.Discard(length); err != nil {
			return io.ErrUnexpectedEOF
		}
		return nil
	}
	if length < 16 || length > maxRecord {
		return fmt.Errorf("damaged record: a block of %d bytes", length)
	}
	g.block = append(g.block[:0], make([]byte, length)...)
	if _, err := io.ReadFull(g.input, g.block); err != nil {
		return io.ErrUnexpectedEOF
	}
	switch {
	case kind == interfaceBlock:
		g.order.PutUint32(g.block[12:], maxRecord)
	case (kind == packetBlock || kind == oldPacketBlock) && (length < 32 || int(g.order.Uint32(g.block[20:])) > length-32):
		return errors.New("damaged record: a packet longer than its block")
	}
	g.left = g.block
	return nil
}
