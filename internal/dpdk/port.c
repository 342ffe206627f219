#include <sys/mman.h>
#include <time.h>

#include <rte_mbuf_dyn.h>

#include "shim.h"

static void touch(struct rte_mempool *pool, void *arg, void *object, unsigned index) {
	struct rte_mbuf *m = object;
	(void)pool, (void)arg, (void)index;
	memset(m->buf_addr, 0, m->buf_len);
}

static void unmap_chunk(struct rte_mempool_memhdr *chunk, void *unused) {
	(void)unused;
	munmap(chunk->addr, chunk->len);
}

// populate_huge gives a pool transparent hugepages, which DPDK's own heap lacks without hugetlbfs.
static int populate_huge(struct rte_mempool *pool) {
	size_t length = RTE_ALIGN_CEIL((size_t)pool->size * (pool->header_size + pool->elt_size + pool->trailer_size) + 4096, RTE_PGSIZE_2M);
	char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return -errno;
	madvise(memory, length, MADV_HUGEPAGE);
	int result = rte_mempool_populate_iova(pool, memory, RTE_BAD_IOVA, length, unmap_chunk, NULL);
	if (result <= 0)
		munmap(memory, length);
	return result ? result : -ENOMEM;
}

int ing_pool(const char *name, unsigned count, uint16_t room, int socket, unsigned flags, int placing, struct rte_mempool **out) {
	struct rte_pktmbuf_pool_private private = {.mbuf_data_room_size = room + RTE_PKTMBUF_HEADROOM};
	// A cache would hand out planned buffers out of turn.
	struct rte_mempool *pool = rte_mempool_create_empty(name, count,
		sizeof(struct rte_mbuf) + private.mbuf_data_room_size, placing ? 0 : 4 * ING_BURST,
		sizeof(private), socket, flags);
	if (!pool)
		return -rte_errno;
	rte_pktmbuf_pool_init(pool, &private);
	int result = rte_mempool_set_ops_byname(pool, placing ? ING_PLACE_OPS : "ring_mp_mc", NULL);
	if (result < 0 || (result = flags & RTE_MEMPOOL_F_NO_IOVA_CONTIG ? populate_huge(pool) : rte_mempool_populate_default(pool)) < 0) {
		rte_mempool_free(pool);
		return result;
	}
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	rte_mempool_obj_iter(pool, touch, NULL);
	*out = pool;
	return 0;
}

static void touch_zone(const struct rte_memzone *zone, void *unused) {
	(void)unused;
	// Another port may be using the zone, so the write is atomic and changes nothing.
	for (uintptr_t at = zone->addr_64; at < zone->addr_64 + zone->len; at = RTE_ALIGN_FLOOR(at, RTE_PGSIZE_4K) + RTE_PGSIZE_4K)
		__atomic_fetch_or((volatile char *)at, 0, __ATOMIC_RELAXED);
}

// Without hugepages, DPDK's heap gets a page when it is first written, which for a ring is in the receive loop.
int ing_start(uint16_t port) {
	if (!rte_eal_has_hugepages())
		rte_memzone_walk(touch_zone, NULL);
	return rte_eth_dev_start(port);
}

int ing_configure(uint16_t port, uint16_t queues, uint16_t mtu, uint64_t offloads) {
	struct rte_eth_dev_info info;
	int result = rte_eth_dev_info_get(port, &info);
	if (result)
		return result;
	struct rte_eth_conf conf = {0};
	conf.rxmode.mtu = mtu;
	conf.rxmode.offloads = info.rx_offload_capa & offloads;
	return rte_eth_dev_configure(port, queues, RTE_MIN(queues, info.max_tx_queues), &conf);
}

int ing_link_up(uint16_t port) {
	struct rte_eth_link link;
	return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status;
}

uint32_t ing_link_megabits(uint16_t port) {
	struct rte_eth_link link;
	if (rte_eth_link_get_nowait(port, &link) || link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN)
		return 0;
	return link.link_speed;
}

