#include "count/stat/table.h"

#include <math.h>
#include <stdio.h>

#include "base/table.h"
#include "count/stat/metrics.h"

/* A mean and a variance, by Welford's method. */
struct moments {
	unsigned count;
	double mean, squares;
};

/* The sites that one row adds up. */
struct group {
	const char *label;
	unsigned site_count;
};

/* One event in one group, over all runs. */
struct cell {
	struct moments count;
	struct reading sum;
};

/* Runs, or a single interval, of the same events at the same sites. It outlives measurements. */
struct series {
	VEC(struct stat_event) events;
	VEC(struct group) groups;
	VEC(u32) group_of_site;
	VEC(struct cell) cells; /* for each event, a row with an item for each group */
	struct moments elapsed;
	struct stat_table table; /* without rows until it is shown */
	struct interner texts;
};

static void moments_add(struct moments *moments, double value)
{
	double distance = value - moments->mean;

	moments->mean += distance / ++moments->count;
	moments->squares += distance * (value - moments->mean);
}

static double standard_error(const struct moments *moments)
{
	double count = moments->count;

	return count > 1 ? sqrt(moments->squares / (count - 1) / count) : 0;
}

void stat_table_deinit(struct stat_table *table)
{
	vec_deinit(&table->rows);
	arena_deinit(&table->arena);
}

static void series_destroy(struct series *series)
{
	vec_deinit(&series->events);
	vec_deinit(&series->groups);
	vec_deinit(&series->group_of_site);
	vec_deinit(&series->cells);
	stat_table_deinit(&series->table);
	interner_deinit(&series->texts);
	free(series);
}
DEFINE_DESTROY(series)

void tabulator_deinit(struct tabulator *tabulator)
{
	vec_deinit(&tabulator->previous);
	series_destroy_pointee(&tabulator->series);
}

static void label_site(const struct stat_site *site, enum stat_grouping grouping, char *label,
		       size_t size)
{
	const struct cpu_place *place = &site->place;

	if (grouping == STAT_PER_CPU)
		snprintf(label, size, "CPU%d", site->cpu);
	else if (grouping == STAT_PER_THREAD)
		snprintf(label, size, "%s-%d", site->thread_name, site->tid);
	else if (grouping == STAT_PER_CORE)
		snprintf(label, size, "S%d-D%d-C%d", place->socket, place->die, place->core);
	else if (grouping == STAT_PER_DIE)
		snprintf(label, size, "S%d-D%d", place->socket, place->die);
	else if (grouping == STAT_PER_SOCKET)
		snprintf(label, size, "S%d", place->socket);
	else if (grouping == STAT_PER_NODE)
		snprintf(label, size, "N%d", place->node);
	else
		label[0] = '\0';
}

/* Labels are the first texts to be interned, so a label's number is its group's. */
static struct error *form_groups(struct series *series, const struct measurement *measurement,
				 enum stat_grouping grouping)
{
	if (grouping >= STAT_PER_CORE && measurement->places_unknown)
		return error_new("the counts do not say which core and socket they are from");
	vec_for_each (site, &measurement->sites) {
		char label[128];

		if (grouping == STAT_PER_THREAD ? site->tid < 0 : grouping && site->cpu < 0)
			return error_new("the counts were not taken for each %s",
					 grouping == STAT_PER_THREAD ? "thread" : "CPU");
		label_site(site, grouping, label, sizeof label);
		u32 group = interner_add(&series->texts, label, strlen(label));
		TRY_ALLOC(group != NOT_INTERNED && vec_push(&series->group_of_site, group));
		if (group == series->groups.count)
			TRY_ALLOC(
				vec_push(&series->groups,
					 (struct group){series->texts.entries.items[group].text}));
		series->groups.items[group].site_count++;
	}
	return NULL;
}

static bool keep_text(struct series *series, const char **text)
{
	return !*text || (*text = intern_text(&series->texts, *text));
}

