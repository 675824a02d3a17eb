#include "cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include "base/base.h"

#define HUGE_PAGE (2 * MIB)
#define HUGE_STRETCH (96 * MIB)
#define LARGEST_IN_HEAP (32 * MIB) /* the most that glibc allows */

/*
 * In a virtual machine a page fault takes microseconds, and giving a page back interrupts every
 * other worker. So all threads share one heap, which starts in huge pages and never shrinks.
 */
void heap_tune(void)
{
	char *start = sbrk(0);

	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
	mallopt(M_TRIM_THRESHOLD, GIB);
	mallopt(M_TOP_PAD, HUGE_STRETCH);
	void *volatile lever = malloc(HUGE_PAGE); /* makes the heap grow by its padding */
	mallopt(M_TOP_PAD, HUGE_PAGE);

	char *end = sbrk(0);
	start += -(uintptr_t)start % HUGE_PAGE;
	if (start < end)
		madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
	free(lever);
}
