/* Turns what a builder has gathered into a profile, whose order depends on its content alone. */
#include "base/sort.h"
#include "profile/assemble/builder.h"
#include "profile/assemble/entries.h"

#define LOOK_AHEAD 16

/* Something in use, under the number that the tallies have for it. */
struct numbered {
	const void *thing;
	u32 *position; /* takes its place in the profile */
};

typedef VEC(struct numbered) numbered_list;
typedef VEC(struct keyed) keyed_list;

struct finishing {
	struct builder *builder;
	struct profile *profile;
	const struct tally_source *source;
	struct numbering numbering; /* until it is worked out, nonzero marks the numbers in use */
	struct u64_map texts; /* the builder's copies of the labels' texts, by their addresses */
	VEC(struct label) labels;
};

static void finishing_deinit(struct finishing *finishing)
{
	vec_deinit(&finishing->numbering.frames);
	vec_deinit(&finishing->numbering.threads);
	vec_for_each (labels, &finishing->numbering.labels)
		vec_deinit(labels);
	vec_deinit(&finishing->numbering.labels);
	u64_map_deinit(&finishing->texts);
	vec_deinit(&finishing->labels);
}

static struct error *mark_used(position_list *marks, const bool *used, size_t count)
{
	TRY_ALLOC(count <= marks->count || vec_resize(marks, count));
	for (size_t number = 0; number < count; number++)
		marks->items[number] |= used[number];
	return NULL;
}

static struct error *gather(struct finishing *finishing, struct tally *tally)
{
	struct numbering *used = &finishing->numbering;
	struct profile_event *events = finishing->profile->events.items;

	TRY(tally_settle(tally));
	TRY(mark_used(&used->frames, tally->frames_used.items, tally->frames_used.count));
	TRY(mark_used(&used->threads, tally->threads_used.items, tally->threads_used.count));
	for (size_t i = 0; i < tally->hidden.count; i++) {
		events[i].hidden_samples += tally->hidden.items[i].samples;
		events[i].hidden_period += tally->hidden.items[i].period;
	}
	return NULL;
}

static int compare_modules(const void *left, const void *right)
{
	const struct profile_module *a = *(void *const *)left, *b = *(void *const *)right;

	return strcmp(a->name, b->name) ?: strcmp(a->path, b->path)
		       ?: memcmp(&a->build_id, &b->build_id, sizeof a->build_id);
}

static int compare_functions(const struct profile_function *a, const struct profile_function *b)
{
	return (a->name == b->name ? 0 : strcmp(a->name, b->name))
		       ?: COMPARE(a->module ? a->module->number + 1 : 0, b->module ? b->module->number + 1 : 0)
		       ?: COMPARE(a->inlined, b->inlined)
		       ?: COMPARE(a->start, b->start)
		       ?: COMPARE(a->kind, b->kind)
		       ?: COMPARE(a->size, b->size)
		       ?: COMPARE(a->named, b->named);
}

static int compare_frames(const void *left, const void *right)
{
	const struct profile_frame *a = ((const struct numbered *)left)->thing;
	const struct profile_frame *b = ((const struct numbered *)right)->thing;

	return (a->function == b->function ? 0 : compare_functions(a->function, b->function))
		       ?: (a->file == b->file ? 0 : strcmp(a->file ?: "", b->file ?: ""))
		       ?: COMPARE(a->line, b->line)
		       ?: COMPARE(a->address, b->address) ?: COMPARE(a->first_line, b->first_line)
 ?: strcmp(a->note ?: "", b->note ?: "");
}

/* An inlined function comes right after those of its name and module that are not. */
static void find_originals(struct profile *profile)
{
	const struct profile_function *last = NULL;
	size_t namesakes = 0;

	vec_for_each (frame, &profile->frames) {
		struct profile_function *function = (struct profile_function *)frame->function;

		if (function == last)
			continue;
		namesakes = last && last->name == function->name && last->module == function->module
				    ? namesakes + 1
				    : 0;
		function->original = function->inlined && namesakes == 1 ? last : function;
		last = function;
	}
}

