/* Other tools' profiles, compressed or not: pprof, .cpuprofile and the text of 'perf script'. */

#include "harness.h"
#include "import/input.h"
#include "output/export/pprof.h"

static struct error *read_and_export(const u8 *data, size_t size)
{
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);
	AUTO_DESTROY(profile_input) struct profile_input *input = NULL;
	AUTO(profile_deinit) struct profile profile = {0};

	TRY(profile_input_open(&(struct analysis_options){.input = file.path, .jobs = 1}, &input));
	if (profile_input_scan(input))
		return NULL;
	TRY(profile_input_read(input, &pprof_request, &profile));
	return pprof_write(&profile, nowhere());
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	error_destroy(read_and_export(data, size));
	return 0;
}
