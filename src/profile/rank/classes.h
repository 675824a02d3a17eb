/* What all rankings of one profile by the same keys have in common, whatever events they show. */
#pragma once

#include "base/table.h"
#include "profile/dimension.h"

#define MOST_KEYS 16

struct sort_keys {
	struct dimension items[MOST_KEYS];
	size_t count;
};

/* All zeros is one that is yet to be built. */
struct key_classes {
	bool built;
	VEC(u32) of_frame;	     /* equal for frames that agree in every key */
	VEC(u32) first_frames;	     /* for each frame, the first of its function */
	struct u64_map latest_names; /* by tid: the thread under its last name */
};

/* Does nothing the second time. */
MUST_USE struct error *key_classes_build(struct key_classes *classes, const struct profile *profile,
					 const struct sort_keys *keys);
void key_classes_deinit(struct key_classes *classes);
