package testkit

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// ANC makes an ST 291 packet as RFC 8331 carries it. It goes by way of binary digits, so that it shares no arithmetic with the parser.
func ANC(line, offset int, did, sdid uint8, words ...uint8) []byte {
	digits := fmt.Sprintf("0%011b%012b00000000", line, offset)
	sum := 0
	for _, value := range slices.Concat([]uint8{did, sdid, uint8(len(words))}, words) {
		parity := bits.OnesCount8(value) % 2
		digits += fmt.Sprintf("%b%b%08b", 1-parity, parity, value)
		sum = (sum + 256*parity + int(value)) % 512
	}
	digits += fmt.Sprintf("%b%09b", 1-sum/256, sum)
	digits += strings.Repeat("0", -len(digits)&31)
	var packet []byte
	for ; digits != ""; digits = digits[8:] {
		value, _ := strconv.ParseUint(digits[:8], 2, 8)
		packet = append(packet, uint8(value))
	}
	return packet
}

// DataPayload is RFC 8331 from its Length field on, which is also how a data grain starts.
func DataPayload(field uint8, packets ...[]byte) []byte {
	data := slices.Concat(packets...)
	header := binary.BigEndian.AppendUint16(nil, uint16(len(data)))
	return slices.Concat(header, []byte{uint8(len(packets)), field << 6, 0, 0}, data)
}

// RTPHeader is the fixed header of RFC 3550.
func RTPHeader(payloadType uint8, marker bool, sequence uint16, stamp, ssrc uint32) []byte {
	if marker {
		payloadType |= 0x80
	}
	header := binary.BigEndian.AppendUint16([]byte{0x80, payloadType}, sequence)
	header = binary.BigEndian.AppendUint32(header, stamp)
	return binary.BigEndian.AppendUint32(header, ssrc)
}
