/*
 * Changes what a running process traces. The process takes no part: it may be busy or stopped.
 *
 * Tools take turns through a lock that ends with them, so one that is killed blocks no other.
 */
#pragma once

#include "control/tracee.h"

enum trace_step {
	STEP_CREATE,
	STEP_ALLOCATE,
	STEP_START, /* takes the first two steps if need be */
	STEP_STOP,
	STEP_DESTROY,
};

MUST_USE struct error *tracee_step(const struct tracee *tracee, enum trace_step step);

/* Refuses a list of globs that could match no marker at all. */
MUST_USE struct error *globs_check(const char *globs);

/*
 * `globs` has commas between them, and holds for markers that are loaded later too. One without a
 * wildcard must name a present marker or channel.
 */
MUST_USE struct error *tracee_enable(const struct tracee *tracee, const char *globs, bool enable,
				     const struct notes *notes);

MUST_USE struct error *subbuf_size_check(u64 size);
MUST_USE struct error *subbuf_count_check(u64 count);

/* Changes the nonzero settings of the channels that match. "*" holds for later channels too. */
MUST_USE struct error *tracee_set_buffering(const struct tracee *tracee, const char *channel_glob,
					    u64 subbuf_size, u64 subbuf_count,
					    enum trace_mode mode);
/* Of the first channel that matches. */
MUST_USE struct error *tracee_get_buffering(const struct tracee *tracee, const char *channel,
					    struct trace_buffering *buffering);

/* `path` is a folder as the process sees it, or "" for none. */
MUST_USE struct error *tracee_set_buffer_path(const struct tracee *tracee, const char *path);
void tracee_get_buffer_path(const struct tracee *tracee, struct buffer *out);

/* Closes every partly filled sub-buffer, and waits until a recorder, if any, has taken them. */
MUST_USE struct error *tracee_force_switch(const struct tracee *tracee);

/* What a recorder puts back when it leaves. */
struct saved_settings {
	enum trace_state state;
	char rules[TRACE_RULES_SIZE];
};

/* Becomes the region's one consumer, from now on, and enables `globs`. */
MUST_USE struct error *region_begin_recording(struct region *region, struct trace_recorder recorder,
					      const char *globs, struct saved_settings *saved);
MUST_USE struct error *region_end_recording(struct region *region,
					    const struct saved_settings *saved);
