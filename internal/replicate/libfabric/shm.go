package libfabric

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
)

// freeSharedPort stands in for the kernel's choice. The shm provider has no ports:
// it names a file in /dev/shm after the address, and would take 0 as it is.
func freeSharedPort(host netip.Addr) uint16 {
	const first, count = 49152, 16384
	start := rand.N(count)
	for i := range count {
		port := uint16(first + (start+i)%count)
		if _, err := os.Lstat(fmt.Sprintf("/dev/shm/%s:%d", host, port)); err != nil {
			return port
		}
	}
	return first // the provider says that it is busy
}
