#include "cli/shared/profile_input.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/pool.h"
#include "profile/transform/merge.h"
#include "profile/transform/redact.h"

typedef struct profile_settings settings;
typedef VEC(struct named_profile) profile_list;

const struct option inputs_options[] = {
	{'i', "input", "FILE", OPTION_INPUTS(settings, inputs),
	 "a recording, an agent's store, pprof, .cpuprofile, 'perf script' text or folded stacks, "
	 "compressed or not; - is standard input. Several are merged (default: "
	 "perf.data, then perf.data.dir)"},
	{0, "since", "TIME", OPTION_TEXT(settings, since),
	 "where to start in an agent's store: 2026-03-01T03:12, 03:12 or -15m"},
	{0, "until", "TIME", OPTION_TEXT(settings, until), "where to stop in it"},
	{0, "label", "KEY=VALUE", OPTION_TEXTS(settings, labels),
	 "only samples with this label, such as file=a.data; repeat it for more"},
	{0, "jobs", "N", OPTION_UNSIGNED(settings, analysis.jobs),
	 "how many cores to use (default: all)"},
	{'f', "force", NULL, OPTION_IGNORED,
	 "accepted for perf's sake: perch reads anyone's recording"},
	{0},
};

const struct option stack_choice_options[] = {
	{0, "focus", "REGEX", OPTION_TEXT(settings, reshape.patterns[RESHAPE_FOCUS]),
	 "only stacks with a frame whose function, source file or module matches"},
	{0, "ignore", "REGEX", OPTION_TEXT(settings, reshape.patterns[RESHAPE_IGNORE]),
	 "only stacks with no such frame"},
	{0, "busy", NULL, OPTION_FLAG(settings, reshape.busy),
	 "leave out the waits for work: on conditions, queues, polls, accepts and children"},
	{0},
};

static struct error *parse_own_code(void *field, const char *value)
{
	*(const char **)field = value ?: "";
	return NULL;
}

const struct option stack_edit_options[] = {
	{0, "own-code", "[=REGEX]", OPTION_CUSTOM(parse_own_code, settings, reshape.own_code),
	 "end each stack at its innermost line that is no library's or the kernel's, or that "
	 "matches"},
	{0, "hide", "REGEX", OPTION_TEXT(settings, reshape.patterns[RESHAPE_HIDE]),
	 "take out the frames that match; their own time goes to their callers"},
	{0, "show-from", "REGEX", OPTION_TEXT(settings, reshape.patterns[RESHAPE_SHOW_FROM]),
	 "start each stack at its outermost match, and drop those without one"},
	{0, "collapse-recursion", NULL, OPTION_FLAG(settings, reshape.collapse_recursion),
	 "show calls that repeat, directly or in a cycle, once"},
	{0},
};

struct error *take_inputs(settings *chosen, const struct invocation *call)
{
	for (size_t i = 0; i < call->word_count; i++)
		TRY_ALLOC(vec_push(&chosen->inputs, call->words[i]));
	return NULL;
}

void profile_reading_deinit(struct profile_reading *reading)
{
	profile_deinit(&reading->profile);
	vec_for_each (input, &reading->sources)
		profile_input_destroy(*input);
	vec_deinit(&reading->sources);
	vec_deinit(&reading->hosts);
	arena_deinit(&reading->names);
}

static void profile_list_deinit(profile_list *parts)
{
	vec_for_each (part, parts)
		profile_deinit(&part->profile);
	vec_deinit(parts);
}

struct error *reshaping_of(const settings *chosen, struct filter *labels,
			   struct reshape_options *reshape)
{
	vec_for_each (label, &chosen->labels) {
		const char *equals = strchr(*label, '=');
		struct dimension dimension;

		if (!equals)
			return error_new("--label: '%s' is not KEY=VALUE", *label);
		TRY(error_wrap(dimension_of_label(*label, (size_t)(equals - *label), &dimension),
			       "--label"));
		TRY(filter_allow(labels, &dimension, "--label", (struct coordinate){equals + 1}));
	}
	*reshape = chosen->reshape;
	reshape->filter = labels;
	reshape->notes = &console;
	return reshape_check(reshape);
}

