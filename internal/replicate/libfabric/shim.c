#include <dlfcn.h>
#include <errno.h>
#include <signal.h>

#include "shim.h"

static struct {
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_dupinfo) *dupinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_fabric) *fabric;
	__typeof__(fi_strerror) *strerror;
} lib;

const char *shim_load(void)
{
	void *handle = dlopen("libfabric.so.1", RTLD_NOW);

	if (handle && (lib.getinfo = dlsym(handle, "fi_getinfo")) && (lib.dupinfo = dlsym(handle, "fi_dupinfo")) &&
	    (lib.freeinfo = dlsym(handle, "fi_freeinfo")) && (lib.fabric = dlsym(handle, "fi_fabric")) &&
	    (lib.strerror = dlsym(handle, "fi_strerror")))
		return NULL;
	return strdup(dlerror());
}

int shim_getinfo(const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **info)
{
	return lib.getinfo(FI_VERSION(1, 17), node, service, flags, hints, info);
}

struct fi_info *shim_allocinfo(void) { return lib.dupinfo(NULL); }
void shim_freeinfo(struct fi_info *info) { lib.freeinfo(info); }
int shim_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric) { return lib.fabric(attr, fabric, NULL); }
const char *shim_strerror(int code) { return lib.strerror(code); }

static const int taken[] = {SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM};
static struct sigaction saved[sizeof taken / sizeof *taken];

void shim_save_signals(void)
{
	for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
		sigaction(taken[i], NULL, &saved[i]);
}

void shim_restore_signals(void)
{
	for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
		sigaction(taken[i], &saved[i], NULL);
}

int shim_register(struct fid_domain *domain, void *memory, size_t size, uint64_t access, uint64_t key, struct fid_mr **mr)
{
	struct iovec range = {memory, size};
	struct fi_mr_attr attr = {.mr_iov = &range, .iov_count = 1, .access = access, .requested_key = key};

	return fi_mr_regattr(domain, &attr, 0, mr);
}

ssize_t shim_write(struct fid_ep *ep, fi_addr_t peer, void *from, size_t size, void *desc, uint64_t addr, uint64_t key, uint64_t data, uint64_t flags, uintptr_t tag)
{
	struct iovec local = {from, size};
	struct fi_rma_iov remote = {addr, size, key};
	// The verbs provider follows any descriptor that it is given, even for an injected write.
	struct fi_msg_rma message = {
		.msg_iov = &local, .desc = desc ? &desc : NULL, .iov_count = 1, .addr = peer,
		.rma_iov = &remote, .rma_iov_count = 1, .context = (void *)tag, .data = data,
	};

	return fi_writemsg(ep, &message, flags | FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

static int is_quiet(ssize_t result) { return result == -FI_EAGAIN || result == -FI_EINTR || result == -FI_ETIMEDOUT; }

// Tags are numbers, so they must not reach Go in a field that it takes for a pointer.
ssize_t shim_completions(struct fid_cq *cq, struct shim_completion *out, int timeout_ms)
{
	struct fi_cq_data_entry entries[SHIM_BATCH];
	ssize_t count = timeout_ms ? fi_cq_sread(cq, entries, SHIM_BATCH, NULL, timeout_ms) : fi_cq_read(cq, entries, SHIM_BATCH);

	if (count == -FI_EAVAIL) {
		struct fi_cq_err_entry failure = {0};

		return fi_cq_readerr(cq, &failure, 0) > 0 && failure.err ? -abs(failure.err) : -FI_EIO;
	}
	for (ssize_t i = 0; i < count; i++)
		out[i] = (struct shim_completion){(uintptr_t)entries[i].op_context, entries[i].flags, entries[i].data};
	return is_quiet(count) ? 0 : count;
}

// shim_next_event returns 1 for an event, 0 for none, or an error, whose data is the peer's reason.
int shim_next_event(struct fid_eq *eq, struct shim_event *event, int timeout_ms)
{
	_Alignas(struct fi_eq_cm_entry) char buffer[sizeof(struct fi_eq_cm_entry) + sizeof event->data] = {0};
	struct fi_eq_cm_entry *entry = (void *)buffer;

	// The tcp provider reads errno after a peer's early close, and would spin on an old EAGAIN.
	errno = 0;
	ssize_t size = timeout_ms ? fi_eq_sread(eq, &event->kind, buffer, sizeof buffer, timeout_ms, 0) :
				    fi_eq_read(eq, &event->kind, buffer, sizeof buffer, 0);

	event->size = 0;
	if (size == -FI_EAVAIL) {
		struct fi_eq_err_entry failure = {.err_data = event->data, .err_data_size = sizeof event->data};

		if (fi_eq_readerr(eq, &failure, 0) <= 0 || !failure.err)
			return -FI_EIO;
		if (failure.err_data == event->data && failure.err_data_size < sizeof event->data)
			event->size = failure.err_data_size;
		return -abs(failure.err);
	}
	if (size < 0)
		return is_quiet(size) ? 0 : size;
	event->info = entry->info;
	if ((size_t)size > sizeof *entry)
		event->size = size - sizeof *entry;
	memcpy(event->data, entry->data, event->size);
	return 1;
}
