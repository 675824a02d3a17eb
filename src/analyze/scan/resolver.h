/* Turns an item into a sample of our own: decoded, filtered, unwound and named. */
#pragma once

#include "analyze/scan/call_stack.h"
#include "analyze/scan/feed.h"
#include "analyze/scan/flaws.h"
#include "analyze/scan/subjects.h"
#include "base/prefetch.h"
#include "model/symbolizer.h"
#include "perfdata/records/mixed_chain.h"

/* One address of a callchain. */
struct chain_address {
	const struct place *place;
	u32 place_number;
	bool returned; /* the chain held a return address, which is one past `place` */
};

/* It points into its resolver, so it lasts until that is used again. */
struct resolved_sample {
	/* Its frames are the symbolizer's numbers, and its thread is the number of a task. */
	struct profile_sample sample;
	const struct item *item;
	const struct event *event;
	const struct task *task;
	bool hidden; /* by a filter. Its stack is not set then */

	/* For commands that print what was recorded. */
	struct sample fields;
	const struct place *place;	       /* of the sampled instruction */
	const struct chain_address *addresses; /* innermost first; none without a callchain */
	size_t address_count;
	struct words chain; /* that they came from, with its marks */
};

enum stack_extent {
	LEAF_ONLY, /* which saves the work of following callchains */
	WHOLE_STACK,
};

enum thread_identity {
	THREADS_APART,
	THREADS_BY_NAME, /* the first with a name stands for all */
};

struct resolver_options {
	const struct playback *playback;
	const struct filter *filter;
	struct symbolizer *symbolizer;
	enum stack_extent extent;
	enum thread_identity threads;
	bool short_cut;	    /* usual_chain.h may be used, which leaves no place and no addresses */
	unsigned max_stack; /* 0 for no limit */
	struct weaver weaver; /* a new one */
};

/* One thread's caches. */
struct resolver {
	struct resolver_options options;
	struct flaws flaws;

	/* Private. */
	/* Apart, so that the few that are most often asked for lie close together. */
	struct site_cache sites, callers, kernel;
	struct walker *walker;
	struct weaver weaver;
	u64 weight;	 /* how many samples the current one stands for */
	VEC(u32) blames; /* for an unnamed frame, the position of its flaw plus one */
	VEC(u8) needs;	 /* for a place that ends a chain, whether it needs a caller */
	VEC(struct chain_address) addresses;
	VEC(u32) frames;
	word_list calls; /* a callchain that was made of a branch stack */
	const char *placeholder;
	const struct place *placeholder_place;
};

void resolver_init(struct resolver *resolver, const struct resolver_options *options);
void resolver_deinit(struct resolver *resolver);

/* `resolved->item` comes back NULL for a sample that is damaged or outside the times and CPUs. */
MUST_USE struct error *resolver_resolve(struct resolver *resolver, const struct item *item,
					struct resolved_sample *resolved);

/* Names the program's part of a sample's callchain ahead of time, and counts nothing. */
void resolver_warm_up(struct resolver *resolver, const struct item *item);

/* Starts to fetch what naming an instruction in the item's program will take. */
static inline void resolver_prefetch(const struct resolver *resolver, const struct item *item,
				     u64 address)
{
	if (likely(resolver->sites.slots))
		prefetch(site_home(&resolver->sites, site_realm(item->stamp.user, false), address));
}

/* Any other address that a sample holds, in the program or the kernel. NULL without memory. */
const struct place *resolver_place(struct resolver *resolver, const struct item *item, u64 address);
