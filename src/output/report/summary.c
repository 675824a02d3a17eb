#include "output/report/summary.h"

#include <inttypes.h>
#include <math.h>

#include "base/escape.h"
#include "base/percent.h"
#include "output/common/command_line.h"
#include "output/common/wording.h"
#include "output/encode/json.h"

#define LONGEST_NAME 48
#define LONGEST_COMMAND 76
#define CRITICAL_PATHS_SHOWN 3
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:+-"

static const struct {
	const char *id, *text;
} uses[TIME_USES] = {
	[USE_RUNNING] = {"running", "running"},
	[USE_PREEMPTED] = {"waiting_for_cpu", "waiting for a CPU"},
	[USE_LOCKS] = {"locks", "waiting for locks and other threads"},
	[USE_DISK] = {"disk", "waiting for the disk"},
	[USE_NETWORK] = {"network", "waiting for the network"},
	[USE_SLEEP] = {"sleep", "sleeping"},
	[USE_POLLING] = {"polling", "waiting in poll, select or epoll"},
	[USE_PIPES] = {"pipes", "waiting for a pipe or a terminal"},
	[USE_CHILDREN] = {"children", "waiting for child processes"},
	[USE_OTHER] = {"other", "waiting for something else"},
};

static double percent_of_all(const struct summary *summary, u64 weight)
{
	return percent_of(weight, summary->weight);
}

static u64 elapsed(const struct profile *profile)
{
	return profile->last_time - MIN(profile->first_time, profile->last_time);
}

/* The most that chance moves a share of the samples, in points, 19 times out of 20. */
static double margin(const struct summary *summary)
{
	return summary->samples ? fmin(100 * 1.96 * sqrt(0.25 / (double)summary->samples), 100)
				: NAN;
}

static const char *event_name(const struct summary *summary)
{
	const struct profile_event *event = profile_chosen_event(summary->profile);

	return event ? event->name : "samples";
}

