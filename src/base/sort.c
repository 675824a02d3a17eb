#include "base/sort.h"

#define FEW 32
#define DIGITS 256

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

	unsigned shift = (unsigned)MAX(56 - __builtin_clzll(varying), 0);
	size_t ends[DIGITS] = {0};
	for (size_t i = 0; i < count; i++)
		ends[(u8)(items[i].key >> shift)]++;
	for (size_t digit = 0, sum = 0; digit < DIGITS; digit++) {
		sum += ends[digit];
		ends[digit] = sum - ends[digit];
	}
	for (size_t i = 0; i < count; i++)
		scratch[ends[(u8)(items[i].key >> shift)]++] = items[i];
	memcpy(items, scratch, count * sizeof *items);
	for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
		if (ends[digit] - start > 1)
			sort_keyed(items + start, scratch, ends[digit] - start);
}
