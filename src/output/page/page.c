#include "output/page/page.h"

#include "base/calendar.h"
#include "output/common/call_tree.h"
#include "output/common/code_kind.h"
#include "output/common/wording.h"
#include "output/encode/deflate.h"
#include "output/page/data.h"
#include "output/page/template.h"

/* With more, the roots would be too thin to show anything below them. */
#define MOST_PROGRAMS 200
/* About as many as a timeline can show. */
#define MOST_STEPS 600

struct profile_request page_request(const struct page_options *options)
{
	return (struct profile_request){
		.detail = options->source ? DETAIL_LINE : DETAIL_FUNCTION,
		.by_thread = true,
		.all_events = true,
		.all_views = true,
		.timeline = true,
		.most_steps = MOST_STEPS,
	};
}

static void page_deinit(struct page *page)
{
	timeline_deinit(&page->timeline);
	vec_deinit(&page->functions);
	vec_deinit(&page->frames);
	vec_deinit(&page->entries);
	interner_deinit(&page->sources);
	vec_deinit(&page->scales);
	vec_for_each (dimension, &page->dimensions)
		page_dimension_deinit(dimension);
	vec_deinit(&page->dimensions);
	vec_deinit(&page->caveats);
	arena_deinit(&page->arena);
}

static const char *module_name(const struct profile_function *function)
{
	return function->module ? function->module->name : "";
}

/* The reader could not tell such functions apart, so the page makes them one. */
static bool look_alike(const struct profile_function *a, const struct profile_function *b)
{
	return a == b || (same_text(a->name, b->name) && a->inlined == b->inlined &&
			  same_text(module_name(a), module_name(b)));
}

static struct error *add_frame(struct page *page, const struct profile_frame *frame)
{
	const struct profile_function *function = frame->function->original;
	struct page_frame added = {0};

	if (!page->functions.count || !look_alike(vec_last(&page->functions), function))
		TRY_ALLOC(vec_push(&page->functions, function));
	added.function = (u32)page->functions.count - 1;
	if (frame->file && frame->line) {
		added.source = interner_add(&page->sources, frame->file, strlen(frame->file));
		added.line = frame->line;
	}
	TRY_ALLOC(added.source != NOT_INTERNED && vec_push(&page->frames, added));
	return NULL;
}

/* Puts a frame that stands for no code above a stack. `known` has those that were made so far. */
static struct error *add_root(struct page *page, struct interner *known, const char *name,
			      struct page_entry *row)
{
	u32 number = interner_add(known, name, strlen(name));

	TRY_ALLOC(number != NOT_INTERNED);
	number += (u32)page->profile->frames.count;
	if (number == page->frames.count) {
		struct profile_function *function =
			ARENA_NEW(&page->arena, struct profile_function);

		TRY_ALLOC(function);
		*function = (struct profile_function){name, .original = function};
		TRY(add_frame(page, &(struct profile_frame){function}));
	}
	row->roots[row->root_count++] = number;
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct page_entry *a = left, *b = right;
	u32 level = page_entries_share(a, b);

	if (level < page_entry_depth(a) && level < page_entry_depth(b))
		return COMPARE(page_entry_frame(a, level), page_entry_frame(b, level));
	return COMPARE(page_entry_depth(a), page_entry_depth(b)) ?: COMPARE(a->entry, b->entry);
}

/* Markers fall in no code. Beside an event with stacks, they show only as marks on the timeline. */
static bool is_drawn(const struct page *page, const struct entry *entry)
{
	const struct profile_event *events = page->profile->events.items;

	return entry->activity != ACTIVITY_RUNNING || events[entry->event].has_stacks ||
	       !events[page->event].has_stacks ||
	       !same_text(entry_function(page->profile, entry, 0)->name, MARKER_NAME);
}

static void drop_undrawn_samples(const struct page *page, struct history *thread)
{
	const struct profile *profile = page->profile;
	size_t kept = 0;

	vec_for_each (position, &thread->samples)
		if (is_drawn(page,
			     &profile->entries
				      .items[history_sample(profile, thread, position)->entry]))
			thread->samples.items[kept++] = *position;
	thread->samples.count = kept;
}

static struct error *wants_program_roots(struct page *page, bool *wanted)
{
	AUTO(interner_deinit) struct interner programs = {0};

