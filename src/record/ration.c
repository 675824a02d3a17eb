#include "record/ration.h"

#include "base/clock.h"

#define CREDIT_NS (250 * NS_PER_MS)
#define WINDOW_US 1000
/* With many threads and CPUs, turning the event on and off gets at most this share of the time. */
#define TOGGLING_SHARE 50

static void open_window(struct ration *ration)
{
	u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	source_enable(ration->source, true);
	usleep(WINDOW_US);
	source_enable(ration->source, false);
	ration->debt += (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) * TOGGLING_SHARE;
}

void ration_review(struct ration *ration)
{
	u64 now = monotonic_ns(), earned = now - (ration->last_round ?: now);

	ration->last_round = now;
	ration->debt = MIN(ration->debt - MIN(earned, ration->debt), 2 * CREDIT_NS);
	if (ration->scarce ? ration->debt == 0 : ration->debt > CREDIT_NS) {
		ration->scarce = !ration->scarce;
		source_enable(ration->source, !ration->scarce);
	} else if (ration->scarce && ration->debt < CREDIT_NS) {
		open_window(ration);
	}
}
