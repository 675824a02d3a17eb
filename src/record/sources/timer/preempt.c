#include "record/sources/timer/preempt.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/pool.h"
#include "kernel/priority.h"

/* One doubtful sample buys this many fair ones. */
#define TICKS_PER_SUSPICION 250
/* How long either side spins for the other. */
#define PATIENCE_NS (40 * NS_PER_US)
/* The lag moves in steps, to where the tracer is in time for nine ticks in ten. */
#define FIRST_LAG_NS (50 * NS_PER_US)
#define LONGEST_LAG_NS (500 * NS_PER_US)
#define LAG_STEP_NS 500
#define LAG_STEPS_WHEN_LATE 9
/* Misses in a row that are no longer chance, as where the scheduler lets each turn run out. */
#define CHANCE_MISSES 3
#define HOPELESS_MISSES 32
#define REST_NS NS_PER_SECOND

enum hold {
	HOLD_NONE,
	HOLD_WANTED,
	HOLD_KEPT
};

struct preemptor {
	i32 cpu;
	pthread_t thread;
	sem_t wake;
	_Atomic u64 due;
	_Atomic enum hold hold;
	atomic_bool parked, ending;

	/* The tracer's own. */
	u64 tick; /* that it is booked for */
	u64 lag;  /* behind that, which lets the tracer wake up and look first */
	u64 rests_until;
	unsigned ticks_left, misses;
};

/* The preemptor's thread. */

static void keep_cpu_if_wanted(struct preemptor *preemptor)
{
	enum hold wanted = HOLD_WANTED;
	u64 deadline = monotonic_ns() + PATIENCE_NS;

	if (atomic_compare_exchange_strong(&preemptor->hold, &wanted, HOLD_KEPT))
		while (preemptor->hold == HOLD_KEPT && monotonic_ns() < deadline)
			cpu_relax();
}

static void park(struct preemptor *preemptor, u64 served)
{
	preemptor->parked = true;
	if (preemptor->due == served)
		sem_wait(&preemptor->wake);
	preemptor->parked = false;
}

static void *preempt(void *argument)
{
	struct preemptor *preemptor = argument;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(preemptor->cpu, &cpus);
	if (sched_setaffinity(0, sizeof cpus, &cpus))
		return NULL;
	prctl(PR_SET_TIMERSLACK, 1);
	thread_ask_for_prompt_wakeups();
	for (u64 served = 0; !preemptor->ending;) {
		u64 due = preemptor->due;
		struct timespec time = timespec_of(due);

		if (due == served) {
			park(preemptor, served);
		} else if (sem_clockwait(&preemptor->wake, CLOCK_MONOTONIC, &time)) {
			served = due;
			keep_cpu_if_wanted(preemptor);
		}
	}
	return NULL;
}

/* The tracer's side. */

/* Without memory or a thread, stops are asked for directly. */
static struct preemptor *find_or_start(struct preemptors *set, i32 cpu)
{
	struct map_entry *entry = u64_map_put(&set->by_cpu, (u32)cpu);
	if (!entry || entry->pointer)
		return entry ? entry->pointer : NULL;

	AUTO_FREE struct preemptor *preemptor = malloc(sizeof *preemptor);
	if (!preemptor)
		return NULL;
	*preemptor = (struct preemptor){.cpu = cpu, .lag = FIRST_LAG_NS};
	sem_init(&preemptor->wake, 0, 0);

	AUTO_DESTROY(error)
	struct error *error = thread_start(&preemptor->thread, preempt, preemptor);
	return entry->pointer = error ? NULL : TAKE(preemptor);
}

void preemptors_deinit(struct preemptors *set)
{
	vec_for_each (entry, &set->by_cpu.entries) {
		struct preemptor *preemptor = entry->pointer;

		if (!preemptor)
			continue;
		preemptor->ending = true;
		sem_post(&preemptor->wake);
		pthread_join(preemptor->thread, NULL);
		sem_destroy(&preemptor->wake);
		free(preemptor);
	}
	u64_map_deinit(&set->by_cpu);
}

