/* perch version, and the list of features that perf's wrappers search. */
#include "base/library.h"
#include "cli/framework/command.h"
#include "cli/framework/perf_name.h"

/* The release of perf whose flags and output perch follows. */
#define PERF_RELEASE "6.1.0"

struct settings {
	bool build_options;
};

enum presence {
	ABSENT,
	BUILT_IN,
	LOADED, /* on first use, which a static executable cannot do */
};

/* By perf's names. */
static const struct {
	const char *name;
	enum presence presence;
	const char *use;
} features[] = {
	{"dwarf", BUILT_IN, "source lines and inlined calls"},
	{"dwarf-unwind", BUILT_IN, "stacks without frame pointers"},
	{"syscall_table", BUILT_IN, "the names of system calls"},
	{"libelf", BUILT_IN, "symbols"},
	{"zlib", BUILT_IN, "compressed debug sections and profiles"},
	{"lzma", BUILT_IN, "compressed symbol tables"},
	{"zstd", BUILT_IN, "compressed recordings"},
	{"aio", BUILT_IN, "the rings are read while the file is written"},
	{"libtraceevent", BUILT_IN, "the fields of tracepoints"},
	{"libpfm4", LOADED, "vendors' event names"},
	{"debuginfod", LOADED, "debug files from a server"},
	{"bpf", ABSENT, "BPF programs"},
	{"libperl", ABSENT, "scripts in Perl"},
	{"libpython", ABSENT, "scripts in Python"},
};

static void add_features(struct buffer *out)
{
	AUTO_DESTROY(error)
	struct error *cannot_load =
		library_load("libc.so.6", "libc6", (const char *const[]){NULL}, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		bool on = features[i].presence == BUILT_IN ||
			  (features[i].presence == LOADED && !cannot_load);

		buffer_printf(out, "%22s: [ %s ]  # %s\n", features[i].name, on ? "on " : "OFF",
			      features[i].use);
	}
}

static struct error *run(struct invocation *call)
{
	const struct settings *settings = call->settings;
	AUTO(buffer_deinit) struct buffer out = {0};

	/* A program that runs "perf" chooses its flags by the numbers after these words. */
	if (is_called_perf())
		buffer_add_text(&out, "perf version " PERF_RELEASE "-perch-" PERCH_VERSION "\n");
	else
		buffer_add_text(&out, "perch version " PERCH_VERSION "\n");
	if (settings->build_options)
		add_features(&out);
	return buffer_flush(&out, STDOUT_FILENO);
}

static const struct option options[] = {
	{0, "build-options", NULL, OPTION_FLAG(struct settings, build_options),
	 "also say which of perf's optional features this executable has"},
	{0},
};

COMMAND(version) = {
	.name = "version",
	.summary = "Print perch's version",
	.usage = "[--build-options]",
	.examples = (const struct example[]){{"perch version", "The same as perch --version."},
					     {0}},
	.groups = (const struct option_group[]){{"Options", options}, {0}},
	.settings_size = sizeof(struct settings),
	.run = run,
};
