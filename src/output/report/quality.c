#include "output/report/quality.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/percent.h"
#include "output/encode/json.h"

#define JSON_VERSION 1
#define MOST_MODULES 10

static void add_cause(struct buffer *out, const struct verdict *verdict, const struct cause *cause)
{
	buffer_printf(out, "  %6.2f%%  %s\n", verdict_percent(verdict, cause->count), cause->text);
	for (size_t i = 0; i < MIN(cause->modules.count, MOST_MODULES); i++) {
		buffer_printf(out, "           %6.2f%%  ",
			      verdict_percent(verdict, cause->modules.items[i].count));
		escape_terminal(out, cause->modules.items[i].path);
		buffer_add_char(out, '\n');
	}
	if (cause->modules.count > MOST_MODULES)
		buffer_printf(out, "           and %zu more, which --json lists\n",
			      cause->modules.count - MOST_MODULES);
	buffer_printf(out, "           cure: %s\n", cause->cure);
}

static void add_cpu_time(struct buffer *out, const struct coverage *time)
{
	double used = (double)time->used_ns, unseen = (double)coverage_unseen(time);

	if (!time->used_ns || (!time->clocked && !time->unseen_count))
		return;
	buffer_printf(out, "%.2f%% of the CPU time is in no sample (", 100 * unseen / used);
	if (time->clocked)
		buffer_printf(out, "%.3f s sampled, ", (double)time->sampled_ns / NS_PER_SECOND);
	buffer_printf(out, "%.3f s used)\n", used / NS_PER_SECOND);
	for (size_t i = 0; coverage_falls_short(time) && i < time->unseen_count; i++)
		buffer_printf(out, "  %6.2f%%  %s\n           cure: %s\n",
			      100 * (double)time->unseen[i].nanoseconds / used,
			      time->unseen[i].text, time->unseen[i].cure);
}

void quality_add_text(struct buffer *out, const struct quality *quality)
{
	for (size_t kind = 0; kind < VERDICTS; kind++) {
		const struct verdict *verdict = &quality->verdicts[kind];
		double percent = verdict_percent(verdict, verdict->count);

		buffer_printf(out, "%.*f%% of %s are %s (%" PRIu64 " of %" PRIu64 ")\n",
			      percent_decimals(percent, 2), percent, verdict->what, verdict->state,
			      verdict->count, verdict->total);
		vec_for_each (cause, &verdict->causes)
			add_cause(out, verdict, cause);
	}
	add_cpu_time(out, &quality->coverage);
	if (quality->throttles)
		buffer_printf(out,
			      "The kernel throttled sampling %" PRIu64
			      " times\n           cure: %s\n",
			      quality->throttles, THROTTLE_CURE);
	vec_for_each (blind_spot, &quality->blind_spots)
		buffer_printf(out, "Also, %s\n           cure: %s\n", blind_spot->text,
			      blind_spot->cure);
}

static void add_json_share(struct json *json, const struct verdict *verdict, u64 count)
{
	json_unsigned(json, "count", count);
	json_real(json, "percent", verdict_percent(verdict, count), 4);
}

static void add_json_cause(struct json *json, const struct verdict *verdict,
			   const struct cause *cause)
{
	json_object(json, NULL);
	json_text(json, "cause", cause->id);
	add_json_share(json, verdict, cause->count);
	json_text(json, "description", cause->text);
	json_text(json, "cure", cause->cure);
	json_array(json, "modules");
	vec_for_each (module, &cause->modules) {
		json_object(json, NULL);
		json_text(json, "path", module->path);
		add_json_share(json, verdict, module->count);
		json_end(json);
	}
	json_end(json);
	json_end(json);
}

static void add_json_verdict(struct json *json, const struct verdict *verdict)
{
	json_object(json, verdict->id);
	json_unsigned(json, "total", verdict->total);
	add_json_share(json, verdict, verdict->count);
	json_array(json, "causes");
	vec_for_each (cause, &verdict->causes)
		add_json_cause(json, verdict, cause);
	json_end(json);
	json_end(json);
}

static void add_json_time(struct json *json, const char *key, bool known, u64 nanoseconds)
{
	if (known)
		json_unsigned(json, key, nanoseconds);
	else
		json_null(json, key);
}

static void add_json_cpu_time(struct json *json, const struct coverage *time)
{
	json_object(json, "cpu_time");
	add_json_time(json, "sampled_ns", time->clocked, time->sampled_ns);
	add_json_time(json, "used_ns", time->used_ns, time->used_ns);
	json_array(json, "causes");
	for (size_t i = 0; i < time->unseen_count; i++) {
		json_object(json, NULL);
		json_text(json, "cause", time->unseen[i].id);
		json_unsigned(json, "ns", time->unseen[i].nanoseconds);
		json_text(json, "description", time->unseen[i].text);
		json_text(json, "cure", time->unseen[i].cure);
		json_end(json);
	}
	json_end(json);
	json_end(json);
}

void quality_add_json(struct buffer *out, const struct quality *quality)
{
	struct json json = {out, JSON_SPACED, .line_depth = 5};

	json_object(&json, NULL);
	json_unsigned(&json, "version", JSON_VERSION);
	for (size_t kind = 0; kind < VERDICTS; kind++)
		add_json_verdict(&json, &quality->verdicts[kind]);
	add_json_cpu_time(&json, &quality->coverage);
	json_unsigned(&json, "throttles", quality->throttles);
	json_array(&json, "blind_spots");
	vec_for_each (blind_spot, &quality->blind_spots) {
		json_object(&json, NULL);
		json_text(&json, "description", blind_spot->text);
		json_text(&json, "cure", blind_spot->cure);
		json_end(&json);
	}
	json_end(&json);
	json_finish(&json);
}
