#include "count/lifetime.h"

#include "kernel/task_stat.h"

struct lifetime lifetime_of(i32 id, bool whole_process)
{
	struct lifetime lifetime = {.id = id, .whole_process = whole_process};
	struct task_stat stat;

	if (task_stat_read(id, false, &stat) &&
	    (!strchr("ZX", stat.state) || (whole_process && stat.threads != 1)))
		lifetime.birth = stat.start_ns + 1;
	return lifetime;
}

bool lifetime_is_over(const struct lifetime *lifetime)
{
	u64 birth = lifetime_of(lifetime->id, lifetime->whole_process).birth;

	return !birth || birth != lifetime->birth;
}
