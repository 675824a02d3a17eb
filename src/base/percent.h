/* Shares, as people read them. */
#pragma once

#include "base/base.h"

static inline double percent_of(u64 part, u64 whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

/* The decimals, `least` or more, with which a part reads neither as none nor as all. */
static inline int percent_decimals(double percent, int least)
{
	double gap = MIN(percent, 100 - percent);
	int decimals = 0;

	for (; gap > 0 && gap <= 0.5; gap *= 10)
		decimals++;
	return MAX(decimals, least);
}
