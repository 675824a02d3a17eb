/* The tracer's thread, and its list of tracees. */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/pool.h"
#include "kernel/peek.h"
#include "kernel/permissions.h"
#include "kernel/priority.h"
#include "kernel/proc.h"
#include "kernel/ptrace/news.h"
#include "kernel/ptrace/tracer_state.h"
#include "kernel/task_stat.h"

#define COUNT_EVERY_NS (5 * NS_PER_MS)
#define THRIFTY_COUNT_EVERY_NS (50 * NS_PER_MS)
#define COUNTS_PER_TURN 16
#define TURNS_PER_SEARCH 16
#define FEW_TRACEES 32
#define POLL_NS (25 * NS_PER_US)
/* How long stops that are on their way may hold up the end. */
#define END_PATIENCE_NS (100 * NS_PER_MS)

size_t tracer_count(const struct tracer *tracer)
{
	return tracer->tracees.entries.count;
}

struct tracee *tracer_at(const struct tracer *tracer, size_t index)
{
	return tracer->tracees.entries.items[index].pointer;
}

static struct error *put(struct u64_map *map, i32 id, void *object)
{
	struct map_entry *entry = u64_map_put(map, (u32)id);

	TRY_ALLOC(entry);
	entry->pointer = object;
	return NULL;
}

static struct call_watch first_watch(struct tracer *tracer, i32 pid)
{
	enum ptrace_use use = program_ptrace_use(&tracer->programs, pid);
	struct task_stat stat;

	return call_watch_start(use, use && task_stat_read(pid, true, &stat) && stat.forked);
}

static struct error *add_process(struct tracer *tracer, i32 pid,
				 const struct traced_process *parent,
				 struct traced_process **process)
{
	AUTO_FREE struct traced_process *added = calloc(1, sizeof *added);

	TRY_ALLOC(added);
	added->pid = pid;
	added->parent = parent ? parent->pid : 0;
	added->watch =
		parent ? call_watch_start(parent->watch.use, true) : first_watch(tracer, pid);
	TRY(put(&tracer->processes, pid, added));
	*process = TAKE(added);
	return NULL;
}

static void forget_if_empty(struct tracer *tracer, struct traced_process *process)
{
	if (process->thread_count)
		return;
	u64_map_remove(&tracer->processes, (u32)process->pid);
	free(process);
}

struct error *tracer_add(struct tracer *tracer, i32 pid, i32 tid, i32 parent_pid,
			 enum tracee_origin origin, struct tracee **tracee)
{
	struct tracer_client *client = tracer->options.client;
	const struct traced_process *parent = tracer_find_process(tracer, parent_pid);
	struct traced_process *process = tracer_find_process(tracer, pid);
	AUTO_FREE struct tracee *added = calloc(1, sizeof *added);

	TRY_ALLOC(added);
	if (!process)
		TRY(add_process(tracer, pid, parent, &process));
	*added = (struct tracee){.tid = tid, .process = process, .activity.tid = tid};

	struct error *error = put(&tracer->tracees, tid, added);
	if (error) {
		forget_if_empty(tracer, process);
		return error;
	}
	process->thread_count++;
	atomic_store(&tracer->idle, false);
	*tracee = TAKE(added);
	return client->begin(client, *tracee, origin, parent);
}

void tracer_remove(struct tracer *tracer, struct tracee *tracee, bool ended)
{
	struct traced_process *process = tracee->process;

	tracer->options.client->end(tracer->options.client, tracee, ended);
	if (process->leaving)
		tracer->next_deadline = 0; /* a thread may be waiting for this */
	process->thread_count--;
	forget_if_empty(tracer, process);
	u64_map_remove(&tracer->tracees, (u32)tracee->tid);
	activity_close(&tracee->activity);
	free(tracee);
}

void tracee_interrupt(struct tracee *tracee)
{
	if (!tracee->interrupted)
		tracee->interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0;
}

void tracee_stop(struct tracee *tracee)
{
	tracee->stop_wanted = tracee->found_awake = true;
	tracee_interrupt(tracee);
}

void tracer_expect_stop(struct tracer *tracer)
{
	tracer->poll_until = monotonic_ns() + POLL_NS;
}

void traced_process_leave(struct traced_process *process)
{
	process->leaving = true;
}

u64 tracee_blocked_signals(const struct tracee *tracee)
{
	u64 blocked = 0;

	ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof blocked, &blocked);
	return blocked;
}

static long ptrace_options(const struct tracer_options *options)
{
	return PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
	       (options->follow_threads ? PTRACE_O_TRACECLONE : 0) |
	       (options->follow_forks ? PTRACE_O_TRACEFORK : 0) |
	       (options->follow_vforks ? PTRACE_O_TRACEVFORK : 0);
}

static bool has_ended(i32 tid)
{
	return strchr("ZX", peek_state(tid));
}

/* A thread that one of our tracees has just started is ours before we have heard of it. */
static bool is_ours(i32 tid)
{
	return news_find(P_PID, tid, &(siginfo_t){0});
}

