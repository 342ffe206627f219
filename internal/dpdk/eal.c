#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "shim.h"

// DPDK's messages are kept for Go to collect, so that they can explain an error
// or join the log, and never mix with results on standard output.
static char log_text[16384];
static size_t log_length;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

// When its heap grows by a hugepage that VFIO refuses to map, DPDK only logs that,
// and hands out memory which the NIC cannot reach.
static int refused_map;

int ing_take_refused_map(void) { return -__atomic_exchange_n(&refused_map, 0, __ATOMIC_RELAXED); }

static ssize_t log_write(void *cookie, const char *text, size_t length) {
	static const char refusal[] = "Cannot set up DMA remapping, error ";
	const char *found = memmem(text, length, refusal, sizeof(refusal) - 1);
	if (found)
		__atomic_store_n(&refused_map, atoi(found + sizeof(refusal) - 1), __ATOMIC_RELAXED);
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

// The AF_XDP driver brings libraries that print on standard error even when all is well.
static void silence(const char *library, const char *setter) {
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *(*set_print)(void *) = handle ? dlsym(handle, setter) : NULL;
	if (set_print)
		set_print(NULL);
}

int ing_init(int argc, char **argv) {
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = log_write}));
	if (rte_eal_init(argc, argv) < 0)
		return failure();
	silence("libbpf.so.1", "libbpf_set_print");
	silence("libxdp.so.1", "libxdp_set_print");
	return 0;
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
	if (result && !map && !rte_errno && errno == EINVAL) {
		// The container's last device has closed, and the kernel dropped every mapping with it. DPDK
		// would make this one again at the next probe, and forgets it only if rte_errno says "no device".
		rte_errno = ENODEV;
		result = rte_dev_dma_unmap(device, start, (uintptr_t)start, length);
	}
	return result ? failure() : 0;
}
