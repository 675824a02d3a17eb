#include "count/library/counts.h"

static size_t values_per_target(const struct perch_counts *counts)
{
	return counts->event_count * (1 + counts->cpu_count);
}

static struct error *fill_blank(struct perch_counts *counts, const struct counter_plan *plan,
				const number_list *cpus)
{
	struct perch_value *next = counts->blank;

	for (size_t i = 0; i < counts->event_count; i++) {
		const struct event_spec *spec = &plan->events->specs.items[i];
		struct perch_value value = {
			.event = arena_strdup(&counts->arena, spec->name),
			.state = plan->access[i].state,
			.cpu = -1,
			.unit = arena_strdup(&counts->arena, spec->unit),
			.unit_scale = spec->scale,
		};

		TRY_ALLOC(value.event && value.unit);
		*next++ = value;
		for (size_t j = 0; cpus && j < cpus->count; j++) {
			value.cpu = cpus->items[j];
			*next++ = value;
		}
	}
	return NULL;
}

struct error *counts_create(const struct counter_plan *plan, const number_list *cpus,
			    size_t targets, struct perch_counts **counts)
{
	AUTO_DESTROY(perch_counts) struct perch_counts *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	created->event_count = plan->events->specs.count;
	created->cpu_count = cpus ? cpus->count : 0;

	size_t row_size = values_per_target(created) * sizeof *created->values;
	TRY_ALLOC(created->targets =
			  arena_calloc(&created->arena, targets + 1, sizeof *created->targets));
	TRY_ALLOC(created->blank = arena_alloc(&created->arena, (targets + 1) * row_size));
	created->values = created->blank + values_per_target(created);
	TRY(fill_blank(created, plan, cpus));
	*counts = TAKE(created);
	return NULL;
}

static void set_value(struct perch_value *value, const struct estimate *estimate)
{
	value->state = estimate_state(estimate, value->state);
	if (value->state == PERCH_NOT_PERMITTED)
		return;
	value->raw = estimate->sum.value;
	value->scaled = estimate_scaled(estimate);
	value->enabled_ns = estimate->sum.enabled;
	value->running_ns = estimate->sum.running;
}

struct error *counts_add(struct perch_counts *counts, struct perch_target target,
			 const struct estimate *estimates, size_t rows)
{
	struct perch_value *values =
		counts->values + counts->target_count * values_per_target(counts);
	struct perch_target *added = &counts->targets[counts->target_count++];

	*added = target;
	if (target.cgroup)
		TRY_ALLOC(added->cgroup = arena_strdup(&counts->arena, target.cgroup));
	memcpy(values, counts->blank, values_per_target(counts) * sizeof *values);
	for (size_t event = 0; event < counts->event_count; event++) {
		struct estimate sum = {0};

		for (size_t row = 0; row < rows; row++) {
			const struct estimate *share =
				&estimates[row * counts->event_count + event];

			estimate_merge(&sum, share);
			if (counts->cpu_count)
				set_value(&values[1 + row], share);
		}
		set_value(values, &sum);
		values += 1 + counts->cpu_count;
	}
	return NULL;
}

void perch_counts_free(struct perch_counts *counts)
{
	if (!counts)
		return;
	for (size_t i = 0; i < counts->target_count; i++)
		perch_error_free((struct perch_error *)counts->targets[i].error);
	arena_deinit(&counts->arena);
	free(counts);
}

size_t perch_counts_targets(const struct perch_counts *counts)
{
	return counts->target_count;
}

size_t perch_counts_events(const struct perch_counts *counts)
{
	return counts->event_count;
}

size_t perch_counts_cpus(const struct perch_counts *counts)
{
	return counts->cpu_count;
}

const struct perch_target *perch_counts_target(const struct perch_counts *counts, size_t target)
{
	return target < counts->target_count ? &counts->targets[target] : NULL;
}

const struct perch_value *perch_counts_value(const struct perch_counts *counts, size_t target,
					     size_t event)
{
	if (target >= counts->target_count || event >= counts->event_count)
		return NULL;
	return &counts->values[(target * counts->event_count + event) * (1 + counts->cpu_count)];
}

const struct perch_value *perch_counts_cpu_value(const struct perch_counts *counts, size_t target,
						 size_t event, size_t cpu_index)
{
	const struct perch_value *sum = perch_counts_value(counts, target, event);

	return sum && cpu_index < counts->cpu_count ? sum + 1 + cpu_index : NULL;
}