struct error *single_recording(const settings *chosen, struct analysis_options *options)
{
	if (chosen->inputs.count > 1)
		return error_new("this looks at one recording, and -i names %zu",
				 chosen->inputs.count);
	if (chosen->labels.count || chosen->since || chosen->until ||
	    reshape_is_wanted(&chosen->reshape))
		return error_hint(error_new("this looks at the recording as it is"),
				  "leave out --label, --since, --focus and their kin");
	*options = chosen->analysis;
	options->input = chosen->inputs.count ? *chosen->inputs.items : NULL;
	return refuse_store(options->input);
}

static struct error *note_host(struct profile_reading *reading, const struct scan *scan)
{
	const char *host =
		scan ? recording_text(scan_playback(scan)->recording, FEATURE_HOSTNAME) : NULL;

	TRY_ALLOC(!host || ((host = arena_strdup(&reading->names, host)) &&
			    vec_push(&reading->hosts, host)));
	return NULL;
}

static struct error *read_part(struct profile_reading *reading, const char *path,
			       struct date_range dates, const struct profile_request *request,
			       struct named_profile *part)
{
	AUTO_DESTROY(profile_input) struct profile_input *input = NULL;
	struct analysis_options options = reading->settings->analysis;

	options.input = path;
	options.dates = dates;
	options.notes = &console;
	TRY(profile_input_open(&options, &input));
	if (profile_input_scan(input))
		outlast_recorder(scan_playback(profile_input_scan(input)));
	if (reading->opened)
		TRY(reading->opened(reading->context, input));
	TRY(profile_input_read(input, request, &part->profile));
	TRY_ALLOC(part->name = arena_strdup(&reading->names, profile_input_name(input)));
	TRY(note_host(reading, profile_input_scan(input)));
	if (request->by_address) {
		TRY_ALLOC(vec_push(&reading->sources, input));
		input = NULL;
	}
	return NULL;
}

static struct error *read_merged(struct profile_reading *reading,
				 const struct profile_request *request)
{
	const settings *chosen = reading->settings;
	const text_list *paths = &chosen->inputs;
	struct date_range dates;
	AUTO(profile_list_deinit) profile_list parts = {0};
	size_t piped = 0;

	vec_for_each (path, paths)
		piped += same_text(*path, "-");
	if (piped > 1)
		return error_new("only one input can come from standard input");
	TRY(parse_date_range(chosen->since, chosen->until, chosen->now ?: clock_ns(CLOCK_REALTIME),
			     &dates));
	TRY_ALLOC(vec_resize(&parts, MAX(paths->count, 1)));
	for (size_t i = 0; i < parts.count; i++)
		TRY(read_part(reading, paths->count ? paths->items[i] : NULL, dates, request,
			      &parts.items[i]));
	reading->name = parts.items->name;
	if (parts.count > 1 || request->by_file)
		return profiles_merge(parts.items, parts.count, request, &reading->profile);
	SWAP(reading->profile, parts.items->profile);
	return NULL;
}

static struct error *read_reshaped(struct profile_reading *reading,
				   const struct profile_request *request)
{
	AUTO(filter_deinit) struct filter labels = {0};
	AUTO(profile_deinit) struct profile whole = {0};
	struct reshape_options reshape;

	heap_tune();
	TRY(reshaping_of(reading->settings, &labels, &reshape));
	struct profile_request wider = reshape_request(&reshape, request);

	TRY(read_merged(reading, &wider));
	if (!reshape_is_wanted(&reshape))
		return NULL;
	SWAP(whole, reading->profile);
	TRY(profile_reshape(&whole, &reshape, request, &reading->profile));
	if (profile_is_empty(&reading->profile) && !profile_is_empty(&whole))
		note_warning(&console, NOTHING_PASSES);
	return NULL;
}

struct error *read_profile(struct profile_reading *reading, const struct profile_request *request)
{
	TRY(read_reshaped(reading, request));
	if (reading->settings->analysis.redact) {
		reading->name = path_base(reading->name);
		TRY(profile_redact(&reading->profile, request, &reading->hosts));
	}
	reading->profile.jobs = pool_jobs(reading->settings->analysis.jobs);
	return NULL;
}

static struct binary *find_binary(void *context, const struct profile_function *function)
{
	const struct profile_reading *reading = context;
	struct binary *binary = NULL;

	vec_for_each (input, &reading->sources) {
		const struct scan *scan = profile_input_scan(*input);

		if (scan && !binary)
			binary = machine_binary_of(scan_playback(scan)->machine, function);
	}
	return binary;
}

struct binary_source profile_reading_binaries(struct profile_reading *reading)
{
	return (struct binary_source){find_binary, reading};
}
