/* Adds a profile's entries up into the rows of a ranking. Workers each count a share of them. */
#pragma once

#include "profile/rank/ranking.h"

#define NOT_SHOWN UINT32_MAX

/* Frames and entries that agree in every key are of one class, and a row is a pair of classes. */
struct entry_class {
	u32 class;
	u32 measure; /* that it counts in, or NOT_SHOWN */
};

/* Those of a run of the profile's entries. */
struct entry_classes {
	u32 first;
	VEC(struct entry_class) list;
};

/* Needs the classes of the frames too. */
MUST_USE struct error *ranking_count(struct ranking *ranking, const struct entry_classes *classes);
