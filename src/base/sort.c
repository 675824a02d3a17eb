#include "base/sort.h"

#define FEW 24
#define DIGIT_BITS 8

static void sort_by_insertion(struct keyed *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct keyed item = items[i];
		size_t at = i;

		for (; at && items[at - 1].key > item.key; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

/* A radix sort from the top, which passes over the bits that the keys have in common. */
void sort_keyed(struct keyed *items, struct keyed *scratch, size_t count)
{
	u64 varying = 0;

	if (count <= FEW) {
		sort_by_insertion(items, count);
		return;
	}
	for (size_t i = 1; i < count; i++)
		varying |= items[i].key ^ items[0].key;
	if (!varying)
		return;

	/* With many more digits than items, most of the work would be for the empty ones. */
	int bits = MIN(63 - __builtin_clzll(count), DIGIT_BITS);
	unsigned shift = (unsigned)MAX(64 - bits - __builtin_clzll(varying), 0);
	size_t digits = (size_t)1 << bits, ends[1 << DIGIT_BITS];

	memset(ends, 0, digits * sizeof *ends);
	for (size_t i = 0; i < count; i++)
		ends[items[i].key >> shift & (digits - 1)]++;
	for (size_t digit = 0, sum = 0; digit < digits; digit++) {
		sum += ends[digit];
		ends[digit] = sum - ends[digit];
	}
	for (size_t i = 0; i < count; i++)
		scratch[ends[items[i].key >> shift & (digits - 1)]++] = items[i];
	memcpy(items, scratch, count * sizeof *items);
	for (size_t digit = 0, start = 0; digit < digits; start = ends[digit++])
		if (ends[digit] - start > 1)
			sort_keyed(items + start, scratch, ends[digit] - start);
}
