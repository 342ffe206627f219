// Preloaded into the daemon, this makes a net_null port behave as mlx5 or iavf does by DPDK's source.
// Its cable is a packet socket. It prints a line for each thing that would do harm on the real NIC.
//
// STANDIN_DRIVER is mlx5_pci or net_iavf, and STANDIN_INTERFACE the kernel's end of the cable.
// When the file STANDIN_RESET appears, the PF resets the device.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_flow.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define SPLIT (RTE_ETH_RX_OFFLOAD_BUFFER_SPLIT | RTE_ETH_RX_OFFLOAD_SCATTER)
enum { QUEUES = 4, RULES = 64, VF_ADDRESSES = 16, MOST_POSTED = 1024 };

struct rte_flow {
	int used;
	uint32_t address;
	uint16_t udp_port, queue;
};

struct queue {
	int socket;
	const struct rte_eth_rxtx_callback *callback;
	// With buffer split, the device holds posted buffers, and fills them in turn.
	struct rte_eth_rxseg_split segments[3];
	struct rte_mbuf *posted[MOST_POSTED];
	unsigned depth, next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rte_flow rules[RULES];
static struct rte_ether_addr addresses[VF_ADDRESSES];
static struct queue queues[QUEUES];
static const struct rte_eth_rxtx_callback *sending;
static unsigned queue_count;
static int isolated, dead, failed_resets;
static rte_eth_dev_cb_fn on_reset;

static int is_mlx5(void) { return !strcmp(getenv("STANDIN_DRIVER"), "mlx5_pci"); }
static void harm(const char *what) { fprintf(stderr, "harm: %s\n", what); }

int rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info) {
	int result = REAL(rte_eth_dev_info_get)(port, info);
	info->driver_name = getenv("STANDIN_DRIVER");
	info->max_rx_queues = QUEUES;
	if (is_mlx5()) {
		info->if_index = if_nametoindex(getenv("STANDIN_INTERFACE"));
		info->rx_offload_capa |= SPLIT;
		info->rx_seg_capa.max_nseg = 8;
	}
	return result;
}

static struct ifreq ask_kernel(unsigned long what, struct ifreq request) {
	snprintf(request.ifr_name, IFNAMSIZ, "%s", getenv("STANDIN_INTERFACE"));
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	ioctl(fd, what, &request);
	close(fd);
	return request;
}

int rte_eth_link_get_nowait(uint16_t port, struct rte_eth_link *link) {
	int result = REAL(rte_eth_link_get_nowait)(port, link);
	link->link_status = !!(ask_kernel(SIOCGIFFLAGS, (struct ifreq){0}).ifr_flags & IFF_RUNNING);
	return result;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf) {
	if (is_mlx5())
		ask_kernel(SIOCSIFMTU, (struct ifreq){.ifr_mtu = conf->rxmode.mtu});
	queue_count = rx;
	return REAL(rte_eth_dev_configure)(port, rx, tx, conf);
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t number, uint16_t descriptors, unsigned node, const struct rte_eth_rxconf *conf, struct rte_mempool *pool) {
	struct queue *q = &queues[number];
	*q = (struct queue){.segments[0].mp = pool};
	if (!pool) {
		for (int i = 0; i < 3; i++)
			q->segments[i] = conf->rx_seg[i].split;
		q->depth = descriptors / 4;
	}
	return REAL(rte_eth_rx_queue_setup)(port, number, descriptors, node, NULL, q->segments[0].mp);
}

static int passes(const uint8_t *frame, uint16_t queue) {
	int found = 0;
	pthread_mutex_lock(&lock);
	if (is_mlx5()) {
		for (struct rte_flow *r = rules; r < rules + RULES; r++)
			found |= r->used && r->queue == queue && !memcmp(frame + 30, &r->address, 4) && !memcmp(frame + 36, &r->udp_port, 2);
	} else {
		for (int i = 0; i < VF_ADDRESSES; i++)
			found |= !dead && !memcmp(frame, &addresses[i], 6);
	}
	pthread_mutex_unlock(&lock);
	return found;
}

static struct rte_mbuf *fill(struct queue *q, const uint8_t *frame, unsigned length) {
	struct rte_mbuf *first = NULL;
	for (unsigned done = 0, i = 0; done < length; i++) {
		struct rte_mbuf *m = rte_pktmbuf_alloc(q->segments[i].mp);
		if (i == 1) {
			struct rte_mbuf *fresh = m;
			m = q->posted[q->next];
			q->posted[q->next] = fresh;
			q->next = (q->next + 1) % q->depth;
		}
		if (i > 0)
			m->data_off = 0;
		m->pkt_len = m->data_len = RTE_MIN(length - done, q->segments[i].length ? q->segments[i].length : length);
		memcpy(rte_pktmbuf_mtod(m, void *), frame + done, m->data_len);
		done += m->data_len;
		if (first)
			rte_pktmbuf_chain(first, m);
		else
			first = m;
	}
	return first;
}

static uint16_t receive(uint16_t port, uint16_t number, struct rte_mbuf **mbufs, uint16_t count, uint16_t most, void *unused) {
	static int told;
	if (!is_mlx5() && most > 32 && !told++)
		harm("a burst of over 32 shrinks the ring");
	uint8_t frame[2048];
	for (int length; count < most && (length = recv(queues[number].socket, frame, sizeof(frame), MSG_DONTWAIT)) > 0;)
		if (length >= 38 && passes(frame, number))
			mbufs[count++] = fill(&queues[number], frame, length);
	return count;
}