struct error *tracer_attach_thread(struct tracer *tracer, i32 pid, i32 tid)
{
	struct tracee *tracee;

	if (tracer_find(tracer, tid))
		return NULL;
	if (ptrace(PTRACE_SEIZE, tid, 0, ptrace_options(&tracer->options))) {
		int number = errno;

		if (number == ESRCH || has_ended(tid) || is_ours(tid))
			return NULL;
		return advise_on_ptrace(error_errno(number, "cannot trace process %d", pid), tid);
	}
	TRY(tracer_add(tracer, pid, tid, 0, TRACEE_ATTACHED, &tracee));
	if (call_watch_is_on(&tracee->process->watch) && !repeat_would_show(tid))
		tracee_interrupt(tracee);
	return NULL;
}

/* A thread that was not yet traced may start another, so this goes on until none is new. */
struct error *tracer_attach_process(struct tracer *tracer, i32 pid)
{
	for (size_t before = SIZE_MAX; before != tracer_count(tracer);) {
		AUTO_VEC number_list tids = {0};
		AUTO_DESTROY(error) struct error *error = proc_list_threads(pid, &tids);

		if (error && !proc_is_gone(error))
			return TAKE(error);
		before = tracer_count(tracer);
		vec_for_each (tid, &tids)
			TRY(tracer_attach_thread(tracer, pid, *tid));
	}
	return NULL;
}

/* The thread. */

static void wake_owner(const struct tracer *tracer)
{
	eventfd_write(tracer->options.wake_fd, 1);
}

/*
 * Answers one stop or end, if there is any. To ask about all tracees takes time for each, so the
 * one that a signal has named comes first. The signals of others may have been merged into that.
 */
static struct error *answer_next(struct tracer *tracer)
{
	i32 named = tracer->named;
	siginfo_t event;

	tracer->named = 0;
	if (!tracer->has_news)
		return NULL;
	if (named && news_find(P_PID, named, &event) && event.si_pid)
		return tracer_answer(tracer, &event);
	if (!news_find(P_ALL, 0, &event) && !atomic_exchange(&tracer->idle, true))
		wake_owner(tracer);
	tracer->has_news = event.si_pid;
	if (event.si_pid)
		tracer->poll_until = 0;
	return event.si_pid ? tracer_answer(tracer, &event) : NULL;
}

/* The kernel tells of each stop with SIGCHLD, and so do our own threads of a task. */
static void await_news(struct tracer *tracer, u64 until)
{
	struct tracer_client *client = tracer->options.client;
	u64 now = monotonic_ns();
	bool polls = now < tracer->poll_until;
	struct timespec timeout = timespec_of(polls || until < now ? 0 : until - now);
	siginfo_t details;
	sigset_t news;

	/* The stop itself shows sooner than its signal, and takes one call less to learn of. */
	tracer->has_news |= polls && tracer_count(tracer) <= FEW_TRACEES;
	if (tracer->has_news)
		return;
	sigemptyset(&news);
	sigaddset(&news, SIGCHLD);
	if (client->prompted && !tracer->end_asked)
		sigaddset(&news, TRACER_PROMPT);

	int signal =
		sigtimedwait(&news, &details, until == NEVER_AGAIN && !polls ? NULL : &timeout);
	if (signal == SIGCHLD) {
		tracer->poll_until = 0;
		tracer->has_news = true;
		tracer->named = details.si_code > 0 ? details.si_pid : 0;
	} else if (signal == TRACER_PROMPT && client->prompted) {
		client->prompted(client, details.si_fd);
	}
}

static void run_task(struct tracer *tracer, bool failed)
{
	tracer_task *task = atomic_exchange(&tracer->task, NULL);

	if (!task)
		return;
	tracer->task_error = failed ? NULL : task(tracer, tracer->task_context);
	tracer->next_tick = 0;
	sem_post(&tracer->task_done);
}

static u64 count_interval(const struct tracer *tracer)
{
	return tracer->options.thrifty ? THRIFTY_COUNT_EVERY_NS : COUNT_EVERY_NS;
}

/* A wait that a signal interrupts must go on for what is left of it, so we note when each began. */
static void count_activity(struct tracer *tracer, u64 now)
{
	size_t count = tracer_count(tracer);

	for (size_t i = 0; i < MIN(count, COUNTS_PER_TURN); i++) {
		struct activity *activity = &tracer_at(tracer, tracer->counted++ % count)->activity;

		if (now - activity->counted_at >= count_interval(tracer))
			activity_count(activity, now);
	}
	tracer->next_count = now + count_interval(tracer);
	/*
	 * A thread that some library has started may take our signal, and a tracee would wait for
	 * ever.
	 */
	tracer->has_news |= ++tracer->count_turns % TURNS_PER_SEARCH == 0;
}

