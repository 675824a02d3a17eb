/* Adds a profile's entries up into the rows of a ranking. Workers each count a share of them. */
#pragma once

#include "profile/rank/ranking.h"

#define NOT_SHOWN UINT32_MAX

/* Frames and entries that agree in every key are of one class, and a row is a pair of classes. */
struct entry_class {
	u32 class;
	u32 measure; /* that it counts in, or NOT_SHOWN */
};

/* Needs the classes of the frames, and one in `classes` for each entry. */
MUST_USE struct error *ranking_count(struct ranking *ranking, const struct entry_class *classes);
