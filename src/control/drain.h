/*
 * Consumes the markers of a set of processes for a recorder.
 *
 * Running processes are attached to. A command, and any child that a recorded process forks, sends
 * its memory to our socket as it starts, so even the events of one that dies at once are kept.
 */
#pragma once

#include "control/tracepoints.h"

struct drain;

/* `translator` and `notes` must outlive it. */
MUST_USE struct error *drain_create(const char *globs, struct translator *translator,
				    const struct notes *notes, struct drain **drain);
/* Gives the processes that still run their earlier settings back. */
void drain_destroy(struct drain *drain);
DEFINE_DESTROY(drain)

/* "NAME=VALUE" for a command's environment. It lives as long as the drain. */
const char *drain_invitation(const struct drain *drain);
MUST_USE struct error *drain_attach(struct drain *drain, i32 pid);

/* Appends the records of all that has been written since the last call. */
MUST_USE struct error *drain_poll(struct drain *drain, struct buffer *records);

/* How many programs with the library it has met. */
size_t drain_program_count(const struct drain *drain);