void preemptors_suspect(struct preemptors *set, i32 cpu, u64 now)
{
	struct preemptor *preemptor = find_or_start(set, cpu);

	if (preemptor && now >= preemptor->rests_until)
		preemptor->ticks_left = TICKS_PER_SUSPICION;
}

void preemptors_book(struct preemptors *set, u64 next_tick)
{
	vec_for_each (entry, &set->by_cpu.entries) {
		struct preemptor *preemptor = entry->pointer;

		if (!preemptor || !preemptor->ticks_left || !--preemptor->ticks_left)
			continue;
		preemptor->tick = next_tick;
		preemptor->due = next_tick + preemptor->lag;
		if (atomic_exchange(&preemptor->parked, false))
			sem_post(&preemptor->wake);
	}
}

static bool await_hold(struct preemptor *preemptor, u64 due)
{
	preemptor->hold = HOLD_WANTED;
	while (preemptor->hold != HOLD_KEPT && monotonic_ns() < due + PATIENCE_NS)
		cpu_relax();
	return preemptor->hold == HOLD_KEPT;
}

static struct preemptor *booked_for(const struct preemptors *set, i32 cpu, u64 tick)
{
	const struct map_entry *entry = u64_map_find(&set->by_cpu, (u32)cpu);
	struct preemptor *preemptor = entry ? entry->pointer : NULL;

	return preemptor && preemptor->tick == tick ? preemptor : NULL;
}

/* Returns when it is due. It reads the next time before it sleeps again. */
static u64 take_booking(struct preemptor *preemptor, u64 next_tick)
{
	preemptor->tick = next_tick;
	return atomic_exchange(&preemptor->due, next_tick + preemptor->lag);
}

static void adjust_lag(struct preemptor *preemptor, bool tracer_was_late)
{
	if (tracer_was_late)
		preemptor->lag += LAG_STEPS_WHEN_LATE * LAG_STEP_NS;
	preemptor->lag = MIN(MAX(preemptor->lag, LAG_STEP_NS) - LAG_STEP_NS, LONGEST_LAG_NS);
}

void preemptors_note_waiter(struct preemptors *set, i32 cpu, u64 tick)
{
	struct preemptor *preemptor = booked_for(set, cpu, tick);

	if (preemptor && monotonic_ns() > preemptor->due)
		adjust_lag(preemptor, true);
}

enum preemption preemptors_stop(struct preemptors *set, struct tracee *tracee, bool may_sleep,
				u64 tick, u64 next_tick)
{
	struct preemptor *preemptor = booked_for(set, tracee->activity.cpu, tick);

	if (!preemptor)
		return PREEMPTION_UNOFFERED;

	u64 now = monotonic_ns(), due = take_booking(preemptor, next_tick);
	bool held = await_hold(preemptor, due);
	bool stops = held && (!may_sleep || activity_is_awake(&tracee->activity));
	if (stops)
		tracee_stop(tracee);
	preemptor->hold = HOLD_NONE;
	adjust_lag(preemptor, !held && now > due);
	preemptor->misses = held ? 0 : preemptor->misses + 1;
	if (preemptor->misses >= HOPELESS_MISSES) {
		preemptor->ticks_left = 0;
		preemptor->rests_until = now + REST_NS;
	}
	if (stops)
		return PREEMPTED;
	return preemptor->misses <= CHANCE_MISSES ? PREEMPTION_MISSED : PREEMPTION_UNOFFERED;
}

/* An idle CPU is slow to wake, so a miss here says nothing about the lag or the scheduler. */
bool preemptors_stop_riser(struct preemptors *set, struct tracee *tracee, u64 tick, u64 next_tick)
{
	struct preemptor *preemptor = booked_for(set, tracee->activity.cpu, tick);

	if (!preemptor || preemptor->cpu == sched_getcpu())
		return false;

	bool stops = await_hold(preemptor, take_booking(preemptor, next_tick)) &&
		     activity_has_risen(&tracee->activity);
	if (stops)
		tracee_stop(tracee);
	preemptor->hold = HOLD_NONE;
	return stops;
}
