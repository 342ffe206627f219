package dpdk

// From DPDK 23.11 on, libdpdk.pc holds -mrtm, which cgo refuses. So pkgconf is asked for folders, libraries and
// macros only, and the rest is written out. That also keeps a source install's -march=native out of the binary.
// RHEL's pkgconf does not look where a source install puts libdpdk.pc.

// #cgo pkg-config: --fragment-filter=ILlD --with-path=/usr/local/lib64/pkgconfig libdpdk
// #cgo CFLAGS: -O2 -march=corei7 -include rte_config.h -DALLOW_EXPERIMENTAL_API
// #cgo LDFLAGS: -Wl,--as-needed -lrte_net_ring
import "C"