/* Counting can wait a little for another reason to wake. */
static u64 next_wake(const struct tracer *tracer)
{
	u64 time = MIN(tracer->next_tick, tracer->next_deadline);

	return tracer_count(tracer) ? MIN(time, tracer->next_count + count_interval(tracer)) : time;
}

static struct error *take_turn(struct tracer *tracer)
{
	struct tracer_client *client = tracer->options.client;

	await_news(tracer, next_wake(tracer));
	TRY(answer_next(tracer));
	run_task(tracer, false);

	u64 now = monotonic_ns();
	if (now >= tracer->next_tick) {
		tracer->next_tick = NEVER_AGAIN;
		if (client->tick)
			TRY(client->tick(client, now, &tracer->next_tick));
	} else if (now >= tracer->next_count) {
		count_activity(tracer, now);
	}
	if (now >= tracer->next_deadline)
		tracer_meet_deadlines(tracer, now);
	return NULL;
}

static bool repeats_transfers(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer_count(tracer); i++)
		if (repeat_is_transfer(&tracer_at(tracer, i)->repeat))
			return true;
	return false;
}

/* Whether a thread would be left with a system call that only we could put right. */
static bool has_loose_ends(struct tracer *tracer)
{
	bool any = false;

	for (size_t i = 0; i < tracer_count(tracer); i++) {
		struct tracee *tracee = tracer_at(tracer, i);

		if (repeat_is_transfer(&tracee->repeat))
			tracee_interrupt(tracee);
		any |= (tracee->interrupted || tracee->privileged) && !has_ended(tracee->tid);
	}
	return any;
}

static void answer_while(struct tracer *tracer, bool (*unsettled)(struct tracer *tracer))
{
	u64 deadline = monotonic_ns() + END_PATIENCE_NS;

	tracer->has_news = true;
	while ((tracer->has_news || unsettled(tracer)) && monotonic_ns() < deadline) {
		await_news(tracer, monotonic_ns() + NS_PER_MS);
		error_destroy(answer_next(tracer));
	}
}

/* The threads that do not stop meanwhile are let go by the kernel, as this one ends. */
static void wind_down(struct tracer *tracer)
{
	answer_while(tracer, repeats_transfers);
	tracer->ending = true;
	answer_while(tracer, has_loose_ends);
	while (tracer_count(tracer))
		tracer_remove(tracer, tracer_at(tracer, tracer_count(tracer) - 1), false);
}

static void *trace(void *argument)
{
	struct tracer *tracer = argument;
	struct error *error = NULL;

	/* A stopped thread waits for us. */
	prctl(PR_SET_TIMERSLACK, 1);
	thread_ask_for_prompt_wakeups();
	while (!tracer->end_asked && !error)
		error = take_turn(tracer);
	wind_down(tracer);

	/* Nobody waits for a task that is handed over from now on. */
	while (pthread_mutex_trylock(&tracer->turn)) {
		run_task(tracer, true);
		sched_yield();
	}
	tracer->serving = false;
	pthread_mutex_unlock(&tracer->turn);
	if (error) {
		atomic_store(&tracer->failure, error);
		wake_owner(tracer);
	}
	return NULL;
}

void tracer_reserve_signal(void)
{
	sigset_t news;

	sigemptyset(&news);
	sigaddset(&news, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &news, NULL);
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel sends none */
}

struct error *tracer_create(const struct tracer_options *options, struct tracer **tracer)
{
	AUTO_FREE struct tracer *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	if (!registers_are_known())
		return error_new("perch cannot stop threads on this architecture");
	created->options = *options;
	created->next_tick = created->next_deadline = NEVER_AGAIN;
	created->serving = true;
	pthread_mutex_init(&created->turn, NULL);
	sem_init(&created->task_done, 0, 0);
	TRY(thread_start(&created->thread, trace, created));
	*tracer = TAKE(created);
	return NULL;
}

static struct error *end(struct tracer *tracer, void *unused)
{
	tracer->end_asked = true;
	return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	error_destroy(tracer_run(tracer, end, NULL));
	pthread_join(tracer->thread, NULL);
	error_destroy(tracer_check(tracer));
	u64_map_deinit(&tracer->tracees);
	u64_map_deinit(&tracer->processes);
	program_cache_deinit(&tracer->programs);
	sem_destroy(&tracer->task_done);
	free(tracer);
}

struct error *tracer_run(struct tracer *tracer, tracer_task *task, void *context)
{
	LOCK_SCOPE(&tracer->turn);

	if (!tracer->serving)
		return NULL;
	tracer->task_context = context;
	atomic_store(&tracer->task, task);
	pthread_kill(tracer->thread, SIGCHLD);
	TEMP_FAILURE_RETRY(sem_wait(&tracer->task_done));
	return tracer->task_error;
}

struct error *tracer_check(struct tracer *tracer)
{
	return atomic_exchange(&tracer->failure, NULL);
}

bool tracer_is_idle(const struct tracer *tracer)
{
	return atomic_load(&tracer->idle);
}