static uint16_t transmit(uint16_t port, uint16_t number, struct rte_mbuf **mbufs, uint16_t count, void *unused) {
	for (unsigned i = 0; i < count && !dead; i++)
		send(queues[0].socket, rte_pktmbuf_mtod(mbufs[i], void *), mbufs[i]->data_len, 0);
	return count;
}

int rte_eth_dev_start(uint16_t port) {
	if (is_mlx5() && !isolated)
		harm("the port takes ARP, ssh and PTP from the kernel");
	struct sockaddr_ll cable = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP), .sll_ifindex = if_nametoindex(getenv("STANDIN_INTERFACE"))};
	for (unsigned number = 0; number < queue_count; number++) {
		struct queue *q = &queues[number];
		q->socket = socket(AF_PACKET, SOCK_RAW, 0);
		setsockopt(q->socket, SOL_SOCKET, SO_RCVBUFFORCE, &(int){16 << 20}, sizeof(int));
		bind(q->socket, (struct sockaddr *)&cable, sizeof(cable));
		for (unsigned i = 0; i < q->depth; i++)
			q->posted[i] = rte_pktmbuf_alloc(q->segments[1].mp);
		q->callback = rte_eth_add_rx_callback(port, number, receive, NULL);
	}
	sending = rte_eth_add_tx_callback(port, 0, transmit, NULL);
	return REAL(rte_eth_dev_start)(port);
}

int rte_eth_dev_stop(uint16_t port) {
	for (unsigned number = 0; number < queue_count; number++) {
		rte_eth_remove_rx_callback(port, number, queues[number].callback);
		close(queues[number].socket);
	}
	rte_eth_remove_tx_callback(port, 0, sending);
	memset(rules, 0, sizeof(rules));
	isolated = 0;
	return REAL(rte_eth_dev_stop)(port);
}

// mlx5's rules.

int rte_flow_isolate(uint16_t port, int set, struct rte_flow_error *error) {
	isolated = set;
	return 0;
}

int rte_flow_flush(uint16_t port, struct rte_flow_error *error) { return is_mlx5() ? 0 : -ENOTSUP; }

struct rte_flow *rte_flow_create(uint16_t port, const struct rte_flow_attr *attr, const struct rte_flow_item *pattern,
	const struct rte_flow_action *actions, struct rte_flow_error *error) {
	struct rte_flow *rule = rules;
	pthread_mutex_lock(&lock);
	while (rule->used)
		rule++;
	*rule = (struct rte_flow){
		.used = 1,
		.address = ((const struct rte_flow_item_ipv4 *)pattern[1].spec)->hdr.dst_addr,
		.udp_port = ((const struct rte_flow_item_udp *)pattern[2].spec)->hdr.dst_port,
		.queue = ((const struct rte_flow_action_queue *)actions[0].conf)->index,
	};
	pthread_mutex_unlock(&lock);
	return rule;
}

int rte_flow_destroy(uint16_t port, struct rte_flow *rule, struct rte_flow_error *error) {
	pthread_mutex_lock(&lock);
	rule->used = 0;
	pthread_mutex_unlock(&lock);
	return 0;
}

// The filter of an untrusted VF.

int rte_eth_dev_set_mc_addr_list(uint16_t port, struct rte_ether_addr *list, uint32_t count) {
	harm("a new multicast list interrupts every flow");
	return 0;
}

static int replace_address(const struct rte_ether_addr *old, const struct rte_ether_addr *new) {
	int i = 0;
	pthread_mutex_lock(&lock);
	while (i < VF_ADDRESSES && !rte_is_same_ether_addr(&addresses[i], old))
		i++;
	if (i < VF_ADDRESSES)
		addresses[i] = *new;
	pthread_mutex_unlock(&lock);
	return i < VF_ADDRESSES ? 0 : -EIO;
}

static const struct rte_ether_addr nobody;

int rte_eth_dev_mac_addr_add(uint16_t port, struct rte_ether_addr *address, uint32_t pool) { return replace_address(&nobody, address); }
int rte_eth_dev_mac_addr_remove(uint16_t port, struct rte_ether_addr *address) { return replace_address(address, &nobody); }
int rte_eth_allmulticast_enable(uint16_t port) { return 0; }

// The resets of a VF.

static void *play_pf(void *port) {
	for (;; usleep(10000))
		if (unlink(getenv("STANDIN_RESET")) == 0) {
			pthread_mutex_lock(&lock);
			dead = 1;
			failed_resets = 0;
			memset(addresses, 0, sizeof(addresses));
			pthread_mutex_unlock(&lock);
			on_reset((uintptr_t)port, RTE_ETH_EVENT_INTR_RESET, NULL, NULL);
		}
	return NULL;
}

int rte_eth_dev_callback_register(uint16_t port, enum rte_eth_event_type event, rte_eth_dev_cb_fn callback, void *argument) {
	pthread_t thread;
	if (event == RTE_ETH_EVENT_INTR_RESET && !on_reset) {
		on_reset = callback;
		pthread_create(&thread, NULL, play_pf, (void *)(uintptr_t)port);
	}
	return 0;
}

int rte_eth_dev_reset(uint16_t port) {
	// At first, the PF is still busy with its own.
	if (failed_resets++ < 2)
		return -EIO;
	dead = 0;
	return 0;
}