static void add_shell_word(struct buffer *out, const char *word)
{
	bool plain = *word && !word[strspn(word, PLAIN_IN_SHELL)];

	buffer_add_text(out, plain ? " " : " '");
	for (; *word; word++)
		buffer_add_text(out, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
	buffer_add_text(out, plain ? "" : "'");
}

static void add_report_command(struct buffer *command, const text_list *inputs)
{
	buffer_add_text(command, "perch report");
	vec_for_each (input, inputs)
		add_shell_word(command, *input);
}

/* On the critical path if there is one. NULL if no function is known. */
static const struct summary_path *heaviest_path(const struct summary *summary)
{
	const struct heaviest_paths *critical = &summary->critical.paths;

	if (critical->count && critical->items->path.functions[0])
		return &critical->items->path;
	return summary->paths.count ? &summary->paths.items->path : NULL;
}

/* Appends the command, and gives what it is for. */
static const char *next_step(struct buffer *command, const struct summary *summary,
			     const text_list *inputs)
{
	const struct summary_path *top = heaviest_path(summary);

	/* A machine that is profiled all the time is mostly idle. */
	if (!top || (summary->has_uses && !summary->has_waits &&
		     !profile_has_dates(summary->profile) && !summary->is_excerpt && *top->thread &&
		     summary->weight < elapsed(summary->profile) / 2)) {
		buffer_add_text(command, "perch record --off-cpu -- COMMAND");
		return "Most of the time is not in this profile. Record the waits too";
	}
	add_report_command(command, inputs);
	if (!top->cause && summary->paths_have_callees) {
		buffer_add_text(command, " --callees");
		add_shell_word(command, top->functions[0]);
		return "See what the heaviest function calls";
	}
	if (top->cause)
		buffer_add_text(command, " --view critical");
	else if (top->use != USE_RUNNING)
		buffer_add_text(command, " --view off-cpu");
	buffer_add_text(command, " --callers");
	add_shell_word(command, top->functions[0]);
	return "See who calls the heaviest function";
}

static void add_time(struct buffer *out, int width, u64 nanoseconds)
{
	if (nanoseconds >= NS_PER_SECOND)
		buffer_printf(out, "%*.2f s", width + 1, (double)nanoseconds / 1e9);
	else
		buffer_printf(out, "%*.1f ms", width, (double)nanoseconds / 1e6);
}

static void add_share(struct buffer *out, const struct summary *summary, u64 weight)
{
	buffer_printf(out, "  %5.1f%%", percent_of_all(summary, weight));
	if (summary->in_time)
		add_time(out, 8, weight);
	buffer_add_text(out, "  ");
}

static void add_opening(struct buffer *out, const struct summary *summary)
{
	escape_terminal(out, profile_subject(summary->profile));
	buffer_add_text(out, summary->weight ? ": " : ": no samples\n");
	if (!summary->weight)
		return;
	if (elapsed(summary->profile)) {
		add_time(out, 0, elapsed(summary->profile));
		buffer_add_text(out, " recorded, ");
	}
	if (summary->in_time)
		add_time(out, 0, summary->weight);
	else
		buffer_add_decimal(out, summary->weight, 0, ' ');
	buffer_add_text(out, summary->in_time ? " of " : " ");
	escape_terminal(out, summary->has_waits	 ? "time in all threads together"
			     : summary->has_uses ? "CPU time"
						 : event_name(summary));
	buffer_add_text(out, "\n");
}

static void add_uses(struct buffer *out, const struct summary *summary)
{
	buffer_add_text(out, "\nWhat the threads did\n");
	for (enum time_use use = 0; use < TIME_USES; use++) {
		if (use != USE_RUNNING && percent_of_all(summary, summary->uses[use]) < 0.05)
			continue;
		add_share(out, summary, summary->uses[use]);
		buffer_printf(out, "%s\n", uses[use].text);
	}
}

static void add_name(struct buffer *out, const char *name)
{
	char shown[LONGEST_NAME + 1] = {0};

	memcpy(shown, name, strnlen(name, LONGEST_NAME));
	escape_terminal(out, shown);
	buffer_add_text(out, strlen(name) > LONGEST_NAME ? "..." : "");
}

static void add_calls(struct buffer *out, const struct summary_path *path, const char *doing)
{
	escape_terminal(out, path->thread);
	if (doing) {
		buffer_add_text(out, *path->thread ? ", " : "");
		escape_terminal(out, doing);
	}
	buffer_add_text(out, (*path->thread || doing) && path->functions[0] ? ": " : "");
	for (size_t i = 0; i < PATH_FRAMES && path->functions[i]; i++) {
		buffer_add_text(out, i ? " < " : "");
		add_name(out, path->functions[i]);
	}
	buffer_add_char(out, '\n');
}

static void add_paths(struct buffer *out, const struct summary *summary)
{
	if (summary->paths.count)
		buffer_printf(out, "\nWhere (each function%s, then its callers)\n",
			      summary->paths_have_callees ? " with all that it calls" : "");
	for (size_t i = 0; i < summary->paths.count; i++) {
		const struct weighed_path *each = &summary->paths.items[i];

		add_share(out, summary, each->weight);
		add_calls(out, &each->path, summary->has_waits ? uses[each->path.use].text : NULL);
	}
}

static void add_commands(struct buffer *out, const struct summary *summary)
{
	const struct heaviest_commands *commands = &summary->commands;
	AUTO(buffer_deinit) struct buffer line = {0};

	buffer_printf(out, "\nWhich commands %s\n",
		      summary->critical.duration ? "held it up" : "ran the longest");
	for (size_t i = 0; i < commands->count; i++) {
		const struct weighed_command *each = &commands->items[i];

		buffer_printf(out, "  %5.1f%%",
			      100 * (double)each->weight / (double)commands->total);
		if (summary->in_time)
			add_time(out, 8, each->weight);
		buffer_add_text(out, "  ");
		line.size = 0;
		command_line_abridge(&line, each->line, LONGEST_COMMAND);
		escape_terminal(out, buffer_text(&line));
		buffer_add_char(out, '\n');
	}
	out->failed |= line.failed;
}

static double percent_of_path(const struct critical_summary *critical, u64 nanoseconds)
{
	return 100 * (double)nanoseconds / (double)critical->duration;
}

static void add_critical_path(struct buffer *out, const struct critical_summary *critical,
			      const text_list *inputs)
{
	AUTO(buffer_deinit) struct buffer command = {0};
	double inferred = percent_of_path(critical, critical->inferred);

	buffer_add_text(out, "\nWhy it took ");
	add_time(out, 0, critical->duration);
	buffer_add_text(out, " (the critical path");
	if (inferred >= 1)
		buffer_printf(out, ", %.0f%% inferred", inferred);
	for (size_t i = 0; i < critical->cause_count; i++) {
		double percent = percent_of_path(critical, critical->causes[i].nanoseconds);

		if (percent < 1)
			break;
		buffer_printf(out, "%s%.0f%% ", i ? ", " : "): ", percent);
		escape_terminal(out, critical->causes[i].name);
	}
	buffer_add_char(out, '\n');
	for (size_t i = 0; i < MIN(critical->paths.count, CRITICAL_PATHS_SHOWN); i++) {
		const struct weighed_path *each = &critical->paths.items[i];

		buffer_printf(out, "  %5.1f%%", percent_of_path(critical, each->weight));
		add_time(out, 8, each->weight);
		buffer_add_text(out, "  ");
		add_calls(out, &each->path, each->path.cause);
	}
	add_report_command(&command, inputs);
	buffer_add_text(out, "  Step by step: ");
	escape_terminal(out, buffer_text(&command));
	buffer_add_text(out, " --view critical --steps\n");
	out->failed |= command.failed;
}

static void add_trust(struct buffer *out, const struct summary *summary)
{
	buffer_add_text(out, "\nHow far to trust it\n");
	if (summary->samples)
		buffer_printf(out,
			      "  %" PRIu64
			      " samples: chance moves a share%s by up to %.1f points.\n",
			      summary->samples, summary->has_waits ? " of the running time" : "",
			      margin(summary));
	buffer_printf(out,
		      "  %.1f%% is in truncated stacks, %.1f%% ends in unnamed code; %" PRIu64
		      " samples are known to be lost.\n",
		      percent_of_all(summary, summary->truncated_weight),
		      percent_of_all(summary, summary->unnamed_weight),
		      summary->profile->lost_samples);
	if (summary->has_uses && !summary->has_waits)
		buffer_add_text(out, "  It holds no waits, so time off the CPU is not shown.\n");
	vec_for_each (caveat, &summary->profile->caveats) {
		buffer_add_text(out, "  ");
		escape_terminal(out, caveat->text);
		buffer_add_char(out, '\n');
	}
}

void summary_add_text(struct buffer *out, const struct summary *summary, const text_list *inputs)
{
	AUTO(buffer_deinit) struct buffer command = {0};

	add_opening(out, summary);
	if (summary->critical.duration)
		add_critical_path(out, &summary->critical, inputs);
	if (summary->commands.count)
		add_commands(out, summary);
	if (summary->has_waits)
		add_uses(out, summary);
	add_paths(out, summary);
	if (summary->weight)
		add_trust(out, summary);
	buffer_printf(out, "\n%s:\n  ", next_step(&command, summary, inputs));
	escape_terminal(out, buffer_text(&command));
	buffer_add_char(out, '\n');
	out->failed |= command.failed;
}

static void add_json_paths(struct json *json, const struct heaviest_paths *paths, u64 total,
			   bool has_uses)
{
	json_array(json, "paths");
	for (const struct weighed_path *each = paths->items; each < paths->items + paths->count;
	     each++) {
		json_object(json, NULL);
		json_unsigned(json, "weight", each->weight);
		json_real(json, "percent", 100 * (double)each->weight / (double)total, 2);
		if (each->path.cause)
			json_text(json, "cause", each->path.cause);
		else if (has_uses)
			json_text(json, "use", uses[each->path.use].id);
		json_text(json, "thread", each->path.thread);
		json_array(json, "functions");
		for (size_t i = 0; i < PATH_FRAMES && each->path.functions[i]; i++)
			json_text(json, NULL, each->path.functions[i]);
		json_end(json);
		json_end(json);
	}
	json_end(json);
}

static void add_json_commands(struct json *json, const struct heaviest_commands *commands)
{
	json_array(json, "commands");
	for (size_t i = 0; i < commands->count; i++) {
		const struct weighed_command *each = &commands->items[i];

		json_object(json, NULL);
		json_unsigned(json, "weight", each->weight);
		json_real(json, "percent", 100 * (double)each->weight / (double)commands->total, 2);
		json_text(json, "line", each->line);
		json_end(json);
	}
	json_end(json);
}

static void add_json_critical_path(struct json *json, const struct critical_summary *critical)
{
	if (!critical->duration) {
		json_null(json, "critical_path");
		return;
	}
	json_object(json, "critical_path");
	json_unsigned(json, "duration_ns", critical->duration);
	json_unsigned(json, "inferred_ns", critical->inferred);
	json_object(json, "causes");
	for (size_t i = 0; i < critical->cause_count; i++)
		json_unsigned(json, critical->causes[i].name, critical->causes[i].nanoseconds);
	json_end(json);
	add_json_paths(json, &critical->paths, critical->duration, false);
	json_end(json);
}

void summary_add_json(struct buffer *out, const struct summary *summary, const text_list *inputs)
{
	AUTO(buffer_deinit) struct buffer command = {0};
	struct json json = {out, JSON_SPACED, 2};

	json_object(&json, NULL);
	json_unsigned(&json, "version", 1);
	json_text(&json, "title", profile_subject(summary->profile));
	json_unsigned(&json, "elapsed_ns", elapsed(summary->profile));
	add_json_critical_path(&json, &summary->critical);
	json_text(&json, "unit", summary->in_time ? UNIT_NANOSECONDS : event_name(summary));
	json_unsigned(&json, "weight", summary->weight);
	json_object(&json, "uses");
	for (enum time_use use = 0; use < (summary->has_waits ? TIME_USES : summary->has_uses);
	     use++)
		json_unsigned(&json, uses[use].id, summary->uses[use]);
	json_end(&json);
	add_json_paths(&json, &summary->paths, summary->weight, summary->has_uses);
	json_bool(&json, "paths_have_callees", summary->paths_have_callees);
	add_json_commands(&json, &summary->commands);
	json_unsigned(&json, "samples", summary->samples);
	json_real(&json, "margin_points", margin(summary), 2);
	json_real(&json, "truncated_percent", percent_of_all(summary, summary->truncated_weight),
		  2);
	json_real(&json, "unnamed_percent", percent_of_all(summary, summary->unnamed_weight), 2);
	json_unsigned(&json, "lost_samples", summary->profile->lost_samples);
	json_array(&json, "caveats");
	vec_for_each (caveat, &summary->profile->caveats)
		json_text(&json, NULL, caveat->text);
	json_end(&json);
	next_step(&command, summary, inputs);
	json_text(&json, "next", buffer_text(&command));
	json_finish(&json);
	out->failed |= command.failed;
}
