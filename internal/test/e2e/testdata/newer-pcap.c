// Preloaded, this makes net_pcap behave as in DPDK 26.07: it gives times only when asked, and in nanoseconds.
#define _GNU_SOURCE
#include <dlfcn.h>

#include <rte_ethdev.h>
#include <rte_mbuf_dyn.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int asked, offset;
static uint64_t flag;

int rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info) {
	int result = REAL(rte_eth_dev_info_get)(port, info);
	info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	return result;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf) {
	struct rte_eth_conf older = *conf;
	asked = !!(conf->rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP);
	older.rxmode.offloads &= ~RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	return REAL(rte_eth_dev_configure)(port, rx, tx, &older);
}

static uint16_t restamp(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count, uint16_t most, void *unused) {
	for (unsigned i = 0; i < count; i++) {
		*RTE_MBUF_DYNFIELD(mbufs[i], offset, uint64_t *) *= 1000;
		if (!asked)
			mbufs[i]->ol_flags &= ~flag;
	}
	return count;
}

int rte_eth_dev_start(uint16_t port) {
	rte_mbuf_dyn_rx_timestamp_register(&offset, &flag);
	rte_eth_add_rx_callback(port, 0, restamp, NULL);
	return REAL(rte_eth_dev_start)(port);
}
