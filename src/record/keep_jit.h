/* The part of the keep that follows processes' perf maps and jitdump files as they grow. */
#pragma once

#include "base/table.h"
#include "object/identity.h"
#include "perfdata/writer.h"

/* Set `notes` and leave the rest zero. Any thread may call these. */
struct jit_keep {
	const struct notes *notes;
	pthread_mutex_t lock;
	struct u64_map processes;
};

void jit_keep_deinit(struct jit_keep *keep);

/* Learns where a process's files will be, while it lives. `dump` is its map of one, or NULL. */
void jit_keep_watch(struct jit_keep *keep, i32 pid, const struct binary_identity *dump);
/* From now on, what the process lists goes into the recording. */
void jit_keep_hit(struct jit_keep *keep, i32 pid);

/* Writes what is new. After the `last` time, it starts afresh. */
MUST_USE struct error *jit_keep_write(struct jit_keep *keep, bool last, struct writer *writer);
