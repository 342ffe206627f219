// Package ipv4 converts addresses to and from the numbers that packet headers hold.
package ipv4

import (
	"encoding/binary"
	"net/netip"
)

// Number is an IPv4 address with its first byte most significant.
func Number(address netip.Addr) uint32 {
	bytes := address.As4()
	return binary.BigEndian.Uint32(bytes[:])
}

// Address is the inverse of Number.
func Address(number uint32) netip.Addr {
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], number)
	return netip.AddrFrom4(bytes)
}
