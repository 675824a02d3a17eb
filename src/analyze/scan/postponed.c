#include "analyze/scan/postponed.h"

#include "base/pool.h"

#define RUN_LENGTH 512

void postponed_deinit(struct postponed *postponed)
{
	vec_for_each (feed, &postponed->feeds)
		feed_deinit(feed);
	vec_deinit(&postponed->feeds);
}

bool postponed_add(struct postponed *postponed, struct feed *feed)
{
	LOCK_SCOPE(&postponed->lock);

	if (!feed->items.count)
		return true;
	if (!vec_push(&postponed->feeds, *feed))
		return false;
	*feed = (struct feed){0};
	return true;
}

struct item_run postponed_take(struct postponed *postponed)
{
	LOCK_SCOPE(&postponed->lock);

	if (postponed->feed == postponed->feeds.count)
		return (struct item_run){0};

	const struct feed *feed = &postponed->feeds.items[postponed->feed];
	struct item_run run = {feed->items.items + postponed->next,
			       MIN(feed->items.count - postponed->next, RUN_LENGTH)};
	postponed->next += run.count;
	if (postponed->next == feed->items.count) {
		postponed->feed++;
		postponed->next = 0;
	}
	return run;
}
