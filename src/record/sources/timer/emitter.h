/* Makes up the records of tasks, maps and switches that the kernel would have given. */
#pragma once

#include "record/sources/timer/follower.h"

/* Makes records of one thread at one time, for which rounds wait until emitter_end(). */
struct emitter {
	struct follower *follower;
	struct tracee *tracee;
	u64 time;
};

struct emitter emitter_begin(struct follower *follower, struct tracee *tracee);
/* Rounds go on waiting while a sample is taken but not yet posted. */
void emitter_end(struct emitter *emitter);

/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
MUST_USE struct error *emit_task(const struct emitter *emitter, u32 type);
/* Of the name that the thread's activity has. */
MUST_USE struct error *emit_name(const struct emitter *emitter, bool exec);
MUST_USE struct error *emit_switch(const struct emitter *emitter, enum thread_state state);

/* Both tell of the maps that are new. The second reads them only if they may have changed. */
MUST_USE struct error *emit_maps(struct emitter *emitter);
MUST_USE struct error *emit_maps_if_stale(struct emitter *emitter);
