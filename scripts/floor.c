// The least that a receiver of ingestd's design can cost on this host: it moves the payloads of
// "ingestd bench" into its rings, with no mbufs and no checks. docs/performance.md has the figures.
//
//     cc -O2 -mavx2 -o /tmp/floor scripts/floor.c && /tmp/floor
#define _GNU_SOURCE
#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
	FLOWS = 16,
	PACKETS_IN_RING = 8 * 4320,
	LINES = 20, // of v210 in a packet
	LINE = 64,
	WIRE_LINE = 60,
	HEADERS = 62,
	FRAME = HEADERS + LINES * WIRE_LINE,
	BUFFERS = 4096,
	BUFFER = 2368, // an mbuf
	BURST = 64,
	LOOKAHEAD = 2,
	ROUNDS = 9,
};

struct variant {
	const char *name;
	int legs; // 0 for the limit, which reads nothing
	int is_cold;
	double ns[ROUNDS];
};

static char *buffers, *rings[FLOWS];
static volatile char sink;
static __m256i tables[6];

static char *claim(size_t bytes, int flags) {
	char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED) {
		perror("floor");
		exit(1);
	}
	if (flags == MAP_PRIVATE)
		madvise(memory, bytes, MADV_HUGEPAGE);
	return memset(memory, 1, bytes);
}

static double thread_time(void) {
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static char *place_of(long packet) { return rings[packet % FLOWS] + packet / FLOWS * LINES * LINE; }

static void play_the_nic(const struct variant *v, int filling) {
	for (char *frame = buffers; frame < buffers + BUFFERS * BUFFER; frame += BUFFER) {
		memset(frame, filling, FRAME);
		for (int at = 0; v->is_cold && at < FRAME; at += LINE)
			_mm_clflush(frame + at);
	}
	_mm_mfence();
}

// convert has the eight operations of the AVX2 pixel kernel. Their time does not depend on the tables, which are noise.
static __m256i convert(__m256i wire, const __m256i *table) {
	__m256i outer = _mm256_shuffle_epi8(wire, table[0]);
	__m256i middle = _mm256_shuffle_epi8(wire, table[1]);
	outer = _mm256_mullo_epi16(outer, table[2]);
	outer = _mm256_mulhi_epu16(outer, table[3]);
	middle = _mm256_sllv_epi32(middle, table[4]);
	return _mm256_or_si256(_mm256_andnot_si256(table[5], outer), _mm256_and_si256(table[5], middle));
}

static void move(char *place, const char *pixels, const char *later) {
	const __m256i in_registers[] = {tables[0], tables[1], tables[2], tables[3], tables[4], tables[5]};
	for (int line = 0; line < LINES; line++) {
		_mm_prefetch(later + line * LINE, _MM_HINT_T1);
		for (int half = 0; half < 2; half++) {
			__m256i wire = _mm256_loadu_si256((const void *)(pixels + line * WIRE_LINE + half * WIRE_LINE / 2));
			_mm256_stream_si256((void *)(place + line * LINE + half * LINE / 2), convert(wire, in_registers));
		}
	}
}

// take reads a byte of each header, and moves the pixels of the first leg.
static void take(long first_packet, int legs) {
	for (int burst = 0; burst < BUFFERS; burst += BURST) {
		for (int i = burst; i < burst + BURST; i++)
			_mm_prefetch(buffers + i * BUFFER, _MM_HINT_T0);
		for (int i = burst; i < burst + BURST; i++)
			sink = buffers[i * BUFFER];
		for (int i = burst; i < burst + BURST; i += legs) {
			const char *pixels = buffers + i * BUFFER + HEADERS;
			move(place_of(first_packet + i / legs), pixels, pixels + LOOKAHEAD * legs * BUFFER);
		}
	}
	_mm_sfence();
}

static void fill_rings(void) {
	const __m256i noise = _mm256_set1_epi64x(0x1e3779b97f4a7c15);
	for (int flow = 0; flow < FLOWS; flow++)
		for (long at = 0; at < (long)PACKETS_IN_RING * LINES * LINE; at += sizeof noise)
			_mm256_stream_si256((void *)(rings[flow] + at), noise);
	_mm_sfence();
}

static double run_round(const struct variant *v) {
	const long packets = (long)FLOWS * PACKETS_IN_RING;
	double spent = 0;
	if (v->legs == 0) {
		spent -= thread_time();
		fill_rings();
		return (spent + thread_time()) / packets;
	}
	for (long done = 0; done < packets; done += BUFFERS / v->legs) {
		play_the_nic(v, 0x80 | done / BUFFERS);
		spent -= thread_time();
		take(done, v->legs);
		spent += thread_time();
	}
	return spent / packets;
}

static int ascending(const void *a, const void *b) {
	const double difference = *(const double *)a - *(const double *)b;
	return (difference > 0) - (difference < 0);
}

int main(void) {
	struct variant variants[] = {
		{.name = "limit"},
		{.name = "one leg", .legs = 1},
		{.name = "cold", .legs = 1, .is_cold = 1},
		{.name = "two legs", .legs = 2},
	};
	const int count = sizeof variants / sizeof *variants;
	for (size_t i = 0; i < sizeof tables; i++)
		((char *)tables)[i] = rand() & 0x7f;
	buffers = claim((BUFFERS + BURST) * BUFFER, MAP_PRIVATE);
	for (int flow = 0; flow < FLOWS; flow++)
		rings[flow] = claim((long)PACKETS_IN_RING * LINES * LINE, MAP_SHARED);
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < count; i++)
			variants[i].ns[round] = run_round(&variants[i]);
	for (int i = 0; i < count; i++) {
		qsort(variants[i].ns, ROUNDS, sizeof(double), ascending);
		const double median = variants[i].ns[ROUNDS / 2];
		printf("%-9s %6.1f ns  %.2f × limit\n", variants[i].name, median, median / variants[0].ns[ROUNDS / 2]);
	}
}
