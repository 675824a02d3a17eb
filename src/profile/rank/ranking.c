#include "profile/rank/ranking.h"

#include "base/prefetch.h"
#include "profile/rank/counting.h"
#include "profile/rank/order.h"

#define LOOK_AHEAD 8

#define for_each_key(key, ranking)                                        \
	for (const struct dimension *key = (ranking)->options.keys.items; \
	     key < (ranking)->options.keys.items + (ranking)->options.keys.count; key++)

void sort_keys_request(const struct sort_keys *keys, struct profile_request *request)
{
	for (size_t i = 0; i < keys->count; i++)
		dimension_request(&keys->items[i], request);
}

struct ranker {
	struct ranking *ranking;
	struct interner identities;
	struct buffer identity;
	const struct entry *last_classified;
	u32 last_class;

	VEC(u32) measure_of_event;
	VEC(struct entry_class) classes;
};

static void ranker_deinit(struct ranker *ranker)
{
	interner_deinit(&ranker->identities);
	buffer_deinit(&ranker->identity);
	vec_deinit(&ranker->measure_of_event);
	vec_deinit(&ranker->classes);
}

static struct error *find_latest_names(struct ranking *ranking)
{
	vec_for_each (thread, &ranking->profile->threads) {
		struct map_entry *entry = u64_map_put(&ranking->latest_names, (u32)thread->tid);

		TRY_ALLOC(entry);
		const struct profile_thread *latest = entry->pointer;
		if (!latest || latest->order < thread->order)
			entry->pointer = thread;
	}
	return NULL;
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
			u64_map_find(&rank->ranking->latest_names, (u32)at.number);

		named.name = latest ? ((const struct profile_thread *)latest->pointer)->name
				    : named.name;
		subject.thread = &named;
	}
	dimension_describe(out, dimension, &subject);
}

static struct error *classify(struct ranker *ranker, u32 *class)
{
	struct buffer *identity = &ranker->identity;

	TRY(buffer_check(identity));
	*class = interner_add(&ranker->identities, identity->data, identity->size);
	identity->size = 0;
	return *class == NOT_INTERNED ? error_no_memory() : NULL;
}

static void add_identity(struct buffer *identity, const struct dimension *key,
			 const struct subject *subject)
{
	/* Two functions may have one name. */
	if (key->kind == DIM_SYMBOL) {
		/* NOLINTNEXTLINE(*NullDereference): this key has a frame */
		buffer_add_u64(identity, (uintptr_t)subject->frame->function->original);
		return;
	}
	struct coordinate at = dimension_locate(key, subject);

	buffer_add_u64(identity, (u64)at.number);
	buffer_add_char(identity, at.text != NULL);
	if (at.text)
		buffer_add(identity, at.text, strlen(at.text) + 1);
}

static struct error *classify_frames(struct ranker *ranker)
{
	struct ranking *ranking = ranker->ranking;
	u32 *class = arena_calloc(&ranking->arena, ranking->profile->frames.count, sizeof *class);
	u32 *first = arena_calloc(&ranking->arena, ranking->profile->frames.count, sizeof *first);

	TRY_ALLOC((ranking->frame_classes = class) && (ranking->first_frames = first));
	vec_for_each (frame, &ranking->profile->frames) {
		u32 position = (u32)(frame - ranking->profile->frames.items);

		first[position] = position && frame[-1].function == frame->function
					  ? first[position - 1]
					  : position;
		buffer_add_char(&ranker->identity, SCOPE_FRAME);
		for_each_key(key, ranking) if (dimension_scope(key) == SCOPE_FRAME)
			add_identity(&ranker->identity, key, &(struct subject){.frame = frame});
		TRY(classify(ranker, class ++));
	}
	return NULL;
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
	*class = interner_add(&ranking->entry_classes, places, keys->count * sizeof *places);
	return *class == NOT_INTERNED ? error_no_memory() : NULL;
}

/* Entries come sorted by thread, so most are of the class of the one before. */
static struct error *classify_entry(struct ranker *ranker, const struct entry *entry, u32 *class)
{
	const struct entry *last = ranker->last_classified;

	if (!last || last->thread != entry->thread || last->labels != entry->labels)
		TRY(find_entry_class(ranker->ranking, entry, &ranker->last_class));
	ranker->last_classified = entry;
	*class = ranker->last_class;
	return NULL;
}

