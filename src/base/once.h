/*
 * Work that the first thread to need it does, while the others wait. All zeros is "not done yet".
 *
 *	if (once_begin(&binary->indexed)) {
 *		build_index(binary);
 *		once_end(&binary->indexed);
 *	}
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/base.h"

struct once {
	pthread_mutex_t lock;
	atomic_bool done;
};

/* True for the one caller that must do the work and then call once_end(). */
static inline bool once_begin(struct once *once)
{
	if (likely(atomic_load_explicit(&once->done, memory_order_acquire)))
		return false;
	pthread_mutex_lock(&once->lock);
	if (!atomic_load_explicit(&once->done, memory_order_relaxed))
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void once_end(struct once *once)
{
	atomic_store_explicit(&once->done, true, memory_order_release);
	pthread_mutex_unlock(&once->lock);
}
