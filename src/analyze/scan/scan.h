/*
 * The one pass over a recording.
 *
 * Every worker goes round the same loop. It reads a piece of the file. Under a lock it takes the
 * next batch of records, applies their map changes, stamps their samples and runs the stages: that
 * much must happen in order. Without the lock it then decodes, unwinds and names the samples and
 * hands them to the visitor.
 *
 *	worker 0:  [read][stamp 0][  visit 0  ][write 0][read][stamp 2][  visit 2  ]
 *	worker 1:    [read]       [stamp 1][  visit 1  ][write 1][read][stamp 3] ...
 *
 * Text is written in the order of the batches, so it is the same at any number of workers.
 */
#pragma once

#include "analyze/scan/events.h"
#include "analyze/scan/options.h"
#include "analyze/scan/quality.h"
#include "analyze/scan/resolver.h"
#include "analyze/scan/stage.h"

/* The names and tasks that a visitor sees live as long as it does. */
struct scan;

MUST_USE struct error *scan_open(const struct analysis_options *options, struct scan **scan);
void scan_destroy(struct scan *scan);
DEFINE_DESTROY(scan)

const struct analysis_options *scan_options(const struct scan *scan);
const struct playback *scan_playback(const struct scan *scan);
const struct filter *scan_filter(const struct scan *scan);
/* NULL until the scan starts. */
struct symbolizer *scan_symbolizer(const struct scan *scan);

/* Whether the item passes the filters on times, CPUs and threads. For stages. */
bool scan_shows(const struct scan *scan, const struct item *item);

/* Fails unless some event's samples tell the source of their data. */
MUST_USE struct error *scan_require_accesses(const struct scan *scan);

/* Takes the stage over, also on failure. Stages run in the order that they were added. */
MUST_USE struct error *scan_add_stage(struct scan *scan, struct stage *stage);
const stage_list *scan_stages(const struct scan *scan);

enum naming {
	NAME_FUNCTIONS,
	NAME_INLINES, /* too, unless the options have them off */
	NAME_NOTHING, /* only addresses and modules are wanted, so no binary is opened */
};

/* Each allows more than the one before, and is faster. */
enum visit_order {
	VISIT_IN_TIME_ORDER, /* by one worker */
	VISIT_BY_BATCH,	     /* several at once, and each in time order */
	VISIT_IN_ANY_ORDER,  /* no text is written */
	VISIT_SUMS,	     /* nor do times, CPUs and cgroups matter, so many may come as one */
};

/* What the visitor gets besides the sample. */
struct visit {
	void *context;
	unsigned worker; /* below the playback's jobs */
	struct resolver *resolver;
	struct buffer out; /* append text here */
};

typedef struct error *sample_visitor(struct visit *visit, const struct resolved_sample *resolved);

struct visitor {
	/* Any may be NULL. Without `sample` nothing is named, which suits a scan for its stages. */
	sample_visitor *sample;
	sample_visitor *hidden; /* takes the samples that filters hide */
	struct error *(*other)(struct visit *visit, const struct item *item);
	void *context;
	int fd; /* takes the text; 0 when there is none */

	/*
	 * For live views, in time order. The scan holds it except while it waits for input, so
	 * whoever else takes it finds the engine at rest, with no stamp in use.
	 */
	pthread_mutex_t *guard;

	enum visit_order order;
	enum stack_extent extent;
	enum naming naming;
	enum frame_detail detail;
	bool addresses; /* frames have them, whatever the detail */
	enum thread_identity threads;
	bool only_samples; /* it looks at no more of what was resolved than `sample` */
};

/* A scan runs once. The first also warns of what is cut, unnamed or lost. */
MUST_USE struct error *scan_run(struct scan *scan, const struct visitor *visitor);
MUST_USE struct error *scan_run_quietly(struct scan *scan, const struct visitor *visitor);

/* The same pass for a caller that asks for one sample at a time. No callback is used. */
MUST_USE struct error *scan_start(struct scan *scan, const struct visitor *visitor);
/* `resolved->item` is NULL at the end. */
MUST_USE struct error *scan_next(struct scan *scan, struct resolved_sample *resolved);

/*
 * For a run without an end, under its guard. Once enough has gathered, it lets go of the threads,
 * binaries and names that are past, so the numbers of frames and threads may mean others
 * afterwards.
 */
MUST_USE struct error *scan_forget_the_past(struct scan *scan);

/* These are whole once the scan has ended. */

/* Of the records that have a time. */
struct time_range scan_times(const struct scan *scan);
/* `quality` starts zeroed, and needs quality_deinit() after a failure too. */
MUST_USE struct error *scan_quality(const struct scan *scan, struct quality *quality);
