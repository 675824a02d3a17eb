/*
 * The order of the entries is cut into parts, at stacks that are picked from the tallies. Each
 * tally deals its stacks to the parts, and each part is then sorted by itself. So nothing is
 * merged, and equal stacks of different tallies meet in one part.
 */
#include "profile/assemble/entries.h"

#include "base/pool.h"
#include "base/sort.h"

#define LOOK_AHEAD 12
#define STACKS_WORTH_A_THREAD 2048
#define PARTS_FOR_A_THREAD 4
#define PICKS_FOR_A_PART 32

typedef VEC(struct keyed) stack_list;

struct part {
	_Alignas(128) const struct ordering *ordering;
	stack_list stacks, scratch;
	struct entry *entries; /* in the profile, with room for one for each stack */
	u32 count, start;      /* the second is their position once the gaps are closed */
	struct arena arena;
};

struct ordering {
	const struct numbering *numbering;
	const struct tally *tallies;
	size_t tally_count;
	bool link;
	unsigned frame_bits, thread_bits; /* that each takes in a sort key */
	u32 first_width;		  /* how many frames the first key holds */
	stack_list bounds;		  /* the first stack of each part after the first */
	VEC(stack_list) dealt;		  /* by tally, then part */
	struct part *parts;
	size_t part_count;
};

static void ordering_deinit(struct ordering *ordering)
{
	for (size_t i = 0; ordering->parts && i < ordering->part_count; i++) {
		vec_deinit(&ordering->parts[i].stacks);
		vec_deinit(&ordering->parts[i].scratch);
		arena_deinit(&ordering->parts[i].arena);
	}
	free(ordering->parts);
	vec_for_each (stacks, &ordering->dealt)
		vec_deinit(stacks);
	vec_deinit(&ordering->dealt);
	vec_deinit(&ordering->bounds);
}

/* The order of entries is by event, thread, whether cut, stack, and then this. */
static inline u64 minor_key(const struct tallied_stack *stack)
{
	return (u64)stack->label_set << 16 | (u64)stack->key.activity << 8 | stack->key.cut;
}

/* The position of the frame `level` calls from the outermost. */
static inline u32 frame_at(const struct ordering *ordering, const struct tallied_stack *stack,
			   u32 level)
{
	return ordering->numbering->frames
		.items[tallied_frames(ordering->tallies, stack)[stack->depth - 1 - level]];
}

/* Packs `width` frames from `level` on, each as its position plus one, and zeros past the leaf. */
static u64 stack_key(const struct ordering *ordering, const struct tallied_stack *stack, u32 level,
		     u32 width)
{
	u32 present = MIN(width, stack->depth - level);
	u64 key = 0;

	for (u32 i = 0; i < present; i++)
		key = key << ordering->frame_bits | (frame_at(ordering, stack, level + i) + 1);
	return present ? key << (width - present) * ordering->frame_bits : 0;
}

static struct keyed with_first_key(const struct ordering *ordering,
				   const struct tallied_stack *stack)
{
	u64 thread = (u64)stack->key.event << ordering->thread_bits |
		     ordering->numbering->threads.items[stack->key.thread];
	u64 major = thread << 1 | (stack->key.cut != STACK_WHOLE);

	return (struct keyed){major << ordering->first_width * ordering->frame_bits |
				      stack_key(ordering, stack, 0, ordering->first_width),
			      .pointer = stack};
}

/* Of stacks with their first keys, and without the minor key. */
static inline int compare_stacks(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct keyed *ours = left, *theirs = right;
	const struct tallied_stack *a = ours->pointer, *b = theirs->pointer;
	int order = 0;

	if (ours->key != theirs->key)
		return COMPARE(ours->key, theirs->key);
	for (u32 level = ordering->first_width; !order && level < MIN(a->depth, b->depth); level++)
		order = COMPARE(frame_at(ordering, a, level), frame_at(ordering, b, level));
	return order ?: COMPARE(a->depth, b->depth);
}

static struct error *pick_bounds(struct ordering *ordering, size_t stack_count)
{
	size_t step = stack_count / (ordering->part_count * PICKS_FOR_A_PART), at = 0;
	AUTO_VEC stack_list picks = {0};

