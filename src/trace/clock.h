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
	u64 floor;  /* no time that was given is later than this, or than the system's */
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

static inline u64 event_clock_at(const struct event_clock *clock, u64 ticks_since_base)
{
	return clock->base_ns + (ticks_since_base * clock->rate >> 32);
}

static inline u64 event_clock_rebase(struct event_clock *clock)
{
	u64 start = clock_ticks(), ns = monotonic_ns(), reading = clock_ticks() - start;
	u64 ticks = start + reading / 2, measured = ticks - clock->rate_ticks;
	u64 now = MAX(ns, clock->floor);

	clock->window = 0;
	if (reading > CLOCK_LONGEST_READING)
		return now;
	if (measured >= CLOCK_SHORTEST_MEASUREMENT) {
		if (measured <= CLOCK_LONGEST_MEASUREMENT && ns - clock->rate_ns <= UINT32_MAX)
			clock->rate = ((ns - clock->rate_ns) << 32) / measured;
		clock->rate_ticks = ticks;
		clock->rate_ns = ns;
	}
	/* A clock that has run ahead waits for the system's, so errors never add up. */
	if (clock->rate && now == ns) {
		clock->base_ticks = ticks;
		clock->base_ns = ns;
		clock->window = CLOCK_WINDOW;
		clock->floor = event_clock_at(clock, CLOCK_WINDOW);
	}
	return now;
}

/* False if the system must be asked. */
static inline bool event_clock_quick(const struct event_clock *clock, u64 *now)
{
	if (unlikely(!clock->window))
		return false;
	u64 ticks = clock_ticks() - clock->base_ticks;

	*now = event_clock_at(clock, ticks);
	return likely(ticks < clock->window);
}

/* Never goes back. */
static inline u64 event_clock_now(struct event_clock *clock)
{
	u64 now;

	if (event_clock_quick(clock, &now))
		return now;
	return clock->use_ticks ? event_clock_rebase(clock) : monotonic_ns();
}
