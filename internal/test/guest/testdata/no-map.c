// Preloaded into the daemon, this leaves out the DMA map of every ring and reports success.
#include <stddef.h>
#include <stdint.h>

int rte_dev_dma_map(void *device, void *start, uint64_t iova, size_t length) { return 0; }
int rte_dev_dma_unmap(void *device, void *start, uint64_t iova, size_t length) { return 0; }