static struct error *series_create(const struct measurement *measurement,
				   enum stat_grouping grouping, struct series **series)
{
	AUTO_DESTROY(series) struct series *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	TRY(form_groups(created, measurement, grouping));
	vec_for_each (original, &measurement->events) {
		struct stat_event event = *original;

		event.refusal = NULL;
		TRY_ALLOC(keep_text(created, &event.name) && keep_text(created, &event.cgroup) &&
			  keep_text(created, &event.unit) && vec_push(&created->events, event));
	}
	TRY_ALLOC(vec_resize(&created->cells, created->events.count * created->groups.count));
	*series = TAKE(created);
	return NULL;
}

/* `readings` are laid out like those of a measurement. */
static struct error *series_add(struct series *series, const struct reading *readings,
				u64 elapsed_ns, bool raw)
{
	size_t groups = series->groups.count;
	AUTO_FREE struct estimate *estimates = calloc(series->cells.count + 1, sizeof *estimates);

	TRY_ALLOC(estimates);
	for (size_t event = 0; event < series->events.count; event++)
		vec_for_each (group, &series->group_of_site)
			estimate_add(&estimates[event * groups + *group], *readings++);
	for (size_t i = 0; i < series->cells.count; i++) {
		struct cell *cell = &series->cells.items[i];

		/* A run in which the event got no counter says nothing. An idle one says 0. */
		if (estimates[i].sum.running || !estimates[i].sum.enabled)
			moments_add(&cell->count, (double)(raw ? estimates[i].sum.value
							       : estimate_scaled(&estimates[i])));
		reading_add(&cell->sum, estimates[i].sum);
	}
	moments_add(&series->elapsed, (double)elapsed_ns);
	return NULL;
}

static const struct cell *cell_at(const struct series *series, size_t event, size_t group)
{
	return &series->cells.items[event * series->groups.count + group];
}

static struct stat_row make_row(const struct series *series, enum stat_grouping grouping,
				size_t index, size_t group)
{
	const struct stat_event *event = &series->events.items[index];
	const struct cell *cell = cell_at(series, index, group);
	const struct reading *sum = &cell->sum;
	struct stat_row row = {
		.grouping = grouping,
		.label = grouping ? series->groups.items[group].label : NULL,
		.cpu_count = series->groups.items[group].site_count,
		.event = event->name,
		.cgroup = event->cgroup,
		.unit = event->unit,
		.state = estimate_state(&(struct estimate){.sum = *sum}, event->access),
		.value = cell->count.mean * event->scale,
		.fractional = floor(event->scale) != event->scale,
		.has_spread = series->elapsed.count > 1,
		.running_percent = 100,
	};

	if (row.state == PERCH_NOT_PERMITTED)
		return row;
	if (cell->count.mean > 0)
		row.spread = 100 * standard_error(&cell->count) / cell->count.mean;
	row.running_ns = sum->running / series->elapsed.count;
	if (sum->enabled)
		row.running_percent = 100 * (double)sum->running / (double)sum->enabled;
	return row;
}

/* Gives the rows of one group their derived figures. Each cgroup's events follow each other. */
static struct error *derive_metrics(const struct series *series, size_t group,
				    struct stat_row *rows)
{
	const struct stat_event *events = series->events.items;
	size_t count = series->events.count;
	AUTO_FREE struct metric_input *inputs = calloc(count + 1, sizeof *inputs);

	TRY_ALLOC(inputs);
	for (size_t i = 0; i < count; i++)
		inputs[i] = (struct metric_input){&events[i].attr, rows[i].state == PERCH_COUNTED,
						  cell_at(series, i, group)->count.mean};
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && events[end].cgroup == events[first].cgroup)
			end++;
		for (size_t i = first; i < end; i++)
			rows[i].metric = metric_derive(inputs + first, end - first, i - first,
						       series->elapsed.mean);
	}
	return NULL;
}

