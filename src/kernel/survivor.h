/* A small process that outlives this one, however this one ends, to tidy up after it. */
#pragma once

#include "base/parse.h"

struct survivor {
	pid_t pid;    /* 0 when there is none */
	int lifeline; /* it waits for this to be closed */
};

struct survivor_plan {
	const char *name;
	number_list kept; /* it holds no other descriptor, so no pipe or terminal waits for it */
	void (*last_act)(void *context); /* may be NULL */
	void *context;
};

MUST_USE struct error *survivor_start(const struct survivor_plan *plan, struct survivor *survivor);
/* Lets it act now, without waiting for that. */
void survivor_release(struct survivor *survivor);
/* Ends it before it acts. */
void survivor_cancel(struct survivor *survivor);
