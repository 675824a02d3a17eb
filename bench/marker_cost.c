/*
 * Times an event with two integers: marker_cost THREADS EVENTS [PER_SECOND].
 *
 * It prints the CPU nanoseconds of one event, then those of the least that any tracer must do. With
 * a rate it paces the events. With -DWITH_LTTNG they are LTTng-UST's.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "marker_lttng.h"
#define PAIR(first, second) lttng_ust_tracepoint(bench, pair, first, second)
#else
#include <perch/trace.h>
#define PAIR(first, second) PERCH_MARK(bench, pair, PERCH_U64(a, first), PERCH_U64(b, second))
#endif

enum {
	MAX_THREADS = 64,
	SLOTS = 1 << 15,
	BURST = 5000
};

struct result {
	double event, bare;
};

static uint64_t event_count, per_second;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void write_events(void)
{
	uint64_t start = now(CLOCK_MONOTONIC);

	for (uint64_t done = 0; done < event_count; done += BURST) {
		for (uint64_t i = done; i < done + BURST; i++)
			PAIR(i, ~i);
		if (!per_second)
			continue;
		uint64_t due = start + (done + BURST) * 1000000000 / per_second;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){due / 1000000000, due % 1000000000}, NULL);
	}
}

static void write_bare(void)
{
	static __thread volatile uint64_t ring[SLOTS][3];

	for (uint64_t i = 0; i < event_count; i++) {
#ifdef __x86_64__
		ring[i % SLOTS][0] = __builtin_ia32_rdtsc();
#else
		ring[i % SLOTS][0] = now(CLOCK_MONOTONIC);
#endif
		ring[i % SLOTS][1] = i;
		ring[i % SLOTS][2] = ~i;
	}
	(void)ring[0][0];
}

static double cost_of(void (*loop)(void))
{
	uint64_t start = now(CLOCK_THREAD_CPUTIME_ID);

	loop();
	return (double)(now(CLOCK_THREAD_CPUTIME_ID) - start) / (double)event_count;
}

static void *measure(void *argument)
{
	struct result *result = argument;

	result->event = cost_of(write_events);
	result->bare = cost_of(write_bare);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	static struct result results[MAX_THREADS];
	long thread_count = argc > 2 ? strtol(argv[1], NULL, 10) % MAX_THREADS : 0;
	struct result mean = {0};

	event_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
	per_second = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
	for (long i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, measure, &results[i]);
	for (long i = 0; i < thread_count; i++) {
		pthread_join(threads[i], NULL);
		mean.event += results[i].event / (double)thread_count;
		mean.bare += results[i].bare / (double)thread_count;
	}
	printf("%f %f\n", mean.event, mean.bare);
	return 0;
}
