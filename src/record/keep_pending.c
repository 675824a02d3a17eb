/* Stands in for keep.c, and goes when that comes. It keeps nothing. */
#include "record/keep.h"

struct error *keep_create(const struct keep_options *options, struct keep **keep)
{
	*keep = NULL;
	return NULL;
}

void keep_destroy(struct keep *keep)
{
}

void keep_map(struct keep *keep, const struct record *record)
{
}

void keep_hits(struct keep *keep, const struct stamp *stamp, const void *addresses, size_t count)
{
}

struct error *keep_flush(struct keep *keep, struct writer *writer)
{
	return NULL;
}

struct error *keep_finish(struct keep *keep, struct writer *writer)
{
	return NULL;
}
