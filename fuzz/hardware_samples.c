/* Counts a hostile recording's branches and accesses by every key, and finds its cache lines. */

#include "analyze/aggregate/aggregate.h"
#include "harness.h"
#include "output/report/c2c/cache_lines.h"
#include "perfdata/records/hardware.h"

static struct error *count(const char *path, enum counting counting)
{
	AUTO_DESTROY(scan) struct scan *scan = NULL;
	AUTO(profile_deinit) struct profile profile = {0};
	struct profile_request request = {.counting = counting};

	for (enum dimension_kind kind = FIRST_HARDWARE; kind < END_OF_HARDWARE; kind++)
		if (counting == COUNT_BRANCHES || !(hardware_bit(kind) & BRANCH_DIMENSIONS))
			dimension_request(&(struct dimension){kind}, &request);
	TRY(scan_open(&(struct analysis_options){path, .jobs = 1, .finder = NO_FILES}, &scan));
	return scan_profile(scan, &request, &profile);
}

static struct error *find_lines(const char *path)
{
	AUTO_DESTROY(scan) struct scan *scan = NULL;
	AUTO(sharing_deinit) struct sharing sharing = {0};
	struct cache_line_options options = {
		{HITMS, USE_BY_TID | USE_BY_CODE, .gathering = {CACHE_LINE_SIZE, true, true}},
		"tid,iaddr",
		NODES_WITH_CPUS};

	TRY(scan_open(&(struct analysis_options){path, .jobs = 1, .finder = NO_FILES}, &scan));
	TRY(sharing_measure(scan, &options.sharing, &sharing));
	return cache_lines_write(&sharing, scan_playback(scan)->recording, &options, nowhere());
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);

	error_destroy(count(file.path, COUNT_BRANCHES));
	error_destroy(count(file.path, COUNT_HISTORIES));
	error_destroy(count(file.path, COUNT_ACCESSES));
	error_destroy(find_lines(file.path));
	return 0;
}
