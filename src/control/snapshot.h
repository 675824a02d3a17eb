/* Saves what the rings hold as a recording. It consumes nothing, and the programs run on. */
#pragma once

#include "control/tracee.h"

struct snapshot_totals {
	u64 events;
	u64 lost; /* between the first and the last of them */
};

/* `path` may be "-" for standard output. */
MUST_USE struct error *snapshot_save(const struct tracee *tracees, size_t count, const char *path,
				     const struct notes *notes, struct snapshot_totals *totals);
