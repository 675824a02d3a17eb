#include "count/stat/table.h"

#include <math.h>

#include "base/saturate.h"
#include "count/metrics/formula.h"
#include "count/metrics/ratios.h"

void stat_table_deinit(struct stat_table *table)
{
	vec_deinit(&table->rows);
	arena_deinit(&table->arena);
}

void tabulator_deinit(struct tabulator *tabulator)
{
	grid_deinit(&tabulator->previous);
	series_deinit(&tabulator->series);
}

/* A series on its way to the rows of a table. */
struct row_maker {
	const struct tabulator *tabulator;
	const struct series *series;
	struct stat_table *table;
	/* For each group, a row with an item for each event. */
	struct stat_row *rows;
	double *values; /* NaN for what was not counted */
};

static void row_maker_deinit(struct row_maker *maker)
{
	free(maker->rows);
	free(maker->values);
}

static const struct cell *cell_at(const struct series *series, size_t event, size_t group)
{
	const struct series_event *entry = &series->events.items[event];

	return &entry->cells.items[series_is_per_core(series, &entry->event)
					   ? series->groups.items[group].core
					   : group];
}

static struct stat_row make_row(const struct row_maker *maker, size_t index, size_t position)
{
	const struct series *series = maker->series;
	const struct stat_event *event = &series->events.items[index].event;
	const struct row_group *group = &series->groups.items[position];
	const struct cell *cell = cell_at(series, index, position);
	const struct reading *sum = &cell->sum;
	struct stat_row row = {
		.grouping = series->summation.grouping,
		.label = series->summation.grouping ? group->label : NULL,
		.cpu_count = group->target_count,
		.event = event->name,
		.cgroup = event->cgroup,
		.unit = event->unit,
		.state = estimate_state(&(struct estimate){.sum = *sum}, event->access),
		.value = cell->count.mean * event->scale,
		.fractional = floor(event->scale) != event->scale,
		.has_spread = series->elapsed.count > 1,
		.running_percent = 100,
	};

	if (series_is_per_core(series, event) && !maker->tabulator->core_on_each_cpu)
		row.label = group->core_label;
	if (row.state == PERCH_NOT_PERMITTED)
		return row;
	if (cell->count.mean > 0)
		row.spread = 100 * moments_standard_error(&cell->count) / cell->count.mean;
	row.running_ns = sum->running / series->elapsed.count;
	if (sum->enabled)
		row.running_percent = 100 * (double)sum->running / (double)sum->enabled;
	return row;
}

/* Makes the rows of one group, with the figures that follow from their counts. */
static struct error *make_rows(struct row_maker *maker, size_t group)
{
	const struct series *series = maker->series;
	const struct series_event *events = series->events.items;
	size_t count = series->events.count;
	struct stat_row *rows = maker->rows + group * count;
	AUTO_FREE struct metric_input *inputs = calloc(count + 1, sizeof *inputs);

	TRY_ALLOC(inputs);
	for (size_t i = 0; i < count; i++) {
		rows[i] = make_row(maker, i, group);
		inputs[i] =
			(struct metric_input){&events[i].event.attr, rows[i].state == PERCH_COUNTED,
					      cell_at(series, i, group)->count.mean};
		maker->values[group * count + i] = inputs[i].counted ? rows[i].value : NAN;
		/* Its count is kept with the first target, but the time holds for all. */
		if (events[i].event.tool == TOOL_DURATION)
			maker->values[group * count + i] = series->elapsed.mean;
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && events[end].event.cgroup == events[first].event.cgroup)
			end++;
		for (size_t i = first; i < end; i++)
			rows[i].metric = metric_derive(inputs + first, end - first, i - first,
						       series->elapsed.mean);
	}
	return NULL;
}

static bool is_shown(const struct row_maker *maker, size_t index, size_t group)
{
	const struct series *series = maker->series;
	const struct stat_event *event = &series->events.items[index].event;
	const struct reading *sum = &cell_at(series, index, group)->sum;

	if (series_is_per_core(series, event) && !maker->tabulator->core_on_each_cpu &&
	    series->groups.items[group].core != group)
		return false;
	if (maker->tabulator->hide_idle)
		return sum->value;
	return sum->enabled || !series->summation.grouping || !event->sparse;
}

/* One line of an event's formulas, which it cuts up. */
static struct stat_metric work_out(char *line, const double *operands, size_t count)
{
	bool percent = starts_with(line, PERCENT_MARK);
	const char *name = strsep(&line, "=") + (percent ? strlen(PERCENT_MARK) : 0);
	double value = formula_value(line ?: "", operands, count);

