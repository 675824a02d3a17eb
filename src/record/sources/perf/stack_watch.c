#include "record/sources/perf/stack_watch.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "kernel/events/events.h"
#include "kernel/ptrace/activity.h"
#include "model/walk.h"
#include "record/sources/perf/dither.h"

#define SAMPLES_PER_PROBE 3
#define PROBED_STACK_LIMIT (512 * KIB) /* reading more would hold up the next look */
#define TOP_LIFE_NS (250 * NS_PER_MS)
/* The outermost frame may lie a little above where the stack is said to begin. */
#define TOP_MARGIN 256
/* Finding the top of a main stack costs as much as copying what is above it this often. */
#define SAMPLES_TO_TRIM 32
#define ATTENTION_NS (2 * NS_PER_SECOND)
#define LOOK_EVERY_NS NS_PER_MS
#define LOOK_AT_MOST_EVERY_NS (NS_PER_MS / 2)
/*
 * The samples before the first look at a deep stack are at most one in this many of the run's.
 * The second is for a run whose stacks have all been small, and spares it most of the looks.
 */
#define UNWATCHED_SHARE 128
#define UNWATCHED_SHARE_IF_SMALL 32
#define SMALL_STACK (16 * KIB)
#define RINGS_WAKE_EVERY_NS (24 * NS_PER_MS) /* on a busy CPU, by default */
/* From when a sample is due until it is surely in the ring. */
#define SAMPLE_DELAY_NS (50 * NS_PER_US)

void stack_watch_deinit(struct stack_watch *watch)
{
	buffer_deinit(&watch->scratch);
}

/* A main thread's stack ends with the program's path and a null word. */
static bool ends_main_stack(struct bytes copy)
{
	const u8 *end = copy.data + copy.size;

	return copy.size > 10 && !load_u64(end - 8) && !end[-9] && end[-10] > ' ';
}

static bool could_be_top(u64 top, u64 stack_pointer)
{
	return top - stack_pointer <= DEEPEST_READING;
}

/* 0 for a stack that the program made itself, as for a coroutine. */
static u64 find_top(const struct sample *sample, u64 stack_pointer)
{
	AUTO(activity_close) struct activity activity = {sample->tid};
	u64 top = sample->tid == sample->pid ? activity_stack_start(&activity) : 0;
	size_t size;

	/* glibc keeps a thread's list of robust mutexes among its own data, just above its stack.
	 */
	if (!could_be_top(top, stack_pointer) &&
	    syscall(SYS_get_robust_list, sample->tid, &top, &size))
		return 0;
	return could_be_top(top, stack_pointer) ? top : 0;
}

/* How much of the stack is in use, or 0 if that is unknown. */
static u64 depth_of(struct watched_thread *thread, const struct sample *sample, u64 stack_pointer)
{
	if (sample->time >= thread->top_until ||
	    (thread->top && !could_be_top(thread->top, stack_pointer))) {
		thread->top = find_top(sample, stack_pointer);
		thread->top_until = sample->time + TOP_LIFE_NS;
		thread->arguments = 0;
	}
	return thread->top ? thread->top - stack_pointer : 0;
}

/* The same for a copy with the whole of a main stack, which shows whether the top is still right.
 */
static u64 main_depth_of(struct watched_thread *thread, const struct sample *sample,
			 u64 stack_pointer)
{
	struct bytes copy = sample->user_stack;
	u64 depth =
		++thread->samples < SAMPLES_TO_TRIM ? 0 : depth_of(thread, sample, stack_pointer);

	if (!depth || depth + TOP_MARGIN > copy.size)
		return 0;

	u64 arguments = load_u64(copy.data + depth + sizeof(u64));
	bool is_same = arguments == (thread->arguments ?: arguments);
	if (!is_same || arguments - thread->top > copy.size - depth) {
		thread->samples = 0;
		thread->top_until = thread->arguments = 0;
		return 0;
	}
	thread->arguments = arguments;
	thread->top_until = sample->time + TOP_LIFE_NS;
	return depth;
}

/* The end of a copy is slow to reach, so it is read only until the top is known. */
static bool is_whole_main_stack(const struct watched_thread *thread, const struct sample *sample,
				u64 stack_pointer)
{
	return (thread->arguments && thread->top - stack_pointer < sample->user_stack.size) ||
	       ends_main_stack(sample->user_stack);
}

/* The CPU time from one sample to the next, or 0 for an event that comes when it likes. */
static u64 period_of(const struct perf_event_attr *attr)
{
	if (!attr->freq)
		return attr_is_clock(attr) ? attr->sample_period : 0;
	bool steady = attr_is_clock(attr) ||
		      (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT);
	return steady && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 0;
}

/* A dithered clock runs faster than it was asked to. */
static u64 present_period(const struct reading_prompt *prompt)
{
	u64 interval = prompt->time - prompt->previous_time;

	return MIN(MAX(interval, shortest_dithered(prompt->period)), prompt->period);
}

