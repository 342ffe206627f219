package dpdk

/*
#include <rte_config.h>
#ifdef RTE_HAS_LIBARCHIVE
#define ING_UNPACKS_FIRMWARE 1
#else
#define ING_UNPACKS_FIRMWARE 0
#endif
*/
import "C"

import "github.com/ingestd/ingestd/internal/machine"

// Installation describes the DPDK that would start with these further EAL arguments. It does not start it.
func Installation(ealArgs []string) *machine.DPDK {
	return machine.ReadDPDK(C.RTE_EAL_PMD_PATH, ealArgs, C.ING_UNPACKS_FIRMWARE != 0)
}
