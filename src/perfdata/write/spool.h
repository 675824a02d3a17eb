/* Writes a file on a thread of its own, in the order given, so that a slow disk holds up nobody. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"

/* The most that may wait. */
#define SPOOL_CAPACITY (64 * MIB)

/* All zeros is one that has not started. */
struct spool {
	atomic_size_t backlog; /* any thread may read it */
	bool started;
	int fd;
	atomic_int *failure;
	pthread_t thread;

	/* The lock guards the rest. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buffer waiting;
	bool ending;
};

/* The errno of a failed write goes to `failure`. Once that has one, nothing more is written. */
MUST_USE struct error *spool_start(struct spool *spool, int fd, atomic_int *failure);
/* Waits until all is written. It may never have started. */
void spool_end(struct spool *spool);

/* Copies the data. It waits only while the spool is full. */
MUST_USE struct error *spool_add(struct spool *spool, const void *data, size_t size, u64 offset);
