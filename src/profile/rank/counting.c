#include "profile/rank/counting.h"

#include "base/pool.h"
#include "base/saturate.h"

#define ENTRIES_WORTH_A_THREAD 8192

/* The row that a frame had when it was last met. */
struct frame_row {
	u32 class; /* plus one */
	u32 row;
};

/* The rows of some neighbouring entries. */
struct share {
	_Alignas(128) const struct ranking *ranking;
	const struct entry_classes *classes;
	u32 first, end; /* among those */

	rank_list ranks;
	struct u64_map rows;
	VEC(struct frame_row) frame_rows;
	VEC(u32) last_entry; /* of each row, plus one: recursion counts once */
	VEC(u32) joint_rows; /* likewise, its number in the ranking */
	struct measure *totals;
	struct arena arena;
};

struct shares {
	struct share *items;
	size_t count;
};

static void shares_deinit(struct shares *shares)
{
	for (struct share *share = shares->items; share && share < shares->items + shares->count;
	     share++) {
		vec_deinit(&share->ranks);
		u64_map_deinit(&share->rows);
		vec_deinit(&share->frame_rows);
		vec_deinit(&share->last_entry);
		vec_deinit(&share->joint_rows);
		arena_deinit(&share->arena);
	}
	free(shares->items);
}

/* One entry on its way into the rows. */
struct counted {
	const struct entry *entry;
	u32 number, class, measure;
	u64 weight;
};

/* False without memory. */
static NOINLINE bool find_row(struct share *share, const struct counted *counted, u32 frame)
{
	const struct ranking *ranking = share->ranking;
	struct map_entry *row = u64_map_put(
		&share->rows, (u64)counted->class << 32 | ranking->classes->of_frame.items[frame]);

	if (row && share->rows.entries.count > share->ranks.count) {
		struct rank rank = {
			.entry = counted->entry,
			.frame = &ranking->profile->frames.items[frame],
			.measures = arena_calloc(&share->arena, ranking->measure_count,
						 sizeof(struct measure)),
			.ranking = ranking,
			.places = (const void *)ranking->place_lists.entries.items[counted->class]
					  .text,
		};

		row->value = share->ranks.count;
		if (!rank.measures || !vec_push(&share->last_entry, 0) ||
		    !vec_push(&share->ranks, rank))
			return false;
	}
	if (row)
		share->frame_rows.items[frame] =
			(struct frame_row){counted->class + 1, (u32)row->value};
	return row;
}

enum pass {
	PASS_COUNT,
	PASS_PLACE, /* the occurrences, now that each row has room for its own */
};

/* Takes the entry into the row of its frame at `level`, unless it is there. NULL without memory. */
static inline __attribute__((always_inline)) struct rank *take_frame(struct share *share,
								     enum pass pass,
								     const struct counted *counted,
								     u32 level, u32 skipped)
{
	u32 frame = counted->entry->stack[level];
	const struct frame_row *known = &share->frame_rows.items[frame];

	if (unlikely(known->class != counted->class + 1) && !find_row(share, counted, frame))
		return NULL;

	struct rank *rank = &share->ranks.items[known->row];
	if (share->last_entry.items[known->row] == counted->number + 1)
		return rank;
	share->last_entry.items[known->row] = counted->number + 1;
	if (pass == PASS_PLACE) {
		if (rank->occurrences)
			*rank->occurrences++ = (struct occurrence){counted->number, skipped};
		return rank;
	}
	rank->measures[counted->measure].total += counted->weight;
	if (unlikely(share->ranking->has_memory))
		memory_details_add(&rank->measures[counted->measure].memory,
				   share->ranking->profile, counted->entry);
	rank->height = MAX(rank->height, counted->entry->depth - level);
	rank->occurrence_count += share->ranking->options.graphs && !counted->measure;
	return rank;
}

static void add_own(struct measure *measure, const struct counted *counted, bool kernel)
{
	measure->self += counted->weight;
	measure->kernel += kernel ? counted->weight : 0;
	measure->samples += counted->entry->values[VALUE_SAMPLES];
	measure->period += counted->entry->values[VALUE_PERIOD];
}

static inline __attribute__((always_inline)) struct error *
take_entry(struct share *share, enum pass pass, const struct counted *counted)
{
	const struct ranking *ranking = share->ranking;
	const struct entry *entry = counted->entry;
	u32 own = entry_own_level(ranking->profile, entry), leaf = entry->depth - 1;
	bool from_leaf = ranking->options.from_leaf;

	/* The row that takes the sample shows its whole stack, and a caller's the rest of it. */
	struct rank *rank = take_frame(share, pass, counted, own, from_leaf ? leaf - own : 0);
	TRY_ALLOC(rank);
	if (pass == PASS_COUNT) {
		struct measure *total = &share->totals[counted->measure];
		bool kernel = entry_function(ranking->profile, entry, leaf)->kind == FRAME_KERNEL;

		add_own(&rank->measures[counted->measure], counted, kernel);
		add_own(total, counted, kernel);
		if (unlikely(ranking->has_memory))
			memory_details_add(&total->memory, ranking->profile, entry);
	}
	for (u32 i = 0; ranking->options.children && i <= leaf; i++)
		TRY_ALLOC(take_frame(share, pass, counted, from_leaf ? leaf - i : i,
				     i + (!from_leaf && entry->cut != STACK_WHOLE)));
	return NULL;
}

