// The flags through which a port's reset reaches across threads.
#include "shim.h"

static uint32_t reset_asked[RTE_MAX_ETHPORTS];
// Every poll reads these, so they share no cache line with what is often written.
static struct __rte_cache_aligned {
	uint32_t of[RTE_MAX_ETHPORTS];
} paused;

// This runs on DPDK's interrupt thread, which must not reset the device itself.
static int note_reset(uint16_t port, enum rte_eth_event_type event, void *argument, void *result) {
	(void)event, (void)argument, (void)result;
	__atomic_store_n(&reset_asked[port], 1, __ATOMIC_RELAXED);
	return 0;
}

int ing_take_reset(uint16_t port) { return __atomic_exchange_n(&reset_asked[port], 0, __ATOMIC_RELAXED); }

int ing_watch_resets(uint16_t port) {
	// An earlier device may have had this number.
	ing_take_reset(port);
	ing_pause(port, 0);
	return rte_eth_dev_callback_register(port, RTE_ETH_EVENT_INTR_RESET, note_reset, NULL);
}

const uint32_t *ing_paused(uint16_t port) { return &paused.of[port]; }

void ing_pause(uint16_t port, uint32_t on) { __atomic_store_n(&paused.of[port], on, __ATOMIC_SEQ_CST); }
