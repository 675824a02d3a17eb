/* Starts a load that will be needed soon. */
#pragma once

/* Without the asm, gcc takes a function that only prefetches to do nothing, and drops its calls. */
static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}
