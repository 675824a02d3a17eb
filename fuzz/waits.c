/* Follows a hostile recording's waits to their descriptors, their locks and those locks' holders.
 */
#include <limits.h>

#include "analyze/aggregate/aggregate.h"
#include "analyze/stages/views.h"
#include "harness.h"
#include "output/tables/locks.h"
#include "profile/transform/alike.h"

static struct error *group_waits(const char *path)
{
	AUTO_DESTROY(scan) struct scan *scan = NULL;
	AUTO(profile_deinit) struct profile profile = {0};
	AUTO(alike_threads_deinit) struct alike_threads alike = {0};
	struct analysis_options options = {path, .jobs = 1, .finder = NO_FILES,
					   .view = view_named("wall"), .live = true};

	TRY(scan_open(&options, &scan));
	TRY(scan_profile(scan, &(struct profile_request){.by_thread = true, .by_descriptor = true},
			 &profile));
	TRY(alike_threads_find(&profile, &alike));
	return alike_threads_join(&alike, &profile);
}

static struct error *blame_holders(const char *path)
{
	AUTO_DESTROY(scan) struct scan *scan = NULL;
	AUTO(contentions_deinit) struct contentions contentions = {0};
	struct lock_options options = {.by_lock = true, .holders = true};
	struct lock_table table = {.columns = {{LOCK_AVERAGE}, 1}, .most_stacks = UINT_MAX};

	TRY(scan_open(&(struct analysis_options){path, .jobs = 1, .finder = NO_FILES}, &scan));
	TRY(locks_measure(scan, &options, &contentions));
	return write_lock_table(&contentions, &options, &table, nowhere());
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);

	error_destroy(group_waits(file.path));
	error_destroy(blame_holders(file.path));
	return 0;
}
