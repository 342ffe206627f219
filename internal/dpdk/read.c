// Taking mbufs from a port's queues.
#include "shim.h"

// A backlog of so many bursts is longer than any queue, so the core has been behind while more came.
#define LONG_BACKLOG 128

static unsigned read_queues(struct ing_receiver *r, struct rte_mbuf **mbufs, unsigned room) {
	const unsigned queues = __atomic_load_n(r->paused, __ATOMIC_ACQUIRE) ? 0 : r->queues;
	unsigned count = 0;
	for (unsigned i = 0; i < queues && count < room; i++) {
		if (++r->turn >= r->queues)
			r->turn = 0;
		// Vector drivers give at most 32 at a time, and a short burst must mean an empty queue.
		unsigned got;
		do
			count += got = rte_eth_rx_burst(r->port, r->first_queue + r->turn, mbufs + count, RTE_MIN(room - count, (unsigned)r->most));
		while (got == 32 && count < room);
	}
	return count;
}

// A full queue drops a few packets between any two reads, and a packet after a gap costs several times as much.
// That would keep a core behind for good. One long read leaves one gap, so the core catches up if it can.
static void read_ahead(struct ing_receiver *r) {
	unsigned got;
	r->ahead_from = r->ahead_to = 0;
	do
		r->ahead_to += got = read_queues(r, r->ahead + r->ahead_to, ING_BURST);
	while (got == ING_BURST && r->ahead_to < ING_AHEAD);
}

unsigned ing_read(struct ing_receiver *r, struct rte_mbuf **mbufs, unsigned room) {
	// A plan counts on the device getting its buffers a burst at a time.
	if (r->backlog == LONG_BACKLOG && r->ahead_from == r->ahead_to && !r->plan)
		read_ahead(r);
	unsigned count = RTE_MIN(room, r->ahead_to - r->ahead_from);
	if (count) {
		memcpy(mbufs, r->ahead + r->ahead_from, count * sizeof(*mbufs));
		r->ahead_from += count;
	}
	count += read_queues(r, mbufs + count, room - count);
	r->backlog = count == room ? RTE_MIN(r->backlog + 1, (unsigned)LONG_BACKLOG) : 0;
	return count;
}

void ing_free_ahead(struct ing_receiver *r) {
	rte_pktmbuf_free_bulk(r->ahead + r->ahead_from, r->ahead_to - r->ahead_from);
	r->ahead_from = r->ahead_to;
}
