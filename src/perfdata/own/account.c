#include "perfdata/own/account.h"

#include "base/cursor.h"

#define ACCOUNT_VERSION 1
#define FIRST_STACK_KEY 1000 /* keys below it are items */

void account_count_record(struct account *account, const struct record *record,
			  const struct event *event)
{
	u32 type = record_type(record);
	u64 *items = account->items, count;

	items[ACCOUNT_THROTTLES] += type == PERF_RECORD_THROTTLE;
	if ((type != PERF_RECORD_LOST && type != PERF_RECORD_LOST_SAMPLES) ||
	    !decode_lost(record, &count))
		return;
	if (type == PERF_RECORD_LOST) {
		items[ACCOUNT_LOST_IN_RING] += count;
	} else if (record->time) {
		bool markers = event->attr.type == PERF_TYPE_TRACEPOINT;

		items[markers ? ACCOUNT_LOST_MARKERS : ACCOUNT_LOST_ELSEWHERE] += count;
	} else {
		/* At its end, perf repeats in records without a time what the LOST ones said. */
		u64 repeated = MIN(count, items[ACCOUNT_LOST_IN_RING] - account->repeated);

		account->repeated += repeated;
		items[ACCOUNT_LOST_ELSEWHERE] += count - repeated;
	}
}

struct account account_with_losses(const struct account *recorded, const struct account *counted)
{
	struct account account = *recorded;
	u64 *items = account.items, in_ring = counted->items[ACCOUNT_LOST_IN_RING];

	/* Lost maps and what the recorder shed are in LOST records too, so that perf counts them.
	 */
	in_ring -= MIN(items[ACCOUNT_LOST_MAPS], in_ring);
	items[ACCOUNT_LOST_IN_QUEUE] = MIN(items[ACCOUNT_LOST_IN_QUEUE], in_ring);
	items[ACCOUNT_LOST_IN_RING] = in_ring - items[ACCOUNT_LOST_IN_QUEUE];
	items[ACCOUNT_LOST_ELSEWHERE] = counted->items[ACCOUNT_LOST_ELSEWHERE];
	items[ACCOUNT_LOST_MARKERS] = counted->items[ACCOUNT_LOST_MARKERS];
	items[ACCOUNT_THROTTLES] = counted->items[ACCOUNT_THROTTLES];
	return account;
}

struct account account_since(const struct account *now, const struct account *before)
{
	static const enum account_item counts[] = {
		ACCOUNT_SAMPLES,	ACCOUNT_LOST_IN_RING,	ACCOUNT_LOST_IN_QUEUE,
		ACCOUNT_LOST_MAPS,	ACCOUNT_LOST_ELSEWHERE, ACCOUNT_THROTTLES,
		ACCOUNT_OVERWRITTEN,	ACCOUNT_LOST_MARKERS,	ACCOUNT_USED_NS,
		ACCOUNT_USED_KERNEL_NS, ACCOUNT_WATCHED_NS,
	};
	struct account account = *now;

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		account.items[counts[i]] -= before->items[counts[i]];
	for (size_t cut = 0; cut < STACK_CUT_KINDS; cut++)
		account.stacks[cut] -= before->stacks[cut];
	return account;
}

static void encode_values(struct buffer *out, const u64 *values, size_t count, u64 first_key)
{
	for (size_t i = 0; i < count; i++) {
		buffer_add_u64(out, first_key + i);
		buffer_add_u64(out, values[i]);
	}
}

void account_encode(struct buffer *out, const struct account *account)
{
	buffer_add_u32(out, ACCOUNT_VERSION);
	buffer_add_u32(out, ACCOUNT_ITEMS + STACK_CUT_KINDS);
	encode_values(out, account->items, ACCOUNT_ITEMS, 0);
	encode_values(out, account->stacks, STACK_CUT_KINDS, FIRST_STACK_KEY);
}

bool account_decode(struct bytes data, struct account *account)
{
	struct cursor cursor = cursor_over(data.data, data.size);

	*account = (struct account){0};
	if (cursor_u32(&cursor) != ACCOUNT_VERSION)
		return false;
	for (u32 left = cursor_u32(&cursor); left && !cursor.failed; left--) {
		u64 key = cursor_u64(&cursor), value = cursor_u64(&cursor);

		if (key < ACCOUNT_ITEMS)
			account->items[key] = value;
		else if (key - FIRST_STACK_KEY < STACK_CUT_KINDS)
			account->stacks[key - FIRST_STACK_KEY] = value;
	}
	return !cursor.failed;
}
