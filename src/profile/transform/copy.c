#include "profile/transform/copy.h"

#define NO_EVENT UINT32_MAX

struct copying {
	struct builder *builder;
	const struct profile *profile;
	const struct copy_options *options;

	/* The builder's own for each of the profile's. */
	VEC(u32) values, events, frames, threads;
	VEC(const struct labels *) labels;
	VEC(const struct tallied_stack *) stacks;

	/* The events that the builder had, and that none of these has been matched with yet. */
	struct u64_map unmatched; /* by the address of their name: the first one's position */
	VEC(u32) next_namesake;

	VEC(u32) edited, stack;
	VEC(u64) amounts; /* in the builder's order of values */
};

static void copying_deinit(struct copying *copying)
{
	vec_deinit(&copying->values);
	vec_deinit(&copying->events);
	vec_deinit(&copying->frames);
	vec_deinit(&copying->threads);
	vec_deinit(&copying->labels);
	vec_deinit(&copying->stacks);
	u64_map_deinit(&copying->unmatched);
	vec_deinit(&copying->next_namesake);
	vec_deinit(&copying->edited);
	vec_deinit(&copying->stack);
	vec_deinit(&copying->amounts);
}

struct error *builder_copy_values(struct builder *builder, const struct profile *profile)
{
	u32 position;

	vec_for_each (type, &profile->value_types)
		TRY(builder_value(builder, *type, &position));
	return NULL;
}

/* One recording may have two events of one name, which stay two. */
static struct error *list_unmatched(struct copying *copying)
{
	__auto_type events = &copying->builder->profile->events;

	TRY_ALLOC(vec_resize(&copying->next_namesake, events->count));
	for (size_t i = events->count; i--;) {
		uintptr_t name = (uintptr_t)events->items[i].name;
		struct map_entry *first = u64_map_find(&copying->unmatched, name);

		copying->next_namesake.items[i] = first ? (u32)first->value : NO_EVENT;
		TRY_ALLOC(first = u64_map_put(&copying->unmatched, name));
		first->value = i;
	}
	return NULL;
}

static struct error *copy_event(struct copying *copying, const struct profile_event *event)
{
	__auto_type events = &copying->builder->profile->events;
	const char *name = builder_text(copying->builder, event->name, strlen(event->name));
	struct map_entry *first = u64_map_find(&copying->unmatched, (uintptr_t)name);
	u32 position = (u32)events->count;

	TRY_ALLOC(name);
	if (first && first->value != NO_EVENT) {
		position = (u32)first->value;
		first->value = copying->next_namesake.items[position];
	}
	TRY_ALLOC(vec_push(&copying->events, position));
	if (position == events->count) {
		struct profile_event added = *event;

		added.leader = event->leader < copying->events.count
				       ? copying->events.items[event->leader]
				       : position;
		return builder_event(copying->builder, added);
	}
	struct profile_event *known = &events->items[position];

	known->skids |= event->skids;
	known->has_stacks |= event->has_stacks;
	known->summed |= event->summed;
	known->chosen |= event->chosen;
	known->hidden_samples += event->hidden_samples;
	known->hidden_period += event->hidden_period;
	return NULL;
}

/* NULL without memory. */
static const struct profile_function *copy_function(struct builder *builder,
						    const struct profile_function *function)
{
	struct profile_function like = *function;

	if (like.module && !(like.module = builder_module(builder, like.module)))
		return NULL;
	return builder_function(builder, &like);
}

static struct error *copy_frames(struct copying *copying)
{
	const struct profile_function *function = NULL;

	vec_for_each (frame, &copying->profile->frames) {
		struct profile_frame like = *frame;

		if (!function || frame->function != frame[-1].function)
			TRY_ALLOC(function = copy_function(copying->builder, frame->function));
		like.function = function;

		u32 number = builder_frame(copying->builder, &like);
		TRY_ALLOC(number != NOT_INTERNED && vec_push(&copying->frames, number));
	}
	return NULL;
}

/* The builder's set for `labels` and `more`. Either may be NULL, and an empty set is. */
static struct error *copy_labels(struct copying *copying, const struct labels *labels,
				 const struct label *more, const struct labels **copy)
{
	AUTO_VEC VEC(struct label) all = {0};

	for (size_t i = 0; labels && i < labels->count; i++)
		if (!more || !same_text(labels->items[i].key, more->key))
			TRY_ALLOC(vec_push(&all, labels->items[i]));
	TRY_ALLOC(!more || vec_push(&all, *more));
	TRY_ALLOC(*copy = builder_labels(copying->builder, all.items, all.count));
	*copy = all.count ? *copy : NULL;
	return NULL;
}

static struct error *copy_lists(struct copying *copying)
{
	const struct profile *profile = copying->profile, *made = copying->builder->profile;

