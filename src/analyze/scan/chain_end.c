#include "analyze/scan/chain_end.h"

/* The C library seldom keeps frame pointers, so a chain that gets this far has all of the program.
 */
static bool is_startup_code(const struct place *place)
{
	static const char *const prefixes[] = {"__libc_start", "start_thread", "__clone",
					       "__GI___clone"};
	const char *name = place_function(place)->name;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return same_text(name, "clone") || same_text(name, "clone3");
}

static enum need seek_need(const struct place *place)
{
	if (is_startup_code(place))
		return NEED_NONE;
	if (place->module->kind != MODULE_FILE)
		return NEED_UNKNOWN;
	/* Without its debug file, the startup code has no names. */
	if (place->nameless && starts_with(place->module->name, "libc.so"))
		return NEED_UNKNOWN;

	struct unwind_table *table = module_unwind_table(place->module);
	bool has_caller;
	if (!table || !unwind_table_has_caller(table, place->address, &has_caller))
		return NEED_UNKNOWN;
	return has_caller ? NEED_CALLER : NEED_NONE;
}

static bool find_need(struct resolver *resolver, const struct place *place, enum need *need)
{
	if (place->number >= resolver->needs.count &&
	    !vec_resize(&resolver->needs, place->number + 1))
		return false;

	u8 *known = &resolver->needs.items[place->number];
	*need = *known = *known ?: seek_need(place);
	return true;
}

/* How many addresses follow the chain's last mark, if that is the program's. */
static size_t user_address_count(struct words chain)
{
	size_t count = 0;

	while (count < chain.count &&
	       word_at(chain, chain.count - 1 - count) < (u64)PERF_CONTEXT_MAX)
		count++;
	return count < chain.count &&
			       word_at(chain, chain.count - 1 - count) == (u64)PERF_CONTEXT_USER
		       ? count
		       : 0;
}

/* Without a map for the sampled address either, it is the maps that are missing. */
static size_t garbage_count(const struct resolved_sample *resolved)
{
	const struct chain_address *end = resolved->addresses + resolved->address_count;
	size_t count = 0, user = user_address_count(resolved->chain);

	if (!user || user > resolved->address_count || !(end - user)->place->module)
		return 0;
	while (!(end - 1 - count)->place->module)
		count++;
	return count;
}

static void drop_frames(struct resolver *resolver, const struct place *place)
{
	resolver->frames.count -= place->frame_count;
	if (!place->nameless) /* no name was asked for */
		return;

	u32 flaw = resolver->blames.items[place->frames[0]->number] - 1;
	resolver->flaws.list.items[flaw].count -= resolver->weight;
}

/* By perch, which marks its own cuts. It knows more, such as that a fiber starts with a zero. */
static bool was_unwound(const struct resolver *resolver, const struct item *item)
{
	const struct event *event = playback_event(resolver->options.playback, item->layout);

	return event->attr.sample_max_stack == STACK_MAX_FRAMES;
}

bool judge_chain_end(struct resolver *resolver, struct resolved_sample *resolved, size_t *count)
{
	const struct chain_address *addresses = resolved->addresses;

	if (likely(is_known_to_end_chains(resolver, addresses[*count - 1].place_number)))
		return true;

	size_t garbage = addresses[*count - 1].place->module ? 0 : garbage_count(resolved);
	enum need need;

	for (size_t i = 0; i < garbage; i++)
		drop_frames(resolver, addresses[--*count].place);

	const struct place *last = addresses[*count - 1].place;
	if (!last->module)
		return true;
	if (!find_need(resolver, last, &need))
		return false;
	if (need == NEED_NONE || (need == NEED_UNKNOWN && !garbage) ||
	    was_unwound(resolver, resolved->item))
		return true;
	if (*count < 2 || !same_text(place_function(addresses[*count - 2].place)->name, "main"))
		resolved->sample.cut = STACK_CUT_FRAME_POINTER;
	return true;
}
