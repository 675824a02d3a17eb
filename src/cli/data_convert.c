/* perch data convert: every event of a recording, in a format that other tools read. */
#include <inttypes.h>

#include "cli/analysis_options.h"
#include "output/ctf/ctf.h"

struct settings {
	struct analysis_options analysis;
	struct ctf_options ctf;
};

static struct error *run(struct invocation *call)
{
	struct settings *settings = call->settings;
	AUTO_DESTROY(analysis) struct analysis *analysis = NULL;
	u64 count;

	if (!settings->ctf.folder)
		return error_hint(error_new("no format is chosen"), "give --to-ctf FOLDER");
	TRY(open_analysis(&settings->analysis, &analysis));
	TRY(ctf_write(analysis, &settings->ctf, &count));
	note_info(&console, "wrote %" PRIu64 " events to %s", count, settings->ctf.folder);
	return NULL;
}

static const struct option options[] = {
	{0, "to-ctf", "FOLDER", OPTION_TEXT(struct settings, ctf.folder),
	 "write the Common Trace Format, for babeltrace2"},
	{0, "tod", NULL, OPTION_FLAG(struct settings, ctf.time_of_day),
	 "in CTF, give times of day"},
	{0, "all", NULL, OPTION_FLAG(struct settings, ctf.tasks),
	 "in CTF, also forks, exits, thread names and maps"},
	{0},
};

static const struct option_group groups[] = {
	{"Options", options},
	ANALYSIS_GROUPS(struct settings, analysis),
	{0},
};

static const struct example examples[] = {
	{"perch data convert --to-ctf trace && babeltrace2 trace",
	 "Markers, tracepoints and samples as CTF."},
	{0},
};

COMMAND(data_convert) = {
	.name = "data convert",
	.summary = "Convert a recording's events to CTF or JSON",
	.usage = "[-i FILE] (--to-ctf FOLDER | --to-json FILE) [OPTIONS]",
	.examples = examples,
	.groups = groups,
	.settings_size = sizeof(struct settings),
	.run = run,
};