static struct error *order_frames(struct finishing *finishing)
{
	const struct tally_source *source = finishing->source;
	struct builder *builder = finishing->builder;
	position_list *positions = &finishing->numbering.frames;
	__auto_type frames = &finishing->profile->frames;
	AUTO_VEC numbered_list used = {0};

	for (u32 number = 0; number < positions->count; number++) {
		if (!positions->items[number])
			continue;
		u32 own = source->frame(source->context, number);
		TRY_ALLOC(own != NOT_INTERNED &&
			  vec_push(&used, (struct numbered){builder_frame_at(builder, own),
							    &positions->items[number]}));
	}
	vec_sort(&builder->module_list, compare_modules);
	for (u32 i = 0; i < builder->module_list.count; i++)
		builder->module_list.items[i]->number = i;
	vec_sort(&used, compare_frames);
	vec_for_each (each, &used) {
		const struct profile_frame *frame = each->thing;
		bool same = each != used.items &&
			    (builder->request->by_name
				     ? frame->function->name == vec_last(frames).function->name
				     : frame == each[-1].thing);

		TRY_ALLOC(same || vec_push(frames, *frame));
		*each->position = (u32)frames->count - 1;
	}
	return NULL;
}

struct numbered_thread {
	struct profile_thread thread;
	u32 *position;
};

static int compare_threads(const void *left, const void *right)
{
	const struct numbered_thread *a = left, *b = right;

	return profile_thread_compare(&a->thread, &b->thread)
		       ?: COMPARE(b->thread.order, a->thread.order);
}

static struct error *order_threads(struct finishing *finishing)
{
	const struct tally_source *source = finishing->source;
	const struct builder *builder = finishing->builder;
	position_list *positions = &finishing->numbering.threads;
	__auto_type threads = &finishing->profile->threads;
	AUTO_VEC VEC(struct numbered_thread) used = {0};

	for (u32 number = 0; number < positions->count; number++) {
		if (!positions->items[number])
			continue;
		u32 own = source->thread(source->context, number);
		TRY_ALLOC(own != NOT_INTERNED);

		struct profile_thread thread = *builder_thread_at(builder, own);
		thread.order = builder->thread_orders.items[own];
		if (!builder->request->by_thread)
			thread.pid = thread.tid = 0;
		TRY_ALLOC(vec_push(&used,
				   (struct numbered_thread){thread, &positions->items[number]}));
	}
	vec_sort(&used, compare_threads);
	vec_for_each (each, &used) {
		if (each == used.items || profile_thread_compare(&each->thread, &each[-1].thread))
			TRY_ALLOC(vec_push(threads, each->thread));
		*each->position = (u32)threads->count - 1;
	}
	return NULL;
}

static bool is_asked_for(const struct profile_request *request, const char *key)
{
	return same_text(key, LABEL_CPU)      ? request->by_cpu
	       : same_text(key, LABEL_CGROUP) ? request->by_cgroup
					      : true;
}

/* Very many sets may be made of a few texts. False without memory. */
static bool own_text(struct finishing *finishing, const char **text)
{
	if (!*text)
		return true;

	struct map_entry *copy = u64_map_find(&finishing->texts, (uintptr_t)*text);
	if (!copy && (copy = u64_map_put(&finishing->texts, (uintptr_t)*text)))
		copy->pointer = (void *)builder_text(finishing->builder, *text, strlen(*text));
	return copy && (*text = copy->pointer);
}

static int compare_labels(const void *a, const void *b)
{
	return label_compare(a, b);
}

/* NULL without memory. */
static const struct labels *keep_labels(struct arena *arena, struct label *labels, size_t count)
{
	struct labels *set = arena_alloc(arena, sizeof *set + count * sizeof *labels);
	size_t sorted = 1;

	if (!set)
		return NULL;
	while (sorted < count && label_compare(&labels[sorted - 1], &labels[sorted]) <= 0)
		sorted++;
	if (sorted < count)
		qsort(labels, count, sizeof *labels, compare_labels);
	*set = (struct labels){memcpy(set + 1, labels, count * sizeof *labels), count};
	return set;
}

