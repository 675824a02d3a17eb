#include "base/pool.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "base/cpu_limits.h"

#define MOST_JOBS 256

/* Stacks count against RLIMIT_DATA, so the usual 8 MB would add up on a large machine. */
#define STACK_SIZE (2 * MIB)

#define MEMORY_FOR_A_JOB (8 * MIB) /* its stack, its pieces and its caches */

struct work {
	pool_task *task;
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_uint workers;
	struct error *_Atomic error;
};

static rlim_t limit_of(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

unsigned pool_jobs(unsigned wanted)
{
	/* Reading them takes a dozen system calls. */
	static atomic_uint allowance, most;

	if (!wanted && !atomic_load(&allowance))
		atomic_store(&allowance, cpu_allowance(0));
	if (!wanted)
		wanted = atomic_load(&allowance);
	if (!most) {
		rlim_t fit = MIN(limit_of(RLIMIT_DATA), limit_of(RLIMIT_AS)) / MEMORY_FOR_A_JOB;

		most = (unsigned)MIN(MAX(fit, 1), MOST_JOBS);
	}
	return MIN(MAX(wanted, 1), atomic_load(&most));
}

/*
 * In a virtual machine the scheduler takes a sleeping core for a busy one, and leaves a new thread
 * to queue behind its creator for milliseconds. So it is born elsewhere, and then set free.
 */
static int create_elsewhere(pthread_t *thread, pthread_attr_t *attributes, void *(*body)(void *),
			    void *argument)
{
	cpu_set_t allowed, others;
	int here = sched_getcpu();

	if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
	    CPU_COUNT(&allowed) < 2)
		return pthread_create(thread, attributes, body, argument);
	others = allowed;
	CPU_CLR(here, &others);
	pthread_attr_setaffinity_np(attributes, sizeof others, &others);
	if (pthread_create(thread, attributes, body, argument) == 0) {
		pthread_setaffinity_np(*thread, sizeof allowed, &allowed);
		return 0;
	}
	pthread_attr_setaffinity_np(attributes, 0, &others); /* a sandbox may forbid the request */
	return pthread_create(thread, attributes, body, argument);
}

struct error *thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	sigfillset(&all);
	/* A fault belongs to its own thread, and kills the process if it is blocked. */
	sigdelset(&all, SIGBUS);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	int failure = create_elsewhere(thread, &attributes, body, argument);
	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure ? error_errno(failure, "cannot start a thread") : NULL;
}

static void *work_on(void *argument)
{
	struct work *work = argument;
	unsigned worker = work->workers++;

	for (size_t index; !work->error && (index = work->next++) < work->count;) {
		struct error *error = work->task(work->context, index, worker), *none = NULL;
		if (error && !atomic_compare_exchange_strong(&work->error, &none, error))
			error_destroy(error);
	}
	return NULL;
}

struct error *pool_for(unsigned jobs, size_t count, pool_task *task, void *context)
{
	struct work work = {.task = task, .context = context, .count = count};
	pthread_t threads[MOST_JOBS];
	size_t started = 0, workers = MIN(pool_jobs(jobs), count);

	for (; started + 1 < workers; started++) {
		/* Fewer threads do the same work, only later. */
		AUTO_DESTROY(error)
		struct error *error = thread_start(&threads[started], work_on, &work);
		if (error)
			break;
	}
	work_on(&work);
	while (started)
		pthread_join(threads[--started], NULL);
	return work.error;
}
