#include "analyze/studies/locks/holders.h"

#include "base/saturate.h"

/* A thread whose wait has timed out, and that waits again this soon, has found the lock still held.
 */
#define RETRY_NS (200 * NS_PER_US)

enum change_kind {
	WAIT_BEGINS,
	HOLDER_SEEN,
	WAIT_ENDS,
};

/* Something that happens to one lock. */
struct change {
	u64 time;
	enum change_kind kind;
	const struct lock_wait *wait;
	u64 waiters; /* from then on */
	u64 waited;  /* by all, until then */
};

struct hold {
	u64 start, end;
	i32 tid;
	const struct task *task; /* NULL if only the id is known */
};

struct blame {
	const struct holders *holders;
	struct contentions *contentions;
	bool by_name;
	struct u64_map namesakes; /* from a name to the task that stands for all that have it */

	/* Of one lock. */
	u32 row;
	VEC(struct change) changes;
	VEC(struct hold) holds;
	share_list samples; /* of one holder; each total is a number of waiters */
};

static void blame_deinit(struct blame *blame)
{
	u64_map_deinit(&blame->namesakes);
	vec_deinit(&blame->changes);
	vec_deinit(&blame->holds);
	vec_deinit(&blame->samples);
}

void holders_deinit(struct holders *holders)
{
	vec_deinit(&holders->waits);
	vec_deinit(&holders->moments);
}

static int compare_waits(const void *left, const void *right)
{
	const struct lock_wait *a = left, *b = right;

	return COMPARE(a->row, b->row) ?: COMPARE(a->start, b->start);
}

static int compare_moments(const void *left, const void *right)
{
	const struct thread_moment *a = left, *b = right;

	return COMPARE(a->task->tid, b->task->tid) ?: COMPARE(a->end, b->end) ?: COMPARE(a->start, b->start);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->wait, b->wait);
}

static int compare_holds(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->start, b->start);
}

static struct error *add_share(struct blame *blame, struct lock_share share)
{
	if (blame->by_name && share.holder) {
		struct map_entry *first = u64_map_put(&blame->namesakes, share.holder->namesake);

		TRY_ALLOC(first);
		share.holder = first->pointer = first->pointer ?: (void *)share.holder;
	}
	return contentions_add_holder(blame->contentions, blame->row, share);
}

/* The last one up to that time, which is not before the first. */
static const struct change *change_at(const struct blame *blame, u64 time)
{
	size_t low = 0, high = blame->changes.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(blame->changes.items[middle].time <= time ? &low : &high) = middle;
	}
	return &blame->changes.items[low];
}

static u64 waited_until(const struct blame *blame, u64 time)
{
	const struct change *change = change_at(blame, time);

	return change->waited + change->waiters * (time - change->time);
}

static u64 waited_between(const struct blame *blame, u64 start, u64 end)
{
	return waited_until(blame, end) - waited_until(blame, start);
}

