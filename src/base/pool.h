/* Threads. The caller's thread is always one of the workers, so one job starts no thread. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/*
 * How many workers to use: `wanted`, or for 0 the CPUs that this process can keep busy. Fewer under
 * a limit on memory that they would fill.
 */
unsigned pool_jobs(unsigned wanted);

/* `worker` is below the number of jobs, and picks the caller's private state. */
typedef struct error *pool_task(void *context, size_t index, unsigned worker);

/*
 * Runs task(0) to task(count - 1) on up to `jobs` workers, which take the indexes in rising order.
 * After a failure no further task starts, and the first error is returned.
 */
MUST_USE struct error *pool_for(unsigned jobs, size_t count, pool_task *task, void *context);

/* Starts a thread that takes no signals, which stay with the program's own threads. */
MUST_USE struct error *thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* For the body of a loop that waits for another thread. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

/* Holds a mutex until the end of the scope. */
#define LOCK_SCOPE(mutex) AUTO(unlock_pointee) pthread_mutex_t *UNIQUE(held) = lock_mutex(mutex)

static inline pthread_mutex_t *lock_mutex(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void unlock_pointee(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}