int ing_isolate(uint16_t port) {
	struct rte_flow_error error;
	return rte_flow_isolate(port, 1, &error);
}

int ing_has_rules(uint16_t port) {
	struct rte_flow_error error;
	return rte_flow_flush(port, &error) == 0;
}

int ing_steer(uint16_t port, uint32_t address, uint16_t udp_port, uint16_t queue, struct rte_flow **out) {
	struct rte_flow_item_ipv4 ip = {.hdr.dst_addr = rte_cpu_to_be_32(address)}, ip_mask = {.hdr.dst_addr = UINT32_MAX};
	struct rte_flow_item_udp udp = {.hdr.dst_port = rte_cpu_to_be_16(udp_port)}, udp_mask = {.hdr.dst_port = UINT16_MAX};
	struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH},
		{.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ip, .mask = &ip_mask},
		{.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	struct rte_flow_action_queue target = {.index = queue};
	struct rte_flow_action actions[] = {{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &target}, {.type = RTE_FLOW_ACTION_TYPE_END}};
	struct rte_flow_error error;
	*out = rte_flow_create(port, &(struct rte_flow_attr){.ingress = 1}, pattern, actions, &error);
	return *out ? 0 : -(rte_errno ? rte_errno : ENOTSUP);
}

void ing_use_capture_time(struct ing_receiver *r, uint64_t offloads) {
	// net_pcap counts microseconds, until the release in which timestamps became an offload.
	r->time_unit = offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP ? 1 : 1000;
	if (rte_mbuf_dyn_rx_timestamp_register(&r->time_offset, &r->time_flag))
		r->time_flag = 0;
}

static int hands_on(const struct ing_receiver *r) {
	uint16_t any = 0;
	for (unsigned i = 0; i < r->held; i++)
		any |= r->frames[i].hand_to;
	return any;
}

// hand_on passes each marked mbuf to its core, and keeps the rest for freeing.
static void hand_on(struct ing_receiver *r) {
	r->plain = 0;
	for (unsigned core = 0; core < r->cores; core++) {
		struct rte_mbuf *batch[ING_BURST];
		unsigned count = 0;
		for (unsigned i = 0; i < r->held; i++)
			if (r->frames[i].hand_to == core + 1) {
				batch[count++] = r->mbufs[i];
				r->mbufs[i] = NULL;
			}
		if (count) {
			unsigned sent = rte_ring_enqueue_burst(r->rings[core], (void **)batch, count, NULL);
			rte_pktmbuf_free_bulk(batch + sent, count - sent);
			r->overflow += count - sent;
		}
	}
}

void ing_release(struct ing_receiver *r) {
	if (r->cores && hands_on(r))
		hand_on(r);
	if (r->plain && r->held && r->plan)
		ing_free_finished(r->plan, r->mbufs, r->held);
	else if (r->plain && r->held)
		rte_mempool_put_bulk(r->mbufs[0]->pool, (void **)r->mbufs, r->held);
	else if (r->held)
		rte_pktmbuf_free_bulk(r->mbufs, r->held);
	r->held = 0;
}

