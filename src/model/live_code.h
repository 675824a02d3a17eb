/* Reads the code that a running process generated, which no file holds. */
#pragma once

#include "base/base.h"

struct live_code {
	i32 pid;
	u64 start;
	size_t size;
	u8 window[2 * KIB];
};

/* Forgets what was read, since the process may have rewritten it. */
static inline void live_code_aim(struct live_code *code, i32 pid)
{
	code->pid = pid;
	code->size = 0;
}

/* Some bytes from the address on, until the next call. None if the process is gone or refuses. */
struct bytes live_code_at(struct live_code *code, u64 address);
