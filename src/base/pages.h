/* Pages of memory, ahead of their use. */
#pragma once

#include <sys/mman.h>

#include "base/base.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* from Linux 5.14 */
#endif

/* For memory that is about to be written whole. One call costs about half of a fault a page. */
static inline void prefault(void *memory, size_t size)
{
	if (size < 64 * KIB)
		return;
	size_t before = (uintptr_t)memory % (size_t)getpagesize();

	madvise((u8 *)memory - before, before + size, MADV_POPULATE_WRITE);
}

/* calloc() for memory of which every page will be used, such as a hash table. */
static inline void *calloc_resident(size_t size, size_t alignment)
{
	void *memory = aligned_alloc(alignment, size);

	if (!memory)
		return NULL;
	prefault(memory, size);
	return memset(memory, 0, size);
}
