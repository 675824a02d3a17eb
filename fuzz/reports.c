/* Writes a hostile recording in one of the forms that perch has. The first byte chooses which. */

#include "analyze/aggregate/aggregate.h"
#include "harness.h"
#include "output/export/firefox.h"
#include "output/export/folded.h"
#include "output/export/perf_json.h"
#include "output/export/perfetto.h"
#include "output/export/pprof.h"
#include "output/page/page.h"
#include "output/report/report.h"
#include "output/report/summary.h"
#include "output/script/script.h"
#include "rewrite/archive.h"
#include "rewrite/inject.h"

static struct error *write_script(struct scan *scan, int fd)
{
	struct script_options options = {.show = {true, true, true, true, true, true, true, true}};

	for (enum event_class class = 0; class < CLASS_COUNT; class ++)
		options.fields.classes[class].added = SHOW_CODE_PAGE_SIZE * 2 - 1;
	return script_write(scan, &options, fd);
}

static struct error *write_json(struct scan *scan, int fd)
{
	return perf_json_write(scan, fd, &(u64){0});
}

static struct error *write_unwound(struct scan *scan, int fd)
{
	struct inject_options options = {"/dev/null", .build_ids = BUILD_IDS_HIT, .unwind = true};

	return inject(scan_playback(scan), &options, &(struct inject_result){0});
}

static struct error *write_archive(struct scan *scan, int fd)
{
	struct analysis_options reading = *scan_options(scan);

	reading.redact = true;
	return archive(&reading, &(struct archive_options){"/dev/null"},
		       &(struct archive_result){0});
}

static struct error *write_tables(struct scan *scan, int fd)
{
	AUTO(profile_deinit) struct profile profile = {0};
	struct report_options options = {.jobs = 1};
	struct profile_request request = {0};

	TRY(report_request(&options, analysis_view(scan_options(scan)), &request));
	TRY(scan_profile(scan, &request, &profile));
	return report_write(&profile, &options, fd);
}

static struct error *write_page(struct scan *scan, int fd)
{
	AUTO(profile_deinit) struct profile profile = {0};
	const struct page_options options = {0};
	const struct profile_request request = page_request(&options);

	TRY(scan_profile(scan, &request, &profile));
	return page_write(&profile, &options, fd);
}

static struct error *write_summary(const struct profile *profile, int fd)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	struct summary summary;

	TRY(summary_make(profile, &summary));
	summary_add_text(&out, &summary, &(text_list){0});
	summary_add_json(&out, &summary, &(text_list){0});
	return buffer_flush(&out, fd);
}

/* Each either scans the recording itself, or takes a profile. */
static const struct report_form {
	struct error *(*scan)(struct scan *scan, int fd);
	const struct profile_request *request;
	struct error *(*write)(const struct profile *profile, int fd);
} forms[] = {
	{write_script},
	{write_archive},
	{write_json},
	{write_unwound},
	{write_tables},
	{write_page},
	{NULL, &summary_request, write_summary},
	{NULL, &folded_request, folded_write},
	{NULL, &pprof_request, pprof_write},
	{NULL, &firefox_request, firefox_write},
	{NULL, &perfetto_request, perfetto_write},
};

static struct error *report(const struct report_form *form, struct bytes contents)
{
	AUTO(memory_file_close)
	struct memory_file file = memory_file_of(contents.data, contents.size);
	AUTO_DESTROY(scan) struct scan *scan = NULL;
	AUTO(profile_deinit) struct profile profile = {0};

	TRY(scan_open(&(struct analysis_options){file.path, .jobs = 1, .finder = NO_FILES}, &scan));
	if (form->scan)
		return form->scan(scan, nowhere());
	TRY(scan_profile(scan, form->request, &profile));
	return form->write(&profile, nowhere());
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size)
		error_destroy(report(&forms[data[0] % ARRAY_SIZE(forms)],
				     (struct bytes){data + 1, size - 1}));
	return 0;
}
