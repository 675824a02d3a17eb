/*
 * Decides for how long each system call of a process is stopped, to see whether it traces another.
 *
 * Two stops make a short call tens of times slower, and most programs that can call ptrace() never
 * do: php-fpm has it for its log of slow requests. So a process gets an allowance of watched calls,
 * which grows back slowly. A quiet one is always watched, and a busy one hardly.
 */
#pragma once

#include "kernel/ptrace/program.h"

/* All zeros watches nothing. */
struct call_watch {
	enum ptrace_use use;
	u32 allowance;
	u64 grown_at;
};

/* `forked` is for a process that has not called exec since its birth. */
struct call_watch call_watch_start(enum ptrace_use use, bool forked);

/* Whether the next call is to be stopped. */
bool call_watch_is_on(struct call_watch *watch);
/* Returns true, once, when a process that must stay watched has become too busy for that. */
bool call_watch_count(struct call_watch *watch, long call);