	for (size_t i = 0; i < ordering->tally_count; at -= ordering->tallies[i++].stacks.count)
		for (; at < ordering->tallies[i].stacks.count; at += step)
			TRY_ALLOC(vec_push(
				&picks,
				with_first_key(ordering, ordering->tallies[i].stacks.items[at])));
	if (!picks.count)
		return NULL;
	qsort_r(picks.items, picks.count, sizeof *picks.items, compare_stacks, ordering);
	for (size_t part = 1; part < ordering->part_count; part++)
		TRY_ALLOC(vec_push(&ordering->bounds,
				   picks.items[part * picks.count / ordering->part_count]));
	return NULL;
}

static size_t part_of(struct ordering *ordering, const struct keyed *stack)
{
	size_t low = 0, high = ordering->bounds.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_stacks(stack, &ordering->bounds.items[middle], ordering) < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static struct error *deal_tally(void *context, size_t index, unsigned worker)
{
	struct ordering *ordering = context;
	const u32 *label_sets = ordering->numbering->labels.items[index].items;
	stack_list *dealt = &ordering->dealt.items[index * ordering->part_count];

	vec_for_each (stack, &ordering->tallies[index].stacks) {
		struct keyed keyed = with_first_key(ordering, *stack);
		stack_list *share = &dealt[part_of(ordering, &keyed)];

		(*stack)->label_set = label_sets[(*stack)->key.labels];
		TRY_ALLOC(vec_push(share, keyed));
	}
	return NULL;
}

/* Stacks are worked on from first to last, at each level, and lie all over the memory. */
static void prefetch_after(const struct part *part, const struct keyed *stack)
{
	if (part->stacks.items + part->stacks.count - stack > LOOK_AHEAD)
		tallied_stack_prefetch(stack[LOOK_AHEAD].pointer);
}

/* Makes one entry of stacks that the profile does not tell apart. */
static struct error *add_entry(struct part *part, const struct keyed *stacks, size_t count)
{
	const struct ordering *ordering = part->ordering;
	const struct tallied_stack *first = stacks->pointer;
	size_t value_count = ordering->tallies->value_count;
	u64 *values =
		arena_alloc(&part->arena, value_count * sizeof(u64) + first->depth * sizeof(u32));

	TRY_ALLOC(values);
	u32 *frames = (u32 *)(values + value_count);

	part->entries[part->count] = (struct entry){
		.stack = frames,
		.values = values,
		.depth = first->depth,
		.thread = ordering->numbering->threads.items[first->key.thread],
		.event = first->key.event,
		.labels = first->label_set,
		.activity = (u8)first->key.activity,
		.cut = (u8)first->key.cut,
	};
	for (u32 level = 0; level < first->depth; level++)
		frames[level] = frame_at(ordering, first, level);
	for (size_t i = 0; i < count; i++) {
		struct tallied_stack *stack = (struct tallied_stack *)stacks[i].pointer;

		prefetch_after(part, &stacks[i]);
		for (size_t value = 0; value < value_count; value++)
			values[value] = (i ? values[value] : 0) + stack->values[value];
		if (ordering->link)
			stack->entry = part->count;
	}
	part->count++;
	return NULL;
}

static struct error *split_by_minor_key(struct part *part, struct keyed *stacks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		stacks[i].key = minor_key(stacks[i].pointer);
	sort_keyed(stacks, part->scratch.items, count);
	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(stacks + at, count - at);
		TRY(add_entry(part, stacks + at, length));
	}
	return NULL;
}

static struct error *split_by_stack(struct part *part, struct keyed *stacks, size_t count,
				    u32 level);

/* Whether a key's stack has a frame at each of its levels, and so may have more. */
static bool goes_on(const struct ordering *ordering, u64 key)
{
	return key & (((u64)1 << ordering->frame_bits) - 1);
}

/* Sorts stacks by their keys, which end above `level`, and makes their entries. */
static struct error *split_by_key(struct part *part, struct keyed *stacks, size_t count, u32 level)
{
	sort_keyed(stacks, part->scratch.items, count);
	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(stacks + at, count - at);
		TRY(length == 1 ? add_entry(part, stacks + at, 1)
		    : !level || goes_on(part->ordering, stacks[at].key)
			    ? split_by_stack(part, stacks + at, length, level)
			    : split_by_minor_key(part, stacks + at, length));
	}
	return NULL;
}