/* Likewise. */
static const struct labels *make_labels(struct finishing *finishing,
					const struct label_source *from)
{
	const struct tally_source *source = finishing->source;
	const char *cgroup = from->cgroup ? source->cgroup(source->context, from->cgroup) : NULL;
	size_t given = from->labels ? from->labels->count : 0;
	__auto_type all = &finishing->labels;

	all->count = 0;
	if (!vec_reserve(all, given + 3))
		return NULL;
	for (size_t i = 0; i < given; i++)
		if (is_asked_for(finishing->builder->request, from->labels->items[i].key))
			all->items[all->count++] = from->labels->items[i];
	if (from->descriptor && *from->descriptor)
		all->items[all->count++] = (struct label){LABEL_DESCRIPTOR, from->descriptor};
	if (cgroup)
		all->items[all->count++] = (struct label){LABEL_CGROUP, cgroup};
	if (from->cpu >= 0)
		all->items[all->count++] = (struct label){LABEL_CPU, .number = from->cpu};
	vec_for_each (label, all)
		if (!own_text(finishing, &label->key) || !own_text(finishing, &label->text))
			return NULL;
	return keep_labels(&finishing->profile->arena, all->items, all->count);
}

static int compare_label_sets(const void *left, const void *right)
{
	const struct labels *a = ((const struct numbered *)left)->thing;
	const struct labels *b = ((const struct numbered *)right)->thing;
	int order = 0;

	for (size_t i = 0; !order && i < a->count && i < b->count; i++)
		order = label_compare(&a->items[i], &b->items[i]);
	return order ?: COMPARE(a->count, b->count);
}

static u64 hash_labels(const struct labels *labels)
{
	u64 hash = 0;

	for (const struct label *label = labels->items; label < labels->items + labels->count;
	     label++)
		hash = hash_pair(hash + (u64)label->number,
				 label->text ? hash_text(label->text) : 0);
	return hash;
}

/* Gives positions to sets that are to be in the order of their contents. */
static struct error *list_label_sets(struct profile *profile, numbered_list *used)
{
	__auto_type sets = &profile->label_sets;

	vec_sort(used, compare_label_sets);
	vec_for_each (each, used) {
		if (each == used->items || compare_label_sets(each, each - 1))
			TRY_ALLOC(vec_push(sets, *(const struct labels *)each->thing));
		*each->position = (u32)sets->count - 1;
	}
	return NULL;
}

/* Appends each tally's sets, with a key for each that follows from its content. */
static struct error *make_label_sets(struct finishing *finishing, numbered_list *made,
				     keyed_list *keys)
{
	const struct tally_source *source = finishing->source;

	TRY_ALLOC(vec_resize(&finishing->numbering.labels, source->count));
	for (size_t i = 0; i < source->count; i++) {
		const struct tally *tally = &source->tallies[i];
		position_list *positions = &finishing->numbering.labels.items[i];

		TRY_ALLOC(vec_resize(positions, tally->label_sources.entries.count + 1));
		for (u32 number = 0; number < positions->count; number++) {
			const struct labels *set =
				make_labels(finishing, tally_label_source(tally, number));
			/* Nobody lists the sets of hardware's labels, which may be one for each
			 * sample. */
			bool any_order = set && finishing->builder->request->hardware;

			TRY_ALLOC(
				set &&
				vec_push(keys, (struct keyed){any_order ? hash_labels(set) : 0,
							      .value = made->count}) &&
				vec_push(made, (struct numbered){set, &positions->items[number]}));
		}
	}
	return NULL;
}

static struct error *order_labels(struct finishing *finishing)
{
	AUTO_VEC numbered_list made = {0}, run = {0};
	AUTO_VEC keyed_list keys = {0};

	TRY(make_label_sets(finishing, &made, &keys));
	TRY_ALLOC(vec_reserve(&keys, keys.count + 1));
	sort_keyed(keys.items, keys.items + keys.count, keys.count);
	for (size_t at = 0; at < keys.count; at += run.count) {
		size_t length = keyed_run(keys.items + at, keys.count - at);

		for (run.count = 0; run.count < length;) {
			const struct keyed *key = &keys.items[at + run.count];

			/* NOLINTNEXTLINE(*NullDereference): a key has its set */
			TRY_ALLOC(vec_push(&run, made.items[key->value]));
		}
		TRY(list_label_sets(finishing->profile, &run));
	}
	return NULL;
}

