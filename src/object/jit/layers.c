/* Where many of a group cover the address, its halves are asked. Those are made on first use. */
#include "object/jit/layers.h"

#define FEW 16

struct layer_group {
	range_list sorted;
	struct layer_group *halves[2];
};

static void group_destroy(struct layer_group *group)
{
	if (!group)
		return;
	group_destroy(group->halves[0]);
	group_destroy(group->halves[1]);
	vec_deinit(&group->sorted);
	free(group);
}

void layers_deinit(struct layers *layers)
{
	vec_deinit(&layers->laid);
	group_destroy(TAKE(layers->all));
}

bool layers_add(struct layers *layers, u64 start, u64 end)
{
	return vec_push(&layers->laid, (struct range){start, end, (u32)layers->laid.count});
}

/* NULL without memory. */
static struct layer_group *group_create(const struct layers *layers, size_t first, size_t end)
{
	struct layer_group *group = calloc(1, sizeof *group);
	bool made = group && vec_reserve(&group->sorted, end - first);

	for (size_t i = first; made && i < end; i++)
		made = ranges_add(&group->sorted, layers->laid.items[i].start,
				  layers->laid.items[i].end, i);
	if (made && ranges_sort(&group->sorted))
		return group;
	group_destroy(group);
	return NULL;
}

static void take(struct layer_search *search, u32 position)
{
	if (search->most && search->first <= position && position < search->end) {
		*search->found++ = position;
		search->most--;
	}
}

/* False if more than a few cover the address. */
static bool search_at_once(const struct layer_group *group, struct layer_search *search)
{
	u32 covering[FEW];
	size_t count = 0;

	ranges_for_each_at (range, &group->sorted, search->address) {
		size_t at = count++;

		if (at == FEW)
			return false;
		for (; at && (covering[at - 1] < range->value) == search->from_last; at--)
			covering[at] = covering[at - 1];
		covering[at] = range->value;
	}
	for (size_t i = 0; i < count; i++)
		take(search, covering[i]);
	return true;
}

static void search_one_by_one(const struct layers *layers, size_t first, size_t end,
			      struct layer_search *search)
{
	for (size_t i = first; i < end; i++) {
		const struct range *range =
			&layers->laid.items[search->from_last ? end - 1 - (i - first) : i];

		if (range->start <= search->address && search->address < range->end)
			take(search, range->value);
	}
}

static void search_group(const struct layers *layers, struct layer_group **group, size_t first,
			 size_t end, struct layer_search *search)
{
	size_t bounds[] = {first, first + (end - first) / 2, end};

	if (!search->most || end <= search->first || search->end <= first)
		return;
	if (end - first > FEW && !*group)
		*group = group_create(layers, first, end);
	if (!*group) {
		search_one_by_one(layers, first, end, search);
		return;
	}
	if (search_at_once(*group, search))
		return;
	for (unsigned i = 0; i < 2; i++) {
		unsigned half = i ^ search->from_last;

		search_group(layers, &(*group)->halves[half], bounds[half], bounds[half + 1],
			     search);
	}
}

size_t layers_search(struct layers *layers, struct layer_search search)
{
	size_t most = search.most;

	search_group(layers, &layers->all, 0, layers->laid.count, &search);
	return most - search.most;
}
