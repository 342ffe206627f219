// A mempool whose mbufs point where a plan says. Any driver that refills its
// descriptors from a mempool then has the device write straight into a ring.
#include <rte_mbuf_dyn.h>

#include "shim.h"

// An mbuf's serial number has this bit until its buffer is done, and is then 0, as in a new mbuf.
#define TRACKED (1ULL << 32)

// One thread uses the pool, so its free mbufs are a plain stack.
struct place_pool {
	struct ing_plan plan;
	struct rte_mempool *mempool;
	uint16_t room;
	unsigned count;
	struct rte_mbuf *free[];
};

// A dynamic field of each mbuf holds the serial number of its buffer. A private area would be one more cache line.
static int serial_offset;

static uint64_t *serial_of(struct rte_mbuf *m) { return RTE_MBUF_DYNFIELD(m, serial_offset, uint64_t *); }
static char *own_memory(struct rte_mbuf *m) { return (char *)(m + 1); }

static void finish(struct ing_plan *plan, struct rte_mbuf *m) {
	if (*serial_of(m))
		plan->done[*serial_of(m) % ING_PLAN] = 1;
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

// virtio writes a later segment from just before the end of the headroom, and net_pcap from the start.
static uint16_t room_before_place(const struct ing_plan *plan) { return plan->prefix ? RTE_PKTMBUF_HEADROOM - plan->prefix : 0; }

static void point(struct rte_mbuf *m, char *start, uint16_t length) {
	m->buf_addr = start;
	m->buf_len = length;
	rte_mbuf_iova_set(m, (uintptr_t)start);
}

// take_next makes an mbuf the plan's next buffer.
static void take_next(struct place_pool *pool, struct rte_mbuf *m) {
	struct ing_plan *plan = &pool->plan;
	const struct ing_run *run = &plan->runs[plan->next_run % ING_PLAN];
	const uint32_t serial = plan->taken++;
	const uint32_t number = serial - run->first;
	*serial_of(m) = TRACKED | serial;
	plan->done[serial % ING_PLAN] = 0;
	if (plan->next_run == plan->end_run || number >= run->end - run->first) {
		point(m, own_memory(m), RTE_PKTMBUF_HEADROOM + pool->room);
		return;
	}
	if (run->headers && number % 2 == 0) {
		point(m, own_memory(m), RTE_PKTMBUF_HEADROOM + run->headers);
	} else {
		const size_t packet = run->headers ? number / 2 : number;
		const uint16_t before = room_before_place(plan);
		point(m, run->place + packet * run->length - before, before + run->length);
	}
	if (serial + 1 == run->end)
		plan->next_run++;
}

static int place_dequeue(struct rte_mempool *mp, void **objects, unsigned n) {
	struct place_pool *pool = mp->pool_data;
	struct ing_plan *plan = &pool->plan;
	if (n > pool->count)
		return -ENOBUFS;
	while (!plan->active && plan->oldest != plan->taken && plan->done[plan->oldest % ING_PLAN])
		plan->oldest++;
	for (unsigned i = 0; i < n; i++) {
		struct rte_mbuf *m = objects[i] = pool->free[--pool->count];
		if (plan->taken - plan->oldest < ING_PLAN)
			take_next(pool, m);
		else
			point(m, own_memory(m), RTE_PKTMBUF_HEADROOM + pool->room);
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
	pool->mempool = mp;
	pool->room = rte_pktmbuf_data_room_size(mp) - RTE_PKTMBUF_HEADROOM;
	return &pool->plan;
}

// With buffer split, a frame's other segments come from an ordinary pool.
static int is_planned(const struct ing_plan *plan, const struct rte_mbuf *m) { return m->pool == ((const struct place_pool *)plan)->mempool; }

static int is_place(struct rte_mbuf *m) { return m->buf_addr != own_memory(m); }
static int is_full(const struct rte_mbuf *m) { return m->data_off + m->data_len == m->buf_len; }

// is_split is true for a frame that exactly filled a header buffer and the place planned after it.
static int is_split(const struct place_pool *pool, struct rte_mbuf *m) {
	const struct ing_plan *plan = &pool->plan;
	if (m->nb_segs != 2 || m->pkt_len > pool->room)
		return 0;
	struct rte_mbuf *tail = m->next;
	if (!is_unshared(m) || !is_unshared(tail) || !is_planned(plan, tail) || !*serial_of(tail))
		return 0;
	if (!is_place(tail) || tail->data_off != room_before_place(plan) || !is_full(tail))
		return 0;
	if (m->pool != tail->pool)
		return m->data_len == plan->fixed_headers;
	return *serial_of(m) == (TRACKED | (uint32_t)(*serial_of(tail) - 1)) && !is_place(m) && is_full(m);
}

// An mbuf was last used when it was posted, so it may have left the nearest cache.
static void prefetch(struct rte_mbuf *m) {
	rte_mbuf_prefetch_part1(m);
	rte_mbuf_prefetch_part2(m);
}

// part marks a frame as split, and frees its second mbuf. The engine says when it is done with the place.
static void part(struct place_pool *pool, struct rte_mbuf *m, struct ing_frame *frame) {
	struct rte_mbuf *tail = m->next;
	frame->flags = ING_SPLIT;
	frame->length = m->pkt_len;
	frame->buffer = *serial_of(tail);
	*serial_of(tail) = 0;
	pool->free[pool->count++] = tail;
	m->next = NULL;
	m->nb_segs = 1;
	if (m->pool == tail->pool)
		finish(&pool->plan, m);
}

int ing_describe_split(struct ing_receiver *r, uint64_t odd_flags) {
	struct place_pool *pool = (struct place_pool *)r->plan;
	const unsigned count = r->held;
	int all_split = 1;
	uint64_t flags = 0;
	for (unsigned i = 0; i < count; i++)
		prefetch(r->mbufs[i]);
	for (unsigned i = 0; i < count; i++)
		if (r->mbufs[i]->next)
			prefetch(r->mbufs[i]->next);
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *m = r->mbufs[i];
		struct ing_frame *frame = &r->frames[i];
		*frame = (struct ing_frame){.data = rte_pktmbuf_mtod(m, void *), .length = m->data_len};
		rte_prefetch0(frame->data);
		flags |= m->ol_flags;
		if (pool->plan.active && is_split(pool, m))
			part(pool, m, frame);
		else
			all_split = 0;
	}
	return all_split && !(flags & odd_flags);
}

// The pool's own enqueue would read each mbuf again, only to find that it is finished.
void ing_free_finished(struct ing_plan *plan, struct rte_mbuf **mbufs, unsigned count) {
	struct place_pool *pool = (struct place_pool *)plan;
	if (!is_planned(plan, mbufs[0])) {
		rte_mempool_put_bulk(mbufs[0]->pool, (void **)mbufs, count);
		return;
	}
	memcpy(pool->free + pool->count, mbufs, count * sizeof(*mbufs));
	pool->count += count;
}

int ing_finish_placed(struct ing_plan *plan, struct rte_mbuf *m) {
	int in_place = 0;
	for (; m; m = m->next)
		if (is_planned(plan, m)) {
			in_place |= is_place(m);
			finish(plan, m);
		}
	return in_place;
}