	/* Counts that took turns can give a share that is slightly below nothing. */
	if (percent && !isnan(value))
		value = 100 * fmax(value, 0);
	return (struct stat_metric){name, value, percent ? 1 : 3, percent, .requested = true};
}

/* The first formula's figure goes beside the count, and each other one gets a row below it. */
static struct error *add_rows(struct row_maker *maker, size_t event, size_t group)
{
	size_t count = maker->series->events.count, at = group * count + event;
	const char *formulas = maker->series->events.items[event].event.formulas;
	struct stat_table *table = maker->table;
	struct stat_row row = maker->rows[at];

	if (!formulas) {
		TRY_ALLOC(vec_push(&table->rows, row));
		return NULL;
	}
	char *rest = arena_strdup(&table->arena, formulas);
	TRY_ALLOC(rest);
	do {
		row.metric = work_out(strsep(&rest, "\n"), maker->values + at, count - event);
		TRY_ALLOC(vec_push(&table->rows, row));
		row = (struct stat_row){row.grouping,	      row.label,  row.cpu_count,
					.cgroup = row.cgroup, .unit = "", .running_percent = 100};
	} while (rest && *rest);
	return NULL;
}

/* `heading` has all but the rows. */
static struct error *show(const struct tabulator *tabulator, const struct series *series,
			  struct stat_table heading)
{
	AUTO(stat_table_deinit) struct stat_table table = heading;
	AUTO(row_maker_deinit) struct row_maker maker = {tabulator, series, &table};
	size_t events = series->events.count, groups = series->groups.count;
	/* As in perf, CPUs and threads are listed under each event, and events under each core. */
	bool by_event = series->summation.grouping < STAT_PER_CORE && !tabulator->by_target;

	TRY_ALLOC(maker.rows = calloc(events * groups + 1, sizeof *maker.rows));
	TRY_ALLOC(maker.values = calloc(events * groups + 1, sizeof *maker.values));
	for (size_t group = 0; group < groups; group++)
		TRY(make_rows(&maker, group));
	for (size_t i = 0; i < events * groups; i++) {
		size_t event = by_event ? i / groups : i % events;
		size_t group = by_event ? i % groups : i / events;

		if (is_shown(&maker, event, group))
			TRY(add_rows(&maker, event, group));
	}
	return tabulator->sink.take(tabulator->sink.context, &table);
}

struct error *tabulate_interval(struct tabulator *tabulator, const struct measurement *measurement)
{
	const struct reading_grid *readings = &measurement->readings;
	AUTO(series_deinit) struct series series = {tabulator->summation};
	AUTO(grid_deinit) struct reading_grid growth = {0};
	u64 now_ns = measurement->elapsed_ns;

	TRY_ALLOC(grid_grow(&growth, readings->events, readings->targets) &&
		  grid_grow(&tabulator->previous, readings->events, readings->targets));
	for (size_t i = 0; i < readings->events * readings->targets; i++) {
		growth.cells[i] = reading_since(readings->cells[i], tabulator->previous.cells[i]);
		tabulator->previous.cells[i] = readings->cells[i];
	}
	TRY(series_add(&series, measurement, &growth,
		       now_ns - MIN(tabulator->previous_ns, now_ns)));
	tabulator->previous_ns = now_ns;
	return show(tabulator, &series, (struct stat_table){TABLE_INTERVAL, .time_ns = now_ns});
}

static void end_series(struct tabulator *tabulator)
{
	series_deinit(&tabulator->series);
	tabulator->series = (struct series){0};
}

struct error *tabulate_run(struct tabulator *tabulator, const struct measurement *measurement)
{
	struct series *series = &tabulator->series;

	if (measurement->interval_ns)
		end_series(tabulator);
	series->summation = tabulator->summation;
	TRY(series_add(series, measurement, &measurement->readings, measurement->elapsed_ns));
	tabulator->heading = (struct stat_table){
		.kind = measurement->interval_ns ? TABLE_SUMMARY : TABLE_RUN,
		.time_ns = saturate_u64(series->elapsed.mean),
		.time_error_ns = moments_standard_error(&series->elapsed),
		.runs = series->elapsed.count,
		.run_ns = series->run_ns.items,
		.has_usage = measurement->has_usage && series->elapsed.count == 1,
		.user_ns = measurement->user_ns,
		.system_ns = measurement->system_ns,
	};
	return NULL;
}

struct error *tabulate_series(struct tabulator *tabulator)
{
	struct error *error = tabulator->series.run_ns.count
				      ? show(tabulator, &tabulator->series, tabulator->heading)
				      : NULL;

	end_series(tabulator);
	return error;
}
