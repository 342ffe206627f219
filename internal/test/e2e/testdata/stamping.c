// Preloaded, this makes net_null a NIC that stamps packets with a clock of its own, and receives one stream of sound.
// Every second packet arrives 250 us late, and ten times a second a poll takes 20 ms.
// With STANDIN_READS_CLOCK, its driver has rte_eth_read_clock.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

#include <rte_ethdev.h>
#include <rte_mbuf_dyn.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MS 1000000LL
#define PAYLOAD (48 * 2)

static const unsigned char headers[] = {
	0x01, 0x00, 0x5e, 0x7c, 0x00, 0x01, 0x02, 0, 0, 0, 0, 1, 0x08, 0x00,
	0x45, 0, 0, 40 + PAYLOAD, 0, 0, 0x40, 0, 64, 17, 0, 0, 192, 0, 2, 1, 233, 252, 0, 1,
	0x13, 0x8c, 0x13, 0x8c, 0, 20 + PAYLOAD, 0, 0,
	0x80, 97, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1,
};

static struct rte_mempool *pool;
static int asked, offset;
static uint64_t flag;
static int64_t origin, next; // next is a packet's millisecond

static int64_t tai(void) {
	struct timespec now;
	clock_gettime(CLOCK_TAI, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

// ticks counts at 156.25 MHz and 40 parts in a million.
static uint64_t ticks(int64_t time) { return 12345678 + (uint64_t)((time - origin) * 0.15625625); }

static int64_t arrival(int64_t packet) { return (packet + 1) * MS + packet % 2 * MS / 4; }

int rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info) {
	int result = REAL(rte_eth_dev_info_get)(port, info);
	info->rx_offload_capa |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	return result;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf) {
	struct rte_eth_conf plain = *conf;
	asked = !!(conf->rxmode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP);
	if (asked)
		fprintf(stderr, "stand-in: timestamps are on\n");
	plain.rxmode.offloads &= ~RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	return REAL(rte_eth_dev_configure)(port, rx, tx, &plain);
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t count, unsigned socket, const struct rte_eth_rxconf *conf, struct rte_mempool *mbufs) {
	pool = mbufs;
	return REAL(rte_eth_rx_queue_setup)(port, queue, count, socket, conf, mbufs);
}

int rte_eth_read_clock(uint16_t port, uint64_t *clock) {
	*clock = ticks(tai());
	return getenv("STANDIN_READS_CLOCK") ? 0 : -ENOTSUP;
}

static uint16_t receive(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count, uint16_t most, void *unused) {
	if (tai() / (20 * MS) % 5 == 0)
		nanosleep(&(struct timespec){.tv_nsec = 20 * MS}, NULL);
	for (int64_t now = tai(); count < most && arrival(next) <= now; next++) {
		struct rte_mbuf *m = mbufs[count++] = rte_pktmbuf_alloc(pool);
		char *frame = memset(rte_pktmbuf_append(m, sizeof(headers) + PAYLOAD), 0, sizeof(headers) + PAYLOAD);
		memcpy(frame, headers, sizeof(headers));
		memcpy(frame + 44, &(uint16_t){rte_cpu_to_be_16(next)}, 2);
		memcpy(frame + 46, &(uint32_t){rte_cpu_to_be_32(48 * next)}, 4);
		if (asked) {
			*RTE_MBUF_DYNFIELD(m, offset, uint64_t *) = ticks(arrival(next));
			m->ol_flags |= flag;
		}
	}
	return count;
}

int rte_eth_dev_start(uint16_t port) {
	origin = tai();
	next = origin / MS;
	rte_mbuf_dyn_rx_timestamp_register(&offset, &flag);
	rte_eth_add_rx_callback(port, 0, receive, NULL);
	return REAL(rte_eth_dev_start)(port);
}
