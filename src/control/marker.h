/* A marker as the tool knows it: parsed once from its description, with names that are safe. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "trace/description.h"

struct marker_field {
	enum value_type type;
	const char *name;
};

/* Channels, names and fields hold only ASCII letters, digits and '_'. */
struct marker {
	enum marker_kind kind;
	struct slice description; /* as the program gave it. Equal markers have equal ones */
	struct slice given_name;  /* the "CHANNEL/NAME" in it, which rules are matched against */
	const char *channel, *name;
	const char *path;    /* "CHANNEL/NAME" */
	struct slice format; /* of a printf marker; untrusted */
	unsigned value_count;
	struct marker_field fields[TRACE_MAX_VALUES]; /* for the other kinds, one for each value */
};

/* Any bytes give a marker. It points into the arena. NULL without memory. */
const struct marker *marker_parse(struct arena *arena, struct slice description);

/* For people: "bytes:u64 peer:string", or the quoted printf format. */
void marker_describe(struct buffer *out, const struct marker *marker);

/* A copy that is a C identifier, and short. NULL without memory. */
const char *identifier_from(struct arena *arena, struct slice text);
