#include "tui/lens.h"

void lens_release(struct profile *seen)
{
	vec_deinit(&seen->entries);
	vec_deinit(&seen->events);
}

static bool admits(const struct lens *lens, const struct profile *profile,
		   const struct entry *entry)
{
	const struct function *leaf =
		profile->frames.items[entry->stack[entry->depth - 1]].function;

	return (!lens->by_thread || profile->tasks.items[entry->task].tid == lens->tid) &&
	       (!lens->module || leaf->module == lens->module);
}

struct error *lens_apply(const struct lens *lens, const struct profile *whole, struct profile *seen)
{
	bool any_chosen = lens->event_chosen;

	lens_release(seen);
	*seen = (struct profile){.title = whole->title,
				 .view = lens->view,
				 .tasks = whole->tasks,
				 .frames = whole->frames,
				 .cgroups = whole->cgroups,
				 .spots = whole->spots};
	vec_for_each (event, &whole->events)
		any_chosen |= event->chosen;
	for (u32 i = 0; i < whole->events.count; i++) {
		struct profile_event event = whole->events.items[i];

		if (lens->event_chosen)
			event.chosen = i == lens->event;
		else if (!any_chosen)
			any_chosen = event.chosen = event.samples != 0;
		TRY_ALLOC(vec_push(&seen->events, event));
	}
	vec_for_each (each, &whole->entries) {
		struct entry entry = *each;

		entry.samples = entry.period;
		if (admits(lens, whole, &entry))
			TRY_ALLOC(vec_push(&seen->entries, entry));
	}
	return NULL;
}

bool lens_matches(const struct lens *lens, const char *name)
{
	return strcasestr(name, lens->search) != NULL;
}
