// A libfabric.so.1 that passes every call on to the real one, REAL, and logs each registration.
// With SPY_MR_MODE set, it acts as a provider that insists on those mr_mode bits.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#define real(name) ((__typeof__(name) *)dlsym(dlopen(REAL, RTLD_NOW), #name))

static int demanded(void) { return getenv("SPY_MR_MODE") ? atoi(getenv("SPY_MR_MODE")) : 0; }

struct region {
	struct fi_ops ops;
	uint64_t key;
	int bound;
};

static int spy_bind(struct fid *fid, struct fid *to, uint64_t flags)
{
	if (to->fclass != FI_CLASS_EP || flags)
		return -FI_EINVAL;
	fputs("spy: fi_mr_bind\n", stderr);
	((struct region *)fid->ops)->bound = 1;
	return 0;
}

static int spy_control(struct fid *fid, int command, void *argument)
{
	struct region *region = (struct region *)fid->ops;

	if (command != FI_ENABLE || !region->bound)
		return -FI_EINVAL;
	fputs("spy: fi_mr_enable\n", stderr);
	((struct fid_mr *)fid)->key = region->key;
	return 0;
}

static struct fi_ops_mr real_mr, spy_mr;

static int spy_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **mr)
{
	int result = real_mr.regattr(fid, attr, flags, mr);

	fputs("spy: fi_mr_regattr\n", stderr);
	if (result == 0 && demanded() & FI_MR_ENDPOINT) {
		struct region *region = calloc(1, sizeof *region);

		region->ops = *(*mr)->fid.ops;
		region->ops.bind = spy_bind;
		region->ops.control = spy_control;
		region->key = (*mr)->key;
		(*mr)->fid.ops = &region->ops;
		(*mr)->key = FI_KEY_NOTAVAIL;
	}
	return result;
}

static struct fi_ops_fabric real_fabric, spy_fabric;

static int spy_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
	info->domain_attr->mr_mode &= ~demanded();
	int result = real_fabric.domain(fabric, info, domain, context);

	if (result == 0) {
		// The other ways to register are left out, so that none goes uncounted.
		real_mr = *(*domain)->mr;
		spy_mr = (struct fi_ops_mr){.size = sizeof spy_mr, .regattr = spy_regattr};
		(*domain)->mr = &spy_mr;
	}
	return result;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	int result = real(fi_fabric)(attr, fabric, context);

	if (result == 0) {
		spy_fabric = real_fabric = *(*fabric)->ops;
		spy_fabric.domain = spy_domain;
		(*fabric)->ops = &spy_fabric;
	}
	return result;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **list)
{
	if ((hints->domain_attr->mr_mode & demanded()) != demanded())
		return -FI_ENODATA;
	int result = real(fi_getinfo)(version, node, service, flags, hints, list);

	for (struct fi_info *info = result ? NULL : *list; info; info = info->next)
		info->domain_attr->mr_mode |= demanded();
	return result;
}

struct fi_info *fi_dupinfo(const struct fi_info *info) { return real(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { real(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return real(fi_strerror)(code); }
