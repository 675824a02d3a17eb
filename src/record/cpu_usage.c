#include "record/cpu_usage.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "record/targets.h"

#define REVIEW_EVERY_NS NS_PER_SECOND
#define NOTABLE_NS (30 * NS_PER_MS)

void cpu_usage_deinit(struct cpu_usage *usage)
{
	vec_deinit(&usage->readings);
	vec_deinit(&usage->left_out);
}

/* Once the command has been waited for, its time moves to that of our children. */
static struct task_usage read_command(struct workload *workload)
{
	struct task_stat running = {0};
	struct rusage ended;

	if (!workload_has_ended(workload))
		task_stat_read(workload_pid(workload), true, &running);
	getrusage(RUSAGE_CHILDREN, &ended);
	return (struct task_usage){
		.cpu_ns = running.own.cpu_ns + running.reaped.cpu_ns + timeval_ns(ended.ru_utime) +
			  timeval_ns(ended.ru_stime),
		.kernel_ns = running.own.kernel_ns + running.reaped.kernel_ns +
			     timeval_ns(ended.ru_stime),
	};
}

static void take_reading(struct cpu_usage *usage, struct task_usage *latest, struct task_usage now)
{
	u64 used = now.cpu_ns - MIN(latest->cpu_ns, now.cpu_ns);
	u64 in_kernel = now.kernel_ns - MIN(latest->kernel_ns, now.kernel_ns);

	if (usage->on) {
		usage->accounted.cpu_ns += used;
		usage->accounted.kernel_ns += MIN(in_kernel, used);
	}
	*latest = now;
}

/* The children that a running process waits for may have run before the recording. */
static void read_processes(struct cpu_usage *usage)
{
	const struct plan *plan = usage->context->plan;
	struct task_stat entry;

	if (target_is_launched(&plan->options->target) && vec_resize(&usage->readings, 1))
		take_reading(usage, usage->readings.items, read_command(usage->context->workload));
	if (!target_is_attached(&plan->options->target) ||
	    !vec_resize(&usage->readings, plan->pids.count))
		return;
	for (size_t i = 0; i < plan->pids.count; i++)
		if (task_stat_read(plan->pids.items[i], true, &entry))
			take_reading(usage, &usage->readings.items[i], entry.own);
}

static bool is_whole_processes(const struct record_target *target)
{
	return !target->tids.count && !target->cpus.count && !target->no_inherit;
}

void cpu_usage_update(struct cpu_usage *usage)
{
	const struct record_options *options = usage->context->plan->options;
	u64 *items = usage->context->account->items;

	read_processes(usage);
	/* What a flight recorder keeps begins at a moment for which there is no reading. */
	if (options->output.overwrite)
		return;
	if (usage->sampler->watched_ns)
		items[ACCOUNT_WATCHED_NS] = usage->sampler->watched_ns(usage->sampler);

	u64 accounted = usage->accounted.cpu_ns;
	u64 used = MAX(items[ACCOUNT_WATCHED_NS],
		       is_whole_processes(&options->target) ? accounted : 0);
	u64 in_kernel = accounted ? (u64)((double)used * (double)usage->accounted.kernel_ns /
					  (double)accounted)
				  : 0;

	/* Each file's account is a difference of these, so they must not fall. */
	items[ACCOUNT_USED_NS] = MAX(items[ACCOUNT_USED_NS], used);
	items[ACCOUNT_USED_KERNEL_NS] = MAX(items[ACCOUNT_USED_KERNEL_NS], in_kernel);
}

void cpu_usage_enable(struct cpu_usage *usage, bool on)
{
	if (on)
		read_processes(usage);
	else
		cpu_usage_update(usage);
	usage->on = on;
}

static void advise_on_tree(struct cpu_usage *usage)
{
	struct task_stat now;
	u64 theirs = 0;

	vec_for_each (child, &usage->left_out)
		if (task_stat_read(child->id, true, &now) && now.parent == child->parent)
			theirs += now.own.cpu_ns - MIN(now.own.cpu_ns, child->own.cpu_ns);
	if (theirs < NOTABLE_NS)
		return;
	cpu_usage_update(usage);

	u64 ours = MAX(usage->accounted.cpu_ns, usage->context->account->items[ACCOUNT_USED_NS]);
	if (theirs > 4 * ours)
		note_warning(usage->context->plan->options->notes,
			     "the target is all but idle, while its children are busy and not "
			     "recorded: add --tree");
	usage->left_out.count = 0;
}

void cpu_usage_review(struct cpu_usage *usage, bool last)
{
	const struct plan *plan = usage->context->plan;
	const struct record_target *target = &plan->options->target;
	u64 now = monotonic_ns();

	if (!target_is_attached(target) ||
	    (!last && (!usage->on || now - usage->reviewed_at < REVIEW_EVERY_NS)))
		return;
	usage->reviewed_at = now;
	/* A process takes its figures with it when it ends. */
	read_processes(usage);
	if (!usage->has_looked && !last && !target->tree && is_whole_processes(target))
		error_destroy(targets_list_descendants(&plan->pids, &usage->left_out));
	else
		advise_on_tree(usage);
	usage->has_looked = true;
}
