#include "kernel/task_stat.h"

#include <stdio.h>

#define TICK_NS (10 * NS_PER_MS) /* USER_HZ is 100 everywhere */
#define FLAG_FORKED 0x40	 /* PF_FORKNOEXEC */

/* As proc(5) numbers them. The children's faults are one field later, and their ticks two. */
enum {
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_MINOR_FAULTS = 10,
	FIELD_MAJOR_FAULTS = 12,
	FIELD_USER_TICKS = 14,
	FIELD_KERNEL_TICKS,
	FIELD_THREADS = 20,
	FIELD_START_TICKS = 22,
	FIELD_STACK_START = 28,
	FIELD_CPU = 39,
	FIELDS
};

static struct task_usage usage_in(const u64 *fields, bool reaped)
{
	const u64 *faults = fields + reaped, *ticks = reaped ? fields + 2 : fields;

	return (struct task_usage){
		.cpu_ns = (ticks[FIELD_USER_TICKS] + ticks[FIELD_KERNEL_TICKS]) * TICK_NS,
		.kernel_ns = ticks[FIELD_KERNEL_TICKS] * TICK_NS,
		.minor_faults = faults[FIELD_MINOR_FAULTS],
		.major_faults = faults[FIELD_MAJOR_FAULTS],
	};
}

/* ID (NAME) STATE NUMBERS, where the name may hold anything, newlines and parentheses too. */
bool task_stat_parse(const char *text, struct task_stat *stat)
{
	const char *open = strchr(text, '('), *close = open ? strrchr(open, ')') : NULL;
	u64 fields[FIELDS];

	if (!close || !close[1] || !close[2])
		return false;

	char *at = (char *)close + 3;
	for (size_t field = FIELD_PARENT; field < FIELDS; field++)
		fields[field] = strtoull(at, &at, 10);
	*stat = (struct task_stat){
		.id = (i32)strtol(text, NULL, 10),
		.parent = (i32)fields[FIELD_PARENT],
		.state = close[2],
		.forked = fields[FIELD_FLAGS] & FLAG_FORKED,
		.cpu = (i32)fields[FIELD_CPU],
		.threads = fields[FIELD_THREADS],
		.start_ns = fields[FIELD_START_TICKS] * TICK_NS,
		.stack_start = fields[FIELD_STACK_START],
		.own = usage_in(fields, false),
		.reaped = usage_in(fields, true),
	};
	memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof stat->name - 1));
	return true;
}

bool task_stat_read(i32 id, bool whole_process, struct task_stat *stat)
{
	char name[32] = "stat", text[TASK_STAT_SIZE];

	if (!whole_process)
		snprintf(name, sizeof name, "task/%d/stat", id);
	proc_read_start(id, name, text, sizeof text);
	return task_stat_parse(text, stat);
}

struct error *process_table_read(process_table *table)
{
	AUTO_VEC number_list pids = {0};
	struct task_stat stat;

	TRY(proc_list_processes(&pids));
	vec_for_each (pid, &pids)
		if (task_stat_read(*pid, true, &stat) && (stat.state != 'Z' || stat.threads > 1))
			TRY_ALLOC(vec_push(table, stat));
	return NULL;
}
