/* Reads any text as a log of `perf stat -x`, and prints what it holds in each format. */
#include "count/log/log.h"
#include "output/tables/stat.h"

static struct error *print(void *context, const struct stat_table *table)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	for (enum stat_format format = STAT_FOR_PEOPLE; format <= STAT_JSON; format++)
		stat_print(&out, &(struct stat_printer){format, ",", "'log'"}, table);
	return buffer_check(&out);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(line_reader_deinit) struct line_reader reader = {{data, size}};

	error_destroy(stat_log_read(&reader, NULL, (struct table_sink){print}));
	return 0;
}
