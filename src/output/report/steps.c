#include "output/report/steps.h"

#include "analyze/studies/steps.h"
#include "base/escape.h"
#include "base/percent.h"
#include "output/encode/json.h"

#define WIDEST_COLUMN 60
#define LONGEST_FUNCTION 40
/* A smaller part of a step goes unmentioned. */
#define LEAST_CAUSE_PERCENT 5

/* "running 70% in parse, busy CPU 30% (inferred)" */
static void add_what(struct buffer *out, const struct step *step)
{
	const struct cause_time *causes = step->causes;
	bool mixed = percent_of(causes[1].nanoseconds, step->duration) >= LEAST_CAUSE_PERCENT;
	size_t start = out->size;

	if (step->count > 1)
		buffer_printf(out, "%zu short steps: ", step->count);
	for (size_t i = 0; i < STEP_CAUSES && causes[i].name; i++) {
		double percent = percent_of(causes[i].nanoseconds, step->duration);

		if (i && percent < LEAST_CAUSE_PERCENT)
			break;
		buffer_printf(out, "%s%s", i ? ", " : "", causes[i].name);
		if (mixed)
			buffer_printf(out, " %.0f%%", percent);
		if (!i && step->waker && step->count == 1)
			buffer_printf(out, " (%s)", step->waker);
		if (!i && step->function && step->count == 1)
			buffer_printf(out, " in %.*s%s", LONGEST_FUNCTION, step->function,
				      strlen(step->function) > LONGEST_FUNCTION ? "..." : "");
	}
	if (step->inferred > step->duration / 2)
		buffer_add_text(out, " (inferred)");
	escape_terminal_from(out, start);
}

static void add_who(struct buffer *out, const struct step *step)
{
	const struct profile_thread *thread = step->thread;

	buffer_add_text(out, step->count > 1 ? "most in " : "");
	if (step->count == 1 && step->command)
		escape_terminal(out, step->command);
	if (step->count > 1 || !step->command) {
		escape_terminal(out, thread->name);
	} else if (thread->tid != thread->pid) {
		buffer_add_text(out, " [thread ");
		escape_terminal(out, thread->name);
		buffer_add_char(out, ']');
	}
}

static struct error *write_table(const struct steps *steps, struct buffer *out, int fd)
{
	AUTO(buffer_deinit) struct buffer what = {0};
	size_t width = strlen("What");

	vec_for_each (step, &steps->list) {
		what.size = 0;
		add_what(&what, step);
		width = MAX(width, MIN(what.size, WIDEST_COLUMN));
	}
	buffer_printf(out, "# Critical path: %.3f ms in %zu step%s\n#\n",
		      (double)steps->duration / NS_PER_MS, steps->count,
		      steps->count == 1 ? "" : "s");
	buffer_printf(out, "# %10s  %10s  %7s  %7s  %-*s  %s\n", "Start (ms)", "Time (ms)", "Share",
		      "Tid", (int)width, "What", "Command");
	vec_for_each (step, &steps->list) {
		what.size = 0;
		add_what(&what, step);
		buffer_printf(out, "  %10.3f  %10.3f  %6.2f%%  %7d  %-*s  ",
			      (double)(step->start - steps->list.items->start) / NS_PER_MS,
			      (double)step->duration / NS_PER_MS,
			      percent_of(step->duration, steps->duration), step->thread->tid,
			      (int)width, buffer_text(&what));
		add_who(out, step);
		buffer_add_char(out, '\n');
		TRY(buffer_spill(out, fd));
	}
	return buffer_check(&what);
}

static void add_optional(struct json *json, const char *key, const char *text)
{
	if (text)
		json_text(json, key, text);
	else
		json_null(json, key);
}

static struct error *write_json(const struct steps *steps, struct buffer *out, int fd)
{
	struct json json = {out, JSON_SPACED, 2};

	json_object(&json, NULL);
	json_unsigned(&json, "version", 1);
	json_unsigned(&json, "duration_ns", steps->duration);
	json_array(&json, "steps");
	vec_for_each (step, &steps->list) {
		json_object(&json, NULL);
		json_unsigned(&json, "start_ns", step->start);
		json_unsigned(&json, "duration_ns", step->duration);
		json_unsigned(&json, "count", step->count);
		json_signed(&json, "pid", step->thread->pid);
		json_signed(&json, "tid", step->thread->tid);
		json_text(&json, "thread", step->thread->name);
		add_optional(&json, "command", step->command);
		add_optional(&json, "function", step->function);
		add_optional(&json, "waker", step->waker);
		json_object(&json, "causes");
		for (size_t i = 0; i < STEP_CAUSES && step->causes[i].name; i++)
			json_unsigned(&json, step->causes[i].name, step->causes[i].nanoseconds);
		json_end(&json);
		json_unsigned(&json, "inferred_ns", step->inferred);
		json_end(&json);
		TRY(buffer_spill(out, fd));
	}
	json_end(&json);
	json_finish(&json);
	return NULL;
}

struct error *steps_write(const struct profile *profile, double least_percent, bool json, int fd)
{
	AUTO(steps_deinit) struct steps steps = {0};
	AUTO(buffer_deinit) struct buffer out = {0};

	TRY(steps_find(profile, least_percent, &steps));
	TRY((json ? write_json : write_table)(&steps, &out, fd));
	return buffer_flush(&out, fd);
}
