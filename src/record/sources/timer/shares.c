#include "record/sources/timer/shares.h"

#include <math.h>

/* Samples may be this many periods ahead of the clock or behind it, by chance or its staleness. */
#define TOLERATED_PERIODS 4
#define COARSE_TOLERANCE_NS (10 * NS_PER_MS)
#define KERNEL_TICK_NS 4e6
/* A debt is spread over about this many samples. */
#define INSTALMENTS 4
/* A sample weighs this much only after many in a row have been given up. */
#define STARVED_PERIODS 3
/* After this many periods without a fair tick, an unfair one is better than none. */
#define PATIENCE_PERIODS 32
/*
 * A tick is unfair from this lateness on. One on another CPU may have had to wake that from idle.
 */
#define LATE_HERE_NS (30 * NS_PER_US)
#define LATE_ELSEWHERE_NS (200 * NS_PER_US)
/* A thread is lively if it sleeps twice in so many turns on a CPU, or if those are short. */
#define TURNS_MEASURED 16
#define TIME_MEASURED_NS (16 * NS_PER_MS) /* for one that has few turns */
#define LIVELY_SLEEPS 2
#define SHORT_TURN_NS (80 * NS_PER_US)
#define BRIEF_RUN_NS (4 * NS_PER_MS)
#define MOST_NAMES 4096

void shares_deinit(struct shares *shares)
{
	u64_map_deinit(&shares->bequests);
}

static void inherit(struct shares *shares, struct share *share, const char *name)
{
	struct map_entry *bequest = u64_map_find(&shares->bequests, hash_text(name));

	share->heir = true;
	if (!bequest)
		return;
	share->paid -= bequest->value;
	bequest->value = 0;
}

static void measure_rhythm(struct share *share, const struct activity *activity)
{
	struct rhythm from = share->measured_from;
	struct rhythm now = {activity->counts.run_ns, activity->departures - activity->stops,
			     activity->departures - activity->preemptions - activity->stops};
	i64 run_ns = (i64)(now.run_ns - from.run_ns), turns = (i64)(now.turns - from.turns),
	    sleeps = (i64)(now.sleeps - from.sleeps);

	if (turns < TURNS_MEASURED && run_ns < (i64)TIME_MEASURED_NS)
		return;
	share->is_lively = sleeps >= LIVELY_SLEEPS || run_ns < turns * (i64)SHORT_TURN_NS;
	share->is_brief = run_ns < sleeps * (i64)BRIEF_RUN_NS;
	share->measured_from = now;
}

bool share_is_fair(const struct shares *shares, struct share *share,
		   const struct activity *activity, u64 lateness_ns)
{
	u64 run_ns = activity->counts.run_ns;

	measure_rhythm(share, activity);
	if (share->is_lively &&
	    lateness_ns > (activity->displaced ? LATE_HERE_NS : LATE_ELSEWHERE_NS))
		return run_ns - share->fairly_seen > PATIENCE_PERIODS * shares->period;
	share->fairly_seen = run_ns;
	return true;
}

u64 share_claim(struct shares *shares, struct share *share, const struct activity *activity,
		u64 unseen_ns)
{
	if (!share->heir)
		inherit(shares, share, activity->name);

	i64 period = (i64)shares->period;
	i64 owed = (i64)(activity->counts.run_ns - share->paid) / period;
	i64 tolerance =
		TOLERATED_PERIODS + (activity->coarse ? (i64)COARSE_TOLERANCE_NS / period : 0);
	if (owed < -tolerance)
		return 0;

	i64 ticks = ((i64)unseen_ns + period / 2) / period;
	i64 periods = MAX(MIN(ticks, owed + tolerance), 1);
	if (owed - periods > tolerance)
		periods += 1 + (owed - periods - tolerance) / INSTALMENTS;
	share->paid += (u64)(periods * period);
	return (u64)(periods * period);
}

bool share_covers_call(const struct shares *shares, struct share *share,
		       const struct activity *activity, u64 weight, bool preempted)
{
	if (!share->paid_for_calls)
		share->paid_for_calls = activity->kernel_ns - MIN(activity->kernel_ns, weight);

	/* The kernel's count is itself sampled, at its own ticks. */
	u64 doubt = COARSE_TOLERANCE_NS + (u64)sqrt((double)activity->kernel_ns * KERNEL_TICK_NS);
	bool covered = activity->coarse || preempted ||
		       share->paid_for_calls <= activity->kernel_ns + doubt;

	if (!preempted)
		share->starves = !covered && weight >= STARVED_PERIODS * shares->period;
	if (covered)
		share->paid_for_calls += weight;
	return covered;
}

void share_refund(struct share *share, u64 weight)
{
	share->paid -= weight;
}

/* Without memory the balance is forgotten, which costs a few periods. */
void share_bequeath(struct shares *shares, const struct share *share,
		    const struct activity *activity)
{
	if (shares->bequests.entries.count >= MOST_NAMES)
		u64_map_deinit(&shares->bequests);

	struct map_entry *bequest = u64_map_put(&shares->bequests, hash_text(activity->name));
	if (bequest)
		bequest->value += activity->counts.run_ns - share->paid;
}
