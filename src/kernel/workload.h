/* A command that waits just before exec, so that events can be attached before its first step. */
#pragma once

#include "base/error.h"

#define STATUS_SIGNALLED 128

struct workload;

struct workload_options {
	char *const *argv; /* ends with NULL; the program is looked up in PATH */
	/* "NAME=VALUE" settings on top of our own environment. Ends with NULL; may be NULL. */
	const char *const *environment;
	/* Our standard output carries data that the program must not spoil. */
	bool output_to_stderr;
};

/* The program starts with no signal blocked. It ends without running if it is never released. */
MUST_USE struct error *workload_create(const struct workload_options *options,
				       struct workload **workload);
/* A program that is still running is left to run. */
void workload_destroy(struct workload *workload);
DEFINE_DESTROY(workload)

i32 workload_pid(const struct workload *workload);

/* Fails as workload_release() would for a program that is missing, but without running it. */
MUST_USE struct error *workload_check(struct workload *workload);
/* Returns once exec has worked. If it failed, the status is a shell's: 127 or 126. */
MUST_USE struct error *workload_release(struct workload *workload);

/* Polls readable once the program has ended. -1, which poll() passes over, before Linux 5.3. */
int workload_descriptor(const struct workload *workload);
/* Does not wait. */
bool workload_has_ended(struct workload *workload);
/* Waits for the end, and gives the status as a shell would: the exit code, or 128 + the signal. */
int workload_wait(struct workload *workload);
/* Does nothing once the program has ended. */
void workload_signal(struct workload *workload, int signal);
/* Sends SIGTERM, and SIGKILL if the program outlasts `patience_ns`. Returns the status. */
int workload_end(struct workload *workload, u64 patience_ns);
