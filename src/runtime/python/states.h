/*
 * Finds a thread's states. It has one in each interpreter that it has entered.
 *
 * They are in lists, the newest first, and each step costs a system call while the thread waits. So
 * their owners are remembered, and a search mostly reads just the states that have been added.
 */
#pragma once

#include "base/sort.h"
#include "runtime/python/process.h"

#define THREAD_LIMIT 65536
#define STATES_OF_A_THREAD 8

struct states {
	struct keyed items[STATES_OF_A_THREAD]; /* their addresses are the values */
	size_t count;
};

bool python_state_belongs_to(const struct python *python, u64 state,
			     const struct still_thread *thread);
/* `states` starts empty. False if a list is damaged, or without memory. */
bool python_find_states(struct python *python, const struct still_thread *thread,
			struct states *states);
