#include "profile/rank/order.h"

#include "base/sort.h"

int rank_compare_key(const struct rank *a, const struct rank *b, const struct dimension *key)
{
	const struct profile *profile = a->ranking->profile;
	struct subject ours = subject_of(profile, a->entry, a->frame);
	struct subject theirs = subject_of(profile, b->entry, b->frame);

	/* Frames are in the order of their names, and their positions tell namesakes apart too. */
	if (dimension_scope(key) == SCOPE_FRAME && key->kind != DIM_DSO)
		return COMPARE(a->frame, b->frame);
	return coordinate_compare(dimension_locate(key, &ours), dimension_locate(key, &theirs));
}

int rank_compare_keys(const struct rank *a, const struct rank *b)
{
	const struct ranking *ranking = a->ranking;
	int order = 0;

	for (size_t i = 0; !order && i < ranking->options.keys.count; i++) {
		const u32 *orders = ranking->coordinates[i].orders.items;

		if (orders)
			order = COMPARE(orders[a->places[i]], orders[b->places[i]]);
		else if (a->frame != b->frame)
			order = rank_compare_key(a, b, &ranking->options.keys.items[i]);
	}
	return order;
}

static size_t leading_measure(const struct ranking *ranking)
{
	return ranking->options.leading_event < ranking->measure_count
		       ? ranking->options.leading_event
		       : 0;
}

int rank_compare_weights(const struct rank *a, const struct rank *b)
{
	const struct ranking *ranking = a->ranking;
	size_t lead = leading_measure(ranking);
	int order = COMPARE(b->measures[lead].total, a->measures[lead].total);

	for (size_t i = 0; !order && i < ranking->measure_count; i++)
		order = COMPARE(b->measures[i].total, a->measures[i].total);
	for (size_t i = 0; !order && i < ranking->measure_count; i++)
		order = COMPARE(b->measures[i].self, a->measures[i].self);
	return order;
}

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = ((const struct keyed *)left)->pointer;
	const struct rank *b = ((const struct keyed *)right)->pointer;
	int order = rank_compare_weights(a, b);

	if (!order && a->ranking->options.children)
		order = COMPARE(b->height, a->height);
	return order ?: rank_compare_keys(a, b);
}

static bool is_shown(const struct ranking_options *options, const struct rank *rank)
{
	const struct profile_function *function = rank->frame->function;

	return (!options->named_only || function->named) &&
	       (!options->name_part || strstr(function->name, options->name_part));
}

/* The weights order most rows, and are quick to sort by. */
struct error *ranking_sort(struct ranking *ranking)
{
	AUTO_VEC VEC(struct keyed) order = {0};
	AUTO_VEC rank_list sorted = {0};
	size_t lead = leading_measure(ranking);

	for (size_t i = 0; i < ranking->options.keys.count; i++)
		TRY(coordinate_set_sort(&ranking->coordinates[i]));
	TRY_ALLOC(vec_reserve(&order, 2 * ranking->ranks.count + 1));
	vec_for_each (rank, &ranking->ranks)
		if (is_shown(&ranking->options, rank))
			order.items[order.count++] =
				(struct keyed){~rank->measures[lead].total, .pointer = rank};
	sort_keyed(order.items, order.items + order.count, order.count);

	TRY_ALLOC(vec_reserve(&sorted, order.count));
	for (size_t at = 0, length; at < order.count; at += length) {
		length = keyed_run(order.items + at, order.count - at);
		qsort(order.items + at, length, sizeof *order.items, compare_ranks);
		for (size_t i = at; i < at + length; i++)
			sorted.items[sorted.count++] = *(const struct rank *)order.items[i].pointer;
	}
	SWAP(ranking->ranks, sorted);
	return NULL;
}
