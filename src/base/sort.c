#include "base/sort.h"

#define FEW 48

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

static void scatter_by_byte(const struct keyed *from, struct keyed *to, size_t count,
			    unsigned shift)
{
	size_t next[256] = {0}, sum = 0;

	for (size_t i = 0; i < count; i++)
		next[(u8)(from[i].key >> shift)]++;
	for (size_t digit = 0; digit < ARRAY_SIZE(next); digit++) {
		sum += next[digit];
		next[digit] = sum - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(u8)(from[i].key >> shift)]++] = from[i];
}

void sort_keyed(struct keyed *items, struct keyed *scratch, size_t count)
{
	struct keyed *from = items, *to = scratch;
	u64 varying = 0;

	if (count <= FEW) {
		sort_by_insertion(items, count);
		return;
	}
	for (size_t i = 1; i < count; i++)
		varying |= items[i].key ^ items[0].key;
	/* A radix sort, over only the bits in which the keys differ. */
	while (varying) {
		unsigned shift = (unsigned)__builtin_ctzll(varying);

		scatter_by_byte(from, to, count, shift);
		varying &= ~((u64)0xff << shift);
		SWAP(from, to);
	}
	if (from != items)
		memcpy(items, from, count * sizeof *items);
}
