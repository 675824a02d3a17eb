/* Makes unwinders, and fills the caches that are off the hottest path. */
#include "unwind/cache.h"

#include "base/pages.h"
#include "unwind/code/scan.h"
#include "unwind/tables/table.h"

struct error *unwinder_create(unwind_locate *locate, struct unwinder **unwinder)
{
	/* No key matches zeros. */
	TRY_ALLOC(*unwinder = calloc_resident(sizeof **unwinder, _Alignof(struct unwinder)));
	(*unwinder)->locate = locate;
	return NULL;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	free(unwinder);
}

const struct unwind_region *cache_region(struct unwinder *unwinder, const void *space, u64 address)
{
	struct cached_space *cached =
		&unwinder->spaces[cache_slot((uintptr_t)space, SPACE_CACHE_BITS)];
	struct unwind_region region = {0};

	if (cached->space != space) {
		cached->space = space;
		cached->added = 0;
	}
	for (size_t i = 0; i < MIN(cached->added, REGIONS_PER_SPACE); i++)
		if (region_holds(&cached->regions[i], address))
			return &cached->regions[i];
	if (!unwinder->locate(space, address, &region))
		return NULL;

	struct unwind_region *oldest = &cached->regions[cached->added++ % REGIONS_PER_SPACE];
	*oldest = region;
	return oldest;
}

const struct cfi_row *cache_row(struct unwinder *unwinder, struct unwind_table *table,
				struct frame_address place)
{
	struct rule_key key = rule_key_of((uintptr_t)table, place);
	struct cached_row *cached =
		&unwinder->rows[cache_slot(key.owner + key.place, ROW_CACHE_BITS)];

	if (!same_key(cached->key, key)) {
		cached->key = key;
		rule_for_binary(table, place, &cached->row);
	}
	return &cached->row;
}

/* False if the answer has yet to be filled in. */
static bool recall(struct unwinder *unwinder, struct question question,
		   struct cached_answer **answer)
{
	const u64 *addresses = question.addresses;
	struct cached_answer *cached = &unwinder->answers[cache_slot(
		addresses[0] + 3 * addresses[1] + 5 * addresses[2], ANSWER_CACHE_BITS)];
	bool known = cached->question.table == question.table &&
		     cached->question.kind == question.kind &&
		     memcmp(cached->question.addresses, addresses, sizeof question.addresses) == 0;

	cached->question = question;
	*answer = cached;
	return known;
}

u64 cache_go_gap(struct unwinder *unwinder, const struct unwind_table *table, struct go_gap gap)
{
	struct question question = {table, ASK_GO_GAP, {gap.frameless, gap.passed, gap.next_frame}};
	struct cached_answer *answer;

	if (!recall(unwinder, question, &answer))
		answer->value = go_fill_gap(table, gap);
	return answer->value;
}

bool cache_may_lead_to(struct unwinder *unwinder, const struct unwind_table *table, u64 start,
		       u64 from, u64 to)
{
	struct scan scan = {table->arch, &table->source.code};
	struct cached_answer *answer;

	if (!recall(unwinder, (struct question){table, ASK_MAY_LEAD_TO, {start, from, to}},
		    &answer))
		answer->value = scan_may_lead_to(scan, start, from, to);
	return answer->value;
}

struct rule cache_dispatcher(struct unwinder *unwinder, const struct unwind_table *table, u64 start)
{
	struct scan scan = {table->arch, &table->source.code};
	struct cached_answer *answer;

	if (!recall(unwinder, (struct question){table, ASK_DISPATCHER, {start}}, &answer) &&
	    !scan_to_dispatch(scan, start, &answer->rule))
		answer->rule = rule_of_kind(RULE_UNKNOWN);
	return answer->rule;
}

struct rule cache_frame_size(struct unwinder *unwinder, const struct unwind_table *table, u64 start,
			     struct frame_address place)
{
	struct scan scan = {table->arch, &table->source.code, .through_switches = true,
			    .ignores_fp = true};
	struct question question = {table, ASK_FRAME_SIZE, {place.address, place.interrupted}};
	struct cached_answer *answer;

	if (!recall(unwinder, question, &answer) &&
	    !scan_for_prologue(scan, start, place, &answer->rule))
		answer->rule = rule_of_kind(RULE_UNKNOWN);
	return answer->rule;
}
