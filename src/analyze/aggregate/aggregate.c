#include "analyze/aggregate/aggregate.h"

#include "analyze/aggregate/assemble.h"
#include "analyze/aggregate/hardware/counter.h"
#include "analyze/aggregate/marks.h"
#include "analyze/aggregate/programs.h"
#include "analyze/aggregate/sample_labels.h"
#include "analyze/stages/descriptor_weights.h"
#include "analyze/stages/heap/heap.h"
#include "analyze/stages/usual.h"
#include "analyze/stages/views.h"
#include "base/file.h"
#include "perfdata/records/features.h"

#define LONGEST_THREAD_NAME 15 /* the kernel cuts it there */

struct aggregation {
	struct tally *tallies;
	struct interner *label_sets; /* beside the tallies */
	size_t count;
	bool by_program;
	struct programs programs;
	struct sample_labeller *labeller;  /* mostly NULL */
	struct hardware_counter *hardware; /* mostly NULL */
};

static void aggregation_deinit(struct aggregation *aggregation)
{
	for (size_t i = 0; aggregation->tallies && i < aggregation->count; i++)
		tally_deinit(&aggregation->tallies[i]);
	for (size_t i = 0; aggregation->label_sets && i < aggregation->count; i++)
		interner_deinit(&aggregation->label_sets[i]);
	free(aggregation->tallies);
	free(aggregation->label_sets);
	programs_deinit(&aggregation->programs);
	sample_labeller_destroy_pointee(&aggregation->labeller);
	hardware_counter_destroy_pointee(&aggregation->hardware);
}

static struct error *count_sample(struct visit *visit, const struct resolved_sample *resolved)
{
	const struct aggregation *aggregation = visit->context;

	return tally_add(&aggregation->tallies[visit->worker], &resolved->sample);
}

/* The one copy of a set with the labels of both. NULL without memory. */
static const struct labels *join_labels(struct interner *sets, const struct labels *a,
					const struct labels *b)
{
	AUTO(buffer_deinit) struct buffer all = {0};

	buffer_add(&all, a->items, a->count * sizeof *a->items);
	buffer_add(&all, b->items, b->count * sizeof *b->items);

	u32 number = all.failed ? NOT_INTERNED : interner_add(sets, all.data, all.size);
	if (number == NOT_INTERNED)
		return NULL;

	struct labels set = {(const void *)sets->entries.items[number].text, a->count + b->count};
	number = interner_add(sets, &set, sizeof set);
	return number == NOT_INTERNED ? NULL : (const void *)sets->entries.items[number].text;
}

static struct error *count_hardware(struct visit *visit, const struct resolved_sample *resolved)
{
	const struct aggregation *aggregation = visit->context;

	return hardware_count(aggregation->hardware, visit, resolved,
			      &aggregation->tallies[visit->worker]);
}

static struct error *count_labelled(struct visit *visit, const struct resolved_sample *resolved)
{
	const struct aggregation *aggregation = visit->context;
	struct interner *sets = &aggregation->label_sets[visit->worker];
	struct resolved_sample labelled = *resolved;
	const struct labels **labels = &labelled.sample.labels;
	struct labels own;

	if (aggregation->by_program) {
		const struct labels *program = programs_label(
			&aggregation->programs, resolved->task->pid, resolved->item->time);

		TRY_ALLOC(*labels = *labels ? join_labels(sets, *labels, program) : program);
	}
	if (aggregation->labeller) {
		TRY(sample_labeller_label(aggregation->labeller, visit->worker, resolved, &own));
		TRY_ALLOC(!own.count ||
			  (*labels = join_labels(sets, *labels ?: &(struct labels){0}, &own)));
	}
	return (aggregation->hardware ? count_hardware : count_sample)(visit, &labelled);
}

static struct error *load_programs(const struct scan *scan, bool extra, struct programs *programs)
{
	const struct playback *playback = scan_playback(scan);

	if (!extra && !scan_options(scan)->with_arguments)
		return error_hint(error_new("command lines may hold secrets, so they are left out"),
				  "give --with-arguments");
	TRY(error_wrap(programs_load(programs, playback->recording), "%s", playback->name));
	if (!extra && !programs->runs.count)
		note_warning(playback->notes,
			     "%s has no command lines; perch records them, and reads them from a "
			     "file but not from a pipe",
			     playback->name);
	return NULL;
}

static struct error *add_carried_sources(const struct scan *scan, struct profile *profile)
{
	vec_for_each (attachment, &scan_playback(scan)->recording->attachments)
		if (attachment->kind == ATTACHMENT_SOURCE)
			TRY(profile_add_source(profile, attachment->name, attachment->data));
	return NULL;
}

static struct error *count_hidden(struct visit *visit, const struct resolved_sample *resolved)
{
	const struct aggregation *aggregation = visit->context;
	struct tally *tally = &aggregation->tallies[visit->worker];

	return aggregation->hardware ? hardware_hide(aggregation->hardware, resolved, tally)
				     : tally_hide(tally, &resolved->sample);
}

static struct error *check_event(const struct scan *scan)
{
	AUTO(buffer_deinit) struct buffer names = {0};
	const char *wanted = scan_options(scan)->event;

	vec_for_each (event, &scan_playback(scan)->recording->events) {
		if (!wanted || event_is_called(*event, wanted))
			return NULL;
		buffer_printf(&names, "%s%s", names.size ? ", " : "", (*event)->name);
	}
	return wanted ? error_hint(
				error_new("%s has no event %s", scan_playback(scan)->name, wanted),
				"its events are %s", buffer_text(&names))
		      : NULL;
}

