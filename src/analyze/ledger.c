#include "analyze/ledger.h"

void ledger_deinit(struct ledger *ledger)
{
	vec_deinit(&ledger->shortfalls);
	table_deinit(&ledger->index);
	*ledger = (struct ledger){0};
}

u64 ledger_count(const struct ledger *ledger, enum flaw flaw)
{
	u64 count = 0;

	vec_for_each (shortfall, &ledger->shortfalls)
		count += shortfall->flaw == flaw ? shortfall->count : 0;
	return count;
}

bool ledger_add(struct ledger *ledger, struct shortfall shortfall)
{
	u64 hash = hash_pair((uintptr_t)shortfall.module,
			     shortfall.cause * FLAW_KINDS + shortfall.flaw);

	table_for_each_match (probe, &ledger->index, hash) {
		struct shortfall *known = &ledger->shortfalls.items[probe.position];

		if (known->module == shortfall.module && known->flaw == shortfall.flaw &&
		    known->cause == shortfall.cause) {
			known->count += shortfall.count;
			return true;
		}
	}
	return !shortfall.count || (vec_push(&ledger->shortfalls, shortfall) &&
				    table_add(&ledger->index, hash, ledger->shortfalls.count - 1));
}

bool ledger_take(struct ledger *ledger, struct ledger *other)
{
	ledger->samples += other->samples;
	ledger->stacks += other->stacks;
	ledger->frames += other->frames;
	ledger->throttles += other->throttles;
	vec_for_each (shortfall, &other->shortfalls)
		if (!ledger_add(ledger, *shortfall))
			return false;
	ledger_deinit(other);
	return true;
}
