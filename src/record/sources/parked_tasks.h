/* Samples the tasks that wait without a thread, such as asyncio's. See OFF_CPU_TASKS. */
#pragma once

#include "record/source.h"

/* All zeros is one that samples nothing. Set `runtimes` before the first round. */
struct parked_tasks {
	struct runtimes *runtimes;
	const struct plan *plan;
	struct planned_event *planned;
	struct u64_map processes;
	u64 due, last_cost;
	VEC(u64) chain;
	struct buffer scratch;
};

void parked_tasks_deinit(struct parked_tasks *tasks);

MUST_USE struct error *parked_tasks_prepare(struct parked_tasks *tasks, struct plan *plan);
/* Says that a process is being recorded. */
MUST_USE struct error *parked_tasks_notice(struct parked_tasks *tasks, i32 pid, u64 time);
MUST_USE struct error *parked_tasks_collect(struct parked_tasks *tasks, struct round *round);
