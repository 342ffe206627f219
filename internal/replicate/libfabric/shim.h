#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

// libfabric exports few functions, and these stand in for them. The rest are inline calls through its objects.
const char *shim_load(void);
int shim_getinfo(const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **info);
struct fi_info *shim_allocinfo(void);
void shim_freeinfo(struct fi_info *info);
int shim_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric);
const char *shim_strerror(int code);

void shim_save_signals(void);
void shim_restore_signals(void);

struct shim_event {
	uint32_t kind;
	struct fi_info *info;
	size_t size;
	char data[256];
};

int shim_register(struct fid_domain *domain, void *memory, size_t size, uint64_t access, uint64_t key, struct fid_mr **mr);
ssize_t shim_write(struct fid_ep *ep, fi_addr_t peer, void *from, size_t size, void *desc, uint64_t addr, uint64_t key, uint64_t data, uint64_t flags, uintptr_t tag);

struct shim_completion {
	uint64_t tag, flags, data;
};
enum { SHIM_BATCH = 64 };

ssize_t shim_completions(struct fid_cq *cq, struct shim_completion *out, int timeout_ms);
int shim_next_event(struct fid_eq *eq, struct shim_event *event, int timeout_ms);
