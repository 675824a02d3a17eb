/* A process that uses the marker library, or the buffer file that one left behind. */
#pragma once

#include "control/region.h"

/* All zeros is an empty one. */
struct tracee {
	i32 pid;
	/* Never empty once open. Plugins that each hold a static library make more than one. */
	VEC(struct region *) regions;
};

typedef VEC(struct tracee) tracee_list;

/* `pid` may be any of its threads. */
MUST_USE struct error *tracee_open(i32 pid, struct tracee *tracee);
void tracee_deinit(struct tracee *tracee);

/* These append. The second takes a buffer file, or a folder of them. */
MUST_USE struct error *tracees_add_process(tracee_list *tracees, i32 pid);
MUST_USE struct error *tracees_add_files(tracee_list *tracees, const char *path);
void tracees_deinit(tracee_list *tracees);

MUST_USE struct error *tracee_refresh(const struct tracee *tracee);
typedef void marker_visitor(void *context, const char *name, int enabled, const char *format);

/* By name. The strings are safe to print, and last only for the call. */
MUST_USE struct error *tracee_each_marker(const struct tracee *tracee, marker_visitor *visit,
					  void *context);

bool tracee_alive(const struct tracee *tracee);
/* The furthest that any of its regions has come. */
enum trace_state tracee_state(const struct tracee *tracee);
