#include "profile/rank/ranking.h"

#include "base/prefetch.h"
#include "profile/rank/counting.h"
#include "profile/rank/order.h"

#define LOOK_AHEAD 8

void sort_keys_request(const struct sort_keys *keys, struct profile_request *request)
{
	for (size_t i = 0; i < keys->count; i++)
		dimension_request(&keys->items[i], request);
}

void rank_describe(struct buffer *out, const struct rank *rank, const struct dimension *dimension)
{
	struct subject subject = subject_of(rank->ranking->profile, rank->entry, rank->frame);
	struct coordinate at = dimension_locate(dimension, &subject);
	struct profile_thread named = *subject.thread;

	subject.samples = rank->measures->samples;
	/* An id goes by the last name of the thread that has it. */
	if (dimension_scope(dimension) == SCOPE_THREAD && !at.text) {
		const struct map_entry *latest =
			u64_map_find(&rank->ranking->classes->latest_names, (u32)at.number);

		named.name = latest ? ((const struct profile_thread *)latest->pointer)->name
				    : named.name;
		subject.thread = &named;
	}
	dimension_describe(out, dimension, &subject);
}

static struct error *find_entry_class(struct ranking *ranking, const struct entry *entry,
				      u32 *class)
{
	struct subject subject = subject_of(ranking->profile, entry, NULL);
	const struct sort_keys *keys = &ranking->options.keys;
	u32 places[MOST_KEYS] = {0};

	for (size_t i = 0; i < keys->count; i++) {
		if (dimension_scope(&keys->items[i]) == SCOPE_FRAME)
			continue;
		places[i] = coordinate_set_number(&ranking->coordinates[i],
						  dimension_locate(&keys->items[i], &subject));
		TRY_ALLOC(places[i] != NOT_INTERNED);
	}
	*class = interner_add(&ranking->place_lists, places, keys->count * sizeof *places);
	return *class == NOT_INTERNED ? error_no_memory() : NULL;
}

bool ranking_has_key(const struct ranking *ranking, enum dimension_kind kind)
{
	vec_for_each (key, &ranking->options.keys)
		if (key->kind == kind)
			return true;
	return false;
}

/* Where most entries have labels of their own, those lie all over the memory. */
static void prefetch_labels(const struct profile *profile, size_t number)
{
	const struct entry *entry = &profile->entries.items[number];

	if (profile->entries.count - number <= 2 * LOOK_AHEAD)
		return;
	prefetch(&profile->label_sets.items[entry[2 * LOOK_AHEAD].labels]);

	const struct labels *labels = &profile->label_sets.items[entry[LOOK_AHEAD].labels];
	for (size_t i = 0; i < labels->count; i += 2)
		prefetch(&labels->items[i]);
}

/* Finds the run of entries that holds those of the events to be shown. */
static struct error *choose_entries(const struct ranking *ranking, struct entry_classes *classes)
{
	const struct ranking_options *options = &ranking->options;
	u32 lowest = options->event_count ? UINT32_MAX : 0;
	u32 end = options->event_count ? 0 : UINT32_MAX;

	for (size_t i = 0; i < options->event_count; i++) {
		lowest = MIN(lowest, options->events[i]);
		end = MAX(end, options->events[i] + 1);
	}
	classes->first = profile_first_entry(ranking->profile, lowest);
	TRY_ALLOC(vec_resize(&classes->list,
			     profile_first_entry(ranking->profile, end) - classes->first));
	return NULL;
}

static u32 measure_of_event(const struct ranking_options *options, u32 event)
{
	for (u32 i = 0; i < options->event_count; i++)
		if (options->events[i] == event)
			return i;
	return options->event_count ? NOT_SHOWN : 0;
}

/* Entries come sorted by event and thread, so most are like the one before. */
static struct error *classify_entries(struct ranking *ranking, struct entry_classes *classes)
{
	const struct profile *profile = ranking->profile;
	const struct entry *last = NULL;
	u32 measure = 0, class = 0;