	TRY_ALLOC(vec_resize(&copying->amounts, made->value_types.count));
	vec_for_each (type, &profile->value_types)
		TRY_ALLOC(vec_push(&copying->values, profile_find_value(made, type->name)));
	TRY(list_unmatched(copying));
	vec_for_each (event, &profile->events)
		TRY(copy_event(copying, event));
	vec_for_each (thread, &profile->threads) {
		u32 number = builder_thread(copying->builder, thread);

		TRY_ALLOC(number != NOT_INTERNED && vec_push(&copying->threads, number));
	}
	TRY_ALLOC(vec_resize(&copying->labels, profile->label_sets.count));
	for (size_t i = 0; i < profile->label_sets.count; i++)
		TRY(copy_labels(copying, &profile->label_sets.items[i], copying->options->label,
				&copying->labels.items[i]));
	return copy_frames(copying);
}

static struct error *copy_entry(struct copying *copying, const struct entry *entry,
				const struct tallied_stack **stack)
{
	u64 *amounts = copying->amounts.items;

	TRY_ALLOC(vec_reserve(&copying->edited, entry->depth) &&
		  vec_reserve(&copying->stack, entry->depth));
	struct stack_edit edit = {copying->edited.items, entry->depth, entry->cut, entry->activity};

	memcpy(edit.frames, entry->stack, entry->depth * sizeof *entry->stack);
	if (copying->options->edit)
		copying->options->edit(copying->options->context, &edit);
	for (u32 i = 0; i < edit.depth; i++)
		copying->stack.items[edit.depth - 1 - i] = copying->frames.items[edit.frames[i]];
	for (size_t i = 0; i < copying->values.count; i++)
		amounts[copying->values.items[i]] = entry->values[i];

	struct profile_sample sample = {
		.thread = copying->threads.items[entry->thread],
		.event = copying->events.items[entry->event],
		.cpu = -1,
		.activity = entry->activity,
		.cut = edit.cut,
		.depth = edit.depth,
		.frames = copying->stack.items,
		.more_values = amounts + USUAL_VALUES,
		.labels = copying->labels.items[entry->labels],
	};
	if (edit.label.key)
		TRY(copy_labels(copying, sample.labels, &edit.label, &sample.labels));
	memcpy(sample.values, amounts, sizeof sample.values);
	return edit.depth ? builder_add_sum(copying->builder, &sample, stack)
			  : tally_hide(&copying->builder->tally, &sample);
}

struct error *builder_copy(struct builder *builder, const struct profile *profile,
			   const struct copy_options *options)
{
	AUTO(copying_deinit) struct copying copying = {builder, profile, options};
	struct profile *made = builder->profile;

	TRY(copy_lists(&copying));
	TRY_ALLOC(vec_resize(&copying.stacks, profile->entries.count));
	for (size_t i = 0; i < profile->entries.count; i++)
		TRY(copy_entry(&copying, &profile->entries.items[i], &copying.stacks.items[i]));
	vec_for_each (timed, &profile->timed) {
		struct tallied_time time = {timed->time, timed->duration, timed->period,
					    copying.stacks.items[timed->entry]};

		if (time.stack && builder->request->timeline)
			TRY_ALLOC(vec_push(&builder->tally.times, time));
	}
	if (profile->first_time && (!made->first_time || profile->first_time < made->first_time))
		made->first_time = profile->first_time;
	vec_for_each (source, &profile->sources)
		TRY(profile_add_source(
			made, source->path,
			(struct bytes){(const u8 *)source->text, strlen(source->text)}));
	made->last_time = MAX(made->last_time, profile->last_time);
	made->time_step = MAX(made->time_step, profile->time_step);
	made->lost_samples += profile->lost_samples;
	return NULL;
}

struct error *profile_copy_marks(struct profile *to, const struct profile *from)
{
	AUTO_VEC __typeof__(to->marks) earlier = {0};
	size_t next = 0;

	/* The sizes of several runs make no one curve. */
	if (!to->memory_sizes.count)
		vec_for_each (size, &from->memory_sizes)
			TRY_ALLOC(vec_push(&to->memory_sizes, *size));
	SWAP(earlier, to->marks);
	vec_for_each (each, &from->marks) {
		struct mark mark = *each;

		while (next < earlier.count && earlier.items[next].time <= mark.time)
			TRY_ALLOC(vec_push(&to->marks, earlier.items[next++]));
		mark.thread = profile_find_thread(to, &from->threads.items[mark.thread]);
		if (mark.thread != UINT32_MAX)
			TRY_ALLOC((mark.name = arena_strdup(&to->arena, mark.name)) &&
				  (mark.fields = arena_strdup(&to->arena, mark.fields)) &&
				  vec_push(&to->marks, mark));
	}
	while (next < earlier.count)
		TRY_ALLOC(vec_push(&to->marks, earlier.items[next++]));
	return NULL;
}

struct error *profile_copy_caveats(struct profile *to, const struct profile *from,
				   const char *origin)
{
	vec_for_each (caveat, &from->caveats) {
		const char *text = origin ? arena_printf(&to->arena, "%s: %s", origin, caveat->text)
					  : caveat->text;

		TRY_ALLOC(text);
		TRY(profile_add_caveat(to, (struct caveat){text, caveat->cure}));
	}
	return NULL;
}