	vec_for_each (thread, &page->timeline.threads)
		TRY_ALLOC(intern_text(&programs, thread->process));
	*wanted = programs.entries.count > 1 && programs.entries.count <= MOST_PROGRAMS;
	if (programs.entries.count <= MOST_PROGRAMS)
		return NULL;

	struct caveat caveat = {
		arena_printf(&page->arena, "the stacks of %zu programs are merged",
			     programs.entries.count),
		"choose among them in the list of labels",
	};
	TRY_ALLOC(caveat.text && vec_push(&page->caveats, caveat));
	return NULL;
}

/* The threads of one program share a tree. Different programs each get a root. */
static struct error *sort_entries(struct page *page)
{
	AUTO(interner_deinit) struct interner roots = {0};
	bool several_programs;

	TRY(wants_program_roots(page, &several_programs));
	vec_for_each (entry, &page->profile->entries) {
		struct page_entry row = {entry};

		if (!is_drawn(page, entry))
			continue;
		if (several_programs)
			TRY(add_root(page, &roots,
				     history_of(&page->timeline, entry->thread)->process, &row));
		if (entry->cut)
			TRY(add_root(page, &roots, TRUNCATED_NAME, &row));
		TRY_ALLOC(vec_push(&page->entries, row));
	}
	vec_sort(&page->entries, compare_entries);
	return NULL;
}

/* The chosen events are one in the page, and in a comparison the periods are shares. */
static struct error *find_scales(struct page *page)
{
	const struct profile *profile = page->profile;
	struct weight_scale chosen = profile_event_scale(profile, CHOSEN_EVENTS);

	for (u32 i = 0; i < profile->events.count; i++) {
		struct weight_scale scale =
			profile->events.items[i].chosen ? chosen : profile_event_scale(profile, i);

		if (view_weighs_memory(profile->view))
			scale = profile_scale(profile);
		scale.divisor = page->options->comparison ? 1 : scale.divisor;
		TRY_ALLOC(vec_push(&page->scales, scale));
	}
	return NULL;
}

static struct error *page_init(struct page *page)
{
	const struct profile *profile = page->profile;

	TRY(timeline_init(&page->timeline, profile));
	vec_for_each (frame, &profile->frames)
		TRY(add_frame(page, frame));
	vec_for_each (caveat, &profile->caveats)
		TRY_ALLOC(vec_push(&page->caveats, *caveat));
	for (u32 i = (u32)profile->events.count; i-- > 0;)
		if (profile->events.items[i].chosen)
			page->event = i;
	vec_for_each (thread, &page->timeline.threads)
		drop_undrawn_samples(page, thread);
	TRY(find_scales(page));
	TRY(page_find_dimensions(page));
	return sort_entries(page);
}

static struct error *add_functions(const struct page *page, struct json *json)
{
	AUTO(interner_deinit) struct interner paths = {0};
	AUTO_VEC VEC(const char *) names = {0};

	json_array(json, "functions");
	vec_for_each (function, &page->functions) {
		const char *path = (*function)->module ? (*function)->module->path : "";
		u32 module = interner_add(&paths, path, strlen(path));

		TRY_ALLOC(module != NOT_INTERNED);
		TRY_ALLOC(module < names.count || vec_push(&names, module_name(*function)));
		json_array(json, NULL);
		json_text(json, NULL, (*function)->name);
		json_unsigned(json, NULL, module);
		json_text(json, NULL, code_kind_name(code_kind_of(*function)));
		json_unsigned(json, NULL, (*function)->inlined);
		json_end(json);
	}
	json_end(json);
	json_array(json, "modules");
	for (size_t i = 0; i < names.count; i++)
		json_texts(json, NULL, TEXTS(names.items[i], paths.entries.items[i].text));
	json_end(json);
	return NULL;
}

/* Two recordings' counts of samples do not compare, since their periods may differ. */
static void add_total(const struct side *side, struct json *json)
{
	struct weight_scale scale = profile_scale(side->profile);

	if (side->event && profile_weighs_events(side->profile))
		scale = (struct weight_scale){1, side->event->counts_time ? UNIT_NANOSECONDS
									  : side->event->name};
	json_object(json, NULL);
	json_unsigned(json, "amount", side->weight / scale.divisor);
	json_text(json, "unit", scale.unit);
	json_end(json);
}

