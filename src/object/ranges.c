#include "object/ranges.h"

#include "base/pages.h"
#include "base/prefetch.h"

#define FEW_RANGES 64
#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

static void sort_by_insertion(struct range *ranges, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct range moving = ranges[i];
		size_t at = i;
		for (; at && ranges[at - 1].start > moving.start; at--)
			ranges[at] = ranges[at - 1];
		ranges[at] = moving;
	}
}

static void sort_by_digit(const struct range *from, size_t count, unsigned shift, struct range *to)
{
	u32 next[DIGITS] = {0}, total = 0;

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGITS]++;
	for (unsigned digit = 0; digit < DIGITS; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort is stable, and the addresses of one binary differ in only two or three digits. */
static bool sort_by_start(range_list *ranges)
{
	u64 varying = 0;
	bool sorted = true;

	if (ranges->count <= FEW_RANGES) {
		sort_by_insertion(ranges->items, ranges->count);
		return true;
	}
	for (size_t i = 1; i < ranges->count; i++) {
		varying |= ranges->items[i].start ^ ranges->items[0].start;
		sorted &= ranges->items[i - 1].start <= ranges->items[i].start;
	}
	if (sorted)
		return true;

	AUTO_FREE struct range *spare = malloc(ranges->count * sizeof *spare);
	if (!spare)
		return false;
	prefault(spare, ranges->count * sizeof *spare);
	for (unsigned shift = (unsigned)__builtin_ctzll(varying); shift < 64; shift += DIGIT_BITS) {
		if ((varying >> shift) % DIGITS) {
			sort_by_digit(ranges->items, ranges->count, shift, spare);
			SWAP(ranges->items, spare);
		}
	}
	ranges->capacity = ranges->count;
	return true;
}

/* Among the first `count` ranges, one past the last that ends after `address`. */
static size_t last_reaching(const range_list *ranges, size_t count, u64 address)
{
	while (count && ranges->items[count - 1].end <= address)
		count = ranges->items[count - 1].outer;
	return count;
}

bool ranges_sort(range_list *ranges)
{
	if (ranges->count > UINT32_MAX || !sort_by_start(ranges)) {
		ranges->count = 0;
		return false;
	}
	for (size_t i = 0; i < ranges->count; i++)
		ranges->items[i].outer = (u32)last_reaching(ranges, i, ranges->items[i].end);
	return true;
}

bool ranges_adopt(range_list *ranges, struct bytes stored, size_t limit)
{
	struct range *items = (struct range *)stored.data;
	size_t count = stored.size / sizeof *items;

	for (size_t i = 0; i < count; i++)
		if (items[i].outer > i || items[i].value >= limit ||
		    (i && items[i].start < items[i - 1].start))
			return false;
	*ranges = (range_list){items, count};
	return true;
}

static const struct range *covering(const range_list *ranges, size_t count, u64 address)
{
	count = last_reaching(ranges, count, address);
	return count ? &ranges->items[count - 1] : NULL;
}

const struct range *ranges_find(const range_list *ranges, u64 address)
{
	const struct range *items = ranges->items;
	size_t low = 0;

	if (!ranges->count || address < items[0].start)
		return NULL;
	/* Without a branch to mispredict, and with both of the next steps on their way. */
	for (size_t count = ranges->count; count > 1; count -= count / 2) {
		prefetch(&items[low + count / 4]);
		prefetch(&items[low + count / 2 + count / 4]);
		low += items[low + count / 2].start <= address ? count / 2 : 0;
	}
	return covering(ranges, low + 1, address);
}

const struct range *ranges_find_next(const range_list *ranges, u64 address,
				     const struct range *found)
{
	return covering(ranges, (size_t)(found - ranges->items), address);
}