static void prompt_reading(struct stack_watch *watch, struct reading_prompt prompt)
{
	size_t i = 0;

	while (i < watch->prompt_count && watch->prompts[i].tid != prompt.tid)
		i++;
	if (i == READINGS_PER_LOOK)
		return;
	if (i == watch->prompt_count || watch->prompts[i].time < prompt.time)
		watch->prompts[i] = prompt;
	watch->prompt_count = MAX(watch->prompt_count, i + 1);
}

size_t stack_watch_notice(struct stack_watch *watch, const struct event *event,
			  const struct sample *sample)
{
	struct watched_thread *thread = &watch->threads[(u32)sample->tid % WATCHED_THREADS];

	if (!watch->readings || !sample->user_stack.size)
		return sample->user_stack.size;
	if (thread->tid != sample->tid)
		*thread = (struct watched_thread){sample->tid};

	struct reading_prompt prompt = {sample->tid, .time = sample->time,
					.previous_time = thread->sampled_at,
					.period = period_of(&event->attr)};
	u64 depth = 0;
	if (walker_sampled_place(event, sample, &prompt.instruction, &prompt.stack_pointer))
		depth = (is_whole_main_stack(thread, sample, prompt.stack_pointer)
				 ? main_depth_of
				 : depth_of)(thread, sample, prompt.stack_pointer);
	if (depth > sample->user_stack.size && sample->time >= thread->rest_until) {
		prompt.stack_top = thread->top;
		prompt_reading(watch, prompt);
		thread->deep_until = sample->time + ATTENTION_NS;
	}
	watch->has_seen_large_stack |= depth > SMALL_STACK;
	thread->sampled_at = sample->time;
	if (sample->time < thread->deep_until && prompt.period >= LOOK_AT_MOST_EVERY_NS)
		watch->due[(u32)sample->tid % READINGS_PER_LOOK] =
			sample->time + present_period(&prompt) + SAMPLE_DELAY_NS;
	return depth ? MIN(align_up(depth + TOP_MARGIN, sizeof(u64)), sample->user_stack.size)
		     : sample->user_stack.size;
}

/*
 * Callers that take turns in step with the samples would look steady in their readings. So now and
 * then another is taken at a random time in between.
 */
static void plan_probe(struct stack_watch *watch, const struct reading_prompt *prompt, u64 now)
{
	u64 chance = hash_u64(now);

	if (watch->probe.tid == prompt->tid)
		watch->probe_at = 0;
	if (watch->probe_at || chance % SAMPLES_PER_PROBE)
		return;
	watch->probe = *prompt;
	watch->probe.instruction = 0;
	watch->probe_at = now + (chance >> 32) % LOOK_EVERY_NS;
}

void stack_watch_read(struct stack_watch *watch)
{
	for (size_t i = 0; i < watch->prompt_count; i++) {
		const struct reading_prompt *prompt = &watch->prompts[i];
		struct watched_thread *thread = &watch->threads[(u32)prompt->tid % WATCHED_THREADS];
		u64 now = stack_readings_now(watch->readings),
		    size = prompt->stack_top - prompt->stack_pointer;

		if (!stack_readings_take(watch->readings, prompt, &watch->scratch)) {
			thread->rest_until = now + ATTENTION_NS;
			thread->deep_until = 0;
			continue;
		}
		if (!watch->attentive_until) /* or each look would be 50 microseconds late */
			prctl(PR_SET_TIMERSLACK, 1);
		watch->attentive_until = now + ATTENTION_NS;
		thread->rest_until = reading_rest_until(prompt);
		if (size <= PROBED_STACK_LIMIT)
			plan_probe(watch, prompt, now);
	}
	watch->prompt_count = 0;
	if (watch->probe_at && stack_readings_now(watch->readings) >= watch->probe_at) {
		stack_readings_take(watch->readings, &watch->probe, &watch->scratch);
		watch->probe_at = 0;
	}
}

/* Until the next sample of a deep thread, but never so long that others go unnoticed. */
static u64 wait_for_sample(const struct stack_watch *watch, u64 now)
{
	u64 wait = watch->probe_at ? MAX(watch->probe_at, now) - now : UINT64_MAX;

	/* A sample is late when its thread was kept waiting, as by this very reader. */
	for (size_t i = 0; i < READINGS_PER_LOOK; i++) {
		u64 due = watch->due[i];

		wait = MIN(wait, due > now ? due - now : MAX(now - due, SAMPLE_DELAY_NS));
	}
	return wait <= 3 * LOOK_EVERY_NS / 2 ? wait : LOOK_EVERY_NS;
}

bool stack_watch_timeout(struct stack_watch *watch, struct timespec *timeout)
{
	if (!watch->readings)
		return false;

	u64 now = stack_readings_now(watch->readings);
	watch->started_at = watch->started_at ?: now;
	u64 share = watch->has_seen_large_stack ? UNWATCHED_SHARE : UNWATCHED_SHARE_IF_SMALL;
	u64 wait = now < watch->attentive_until
			   ? wait_for_sample(watch, now)
			   : MAX((now - watch->started_at) / share, LOOK_EVERY_NS);
	*timeout = (struct timespec){.tv_nsec = (long)wait};
	return wait < RINGS_WAKE_EVERY_NS;
}
