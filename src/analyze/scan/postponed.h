/* Samples that have waited for the kernel's names, which all workers then share. */
#pragma once

#include <pthread.h>

#include "analyze/scan/feed.h"

/* All zeros is an empty one. */
struct postponed {
	pthread_mutex_t lock;
	VEC(struct feed) feeds;
	size_t feed, next; /* the first item that nobody has taken */
};

struct item_run {
	const struct item *items;
	size_t count;
};

void postponed_deinit(struct postponed *postponed);

/* Takes the feed over, whose items stay where they are. False without memory. */
MUST_USE bool postponed_add(struct postponed *postponed, struct feed *feed);
/* Some that nobody has had. None at the end. */
struct item_run postponed_take(struct postponed *postponed);
