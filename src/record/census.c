/* Shares the reading of /proc between a background thread and the ordered pass. */
#include "record/census.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/pool.h"
#include "kernel/proc.h"

#define PID_LIMIT (1 << 22) /* the kernel's own */
#define THE_KERNEL 0	    /* takes the place of the idle task, which needs no records */
#define NOBODY (-1)

struct pid_set {
	u8 bits[PID_LIMIT / CHAR_BIT];
};

struct census {
	struct census_options options;
	int spool; /* pieces, each a u64 size and that many bytes of records */
	pthread_t thread;
	bool started, samples_kernel;

	/* The ordered pass's. */
	struct describer direct;
	struct buffer piece;
	u64 merged;
	struct pid_set taken;

	/* The background thread's. */
	struct describer spooling;
	u64 written;
	struct error *spool_error;

	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t progress;
	bool busy, cancelled, kernel_hidden;
	i32 reading;
	u64 spooled; /* the end of the last whole process */
	u64 unread;
	struct pid_set claimed;
};

static bool pid_set_has(const struct pid_set *set, i32 pid)
{
	return set->bits[pid / CHAR_BIT] >> pid % CHAR_BIT & 1;
}

static void pid_set_put(struct pid_set *set, i32 pid, bool member)
{
	if (pid_set_has(set, pid) != member)
		set->bits[pid / CHAR_BIT] ^= (u8)(1 << pid % CHAR_BIT);
}

static bool samples_kernel(const struct plan *plan)
{
	vec_for_each (source, &plan->sources)
		if ((*source)->opened && !(*source)->event.attr.exclude_kernel)
			return true;
	return false;
}

static struct error *read_kernel(struct census *census, struct describer *describer)
{
	const struct record_options *options = census->options.plan->options;
	bool visible = true;

	if (census->samples_kernel)
		TRY(describe_kernel(describer, &visible));
	if (options->sampling.cgroup_events)
		TRY(describe_cgroups(describer));

	LOCK_SCOPE(&census->lock);
	census->kernel_hidden = !visible;
	return NULL;
}

static bool lists(const number_list *numbers, i32 number)
{
	vec_for_each (each, numbers)
		if (*each == number)
			return true;
	return false;
}

static struct error *read_process(const struct plan *plan, struct describer *describer, i32 pid)
{
	const struct record_target *target = &plan->options->target;
	/* The maps of a bystander, such as one that wakes the target, would soon be out of date. */
	bool tracked = target_is_wide(target) || lists(&plan->pids, pid);
	bool some_threads = tracked && target->tids.count && !lists(&target->pids, pid);

	TRY(describe_threads(describer, pid, some_threads ? &target->tids : NULL));
	return tracked ? describe_maps(describer, pid) : NULL;
}

/* A process that is gone or closed to us costs only its own names. */
static struct error *read_one(struct census *census, struct describer *describer, i32 pid)
{
	const struct plan *plan = census->options.plan;

	if (pid == THE_KERNEL)
		return read_kernel(census, describer);

	AUTO_DESTROY(error) struct error *error = read_process(plan, describer, pid);
	if (!error || proc_is_gone(error))
		return NULL;
	if (error_number(error) != EACCES && error_number(error) != EPERM)
		return TAKE(error);

	LOCK_SCOPE(&census->lock);
	census->unread++;
	return NULL;
}

static struct error *spool_piece(void *context, struct bytes records)
{
	struct census *census = context;
	u64 size = records.size;

	TRY(write_all(census->spool, &size, sizeof size));
	TRY(write_all(census->spool, records.data, records.size));
	census->written += sizeof size + size;
	return NULL;
}

/* False when the background thread should end. */
static bool spool_one(struct census *census, i32 pid)
{
	{
		LOCK_SCOPE(&census->lock);
		if (census->cancelled || atomic_load(census->options.hurry))
			return false;
		if (pid >= PID_LIMIT || pid_set_has(&census->claimed, pid))
			return true;
		pid_set_put(&census->claimed, pid, true);
		census->reading = pid;
	}

	struct error *error = read_one(census, &census->spooling, pid);
	LOCK_SCOPE(&census->lock);
	if (error)
		pid_set_put(&census->claimed, pid, false);
	else
		census->spooled = census->written;
	census->spool_error = error;
	census->reading = NOBODY;
	pthread_cond_broadcast(&census->progress);
	return !error;
}