static struct counted counted_at(const struct share *share, u32 position)
{
	u32 number = share->classes->first + position;
	const struct entry *entry = &share->ranking->profile->entries.items[number];
	struct entry_class class = share->classes->list.items[position];

	return (struct counted){entry, number, class.class, class.measure,
				ranking_weight(share->ranking, entry)};
}

static struct error *count_share(void *context, size_t index, unsigned worker)
{
	struct share *share = &((struct shares *)context)->items[index];
	const struct ranking *ranking = share->ranking;

	share->totals = arena_calloc(&share->arena, ranking->measure_count, sizeof *share->totals);
	TRY_ALLOC(share->totals && vec_resize(&share->frame_rows, ranking->profile->frames.count));
	for (u32 i = share->first; i < share->end; i++) {
		struct counted counted = counted_at(share, i);

		if (counted.measure != NOT_SHOWN)
			TRY(take_entry(share, PASS_COUNT, &counted));
	}
	return NULL;
}

static struct error *place_share(void *context, size_t index, unsigned worker)
{
	struct share *share = &((struct shares *)context)->items[index];

	vec_for_each (last, &share->last_entry)
		*last = 0;
	for (u32 i = share->first; i < share->end; i++) {
		struct counted counted = counted_at(share, i);

		if (counted.measure == 0)
			TRY(take_entry(share, PASS_PLACE, &counted));
	}
	return NULL;
}

static void add_measures(struct measure *sums, const struct measure *more, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		sums[i].self += more[i].self;
		sums[i].total += more[i].total;
		sums[i].kernel += more[i].kernel;
		sums[i].samples += more[i].samples;
		sums[i].period += more[i].period;
		sums[i].memory.objects += more[i].memory.objects;
		sums[i].memory.variance += more[i].memory.variance;
		sums[i].memory.allocations += more[i].memory.allocations;
		sums[i].memory.short_lived += more[i].memory.short_lived;
	}
}

/* `rows` numbers the ranking's rows, and is NULL for the only share. */
static struct error *join_share(struct ranking *ranking, struct u64_map *rows, struct share *share)
{
	add_measures(ranking->totals, share->totals, ranking->measure_count);
	arena_adopt(&ranking->arena, &share->arena);
	TRY_ALLOC(vec_reserve(&ranking->ranks, share->ranks.count) &&
		  vec_resize(&share->joint_rows, share->ranks.count));
	for (size_t i = 0; i < share->ranks.count; i++) {
		const struct rank *own = &share->ranks.items[i];
		size_t number = i;

		if (rows) {
			struct map_entry *row = u64_map_put(rows, share->rows.entries.items[i].key);

			TRY_ALLOC(row);
			number = (size_t)(row - rows->entries.items);
		}
		share->joint_rows.items[i] = (u32)number;

		struct rank *joint = &ranking->ranks.items[number];
		if (number == ranking->ranks.count) {
			*joint = *own;
			ranking->ranks.count++;
			continue;
		}
		add_measures(joint->measures, own->measures, ranking->measure_count);
		joint->height = MAX(joint->height, own->height);
		joint->occurrence_count += own->occurrence_count;
	}
	return NULL;
}

/* Gives each row that may have a graph room for its occurrences, and each share its part of that.
 */
static struct error *make_room(struct ranking *ranking, struct shares *shares)
{
	u64 least =
		saturate_u64((double)ranking->totals->self * ranking->options.least_graph_share);

	vec_for_each (rank, &ranking->ranks) {
		if (rank->measures->total + 1 >= least) /* however that was rounded */
			TRY_ALLOC(rank->occurrences = arena_alloc(
					  &ranking->arena, (rank->occurrence_count + 1) *
								   sizeof *rank->occurrences));
		rank->occurrence_count = 0;
	}
	for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
		for (size_t i = 0; i < share->ranks.count; i++) {
			struct rank *joint = &ranking->ranks.items[share->joint_rows.items[i]];

			if (!joint->occurrences)
				continue;
			share->ranks.items[i].occurrences =
				joint->occurrences + joint->occurrence_count;
			joint->occurrence_count += share->ranks.items[i].occurrence_count;
		}
	}
	return NULL;
}

struct error *ranking_count(struct ranking *ranking, const struct entry_classes *classes)
{
	size_t entries = classes->list.count;
	/* Without callers, joining the rows would take as long as counting them. */
	unsigned jobs = ranking->options.children ? MAX(ranking->profile->jobs, 1) : 1;
	AUTO(shares_deinit)
	struct shares shares = {.count = MIN(jobs, entries / ENTRIES_WORTH_A_THREAD + 1)};
	AUTO(u64_map_deinit) struct u64_map rows = {0};

	shares.items = calloc_aligned(shares.count, sizeof(struct share), _Alignof(struct share));
	TRY_ALLOC(shares.items);
	for (size_t i = 0; i < shares.count; i++)
		shares.items[i] =
			(struct share){ranking, classes, (u32)(entries * i / shares.count),
				       (u32)(entries * (i + 1) / shares.count)};
	TRY(pool_for(jobs, shares.count, count_share, &shares));
	for (size_t i = 0; i < shares.count; i++)
		TRY(join_share(ranking, shares.count > 1 ? &rows : NULL, &shares.items[i]));
	if (!ranking->options.graphs)
		return NULL;
	TRY(make_room(ranking, &shares));
	return pool_for(jobs, shares.count, place_share, &shares);
}