static int bad_checksum(uint64_t flags) {
	return (flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_BAD ||
		(flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

static void gather(const struct rte_mbuf *m, char *scratch, uint32_t room, struct ing_frame *frame) {
	frame->data = scratch;
	for (frame->length = 0; m; m = m->next) {
		uint32_t length = RTE_MIN((uint32_t)m->data_len, room - frame->length);
		memcpy(scratch + frame->length, rte_pktmbuf_mtod(m, void *), length);
		frame->length += length;
	}
}

static int is_plain(const struct rte_mbuf *m) { return m->nb_segs == 1 && is_unshared(m); }

// describe_odd adds to a frame what only some mbufs have.
static void describe_odd(struct ing_receiver *r, unsigned i) {
	struct rte_mbuf *m = r->mbufs[i];
	struct ing_frame *frame = &r->frames[i];
	frame->flags |= bad_checksum(m->ol_flags) ? ING_BAD_CHECKSUM : 0;
	frame->time = m->ol_flags & r->time_flag ? *RTE_MBUF_DYNFIELD(m, r->time_offset, int64_t *) * r->time_unit : 0;
	if ((r->plan && ing_finish_placed(r->plan, m)) || m->nb_segs > 1)
		gather(m, r->scratch + (size_t)i * r->max_frame, r->max_frame, frame);
	if (!is_plain(m) || m->pool != r->mbufs[0]->pool)
		r->plain = 0;
}

static uint64_t odd_flags_of(const struct ing_receiver *r) { return RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD | r->time_flag; }

// describe_placed is describe_burst for a port whose mbufs follow a plan.
static void describe_placed(struct ing_receiver *r) {
	const uint64_t odd_flags = odd_flags_of(r);
	r->plain = 1;
	if (ing_describe_split(r, odd_flags))
		return;
	for (unsigned i = 0; i < r->held; i++)
		if (unlikely(!(r->frames[i].flags & ING_SPLIT) || r->mbufs[i]->ol_flags & odd_flags))
			describe_odd(r, i);
}

static void describe_burst(struct ing_receiver *r) {
	const unsigned count = r->held;
	for (unsigned i = 0; i < count; i++)
		rte_mbuf_prefetch_part1(r->mbufs[i]);
	const uint64_t odd_flags = odd_flags_of(r);
	const struct rte_mempool *usual_pool = r->mbufs[0]->pool;
	r->plain = 1;
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *m = r->mbufs[i];
		r->frames[i] = (struct ing_frame){.data = rte_pktmbuf_mtod(m, void *), .length = m->data_len};
		rte_prefetch0(r->frames[i].data);
		if (unlikely(m->ol_flags & odd_flags || !is_plain(m) || m->pool != usual_pool))
			describe_odd(r, i);
	}
	// The pixel kernels prefetch each payload while they write an earlier one. The first have none.
	for (unsigned i = 0; i < RTE_MIN(count, (unsigned)ING_LOOKAHEAD) && !(r->frames[i].flags & ING_SPLIT); i++)
		for (uint32_t at = RTE_CACHE_LINE_SIZE; at < r->frames[i].length; at += RTE_CACHE_LINE_SIZE)
			rte_prefetch1((char *)r->frames[i].data + at);
}

// One call frees the last burst, takes the next and reads the clock.
void ing_receive(struct ing_receiver *r) {
	// The lcore id selects a mempool's cache. It belongs to the receiver, since Go may change the thread.
	RTE_PER_LCORE(_lcore_id) = 1 + r->core;
	ing_release(r);
	const unsigned handed = r->cores ? rte_ring_sc_dequeue_burst(r->rings[r->core], (void **)r->mbufs, ING_BURST, NULL) : 0;
	const unsigned count = handed + ing_read(r, r->mbufs + handed, ING_BURST - handed);
	RTE_PER_LCORE(_lcore_id) = LCORE_ID_ANY;
	r->held = count;
	if (count && r->plan)
		describe_placed(r);
	else if (count)
		describe_burst(r);
	for (unsigned i = 0; i < handed; i++)
		r->frames[i].flags |= ING_HANDED_ON;
	struct timespec now;
	clock_gettime(CLOCK_TAI, &now);
	r->now = now.tv_sec * 1000000000LL + now.tv_nsec;
}

int ing_transmit(uint16_t port, struct rte_mempool *pool, const void *frame, uint16_t length) {
	struct rte_mbuf *m = rte_pktmbuf_alloc(pool);
	if (!m)
		return -ENOBUFS;
	void *data = rte_pktmbuf_append(m, length);
	if (data) {
		memcpy(data, frame, length);
		if (rte_eth_tx_burst(port, 0, &m, 1) == 1)
			return 0;
	}
	rte_pktmbuf_free(m);
	return data ? -EAGAIN : -EMSGSIZE;
}
