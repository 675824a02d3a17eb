/* A ring that the kernel writes one CPU's records into. One thread at a time may read it. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* All zeros is a closed one. */
struct ring {
	struct perf_event_mmap_page *control;
	const u8 *data;
	size_t size; /* a power of two */
	int fd;	     /* polls readable each time that `wake_bytes` more have been written */
	u64 head, tail;
	size_t least_room; /* that the kernel has had, as seen since ring_begin() */
	/* It was crowded when it last held anything, so records may have been lost unannounced. */
	bool was_crowded;
};

struct ring_options {
	i32 cpu;
	size_t size; /* a power of two, and whole pages */
	size_t wake_bytes;
	int clock; /* that of every event which will write to it */
};

/*
 * The ring belongs to an idle event on our own process, so it can be had before any real event is
 * opened, and outlives every target. EPERM or ENOMEM in the error means that a smaller one may do.
 */
MUST_USE struct error *ring_open(const struct ring_options *options, struct ring *ring);
/* A ring of the event's own. If this succeeds, closing the ring closes the event. */
MUST_USE struct error *ring_map(int fd, size_t size, struct ring *ring);
void ring_close(struct ring *ring);

/* Sends an event's records to the ring. The event must be on the ring's CPU. */
MUST_USE struct error *ring_connect(const struct ring *ring, int event_fd);

/* Room for any record. */
struct ring_scratch {
	u64 words[(UINT16_MAX + 1) / sizeof(u64)];
};

/* How far the kernel has written. Any thread may ask. */
static inline u64 ring_written(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Takes note of how far the kernel has written. ring_next() goes no further. */
void ring_begin(struct ring *ring);
/*
 * The next record, or no bytes. One that wraps around is put together in `scratch`. This gives
 * the previous record's room back to the kernel.
 */
struct bytes ring_next(struct ring *ring, struct ring_scratch *scratch);

/*
 * The kernel tells of lost records only with the next one that fits. This makes it write one, and
 * gives the count, or 0 if we may not run on that CPU. The ring must be empty and its events off.
 * It leaves the calling thread bound to the CPU.
 */
u64 ring_flush_losses(struct ring *ring, i32 cpu, int clock, struct ring_scratch *scratch);
