#include "base/vec.h"

#include "base/pages.h"

bool vec_grow(void *items, size_t *capacity, size_t count, size_t more, size_t item_size)
{
	size_t needed;
	void *array;

	if (__builtin_add_overflow(count, more, &needed))
		return false;
	size_t wanted = MAX(MAX(needed, 2 * *capacity), 8);
	memcpy(&array, items, sizeof array);
	array = reallocarray(array, wanted, item_size);
	if (!array)
		return false;
	memcpy(items, &array, sizeof array);
	*capacity = wanted;
	return true;
}

bool vec_set_count(void *items, size_t *capacity, size_t *count, size_t wanted, size_t item_size)
{
	u8 *array;

	if (wanted > *count) {
		if (wanted > *capacity && !vec_grow(items, capacity, 0, wanted, item_size))
			return false;
		memcpy(&array, items, sizeof array);
		prefault(array + *count * item_size, (wanted - *count) * item_size);
		memset(array + *count * item_size, 0, (wanted - *count) * item_size);
	}
	*count = wanted;
	return true;
}
