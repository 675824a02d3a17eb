#include "analyze/account.h"

void account_deinit(struct account *account)
{
	vec_deinit(&account->shortfalls);
	table_deinit(&account->index);
}

bool account_add(struct account *account, struct shortfall shortfall)
{
	u64 hash = hash_pair((uintptr_t)shortfall.module, shortfall.cause * FLAW_KINDS + shortfall.flaw);

	table_for_each_match (probe, &account->index, hash) {
		struct shortfall *known = &account->shortfalls.items[probe.position];

		if (known->module == shortfall.module && known->flaw == shortfall.flaw &&
		    known->cause == shortfall.cause) {
			known->count += shortfall.count;
			return true;
		}
	}
	return !shortfall.count || (vec_push(&account->shortfalls, shortfall) &&
				    table_add(&account->index, hash, account->shortfalls.count - 1));
}

bool account_merge(struct account *account, const struct account *other)
{
	account->samples += other->samples;
	account->stacks += other->stacks;
	account->frames += other->frames;
	account->throttles += other->throttles;
	vec_for_each (shortfall, &other->shortfalls)
		if (!account_add(account, *shortfall))
			return false;
	return true;
}
