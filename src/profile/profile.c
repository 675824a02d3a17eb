#include "profile/profile.h"

const struct view cpu_view = {"cpu", "CPU time", "period", ACTIVITY_BIT(ACTIVITY_RUNNING)};

void profile_deinit(struct profile *profile)
{
	vec_deinit(&profile->value_types);
	vec_deinit(&profile->events);
	vec_deinit(&profile->threads);
	vec_deinit(&profile->frames);
	vec_deinit(&profile->label_sets);
	vec_deinit(&profile->entries);
	vec_deinit(&profile->timed);
	vec_deinit(&profile->marks);
	vec_deinit(&profile->memory_sizes);
	vec_deinit(&profile->caveats);
	vec_deinit(&profile->sources);
	arena_deinit(&profile->arena);
	*profile = (struct profile){0};
}

u32 profile_find_value(const struct profile *profile, const char *name)
{
	for (u32 i = 0; i < profile->value_types.count; i++)
		if (same_text(profile->value_types.items[i].name, name))
			return i;
	return UINT32_MAX;
}

bool profile_set_view(struct profile *profile, const struct view *view)
{
	u32 weight = profile_find_value(profile, view->value);

	if (weight == UINT32_MAX)
		return false;
	profile->view = view;
	profile->weight = weight;
	return true;
}

struct error *profile_add_caveat(struct profile *profile, struct caveat caveat)
{
	TRY_ALLOC((caveat.text = arena_strdup(&profile->arena, caveat.text)) &&
		  (caveat.cure = arena_strdup(&profile->arena, caveat.cure)) &&
		  vec_push(&profile->caveats, caveat));
	return NULL;
}

struct error *profile_add_source(struct profile *profile, const char *path, struct bytes text)
{
	struct carried_source source = {
		arena_strdup(&profile->arena, path),
		arena_text(&profile->arena, (const char *)text.data, text.size)};

	TRY_ALLOC(source.path && source.text && vec_push(&profile->sources, source));
	return NULL;
}

int profile_thread_compare(const struct profile_thread *a, const struct profile_thread *b)
{
	return strcmp(a->name, b->name) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static int compare_threads(const void *a, const void *b)
{
	return profile_thread_compare(a, b);
}

u32 profile_find_thread(const struct profile *profile, const struct profile_thread *thread)
{
	const struct profile_thread *found =
		profile->threads.count
			? bsearch(thread, profile->threads.items, profile->threads.count,
				  sizeof *thread, compare_threads)
			: NULL;

	return found ? (u32)(found - profile->threads.items) : UINT32_MAX;
}

const struct label *labels_find(const struct labels *labels, const char *key)
{
	for (size_t i = 0; labels && i < labels->count; i++)
		if (*labels->items[i].key == *key && same_text(labels->items[i].key, key))
			return &labels->items[i];
	return NULL;
}

static int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

int label_compare(const struct label *a, const struct label *b)
{
	return compare_texts(a->key, b->key) ?: compare_texts(a->text, b->text) ?: COMPARE(a->number, b->number);
}

i64 entry_label_number(const struct profile *profile, const struct entry *entry, const char *key,
		       i64 otherwise)
{
	const struct label *label = labels_find(&profile->label_sets.items[entry->labels], key);

	return label && !label->text ? label->number : otherwise;
}

bool profile_has_waits(const struct profile *profile)
{
	vec_for_each (entry, &profile->entries)
		if (activity_waits(entry->activity))
			return true;
	return false;
}

bool profile_has_critical_path(const struct profile *profile)
{
	vec_for_each (entry, &profile->entries)
		if (entry->activity == ACTIVITY_CRITICAL)
			return true;
	return false;
}

bool profile_is_empty(const struct profile *profile)
{
	vec_for_each (entry, &profile->entries)
		if (profile_weight(profile, entry))
			return false;
	return true;
}

const struct profile_event *profile_chosen_event(const struct profile *profile)
{
	vec_for_each (event, &profile->events)
		if (event->chosen)
			return event;
	return NULL;
}

u32 profile_first_entry(const struct profile *profile, u32 event)
{
	size_t low = 0, high = profile->entries.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (profile->entries.items[middle].event < event)
			low = middle + 1;
		else
			high = middle;
	}
	return (u32)low;
}

static bool is_meant(const struct profile *profile, u32 event, u32 wanted)
{
	return wanted == CHOSEN_EVENTS ? profile->events.items[event].chosen : event == wanted;
}

/* The period that all the samples have, as far as their sums tell, or else 0. */
static u64 common_period(const struct profile *profile, u32 event)
{
	bool several = event == CHOSEN_EVENTS;
	size_t end = several ? profile->entries.count : profile_first_entry(profile, event + 1);
	u64 period = 0;

	for (size_t i = several ? 0 : profile_first_entry(profile, event); i < end; i++) {
		const struct entry *entry = &profile->entries.items[i];
		const u64 *values = entry->values;

		if (entry->activity != ACTIVITY_RUNNING || !is_meant(profile, entry->event, event))
			continue;
		if (!period && values[VALUE_SAMPLES])
			period = values[VALUE_PERIOD] / values[VALUE_SAMPLES];
		if (values[VALUE_PERIOD] != period * values[VALUE_SAMPLES] ||
		    (!period && values[VALUE_SAMPLES]))
			return 0;
	}
	return period ?: 1;
}

struct weight_scale profile_event_scale(const struct profile *profile, u32 event)
{
	u64 period = common_period(profile, event);

	for (u32 i = event == CHOSEN_EVENTS ? 0 : event; !period && i < profile->events.count;
	     i++) {
		const struct profile_event *meant = &profile->events.items[i];

		if (is_meant(profile, i, event))
			return (struct weight_scale){1, meant->counts_time ? UNIT_NANOSECONDS
									   : meant->name};
	}
	return (struct weight_scale){period, UNIT_SAMPLES};
}

struct weight_scale profile_scale(const struct profile *profile)
{
	if (profile_weighs_events(profile))
		return profile_event_scale(profile, CHOSEN_EVENTS);
	return (struct weight_scale){1, profile->value_types.items[profile->weight].unit};
}