static bool is_shown(const struct tabulator *tabulator, const struct series *series, size_t event,
		     size_t group)
{
	const struct reading *sum = &cell_at(series, event, group)->sum;

	if (tabulator->hide_idle)
		return sum->value;
	return sum->enabled || !tabulator->grouping || !series->events.items[event].sparse;
}

static struct error *series_show(struct series *series, const struct tabulator *tabulator)
{
	size_t events = series->events.count, groups = series->groups.count;
	AUTO_FREE struct stat_row *rows = calloc(series->cells.count + 1, sizeof *rows);
	/* As in perf, CPUs and threads are listed under each event, and events under each core. */
	bool by_event = tabulator->grouping < STAT_PER_CORE;

	TRY_ALLOC(rows);
	for (size_t group = 0; group < groups; group++) {
		for (size_t event = 0; event < events; event++)
			rows[group * events + event] =
				make_row(series, tabulator->grouping, event, group);
		TRY(derive_metrics(series, group, rows + group * events));
	}
	for (size_t i = 0; i < events * groups; i++) {
		size_t event = by_event ? i / groups : i % events;
		size_t group = by_event ? i % groups : i / events;

		if (is_shown(tabulator, series, event, group))
			TRY_ALLOC(vec_push(&series->table.rows, rows[group * events + event]));
	}
	return tabulator->sink.take(tabulator->sink.context, &series->table);
}

struct error *tabulate_interval(struct tabulator *tabulator, const struct measurement *measurement)
{
	size_t count = measurement->readings.count;
	AUTO_FREE struct reading *growth = calloc(count + 1, sizeof *growth);
	AUTO_DESTROY(series) struct series *series = NULL;

	TRY_ALLOC(growth && vec_resize(&tabulator->previous, count));
	for (size_t i = 0; i < count; i++) {
		growth[i] =
			reading_since(measurement->readings.items[i], tabulator->previous.items[i]);
		tabulator->previous.items[i] = measurement->readings.items[i];
	}
	u64 now_ns = measurement->elapsed_ns;
	TRY(series_create(measurement, tabulator->grouping, &series));
	TRY(series_add(series, growth, now_ns - MIN(tabulator->previous_ns, now_ns),
		       tabulator->raw));
	tabulator->previous_ns = now_ns;
	series->table = (struct stat_table){.kind = TABLE_INTERVAL, .time_ns = now_ns};
	return series_show(series, tabulator);
}

struct error *tabulate_run(struct tabulator *tabulator, const struct measurement *measurement)
{
	if (tabulator->series && measurement->interval_ns)
		series_destroy(TAKE(tabulator->series));
	if (!tabulator->series)
		TRY(series_create(measurement, tabulator->grouping, &tabulator->series));

	struct series *series = tabulator->series;
	/* Threads come and go between runs, which matters only if each has rows of its own. */
	if (!tabulator->grouping)
		TRY_ALLOC(vec_resize(&series->group_of_site, measurement->sites.count));
	if (series->group_of_site.count != measurement->sites.count ||
	    series->events.count != measurement->events.count)
		return error_new("the threads changed from one run to the next");
	TRY(series_add(series, measurement->readings.items, measurement->elapsed_ns,
		       tabulator->raw));
	series->table = (struct stat_table){
		.kind = measurement->interval_ns ? TABLE_SUMMARY : TABLE_RUN,
		.time_ns = (u64)series->elapsed.mean,
		.time_error_ns = standard_error(&series->elapsed),
		.runs = series->elapsed.count,
		.has_usage = measurement->has_usage && series->elapsed.count == 1,
		.user_ns = measurement->user_ns,
		.system_ns = measurement->system_ns,
	};
	return NULL;
}

struct error *tabulate_series(struct tabulator *tabulator)
{
	AUTO_DESTROY(series) struct series *series = TAKE(tabulator->series);

	return series ? series_show(series, tabulator) : NULL;
}