bool ranking_has_key(const struct ranking *ranking, enum dimension_kind kind)
{
	for_each_key(key, ranking) if (key->kind == kind) return true;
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

static struct error *classify_entries(struct ranker *ranker)
{
	const struct ranking *ranking = ranker->ranking;
	const struct ranking_options *options = &ranking->options;
	const struct profile *profile = ranking->profile;

	for (size_t event = 0; event < profile->events.count; event++)
		TRY_ALLOC(
			vec_push(&ranker->measure_of_event, options->event_count ? NOT_SHOWN : 0));
	for (u32 i = 0; i < options->event_count; i++)
		/* NOLINTNEXTLINE(*NullDereference): these are among the events */
		ranker->measure_of_event.items[options->events[i]] = i;
	TRY_ALLOC(vec_reserve(&ranker->classes, profile->entries.count));
	vec_for_each (entry, &profile->entries) {
		size_t number = ranker->classes.count++;
		struct entry_class *class = &ranker->classes.items[number];
		bool shown = options->event_count ? entry->activity == ACTIVITY_RUNNING
						  : ranking_weight(ranking, entry) != 0;

		/* NOLINTNEXTLINE(*NullDereference): an entry has an event */
		*class = (struct entry_class){
			.measure =
				shown ? ranker->measure_of_event.items[entry->event] : NOT_SHOWN};
		if (class->measure == NOT_SHOWN)
			continue;
		prefetch_labels(profile, number);
		TRY(classify_entry(ranker, entry, &class->class));
	}
	return NULL;
}

u32 rank_text_number(const struct rank *rank, size_t position)
{
	const struct ranking *ranking = rank->ranking;
	const struct dimension *key = &ranking->options.keys.items[position];

	if (dimension_scope(key) == SCOPE_FRAME)
		return ranking->frame_classes[rank->frame - ranking->profile->frames.items];
	return dimension_is_plain(key) ? rank->places[position] : NOT_INTERNED;
}

/* Any word may be a field's name, so only the profile can tell that one is a slip. */
static struct error *check_field(const struct profile *profile, const struct dimension *key)
{
	vec_for_each (labels, &profile->label_sets)
		if (labels_find(labels, key->key))
			return NULL;
	return error_hint(error_new("the key '%s' is not supported", dimension_heading(key)),
			  "'perch report --help' lists the keys, and the field of a recorded "
			  "tracepoint is one too");
}

struct error *ranking_build(const struct profile *profile, const struct ranking_options *options,
			    struct ranking *ranking)
{
	AUTO(ranker_deinit) struct ranker ranker = {ranking};

	*ranking =
		(struct ranking){profile, *options, .measure_count = MAX(options->event_count, 1)};
	ranking->totals =
		arena_calloc(&ranking->arena, ranking->measure_count, sizeof *ranking->totals);
	TRY_ALLOC(ranking->totals);
	ranking->has_memory = profile_has_memory_details(profile);
	for_each_key(key, ranking) if (key->kind == DIM_FIELD && profile->entries.count)
		TRY(check_field(profile, key));
	TRY(find_latest_names(ranking));
	TRY(classify_frames(&ranker));
	TRY(classify_entries(&ranker));
	TRY(ranking_count(ranking, ranker.classes.items));
	return ranking_sort(ranking);
}

void ranking_deinit(struct ranking *ranking)
{
	vec_deinit(&ranking->ranks);
	u64_map_deinit(&ranking->latest_names);
	for (size_t i = 0; i < MOST_KEYS; i++)
		coordinate_set_deinit(&ranking->coordinates[i]);
	interner_deinit(&ranking->entry_classes);
	arena_deinit(&ranking->arena);
}

static bool has_entry(const struct rank *rank, const struct entry *entry)
{
	struct rank other = *rank;

	other.entry = entry;
	for_each_key(key, rank->ranking) if (dimension_scope(key) != SCOPE_FRAME &&
					     rank_compare_key(rank, &other, key) != 0) return false;
	return ranking_weight(rank->ranking, entry) != 0;
}

struct error *rank_find_neighbours(const struct rank *rank, bool callers, occurrence_list *found)
{
	const struct ranking *ranking = rank->ranking;
	const struct profile *profile = ranking->profile;
	u32 class = ranking->frame_classes[rank->frame - profile->frames.items];
	/* A function is not its own neighbour, but a module's or a thread's functions are. */
	u32 itself = ranking_has_key(ranking, DIM_SYMBOL);

	for (u32 number = 0; number < profile->entries.count; number++) {
		const struct entry *entry = &profile->entries.items[number];
		u32 depth = has_entry(rank, entry) ? entry->depth : 0, cut = !callers && entry->cut;

		for (u32 i = 0; i < depth; i++) {
			if (ranking->frame_classes[entry->stack[callers ? depth - 1 - i : i]] ==
			    class) {
				TRY_ALLOC(vec_push(found,
						   (struct occurrence){number, i + cut + itself}));
				break;
			}
		}
	}
	return NULL;
}
