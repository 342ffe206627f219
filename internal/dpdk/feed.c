// The sending side of a port that stands in for a NIC.
#include "shim.h"

int ing_feed_alloc(struct rte_mempool *pool, struct ing_receiver *batch, unsigned count) {
	if (rte_pktmbuf_alloc_bulk(pool, batch->mbufs, count))
		return -ENOBUFS;
	for (unsigned i = 0; i < count; i++) {
		batch->frames[i].data = rte_pktmbuf_mtod(batch->mbufs[i], void *);
		batch->frames[i].length = rte_pktmbuf_tailroom(batch->mbufs[i]);
	}
	return 0;
}

void ing_feed_flush(struct ing_receiver *batch, unsigned count) {
#ifdef RTE_ARCH_X86
	for (unsigned i = 0; i < count; i++) {
		const char *start = batch->frames[i].data;
		for (const char *at = RTE_PTR_ALIGN_FLOOR(start, RTE_CACHE_LINE_SIZE); at < start + batch->frames[i].length; at += RTE_CACHE_LINE_SIZE)
			_mm_clflush(at);
	}
	rte_mb();
#else
	(void)batch, (void)count;
#endif
}

// The ring has a place for every mbuf of the pool, so this cannot overflow.
int ing_feed_send(struct rte_ring *ring, struct ing_receiver *batch, unsigned count) {
	for (unsigned i = 0; i < count; i++)
		batch->mbufs[i]->pkt_len = batch->mbufs[i]->data_len = batch->frames[i].length;
	return rte_ring_enqueue_bulk(ring, (void **)batch->mbufs, count, NULL) == count ? 0 : -ENOBUFS;
}

// ing_feed_split plays a NIC that scatters a frame over the pool's next buffers, as net_pcap does.
int ing_feed_split(struct rte_ring *ring, struct rte_mempool *pool, const char *frame, uint32_t length) {
	struct rte_mbuf *first = NULL;
	for (uint32_t done = 0; done < length;) {
		struct rte_mbuf *m = rte_pktmbuf_alloc(pool);
		if (!m) {
			rte_pktmbuf_free(first);
			return -ENOBUFS;
		}
		if (first)
			m->data_off = 0;
		m->pkt_len = m->data_len = RTE_MIN(length - done, (uint32_t)rte_pktmbuf_tailroom(m));
		memcpy(rte_pktmbuf_mtod(m, void *), frame + done, m->data_len);
		done += m->data_len;
		if (first)
			rte_pktmbuf_chain(first, m);
		else
			first = m;
	}
	return rte_ring_enqueue(ring, first);
}
