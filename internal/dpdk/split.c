// Placement by buffer split, for mlx5. Written against DPDK 22.11's source; it has not run on hardware.
#include "shim.h"

int ing_split_queue(uint16_t port, uint16_t descriptors, struct rte_mempool *pool, struct rte_mempool *places,
	void *ring, size_t ring_length) {
	// mlx5 receives only into the memory chunks of a queue's pools. To populate the pool
	// from the ring would put mbufs in it, so the ring joins as a chunk without any.
	struct rte_mempool_memhdr *chunk = rte_zmalloc(NULL, sizeof(*chunk), 0);
	if (!chunk)
		return -ENOMEM;
	*chunk = (struct rte_mempool_memhdr){.mp = places, .addr = ring, .iova = (uintptr_t)ring, .len = ring_length};
	STAILQ_INSERT_TAIL(&places->mem_list, chunk, next);
	places->nb_mem_chunks++;

	const struct ing_plan *plan = ing_plan_of(places);
	// The third segment takes the tail of a longer packet. Without it, the driver would repeat the second.
	union rte_eth_rxseg segments[] = {
		{.split = {.mp = pool, .length = plan->fixed_headers}},
		{.split = {.mp = places, .length = plan->fixed_payload}},
		{.split = {.mp = pool}},
	};
	struct rte_eth_dev_info info;
	int result = rte_eth_dev_info_get(port, &info);
	if (result)
		return result;
	struct rte_eth_rxconf conf = info.default_rxconf;
	conf.offloads |= RTE_ETH_RX_OFFLOAD_BUFFER_SPLIT | RTE_ETH_RX_OFFLOAD_SCATTER;
	conf.rx_seg = segments;
	conf.rx_nseg = RTE_DIM(segments);
	return rte_eth_rx_queue_setup(port, 0, descriptors, rte_eth_dev_socket_id(port), &conf, NULL);
}
