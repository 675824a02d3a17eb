/* Telling whether a task is still the one that was first seen, though its id may be used again. */
#pragma once

#include "base/base.h"

struct lifetime {
	i32 id;
	bool whole_process; /* lives as long as any of its threads */
	u64 birth;	    /* 0 for a task that was not alive to begin with */
};

struct lifetime lifetime_of(i32 id, bool whole_process);
bool lifetime_is_over(const struct lifetime *lifetime);