static void tell_of_failure(const struct census *census, struct error *error)
{
	error = error_wrap(error, "cannot read maps in the background");
	note_error(census->options.plan->options->notes,
		   error_hint(error, "each process is now read when it is first sampled; "
				     "TMPDIR names the folder for the temporary file"));
}

static void *spool_all(void *argument)
{
	struct census *census = argument;
	const number_list *pids = &census->options.plan->pids;
	bool going = spool_one(census, THE_KERNEL);

	for (size_t i = 0; going && i < pids->count; i++)
		going = spool_one(census, pids->items[i]);
	if (census->spool_error)
		tell_of_failure(census, TAKE(census->spool_error));

	LOCK_SCOPE(&census->lock);
	census->busy = false;
	pthread_cond_broadcast(&census->progress);
	return NULL;
}

static struct error *start_spooling(struct census *census)
{
	const char *folder = secure_getenv("TMPDIR");
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/perch-maps-XXXXXX", folder && *folder ? folder : "/tmp");
	census->spool = mkostemp(path, O_CLOEXEC);
	if (census->spool < 0)
		return error_errno(errno, "%s", path);
	unlink(path);
	census->busy = true;

	struct error *error = thread_start(&census->thread, spool_all, census);
	census->started = !error;
	if (error)
		census->busy = false;
	return error;
}

struct error *census_create(const struct census_options *options, struct census **census)
{
	const struct plan *plan = options->plan;
	struct census *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	created->options = *options;
	created->samples_kernel = samples_kernel(plan);
	created->spool = -1;
	created->reading = NOBODY;
	pthread_mutex_init(&created->lock, NULL);
	pthread_cond_init(&created->progress, NULL);
	created->direct = (struct describer){plan_event(plan, 0), wants_data_maps(plan->options),
					     options->take, options->context};
	created->spooling = created->direct;
	created->spooling.take = spool_piece;
	created->spooling.context = created;

	struct error *error = plan->pids.count ? start_spooling(created) : NULL;
	if (error)
		tell_of_failure(created, error);
	*census = created;
	return NULL;
}

void census_destroy(struct census *census)
{
	{
		LOCK_SCOPE(&census->lock);
		census->cancelled = true;
	}
	if (census->started)
		pthread_join(census->thread, NULL);
	describer_deinit(&census->direct);
	describer_deinit(&census->spooling);
	buffer_deinit(&census->piece);
	close_pointee(&census->spool);
	pthread_cond_destroy(&census->progress);
	free(census);
}

static struct error *read_spool(struct census *census, void *to, size_t size)
{
	size_t got;

	TRY(error_wrap(read_full_at(census->spool, to, size, census->merged, &got),
		       "cannot read the spooled maps"));
	census->merged += size;
	return got == size ? NULL : error_new("the spooled maps end early");
}

static struct error *merge_spooled(struct census *census)
{
	u64 *items = census->options.account->items;
	u64 end, size;

	{
		LOCK_SCOPE(&census->lock);
		end = census->spooled;
		items[ACCOUNT_KERNEL_UNNAMED] = census->kernel_hidden;
		items[ACCOUNT_UNREAD_PROCESSES] = census->unread;
	}
	while (census->merged < end) {
		TRY(read_spool(census, &size, sizeof size));

		u8 *room = (u8 *)buffer_room(&census->piece, size);
		TRY_ALLOC(room);
		TRY(read_spool(census, room, size));
		TRY(census->options.take(census->options.context, (struct bytes){room, size}));
	}
	return NULL;
}

static struct error *settle(struct census *census, i32 pid, bool needs_reading)
{
	if (likely(pid < 0 || pid >= PID_LIMIT || pid_set_has(&census->taken, pid)))
		return NULL;
	pid_set_put(&census->taken, pid, true);
	{
		LOCK_SCOPE(&census->lock);
		while (census->reading == pid)
			pthread_cond_wait(&census->progress, &census->lock);
		needs_reading &= !pid_set_has(&census->claimed, pid);
		pid_set_put(&census->claimed, pid, true);
	}
	if (needs_reading)
		TRY(read_one(census, &census->direct, pid));
	return merge_spooled(census);
}

struct error *census_require(struct census *census, i32 pid)
{
	return settle(census, pid, true);
}

struct error *census_note_birth(struct census *census, i32 pid)
{
	return settle(census, pid, false);
}

struct error *census_merge(struct census *census, bool wait)
{
	TRY(census_require(census, THE_KERNEL));
	{
		LOCK_SCOPE(&census->lock);
		while (wait && census->busy)
			pthread_cond_wait(&census->progress, &census->lock);
	}
	return merge_spooled(census);
}
