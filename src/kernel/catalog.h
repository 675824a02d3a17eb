/* The names that events go by, for listing them and for guessing what a misspelt one meant. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

enum event_kind {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_TOOL,
	EVENT_CACHE,
	EVENT_PMU,
	EVENT_VENDOR,
	EVENT_TRACEPOINT,
	EVENT_KINDS
};

struct catalog_entry {
	enum event_kind kind;
	const char *name;
	const char *alias;	 /* another name for it, or NULL */
	const char *description; /* or NULL */
};

/* All zeros is an empty one. Each source of names has a function that fills it. */
struct catalog {
	VEC(struct catalog_entry) entries;
	struct arena arena;
};

void catalog_deinit(struct catalog *catalog);

/* Copies the strings. */
MUST_USE struct error *catalog_add(struct catalog *catalog, struct catalog_entry entry);

/* NULL when no name is close. */
const char *catalog_nearest(const struct catalog *catalog, const char *typed);