/* For stacks that agree above `level`. */
static struct error *split_by_stack(struct part *part, struct keyed *stacks, size_t count,
				    u32 level)
{
	u32 width = 64 / part->ordering->frame_bits;

	do {
		for (size_t i = 0; i < count; i++) {
			prefetch_after(part, &stacks[i]);
			stacks[i].key = stack_key(part->ordering, stacks[i].pointer, level, width);
		}
		level += width;
	} while (goes_on(part->ordering, stacks->key) && keyed_run(stacks, count) == count);
	return split_by_key(part, stacks, count, level);
}

static size_t stacks_dealt_to(const struct ordering *ordering, size_t part)
{
	size_t count = 0;

	for (size_t i = part; i < ordering->dealt.count; i += ordering->part_count)
		count += ordering->dealt.items[i].count;
	return count;
}

static struct error *sort_part(void *context, size_t index, unsigned worker)
{
	const struct ordering *ordering = context;
	struct part *part = &ordering->parts[index];
	size_t count = stacks_dealt_to(ordering, index);

	TRY_ALLOC(vec_reserve(&part->stacks, count + 1) && vec_reserve(&part->scratch, count));
	for (size_t i = index; i < ordering->dealt.count; i += ordering->part_count) {
		vec_for_each (stack, &ordering->dealt.items[i])
			part->stacks.items[part->stacks.count++] = *stack;
		vec_deinit(&ordering->dealt.items[i]);
	}
	TRY(split_by_key(part, part->stacks.items, count, ordering->first_width));
	vec_deinit(&part->scratch);
	if (!ordering->link)
		vec_deinit(&part->stacks);
	return NULL;
}

static struct error *link_part(void *context, size_t index, unsigned worker)
{
	const struct part *part = &((const struct ordering *)context)->parts[index];

	vec_for_each (each, &part->stacks) {
		prefetch_after(part, each);
		((struct tallied_stack *)each->pointer)->entry += part->start;
	}
	return NULL;
}

static void close_gaps(struct ordering *ordering, struct profile *profile)
{
	for (struct part *part = ordering->parts; part < ordering->parts + ordering->part_count;
	     part++) {
		part->start = (u32)profile->entries.count;
		memmove(profile->entries.items + part->start, part->entries,
			part->count * sizeof *part->entries);
		profile->entries.count += part->count;
		arena_adopt(&profile->arena, &part->arena);
	}
}

static unsigned bits_for(size_t number)
{
	return 64 - (unsigned)__builtin_clzll(number | 1);
}

struct error *entries_make(const struct numbering *numbering, const struct tally *tallies,
			   size_t tally_count, bool link, struct profile *profile)
{
	AUTO(ordering_deinit)
	struct ordering ordering = {numbering,
				    tallies,
				    tally_count,
				    link,
				    bits_for(profile->frames.count),
				    bits_for(profile->threads.count)};
	size_t stack_count = 0;

	ordering.first_width =
		(63 - bits_for(profile->events.count) - ordering.thread_bits) / ordering.frame_bits;
	for (size_t i = 0; i < tally_count; i++)
		stack_count += tallies[i].stacks.count;

	unsigned jobs = (unsigned)MIN(tally_count, stack_count / STACKS_WORTH_A_THREAD + 1);
	ordering.part_count = jobs > 1 ? jobs * PARTS_FOR_A_THREAD : 1;
	ordering.parts =
		calloc_aligned(ordering.part_count, sizeof(struct part), _Alignof(struct part));
	TRY_ALLOC(ordering.parts &&
		  vec_resize(&ordering.dealt, tally_count * ordering.part_count) &&
		  vec_reserve(&profile->entries, stack_count + 1));
	if (jobs > 1)
		TRY(pick_bounds(&ordering, stack_count));
	TRY(pool_for(jobs, tally_count, deal_tally, &ordering));

	struct entry *room = profile->entries.items;
	for (size_t i = 0; i < ordering.part_count; room += stacks_dealt_to(&ordering, i++))
		ordering.parts[i] = (struct part){&ordering, .entries = room};
	TRY(pool_for(jobs, ordering.part_count, sort_part, &ordering));
	close_gaps(&ordering, profile);
	return link ? pool_for(jobs, ordering.part_count, link_part, &ordering) : NULL;
}