	for (size_t i = 0; i < classes->list.count; i++) {
		const struct entry *entry = &profile->entries.items[classes->first + i];
		bool shown = ranking->options.event_count ? entry->activity == ACTIVITY_RUNNING
							  : ranking_weight(ranking, entry) != 0;

		if (!i || entry[-1].event != entry->event)
			measure = measure_of_event(&ranking->options, entry->event);
		classes->list.items[i].measure = shown ? measure : NOT_SHOWN;
		if (classes->list.items[i].measure == NOT_SHOWN)
			continue;
		prefetch_labels(profile, classes->first + i);
		if (!last || last->thread != entry->thread || last->labels != entry->labels)
			TRY(find_entry_class(ranking, entry, &class));
		classes->list.items[i].class = class;
		last = entry;
	}
	return NULL;
}

u32 rank_text_number(const struct rank *rank, size_t position)
{
	const struct ranking *ranking = rank->ranking;
	const struct dimension *key = &ranking->options.keys.items[position];

	if (dimension_scope(key) == SCOPE_FRAME)
		return ranking->classes->of_frame
			.items[rank->frame - ranking->profile->frames.items];
	return dimension_is_plain(key) ? rank->places[position] : NOT_INTERNED;
}

static void entry_classes_deinit(struct entry_classes *classes)
{
	vec_deinit(&classes->list);
}

struct error *ranking_build(const struct profile *profile, const struct ranking_options *options,
			    struct ranking *ranking)
{
	AUTO(entry_classes_deinit) struct entry_classes classes = {0};

	*ranking =
		(struct ranking){profile, *options, .measure_count = MAX(options->event_count, 1),
				 .classes = options->classes ?: &ranking->own_classes};
	ranking->totals =
		arena_calloc(&ranking->arena, ranking->measure_count, sizeof *ranking->totals);
	TRY_ALLOC(ranking->totals);
	ranking->has_memory = profile_has_memory_details(profile);
	TRY(key_classes_build(ranking->classes, profile, &options->keys));
	TRY(choose_entries(ranking, &classes));
	TRY(classify_entries(ranking, &classes));
	TRY(ranking_count(ranking, &classes));
	return ranking_sort(ranking);
}

void ranking_deinit(struct ranking *ranking)
{
	vec_deinit(&ranking->ranks);
	key_classes_deinit(&ranking->own_classes);
	for (size_t i = 0; i < MOST_KEYS; i++)
		coordinate_set_deinit(&ranking->coordinates[i]);
	interner_deinit(&ranking->place_lists);
	arena_deinit(&ranking->arena);
}

static bool has_entry(const struct rank *rank, const struct entry *entry)
{
	struct rank other = *rank;

	other.entry = entry;
	vec_for_each (key, &rank->ranking->options.keys)
		if (dimension_scope(key) != SCOPE_FRAME && rank_compare_key(rank, &other, key) != 0)
			return false;
	return ranking_weight(rank->ranking, entry) != 0;
}

struct error *rank_find_neighbours(const struct rank *rank, bool callers, occurrence_list *found)
{
	const struct ranking *ranking = rank->ranking;
	const struct profile *profile = ranking->profile;
	u32 class = ranking->classes->of_frame.items[rank->frame - profile->frames.items];
	/* A function is not its own neighbour, but a module's or a thread's functions are. */
	u32 itself = ranking_has_key(ranking, DIM_SYMBOL);

	for (u32 number = 0; number < profile->entries.count; number++) {
		const struct entry *entry = &profile->entries.items[number];
		u32 depth = has_entry(rank, entry) ? entry->depth : 0, cut = !callers && entry->cut;

		for (u32 i = 0; i < depth; i++) {
			if (ranking->classes->of_frame
				    .items[entry->stack[callers ? depth - 1 - i : i]] == class) {
				TRY_ALLOC(vec_push(found,
						   (struct occurrence){number, i + cut + itself}));
				break;
			}
		}
	}
	return NULL;
}
