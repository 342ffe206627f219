// The least that a receiver of ingestd's design can cost on this host: it moves the payloads of
// "ingestd bench" into its rings, first with no checks, and then with a few. docs/performance.md has the figures.
//
//     cc -O2 -mavx2 -o /tmp/floor scripts/floor.c && /tmp/floor
#define _GNU_SOURCE
#include <immintrin.h>
#include <linux/futex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The lines of v210 in a packet. -DLINES=140 is for 8,400 bytes.
#ifndef LINES
#define LINES 20
#endif

enum {
	FLOWS = 16,
	PACKETS_IN_PICTURE = 1080 * 80 / LINES,
	PACKETS_IN_RING = 8 * PACKETS_IN_PICTURE / 256 * 256, // whole fillings of the buffers
	LINE = 64,
	WIRE_LINE = 60,
	HEADERS = 62,
	FRAME = HEADERS + LINES * WIRE_LINE,
	BUFFERS = 4096,
	BUFFER = 320 + (FRAME / 1024 + 1) * 1024, // an mbuf
	HEADROOM = 256, // from an mbuf's own header to its frame
	NS_BETWEEN_PACKETS = 104 * LINES / 20, // on a full port
	BURST = 64,
	LOOKAHEAD = 2,
	PACKETS_IN_SLICE = PACKETS_IN_PICTURE / 8,
	// A plant has one packet of sound on each leg to 16 of video. Eight of a flow make a millisecond.
	VIDEO_FOR_SOUND = 16,
	SOUND_FLOWS = 2 * FLOWS,
	CHANNELS = 8,
	SAMPLES = 6,
	SAMPLES_IN_BATCH = 48,
	SAMPLES_IN_RING = 400 * SAMPLES_IN_BATCH,
	PAGE = 4096,
	ROUNDS = 9,
};

struct variant {
	const char *name;
	int legs; // 0 for the limit, which reads nothing
	int is_cold, checks, has_sound;
	double ns[ROUNDS];
};

// leg is the least that tells a packet from a stray: its headers, and its number.
static struct leg {
	uint64_t headers[6], next;
} legs[2 * FLOWS];

static char *buffers, *rings[FLOWS], *sound_rings, *futexes;
static volatile long strays;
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

static char *frame_of(int buffer) { return buffers + buffer * BUFFER + HEADROOM; }

// The packets come no faster than a port brings them, so the first wait in a cache that other cores use too.
static void play_the_nic(const struct variant *v, int filling) {
	const double start = thread_time();
	for (int i = 0; i < BUFFERS; i++) {
		char *frame = frame_of(i);
		*(char **)(frame - HEADROOM) = frame;
		memset(frame, filling, FRAME);
		frame[0] = i % (FLOWS * v->legs); // its address
		for (int at = 0; v->is_cold && at < FRAME; at += LINE)
			_mm_clflush(frame + at);
		while (i % BURST == 0 && thread_time() - start < i * NS_BETWEEN_PACKETS)
			;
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

// check has the loads of a real one, and one branch. What it finds does not matter here.
static void check(const char *frame) {
	struct leg *leg = &legs[(int)frame[0]];
	uint64_t difference = 0;
	for (int i = 0; i < 6; i++)
		difference |= ((const uint64_t *)frame)[2 + i] ^ leg->headers[i];
	if ((difference ^ leg->next++) == 0)
		strays++;
}

// MXL's readers sleep until a futex wakes them.
static void wake(int flow) {
	int *counter = (int *)(futexes + flow * PAGE);
	__atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, counter, FUTEX_WAKE, INT32_MAX);
}

// take_sound writes as many bytes as a packet's floats have, and converts nothing.
static void take_sound(long packet, const char *samples) {
	const int flow = packet % SOUND_FLOWS;
	const long at = packet / SOUND_FLOWS * SAMPLES % SAMPLES_IN_RING;
	for (int channel = 0; channel < CHANNELS; channel++) {
		char *place = sound_rings + ((flow * CHANNELS + channel) * SAMPLES_IN_RING + at) * sizeof(float);
		memcpy(place, samples, SAMPLES * sizeof(float));
		_mm_prefetch(place + LINE, _MM_HINT_T1);
	}
	if (at % SAMPLES_IN_BATCH == 0)
		wake(FLOWS + flow);
}

// take finds each frame from its mbuf, and moves the pixels of the first leg. Any checks run between the stores, where they cost least.
static void take(long packet, const struct variant *v) {
	for (int burst = 0; burst < BUFFERS; burst += BURST) {
		const char *frames[BURST];
		for (int i = 0; i < BURST; i++)
			_mm_prefetch(frame_of(burst + i) - HEADROOM, _MM_HINT_T0);
		for (int i = 0; i < BURST; i++)
			_mm_prefetch(frames[i] = *(char **)(frame_of(burst + i) - HEADROOM), _MM_HINT_T0);
		for (int i = 0; i < BURST; i += v->legs, packet++) {
			for (int leg = 0; leg < v->legs; leg++)
				if (v->checks)
					check(frames[i + leg]);
				else
					sink = *frames[i + leg];
			const char *pixels = frames[i] + HEADERS;
			move(place_of(packet), pixels, pixels + LOOKAHEAD * v->legs * BUFFER);
			if (v->checks && packet / FLOWS % PACKETS_IN_SLICE == 0)
				wake(packet % FLOWS);
			if (v->has_sound && packet % VIDEO_FOR_SOUND == 0)
				take_sound(packet / VIDEO_FOR_SOUND, pixels);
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
		take(done, v);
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
		{.name = "one leg, checked", .legs = 1, .checks = 1},
		{.name = "cold", .legs = 1, .is_cold = 1},
		{.name = "cold, checked", .legs = 1, .is_cold = 1, .checks = 1},
		{.name = "two legs", .legs = 2},
		{.name = "two legs, checked", .legs = 2, .checks = 1},
		{.name = "plant, checked", .legs = 2, .checks = 1, .has_sound = 1},
	};
	const int count = sizeof variants / sizeof *variants;
	for (size_t i = 0; i < sizeof tables; i++)
		((char *)tables)[i] = rand() & 0x7f;
	buffers = claim((BUFFERS + BURST) * BUFFER, MAP_PRIVATE);
	for (int flow = 0; flow < FLOWS; flow++)
		rings[flow] = claim((long)PACKETS_IN_RING * LINES * LINE, MAP_SHARED);
	sound_rings = claim(SOUND_FLOWS * CHANNELS * SAMPLES_IN_RING * sizeof(float), MAP_SHARED);
	futexes = claim((FLOWS + SOUND_FLOWS) * PAGE, MAP_SHARED);
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < count; i++)
			variants[i].ns[round] = run_round(&variants[i]);
	for (int i = 0; i < count; i++) {
		qsort(variants[i].ns, ROUNDS, sizeof(double), ascending);
		const double median = variants[i].ns[ROUNDS / 2];
		printf("%-18s %6.1f ns  %.2f × limit\n", variants[i].name, median, median / variants[0].ns[ROUNDS / 2]);
	}
}
