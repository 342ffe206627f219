#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

#include "shim.h"

// DPDK's messages are kept for Go to collect, so that they can explain an error
// or join the log, and never mix with results on standard output.
static char log_text[16384];
static size_t log_length;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

static ssize_t log_write(void *cookie, const char *text, size_t length) {
	(void)cookie;
	pthread_mutex_lock(&log_lock);
	size_t kept = RTE_MIN(length, sizeof(log_text) - log_length);
	memcpy(log_text + log_length, text, kept);
	log_length += kept;
	pthread_mutex_unlock(&log_lock);
	return length;
}

size_t ing_take_log(char *out, size_t size) {
	pthread_mutex_lock(&log_lock);
	size_t length = RTE_MIN(size, log_length);
	memcpy(out, log_text, length);
	log_length = 0;
	pthread_mutex_unlock(&log_lock);
	return length;
}

// failure prefers rte_errno, but a VFIO map that fails sets only errno.
static int failure(void) { return -(rte_errno ? rte_errno : errno ? errno : EIO); }

int ing_init(int argc, char **argv) {
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = log_write}));
	return rte_eal_init(argc, argv) < 0 ? failure() : 0;
}

static int count_list(const struct rte_memseg_list *list, void *counts) {
	((int *)counts)[0]++;
	((int *)counts)[1] += list->external != 0;
	return 0;
}

void ing_count_lists(int *all, int *external) {
	int counts[2] = {0, 0};
	rte_memseg_list_walk(count_list, counts);
	*all = counts[0];
	*external = counts[1];
}

int ing_register(void *start, size_t length, size_t page_size) {
	rte_errno = errno = 0;
	return rte_extmem_register(start, length, NULL, 0, page_size) ? failure() : 0;
}

int ing_unregister(void *start, size_t length) {
	rte_errno = errno = 0;
	return rte_extmem_unregister(start, length) ? failure() : 0;
}

int ing_dma(struct rte_device *device, void *start, size_t length, int map) {
	rte_errno = errno = 0;
	int result = (map ? rte_dev_dma_map : rte_dev_dma_unmap)(device, start, (uintptr_t)start, length);
	return result ? failure() : 0;
}
