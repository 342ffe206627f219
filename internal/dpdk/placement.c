// A mempool whose mbufs point where a plan says. Any driver that refills its
// descriptors from a mempool then has the device write straight into a ring.
#include <rte_mbuf_dyn.h>

#include "shim.h"

// An mbuf's serial number has this bit until its buffer is done, and is then 0, as in a new mbuf.
#define TRACKED (1ULL << 32)

// One thread uses the pool, so its free mbufs are a plain stack.
struct place_pool {
	struct ing_plan plan;
	uint16_t room;
	unsigned count;
	struct rte_mbuf *free[];
};

// A dynamic field of each mbuf holds the serial number of its buffer. A private area would be one more cache line.
static int serial_offset;

static uint64_t *serial_of(struct rte_mbuf *m) { return RTE_MBUF_DYNFIELD(m, serial_offset, uint64_t *); }
static char *own_memory(struct rte_mbuf *m) { return (char *)(m + 1); }

static struct ing_buffer *buffer_at(struct ing_plan *plan, uint32_t serial) { return &plan->buffers[serial % ING_PLAN]; }

static void finish(struct ing_plan *plan, struct rte_mbuf *m) {
	if (*serial_of(m))
		buffer_at(plan, *serial_of(m))->done = 1;
	*serial_of(m) = 0;
}

static int place_alloc(struct rte_mempool *mp) {
	int offset = rte_mbuf_dynfield_register(&(struct rte_mbuf_dynfield){.name = ING_PLACE_OPS, .size = sizeof(uint64_t), .align = sizeof(uint64_t)});
	if (offset < 0)
		return -rte_errno;
	serial_offset = offset;
	size_t size = sizeof(struct place_pool) + mp->size * sizeof(void *);
	if (!(mp->pool_data = rte_malloc_socket(NULL, size, RTE_CACHE_LINE_SIZE, mp->socket_id)))
		return -ENOMEM;
	memset(mp->pool_data, 0, size); // rte_zmalloc would leave the pages to fault in later
	return 0;
}

static void place_free(struct rte_mempool *mp) { rte_free(mp->pool_data); }

static unsigned place_count(const struct rte_mempool *mp) { return ((struct place_pool *)mp->pool_data)->count; }

static int place_enqueue(struct rte_mempool *mp, void *const *objects, unsigned n) {
	struct place_pool *pool = mp->pool_data;
	for (unsigned i = 0; i < n; i++) {
		if (pool->room) // or else the pool is being populated
			finish(&pool->plan, objects[i]);
		pool->free[pool->count++] = objects[i];
	}
	return 0;
}

static int place_dequeue(struct rte_mempool *mp, void **objects, unsigned n) {
	struct place_pool *pool = mp->pool_data;
	struct ing_plan *plan = &pool->plan;
	if (n > pool->count)
		return -ENOBUFS;
	while (!plan->active && plan->oldest != plan->taken && buffer_at(plan, plan->oldest)->done)
		plan->oldest++;
	for (unsigned i = 0; i < n; i++) {
		struct rte_mbuf *m = objects[i] = pool->free[--pool->count];
		char *start = own_memory(m);
		uint16_t length = RTE_PKTMBUF_HEADROOM + pool->room;
		if (plan->taken == plan->planned && plan->planned - plan->oldest < ING_PLAN)
			*buffer_at(plan, plan->planned++) = (struct ing_buffer){0};
		if (plan->taken != plan->planned) {
			const struct ing_buffer *b = buffer_at(plan, *serial_of(m) = TRACKED | plan->taken++);
			if (b->place) {
				// virtio writes a later segment from just before the end of the headroom, and net_pcap from the start.
				uint16_t before = plan->prefix ? RTE_PKTMBUF_HEADROOM - plan->prefix : 0;
				start = (char *)b->place - before;
				length = before + b->length;
			} else if (b->length) {
				length = RTE_PKTMBUF_HEADROOM + b->length;
			}
		}
		m->buf_addr = start;
		m->buf_len = length;
		rte_mbuf_iova_set(m, (uintptr_t)start);
	}
	return 0;
}

static const struct rte_mempool_ops place_ops = {
	.name = ING_PLACE_OPS,
	.alloc = place_alloc,
	.free = place_free,
	.enqueue = place_enqueue,
	.dequeue = place_dequeue,
	.get_count = place_count,
};

RTE_MEMPOOL_REGISTER_OPS(place_ops)

struct ing_plan *ing_plan_of(struct rte_mempool *mp) {
	struct place_pool *pool = mp->pool_data;
	pool->room = rte_pktmbuf_data_room_size(mp) - RTE_PKTMBUF_HEADROOM;
	return &pool->plan;
}

// With buffer split, a frame's other segments come from an ordinary pool.
static int is_planned(const struct ing_plan *plan, const struct rte_mbuf *m) { return m->pool->pool_data == plan; }

static int filled_header(struct ing_plan *plan, struct rte_mbuf *m, uint32_t next_serial) {
	if (!is_planned(plan, m))
		return m->data_len == plan->fixed_headers;
	const struct ing_buffer *header = buffer_at(plan, next_serial - 1);
	return *serial_of(m) == (TRACKED | (next_serial - 1)) && !header->place && header->length == m->data_len;
}

// is_split is true for a frame that exactly filled a header buffer and the place planned after it.
static int is_split(struct ing_plan *plan, struct rte_mbuf *m) {
	if (m->nb_segs != 2 || !is_planned(plan, m->next) || !*serial_of(m->next))
		return 0;
	const struct ing_buffer *payload = buffer_at(plan, *serial_of(m->next));
	return filled_header(plan, m, *serial_of(m->next)) && payload->length == m->next->data_len &&
		payload->place == rte_pktmbuf_mtod(m->next, void *) && m->pkt_len <= ((struct place_pool *)plan)->room;
}

// Both mbufs of a frame were last used when they were posted, so they have left the nearest cache.
void ing_prefetch_placed(struct rte_mbuf **mbufs, unsigned count) {
	for (unsigned i = 0; i < count; i++)
		rte_mbuf_prefetch_part2(mbufs[i]);
	for (unsigned i = 0; i < count; i++)
		if (mbufs[i]->next) {
			rte_mbuf_prefetch_part1(mbufs[i]->next);
			rte_mbuf_prefetch_part2(mbufs[i]->next);
		}
}

int ing_sort_placed(struct ing_plan *plan, struct rte_mbuf *m, struct ing_frame *frame) {
	int split = plan->active && is_split(plan, m);
	int gather = !split && (m->nb_segs > 1 || (is_planned(plan, m) && m->buf_addr != own_memory(m)));
	if (split) {
		frame->flags |= ING_SPLIT;
		frame->length = m->pkt_len;
		frame->buffer = *serial_of(m->next);
		*serial_of(m->next) = 0; // the engine says when it is done with the place
	}
	for (; m; m = m->next)
		if (is_planned(plan, m))
			finish(plan, m);
	return gather;
}
