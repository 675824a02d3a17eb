/* Waiting for descriptors until a deadline, through any interruption. */
#pragma once

#include <poll.h>

#include "base/base.h"

#define NEVER UINT64_MAX

/* True if one of them is ready, and false once the monotonic clock has reached the deadline. */
bool wait_for_any(struct pollfd *descriptors, size_t count, u64 deadline_ns);

/* With -1 for the descriptor, it only waits. */
static inline bool wait_readable(int fd, u64 deadline_ns)
{
	return wait_for_any(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, deadline_ns);
}

/* The first multiple of `period_ns` after `origin_ns` that is still to come. */
u64 next_tick(u64 origin_ns, u64 period_ns);
