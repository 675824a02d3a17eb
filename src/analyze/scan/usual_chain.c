#include "analyze/scan/usual_chain.h"

#include "analyze/scan/chain_end.h"

static bool is_usual(const struct resolver *resolver, const struct resolved_sample *resolved)
{
	const struct sample *fields = &resolved->fields;
	const struct perf_event_attr *attr = &resolved->event->attr;

	return resolved->item->activity == ACTIVITY_RUNNING && !resolved->item->made &&
	       resolved->item->layout == resolved->item->event &&
	       !(attr->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK)) &&
	       cpu_mode(fields->misc) == PERF_RECORD_MISC_USER && fields->ip &&
	       !fields->language.count && resolver->weaver.choice != FRAMES_LANGUAGE &&
	       fields->callchain.count > 2 && !fills_chain(attr, fields->callchain.count - 1) &&
	       word_at(fields->callchain, 0) == (u64)PERF_CONTEXT_USER &&
	       word_at(fields->callchain, 1) == fields->ip && resolver->sites.slots &&
	       resolver->callers.slots;
}

/* Returns the end of the frames, or NULL unless the site is named and they fit. */
static inline u32 *add_site(const struct site *site, uintptr_t realm, u32 *frames, const u32 *end)
{
	if (likely(site->realm == realm)) {
		*frames = site->frame;
		return frames + 1;
	}
	if (!(site->realm & SITE_NAMED) || (ptrdiff_t)site->place->frame_count > end - frames)
		return NULL;
	for (u32 i = 0; i < site->place->frame_count; i++)
		*frames++ = site->place->frames[i]->number;
	return frames;
}

bool follow_usual_chain(struct resolver *resolver, const struct resolved_sample *resolved)
{
	const struct words chain = resolved->fields.callchain;

	if (!is_usual(resolver, resolved) || resolver->frames.capacity < chain.count)
		return false;

	const struct site_cache callers = resolver->callers; /* which no store below can change */
	uintptr_t realm = site_realm(resolved->item->stamp.user, false);
	const struct site *site = site_slot(&resolver->sites, realm, resolved->fields.ip);
	/* Inlined calls leave room for one frame for each address. */
	const u32 *end = resolver->frames.items + resolver->frames.capacity - chain.count;
	u32 *frames = add_site(site, realm, resolver->frames.items, end);

	for (size_t i = 2; frames && i < chain.count; i++) {
		site = site_slot(&callers, realm, word_at(chain, i) - 1);
		frames = add_site(site, realm, frames, end);
	}
	if (!frames || !is_known_to_end_chains(resolver, site->place_number))
		return false;
	resolver->frames.count = (size_t)(frames - resolver->frames.items);
	resolver->flaws.stacks++;
	return true;
}