static int compare_timed(const void *left, const void *right)
{
	const struct timed_sample *a = left, *b = right;

	return COMPARE(a->duration, b->duration) ?: COMPARE(a->period, b->period);
}

/* Samples with the same time, of which a timeline in steps has thousands. */
static void order_moment(struct keyed *items, struct keyed *scratch, size_t count,
			 struct timed_sample *timed)
{
	for (size_t i = 0; i < count; i++)
		items[i].key = ((const struct tallied_time *)items[i].pointer)->stack->entry;
	if (count > 1)
		sort_keyed(items, scratch, count);
	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(items + at, count - at);
		for (size_t i = at; i < at + length; i++) {
			const struct tallied_time *time = items[i].pointer;

			timed[i] = (struct timed_sample){time->time, time->duration, time->period,
							 (u32)items[i].key};
		}
		if (length > 1)
			qsort(timed + at, length, sizeof *timed, compare_timed);
	}
}

static struct error *make_timeline(struct profile *profile, const struct tally_source *source)
{
	AUTO_VEC VEC(struct keyed) order = {0};
	size_t count = 0;

	for (size_t i = 0; i < source->count; i++)
		count += source->tallies[i].times.count;
	if (!count)
		return NULL;
	TRY_ALLOC(vec_reserve(&order, 2 * count) && vec_reserve(&profile->timed, count));
	for (size_t i = 0; i < source->count; i++)
		vec_for_each (time, &source->tallies[i].times)
			order.items[order.count++] = (struct keyed){time->time, .pointer = time};
	sort_keyed(order.items, order.items + count, count);

	for (size_t at = 0, length; at < count; at += length) {
		if (count - at > 2 * LOOK_AHEAD) {
			prefetch(order.items[at + 2 * LOOK_AHEAD].pointer);
			prefetch(((const struct tallied_time *)order.items[at + LOOK_AHEAD].pointer)
					 ->stack);
		}
		length = keyed_run(order.items + at, count - at);
		order_moment(order.items + at, order.items + count, length,
			     profile->timed.items + at);
	}
	profile->timed.count = count;
	return NULL;
}

static void sum_events(struct profile *profile)
{
	vec_for_each (entry, &profile->entries) {
		if (entry->activity == ACTIVITY_RUNNING) {
			profile->events.items[entry->event].samples += entry->values[VALUE_SAMPLES];
			profile->events.items[entry->event].period += entry->values[VALUE_PERIOD];
		}
	}
}

struct error *builder_finish_from(struct builder *builder, const struct tally_source *source)
{
	struct profile *profile = builder->profile;
	AUTO(finishing_deinit) struct finishing finishing = {builder, profile, source};

	if (!profile_set_view(profile, profile->view))
		return error_new("it holds nothing for the %s view", profile->view->name);
	for (size_t i = 0; i < source->count; i++)
		TRY(gather(&finishing, &source->tallies[i]));
	TRY(order_frames(&finishing));
	TRY(order_threads(&finishing));
	TRY(order_labels(&finishing));
	TRY(entries_make(&finishing.numbering, source->tallies, source->count,
			 builder->request->timeline, profile));
	TRY(make_timeline(profile, source));
	find_originals(profile);
	sum_events(profile);
	arena_adopt(&profile->arena, &builder->texts.arena);
	arena_adopt(&profile->arena, &builder->functions.arena);
	return NULL;
}

static u32 same_number(void *context, u32 number)
{
	return number;
}

static const char *no_cgroup(void *context, u64 id)
{
	return NULL;
}

struct error *builder_finish(struct builder *builder)
{
	if (builder->filter)
		TRY(builder_warn_of_unmet(builder, builder->filter));
	return builder_finish_from(builder, &(struct tally_source){&builder->tally, 1, same_number,
								   same_number, no_cgroup});
}