static void add_sides(const struct comparison *comparison, struct json *json)
{
	if (!comparison) {
		json_null(json, "sides");
		return;
	}
	json_object(json, "sides");
	json_array(json, "samples");
	for (enum side_name side = BEFORE; side < SIDES; side++)
		json_real(json, NULL, comparison->noise.samples[side], 2);
	json_end(json);
	json_bool(json, "amounts", comparison->noise.amounts);
	json_real(json, "limit", comparison->noise.limit, 2);
	json_array(json, "totals");
	for (enum side_name side = BEFORE; side < SIDES; side++)
		add_total(&comparison->sides[side], json);
	json_end(json);
	json_end(json);
}

static void add_threads(const struct page *page, struct json *json)
{
	json_array(json, "threads");
	vec_for_each (thread, &page->timeline.threads) {
		json_array(json, NULL);
		json_text(json, NULL, thread->name);
		json_signed(json, NULL, thread->pid);
		json_signed(json, NULL, thread->tid);
		json_end(json);
	}
	json_end(json);
}

static void add_caveats(const struct page *page, struct json *json)
{
	json_array(json, "caveats");
	vec_for_each (caveat, &page->caveats) {
		json_object(json, NULL);
		json_text(json, "text", caveat->text);
		json_text(json, "cure", caveat->cure ?: "");
		json_end(json);
	}
	json_end(json);
}

static void add_clock(const struct page *page, struct json *json)
{
	json_unsigned(json, "step", page->profile->time_step);
	if (!profile_has_dates(page->profile)) {
		json_null(json, "clock");
		return;
	}
	json_object(json, "clock");
	json_unsigned(json, "start", page->timeline.start / NS_PER_MS);
	json_signed(json, "zone", date_zone_offset(page->timeline.start));
	json_end(json);
}

static struct error *add_head(struct page *page, struct buffer *out)
{
	const struct profile *profile = page->profile;
	struct json json = {out, .line_depth = 1};

	json_object(&json, NULL);
	json_unsigned(&json, "version", PAGE_VERSION);
	json_unsigned(&json, "duration", page->timeline.end - page->timeline.start);
	add_clock(page, &json);
	json_unsigned(&json, "codeFrames", profile->frames.count);
	json_unsigned(&json, "event", page->event);
	json_text(&json, "view", profile->view->name);
	json_text(&json, "layout", page->options->timeline_first ? "timeline" : "flame");
	json_text(&json, "title", profile_subject(profile));
	add_sides(page->options->comparison, &json);
	json_array(&json, "events");
	vec_for_each (event, &profile->events)
		json_text(&json, NULL, event->name);
	json_end(&json);
	json_array(&json, "units");
	vec_for_each (scale, &page->scales)
		json_text(&json, NULL, scale->unit);
	json_end(&json);
	add_threads(page, &json);
	page_add_dimensions(page, &json);
	page_add_memory(page, &json);
	TRY(page_add_sources(page, &json));
	TRY(add_functions(page, &json));
	add_caveats(page, &json);
	json_end(&json);
	return NULL;
}

/* Without padding, which browsers do not need. */
static void add_base64(struct buffer *out, const struct buffer *bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	u32 bits = 0, count = 0;

	for (size_t i = 0; i < bytes->size; i++) {
		bits = bits << 8 | (u8)bytes->data[i];
		for (count += 8; count >= 6; count -= 6)
			buffer_add_char(out, digits[bits >> (count - 6) & 63]);
	}
	if (count)
		buffer_add_char(out, digits[bits << (6 - count) & 63]);
}

struct error *page_write(const struct profile *profile, const struct page_options *options, int fd)
{
	AUTO(page_deinit) struct page page = {profile, options};
	AUTO(buffer_deinit) struct buffer columns = {0};
	AUTO(buffer_deinit) struct buffer packed = {0};
	AUTO(buffer_deinit) struct buffer out = {0};

	TRY(page_init(&page));
	TRY(page_add_columns(&page, &columns));
	TRY(deflate_buffer(&columns, DEFLATE_ZLIB, &packed));

	buffer_add_text(&out, html_before_data);
	buffer_add_text(&out, "<script id=\"profile-head\" type=\"application/json\">");
	TRY(add_head(&page, &out));
	buffer_add_text(&out, "</script>\n<script id=\"profile-columns\" type=\"text/plain\">");
	add_base64(&out, &packed);
	buffer_add_text(&out, "</script>");
	buffer_add_text(&out, html_after_data);
	return buffer_flush(&out, fd);
}
