/* Reads a hostile recording of counts, and prints it in each way that it can be added up. */

#include "count/recorded/recorded.h"
#include "harness.h"
#include "output/tables/stat.h"

#define MOST_CELLS 10000 /* a small file may claim millions, which is slow but no fault */

static struct error *print(void *context, const struct stat_table *table)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	for (enum stat_format format = STAT_FOR_PEOPLE; format <= STAT_JSON; format++)
		for (int only = 0; only < 2; only++)
			stat_print(
				&out,
				&(struct stat_printer){format, ",", "'file'", .metrics_only = only},
				table);
	return buffer_check(&out);
}

static struct error *take(void *tabulator, const struct measurement *measurement)
{
	if (measurement->events.count * measurement->targets.count > MOST_CELLS)
		return error_new("it is too large");
	if (measurement->interval_ns)
		TRY(tabulate_interval(tabulator, measurement));
	return tabulate_run(tabulator, measurement);
}

static struct error *report(const char *path, enum stat_grouping grouping)
{
	AUTO(tabulator_deinit)
	struct tabulator tabulator = {{grouping, .merge_cores = true}, .sink = {print}};
	AUTO_DESTROY(reader) struct reader *reader = NULL;

	TRY(reader_open(path, &(struct reader_options){.jobs = 1, .unordered = true}, &reader));
	TRY(stat_replay(reader, &(struct stat_config){0},
			(struct measurement_sink){take, &tabulator}));
	return tabulate_series(&tabulator);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);

	for (enum stat_grouping grouping = STAT_WHOLE; grouping <= STAT_PER_CORE; grouping++)
		error_destroy(report(file.path, grouping));
	return 0;
}