/* The thread's first moment that ends at `time` or later. It may be another's, or past the end. */
static const struct thread_moment *moment_from(const struct holders *holders, i32 tid, u64 time)
{
	size_t low = 0, high = holders->moments.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct thread_moment *moment = &holders->moments.items[middle];

		if ((COMPARE(moment->task->tid, tid) ?: COMPARE(moment->end, time)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return holders->moments.items + low;
}

static bool is_of(const struct holders *holders, const struct thread_moment *moment, i32 tid)
{
	return moment < holders->moments.items + holders->moments.count && moment->task->tid == tid;
}

/* Blames the holder's waits, and notes its samples. The rest of the hold is added to `*ran`. */
static struct error *blame_hold(struct blame *blame, const struct hold *hold, u64 *ran)
{
	u64 left = waited_between(blame, hold->start, hold->end);

	for (const struct thread_moment *moment =
		     moment_from(blame->holders, hold->tid, hold->start);
	     is_of(blame->holders, moment, hold->tid) && moment->start < hold->end; moment++) {
		struct lock_share share = {moment->stack, moment->task, moment->state};

		if (moment->state == HOLDER_RUNNING) {
			share.total = change_at(blame, moment->end)->waiters;
			TRY_ALLOC(!share.total || vec_push(&blame->samples, share));
			continue;
		}
		share.total = MIN(left, waited_between(blame, MAX(moment->start, hold->start),
						       MIN(moment->end, hold->end)));
		left -= share.total;
		TRY(add_share(blame, share));
	}
	*ran += left;
	return NULL;
}

/*
 * A hold may be far shorter than the time between samples, so only those that fell inside one tell
 * what ran in it. They share the running time of all the thread's holds.
 */
static struct error *blame_running(struct blame *blame, const struct task *holder, u64 ran)
{
	u64 weight = 0;

	vec_for_each (sample, &blame->samples)
		weight += sample->total;
	vec_for_each (sample, &blame->samples) {
		u64 waiters = sample->total;

		sample->total =
			waiters == weight
				? ran
				: saturate_u64((double)ran * (double)waiters / (double)weight);
		ran -= sample->total;
		weight -= waiters;
		TRY(add_share(blame, *sample));
	}
	blame->samples.count = 0;
	return add_share(blame, (struct lock_share){NULL, holder, HOLDER_RUNNING, ran});
}

/* For the holds of one thread. */
static struct error *blame_thread(struct blame *blame, const struct hold *first,
				  const struct hold *end)
{
	const struct thread_moment *any = moment_from(blame->holders, first->tid, 0);
	bool recorded = is_of(blame->holders, any, first->tid);
	const struct task *task = NULL;
	u64 ran = 0;

	for (const struct hold *hold = first; hold < end; hold++) {
		const struct thread_moment *near =
			moment_from(blame->holders, hold->tid, hold->end);

		if (!recorded) {
			TRY(add_share(blame,
				      (struct lock_share){
					      NULL, hold->task,
					      hold->task ? HOLDER_UNRECORDED : HOLDER_UNKNOWN,
					      waited_between(blame, hold->start, hold->end)}));
			continue;
		}
		task = hold->task
			       ?: is_of(blame->holders, near, hold->tid) ? near->task
									 : near[-1].task;
		TRY(blame_hold(blame, hold, &ran));
	}
	return blame_running(blame, task, ran);
}

static struct error *list_changes(struct blame *blame, const struct lock_wait *first,
				  const struct lock_wait *end)
{
	blame->changes.count = 0;
	for (const struct lock_wait *wait = first; wait < end; wait++) {
		TRY_ALLOC(vec_push(&blame->changes,
				   (struct change){wait->start, WAIT_BEGINS, wait}) &&
			  vec_push(&blame->changes,
				   (struct change){wait->woken_at, WAIT_ENDS, wait}));
		if (wait->seen_holder && wait->seen_at >= wait->start &&
		    wait->seen_at <= wait->woken_at)
			TRY_ALLOC(vec_push(&blame->changes,
					   (struct change){wait->seen_at, HOLDER_SEEN, wait}));
		TRY(add_share(blame, (struct lock_share){.state = HOLDER_HANDING_OVER,
							 .total = wait->end - wait->woken_at}));
	}
	vec_sort(&blame->changes, compare_changes);
	return NULL;
}

static bool ends_hold(const struct blame *blame, const struct change *change)
{
	if (change->kind != WAIT_ENDS || !change->wait->timed_out ||
	    change == &vec_last(&blame->changes))
		return change->kind == WAIT_ENDS;
	return !change->waiters && change[1].time > change->wait->end + RETRY_NS;
}

static struct error *list_holds(struct blame *blame)
{
	struct change before = {blame->changes.items->time};
	struct hold hold = {before.time};

	blame->holds.count = 0;
	vec_for_each (change, &blame->changes) {
		change->waited = before.waited + before.waiters * (change->time - before.time);
		change->waiters = before.waiters + (change->kind == WAIT_BEGINS) -
				  (change->kind == WAIT_ENDS);
		before = *change;
		if (change->kind == HOLDER_SEEN)
			hold.tid = change->wait->seen_holder;
		if (!ends_hold(blame, change))
			continue;
		hold.end = change->time;
		hold.task = change->wait->waker;
		hold.tid = hold.task ? hold.task->tid : hold.tid;
		TRY_ALLOC(vec_push(&blame->holds, hold));
		hold = (struct hold){change->time};
	}
	vec_sort(&blame->holds, compare_holds);
	return NULL;
}

static struct error *blame_lock(struct blame *blame, const struct lock_wait *first,
				const struct lock_wait *end)
{
	blame->row = first->row;
	TRY(list_changes(blame, first, end));
	TRY(list_holds(blame));

	const struct hold *start = blame->holds.items;
	vec_for_each (hold, &blame->holds) {
		if (hold < &vec_last(&blame->holds) && hold[1].tid == hold->tid)
			continue;
		TRY(blame_thread(blame, start, hold + 1));
		start = hold + 1;
	}
	return NULL;
}

struct error *holders_blame(struct holders *holders, bool by_name, struct contentions *contentions)
{
	AUTO(blame_deinit) struct blame blame = {holders, contentions, by_name};

	vec_sort(&holders->waits, compare_waits);
	vec_sort(&holders->moments, compare_moments);

	const struct lock_wait *start = holders->waits.items;
	vec_for_each (wait, &holders->waits) {
		if (wait < &vec_last(&holders->waits) && wait[1].row == wait->row)
			continue;
		TRY(blame_lock(&blame, start, wait + 1));
		start = wait + 1;
	}
	return NULL;
}
