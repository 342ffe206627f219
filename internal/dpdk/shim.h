// What Go cannot call directly: DPDK's inline functions, macros and thread-local errors.
// Functions that return int give a negative errno on failure.
#pragma once

#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#define ING_BURST 64
#define ING_AHEAD 1024
#define ING_LOOKAHEAD 2
#define ING_MAX_CORES 32
#define ING_BAD_CHECKSUM 1
#define ING_SPLIT 2
#define ING_HANDED_ON 4
#define ING_PLAN 8192
#define ING_PLACE_OPS "ingestd_place"

// The same layout as rx.Frame.
struct ing_frame {
	void *data;
	uint32_t length;
	uint16_t flags, hand_to;
	int64_t time;
	uint32_t buffer;
};

// The same layouts as rx.Run and rx.BufferPlan.
struct ing_run {
	char *place;
	uint32_t first, end;
	uint16_t headers, length;
	int32_t for_engine[3];
};

struct ing_plan {
	uint32_t oldest, taken, oldest_run, next_run, end_run, active, prefix, depth, fixed_headers, fixed_payload;
	struct ing_run runs[ING_PLAN];
	uint8_t done[ING_PLAN];
};

// A receiver reads the queues [first_queue, first_queue + queues) of one port as one.
struct ing_receiver {
	uint16_t port, first_queue, queues, turn;
	uint16_t most; // frames to ask of the driver in one call
	const uint32_t *paused; // while this is set, the device's queues are not touched
	uint16_t held; // mbufs of the last burst, freed by the next
	uint16_t plain; // they are all alone and of one pool, and can go back as they are
	int time_offset;
	uint64_t time_flag;
	int64_t time_unit; // in nanoseconds
	int64_t now;
	struct ing_plan *plan; // where the port's mbufs follow one
	// A chained mbuf is gathered here, max_frame bytes for each frame of a burst.
	char *scratch;
	uint32_t max_frame;
	// With several cores, each has a ring through which the others hand it mbufs.
	uint16_t cores, core;
	uint64_t overflow; // mbufs that found a ring full
	struct rte_ring *rings[ING_MAX_CORES];
	struct rte_mbuf *mbufs[ING_BURST];
	struct ing_frame frames[ING_BURST];
	// backlog counts the full bursts in a row. After many, mbufs are read early, and wait in [ahead_from, ahead_to).
	unsigned backlog, ahead_from, ahead_to;
	struct rte_mbuf *ahead[ING_AHEAD];
};

int ing_take_refused_map(void);
int ing_init(int argc, char **argv);
size_t ing_take_log(char *out, size_t size);
void ing_count_lists(int *all, int *external);
int ing_register(void *start, size_t length, size_t page_size);
int ing_unregister(void *start, size_t length);
int ing_dma(struct rte_device *device, void *start, size_t length, int map);

int ing_pool(const char *name, unsigned count, uint16_t room, int socket, unsigned flags, int placing, struct rte_mempool **out);
struct ing_plan *ing_plan_of(struct rte_mempool *pool);
int ing_split_queue(uint16_t port, uint16_t descriptors, struct rte_mempool *pool, struct rte_mempool *places,
	void *ring, size_t ring_length);
// ing_describe_split begins the frames of a burst. It marks those that are split, and leaves each of them only its first mbuf.
// It says whether all are, and have none of the odd flags.
int ing_describe_split(struct ing_receiver *r, uint64_t odd_flags);
// ing_finish_placed is for any other frame. It says whether a part of it lies in a place, which it must now leave.
int ing_finish_placed(struct ing_plan *plan, struct rte_mbuf *m);
// ing_free_finished frees lone mbufs of one pool, which have been through those two.
void ing_free_finished(struct ing_plan *plan, struct rte_mbuf **mbufs, unsigned count);
// ing_configure turns on those of the offloads that the device has.
int ing_configure(uint16_t port, uint16_t queues, uint16_t mtu, uint64_t offloads);
int ing_start(uint16_t port);
int ing_link_up(uint16_t port);
uint32_t ing_link_megabits(uint16_t port);
int ing_watch_resets(uint16_t port);
int ing_take_reset(uint16_t port);
int ing_isolate(uint16_t port);
int ing_has_rules(uint16_t port);
int ing_steer(uint16_t port, uint32_t address, uint16_t udp_port, uint16_t queue, struct rte_flow **out);

const uint32_t *ing_paused(uint16_t port);
void ing_pause(uint16_t port, uint32_t on);
void ing_use_capture_time(struct ing_receiver *r, uint64_t offloads);
void ing_receive(struct ing_receiver *r);
// ing_read takes up to a burst of mbufs. Fewer than there is room for mean that nothing more waits.
unsigned ing_read(struct ing_receiver *r, struct rte_mbuf **mbufs, unsigned room);
void ing_free_ahead(struct ing_receiver *r);
void ing_release(struct ing_receiver *r);
int ing_transmit(uint16_t port, struct rte_mempool *pool, const void *frame, uint16_t length);

int ing_feed_alloc(struct rte_mempool *pool, struct ing_receiver *batch, unsigned count);
int ing_feed_split(struct rte_ring *ring, struct rte_mempool *pool, const char *frame, uint32_t length);
void ing_feed_flush(struct ing_receiver *batch, unsigned count);
int ing_feed_send(struct rte_ring *ring, struct ing_receiver *batch, unsigned count);

static inline int is_unshared(const struct rte_mbuf *m) { return RTE_MBUF_DIRECT(m) && rte_mbuf_refcnt_read(m) == 1; }
