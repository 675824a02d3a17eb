/*
 * CLOCK_MONOTONIC for about the price of reading the time-stamp counter.
 *
 * A writer asks the system for the time, and for a fraction of a millisecond afterwards adds the
 * ticks that have passed, at the rate that it last observed. So events hold real nanoseconds,
 * follow the clock's adjustments, and need no calibration that a crash could lose.
 */
#pragma once

#include "base/clock.h"

/* All zeros is a clock that always asks the system. */
struct event_clock {
	u64 base_ticks, base_ns;
	u64 window; /* the ticks for which the base holds; 0 while there is no rate */
	u64 rate;   /* nanoseconds per tick, times 2^32 */
	u64 latest;
	u64 rate_ticks, rate_ns; /* where the measurement of the next rate began */
	bool use_ticks;
};

enum {
	CLOCK_WINDOW = 1 << 19,
	CLOCK_SHORTEST_MEASUREMENT = 1 << 21,
	CLOCK_LONGEST_MEASUREMENT = 1 << 30, /* beyond this the machine may have slept */
	CLOCK_LONGEST_READING = 1 << 10,     /* beyond this the thread was interrupted */
};

static inline u64 clock_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

static NOINLINE __attribute__((unused)) u64 event_clock_rebase(struct event_clock *clock)
{
	if (!clock->use_ticks)
		return monotonic_ns();

	u64 start = clock_ticks(), ns = monotonic_ns(), reading = clock_ticks() - start;
	u64 ticks = start + reading / 2, measured = ticks - clock->rate_ticks;

	if (reading > CLOCK_LONGEST_READING)
		return ns;
	if (measured >= CLOCK_SHORTEST_MEASUREMENT) {
		if (measured <= CLOCK_LONGEST_MEASUREMENT && ns - clock->rate_ns <= UINT32_MAX) {
			clock->rate = ((ns - clock->rate_ns) << 32) / measured;
			clock->window = CLOCK_WINDOW;
		}
		clock->rate_ticks = ticks;
		clock->rate_ns = ns;
	}
	clock->base_ticks = ticks;
	clock->base_ns = ns;
	return ns;
}

/* Never goes back. */
static inline u64 event_clock_now(struct event_clock *clock)
{
	u64 ticks = likely(clock->window) ? clock_ticks() - clock->base_ticks : 0;
	u64 now = likely(ticks < clock->window) ? clock->base_ns + (ticks * clock->rate >> 32)
						: event_clock_rebase(clock);

	return clock->latest = MAX(now, clock->latest);
}
