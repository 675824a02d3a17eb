/*
 * The CPU time that the target used while sampling was on, which readers set beside the time that
 * was sampled.
 *
 * It has two witnesses. The sampler knows how long it watched the very tasks and CPUs that were
 * meant. The kernel's accounting of processes also has what no event sees, such as their exits, and
 * says how much was in the kernel; but it misses descendants that nobody waited for.
 */
#pragma once

#include "kernel/task_stat.h"
#include "record/source.h"

/* Set the first two, and leave the rest zero. */
struct cpu_usage {
	const struct source_context *context;
	struct sample_source *sampler;

	bool on;
	VEC(struct task_usage) readings; /* the latest, of each running target or of the command */

	struct task_usage accounted; /* since the beginning, while sampling was on */
	u64 reviewed_at;

	/* The descendants that an attached target had at the start, which are not recorded. */
	process_table left_out;
	bool has_looked;
};

void cpu_usage_deinit(struct cpu_usage *usage);

/* Call it just before sampling goes on, and just after it has gone off. */
void cpu_usage_enable(struct cpu_usage *usage, bool on);
/* Brings the account up to date. */
void cpu_usage_update(struct cpu_usage *usage);

/* Each round, and with `last` at the end. Says so if the target idles while its children work. */
void cpu_usage_review(struct cpu_usage *usage, bool last);
