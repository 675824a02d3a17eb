/* The clock that recordings use. */
#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/base.h"

static inline u64 timespec_ns(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_SECOND + (u64)time.tv_nsec;
}

static inline u64 timeval_ns(struct timeval time)
{
	return (u64)time.tv_sec * NS_PER_SECOND + (u64)time.tv_usec * NS_PER_US;
}

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline struct timespec timespec_of(u64 ns)
{
	return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

static inline u64 monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}
