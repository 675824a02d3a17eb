/* How far a profile can be trusted: its flaws and losses in words, with a cure for each cause. */
#pragma once

#include "analyze/scan/coverage.h"
#include "analyze/scan/flaws.h"
#include "base/percent.h"
#include "profile/profile.h"

struct blamed_module {
	const char *path;
	u64 count;
};

struct cause {
	const char *id; /* stays the same between releases */
	const char *text, *cure;
	u64 count;
	VEC(struct blamed_module) modules; /* the worst first */
};

struct verdict {
	const char *id;		  /* "truncated_stacks" */
	const char *what, *state; /* "stacks", "truncated" */
	u64 count, total;
	VEC(struct cause) causes; /* the worst first */
};

enum {
	VERDICT_TRUNCATED,
	VERDICT_UNNAMED,
	VERDICT_LOST,
	VERDICTS
};

struct quality {
	struct verdict verdicts[VERDICTS];
	u64 samples; /* that were read, whatever the filters made of them */
	u64 throttles;
	struct coverage coverage;
	VEC(struct caveat) blind_spots; /* what the recording does not cover at all */
	/* For every view: any loss, unseen time, and truncated stacks and unnamed frames past 1%.
	 */
	VEC(struct caveat) caveats;
	struct arena arena;
};

/* `quality` starts zeroed, and needs quality_deinit() after a failure too. */
MUST_USE struct error *quality_assess(const struct flaws *flaws, const struct account *account,
				      const struct clock_samples *clock, struct quality *quality);
void quality_deinit(struct quality *quality);

static inline double verdict_percent(const struct verdict *verdict, u64 count)
{
	return percent_of(count, verdict->total);
}