static void note_other_events(const struct scan *scan, const struct profile *profile)
{
	const struct profile_event *chosen = profile_chosen_event(profile);
	bool others = false;

	vec_for_each (event, &profile->events)
		others |= !event->chosen && event->samples;
	if (chosen && others && !scan_options(scan)->event)
		note_info(scan_playback(scan)->notes, "showing %s; --event chooses another",
			  chosen->name);
}

/* A word of the command line that a thread is named after tells no more than that name does. */
static const char *launched_program(const struct recording *recording,
				    const struct profile *profile)
{
	struct cursor words = feature_cursor(recording, FEATURE_CMDLINE);

	cursor_u32(&words);
	feature_take_string(&words); /* the recorder */
	while (cursor_left(&words)) {
		const char *name = path_base(feature_take_string(&words));

		vec_for_each (thread, &profile->threads)
			if (*name && strncmp(name, thread->name, LONGEST_THREAD_NAME) == 0)
				return thread->name;
	}
	return NULL;
}

static const char *heaviest_thread(const struct profile *profile)
{
	const struct entry *heaviest = NULL;

	vec_for_each (entry, &profile->entries)
		if (!heaviest || entry->values[VALUE_SAMPLES] > heaviest->values[VALUE_SAMPLES])
			heaviest = entry;
	return heaviest ? profile->threads.items[heaviest->thread].name : NULL;
}

static struct error *add_title(const struct scan *scan, struct profile *profile)
{
	const struct playback *playback = scan_playback(scan);
	AUTO(buffer_deinit) struct buffer title = {0};

	if (!scan_options(scan)->with_arguments || !recording_command(playback->recording, &title))
		buffer_add_text(&title, launched_program(playback->recording, profile) ?: heaviest_thread(profile) ?: playback->name);
	TRY(buffer_check(&title));
	TRY_ALLOC(profile->title = arena_strdup(&profile->arena, buffer_text(&title)));
	return NULL;
}

static struct error *warn_if_empty(const struct scan *scan, const struct profile *profile)
{
	const struct playback *playback = scan_playback(scan);
	const struct filter *filter = scan_filter(scan);
	AUTO(quality_deinit) struct quality quality = {0};

	TRY(scan_quality(scan, &quality));
	if (!quality.samples) {
		note_warning(playback->notes, "%s has no samples", playback->name);
	} else if (view_recipe_of(profile->view)->waits == WAITS_MEASURED &&
		   !recording_has_switches(playback->recording)) {
		note_warning(playback->notes,
			     "%s holds no waits; record with --off-cpu to see them",
			     playback->name);
	} else if (!profile_is_empty(profile)) {
		return NULL;
	} else if (filter->hides || filter->narrows || scan_options(scan)->during) {
		TRY(scan_warn_of_unmet(scan));
		note_warning(
			playback->notes, NOTHING_PASSES "%s",
			scan_options(scan)->filter.symbols
				? "; --symbols looks at the sampled function, and --focus at its "
				  "callers too"
				: "");
	} else {
		note_warning(playback->notes, "%s has nothing in the %s view", playback->name,
			     profile->view->name);
	}
	return NULL;
}

static struct error *add_stages(struct scan *scan, const struct profile_request *request)
{
	const struct view_recipe *recipe = view_recipe_of(analysis_view(scan_options(scan)));

	TRY(stages_add_usual(scan, request->timeline || request->all_views ? WAITS_MEASURED
									   : recipe->waits));
	if (request->by_descriptor)
		TRY(descriptor_weights_add_stage(scan));
	TRY(stages_add_critical(scan, request));
	if (request->timeline)
		TRY(marks_add_stage(scan));
	return heap_add_stage(scan, request->timeline);
}

struct error *scan_profile(struct scan *scan, const struct profile_request *request,
			   struct profile *profile)
{
	size_t jobs = scan_playback(scan)->jobs;
	AUTO(aggregation_deinit)
	struct aggregation aggregation = {
		calloc_aligned(jobs, sizeof(struct tally), _Alignof(struct tally)),
		calloc(jobs, sizeof(struct interner)), jobs, request->by_cmdline};
	struct visitor visitor = visitor_for(scan, request);

	visitor.hidden = count_hidden;
	visitor.context = &aggregation;
	TRY(sample_labeller_create(scan, request, &aggregation.labeller));

	bool labelled = aggregation.by_program || aggregation.labeller;
	visitor.order = request->timeline || request->by_cpu || request->by_cgroup || labelled
				? VISIT_IN_ANY_ORDER
				: VISIT_SUMS;
	TRY_ALLOC(aggregation.tallies && aggregation.label_sets);
	TRY(check_event(scan));
	TRY(hardware_counter_create(scan, request, &visitor, &aggregation.hardware));
	visitor.sample = labelled		? count_labelled
			 : aggregation.hardware ? count_hardware
						: count_sample;
	visitor.only_samples = visitor.sample == count_sample;
	if (request->by_cmdline)
		TRY(load_programs(scan, request->cmdline_is_extra, &aggregation.programs));
	TRY(add_stages(scan, request));
	for (size_t i = 0; i < jobs; i++)
		aggregation.tallies[i] = tally_for(scan, request);
	TRY(scan_run(scan, &visitor));
	for (size_t i = 0; !aggregation.hardware && i < jobs; i++)
		TRY(tally_close(&aggregation.tallies[i]));
	TRY(aggregation.hardware
		    ? hardware_assemble(aggregation.hardware, aggregation.tallies, profile)
		    : profile_assemble(scan, aggregation.tallies, jobs, profile));
	TRY(add_title(scan, profile));
	TRY(add_carried_sources(scan, profile));
	if (!request->all_events)
		note_other_events(scan, profile);
	vec_for_each (stage, scan_stages(scan))
		if ((*stage)->contribute)
			TRY((*stage)->contribute(*stage, profile));
	return warn_if_empty(scan, profile);
}
