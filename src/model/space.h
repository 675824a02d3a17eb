/* One version of an address space. It never changes, so its address can key a cache. */
#pragma once

#include "base/base.h"

struct module;
struct space; /* NULL is the empty one */

struct mapping {
	u64 start, end;
	u64 offset; /* in the file, of `start` */
	struct module *module;
	bool executable;
};

const struct mapping *space_find(const struct space *space, u64 address);
