/* Sorting by a number, several times faster than qsort(). */
#pragma once

#include "base/base.h"

struct keyed {
	u64 key;
	union {
		u64 value;
		const void *pointer;
	};
};

/* Stable. `scratch` has room for `count` items too. */
void sort_keyed(struct keyed *items, struct keyed *scratch, size_t count);

/* How many items from the first on have its key. */
static inline size_t keyed_run(const struct keyed *items, size_t count)
{
	size_t length = 1;

	while (length < count && items[length].key == items[0].key)
		length++;
	return length;
}
