/*
 * Between snapshots the past is only a profile, which points to nothing of the scan's. So the scan
 * is free to forget names, threads and binaries.
 */
#include "analyze/aggregate/live.h"

#include "analyze/aggregate/assemble.h"
#include "analyze/stages/descriptor_weights.h"
#include "analyze/stages/wait_weights.h"
#include "analyze/stages/waits.h"
#include "base/pool.h"
#include "base/saturate.h"
#include "profile/transform/merge.h"

/* What has faded below this share is dropped, which bounds the number of stacks. */
#define NEGLIGIBLE_SHARE 1e-5

struct live {
	struct tally tally; /* since the last snapshot */
	struct profile past;
	struct scan *scan;
	const struct profile_request *request;
	pthread_t thread;
	pthread_mutex_t guard;
	struct error *error;
	atomic_bool ended;
};

static struct error *count_sample(struct visit *visit, const struct resolved_sample *resolved)
{
	struct live *live = visit->context;

	return tally_add(&live->tally, &resolved->sample);
}

static void *run_scan(void *argument)
{
	struct live *live = argument;
	struct visitor visitor = visitor_for(live->scan, live->request);

	visitor.sample = count_sample;
	visitor.context = live;
	visitor.guard = &live->guard;
	visitor.order = VISIT_IN_TIME_ORDER;
	live->error = scan_run_quietly(live->scan, &visitor);
	live->ended = true;
	return NULL;
}

struct error *live_start(struct scan *scan, const struct profile_request *request,
			 struct live **result)
{
	AUTO_FREE struct live *live = calloc_aligned(1, sizeof *live, _Alignof(struct live));

	TRY_ALLOC(live);
	if (scan_options(scan)->live && recording_has_switches(scan_playback(scan)->recording)) {
		TRY(waits_add_stage(scan, WAITS_MEASURED));
		TRY(wait_weights_add_stage(scan));
		if (request->by_descriptor)
			TRY(descriptor_weights_add_stage(scan));
	}
	*live = (struct live){tally_for(scan, request), .scan = scan, .request = request,
			      .guard = PTHREAD_MUTEX_INITIALIZER};
	TRY(thread_start(&live->thread, run_scan, live));
	*result = TAKE(live);
	return NULL;
}

struct error *live_finish(struct live *live)
{
	if (!live)
		return NULL;
	pthread_join(live->thread, NULL);

	struct error *error = live->error;
	tally_deinit(&live->tally);
	profile_deinit(&live->past);
	free(live);
	return error;
}

bool live_has_ended(const struct live *live)
{
	return live->ended;
}

bool live_has_failed(const struct live *live)
{
	return live->ended && live->error;
}

static struct error *take_recent(struct live *live, struct profile *recent)
{
	LOCK_SCOPE(&live->guard);

	TRY(profile_assemble(live->scan, &live->tally, 1, recent));
	tally_deinit(&live->tally);
	live->tally = tally_for(live->scan, live->request);
	return scan_forget_the_past(live->scan);
}

static void fade(struct profile *profile, double factor)
{
	size_t kept = 0;
	u64 time = 0;

	vec_for_each (entry, &profile->entries)
		time += entry->values[VALUE_TIME];
	vec_for_each (entry, &profile->entries) {
		bool waits = activity_waits(entry->activity);
		double least = NEGLIGIBLE_SHARE *
			       (double)(waits ? time : profile->events.items[entry->event].period);

		for (size_t i = VALUE_PERIOD; i < profile->value_types.count; i++)
			entry->values[i] = saturate_u64(factor * (double)entry->values[i]);
		if ((double)entry->values[waits ? VALUE_TIME : VALUE_PERIOD] >= MAX(1, least))
			profile->entries.items[kept++] = *entry;
	}
	profile->entries.count = kept;
	/* The scan's own count of these goes on. */
	profile->caveats.count = profile->lost_samples = 0;
}

static void parts_deinit(struct named_profile (*parts)[2])
{
	profile_deinit(&(*parts)[0].profile);
	profile_deinit(&(*parts)[1].profile);
}

struct error *live_snapshot(struct live *live, double decay, struct profile *profile)
{
	AUTO(parts_deinit) struct named_profile parts[2] = {0};
	struct profile *recent = &parts[0].profile, *past = &parts[1].profile;

	SWAP(*past, live->past);
	TRY(take_recent(live, recent));
	/* The first event to have had samples stays the one that is shown. */
	for (size_t i = 0; profile_chosen_event(past) && i < past->events.count; i++)
		recent->events.items[i].chosen = past->events.items[i].chosen;
	TRY(profiles_merge(parts, past->view ? 2 : 1, live->request, profile));
	TRY(profiles_merge(&(struct named_profile){NULL, *profile}, 1, live->request, &live->past));
	fade(&live->past, decay);
	return NULL;
}

struct binary *live_binary_of(struct live *live, const struct profile_function *function)
{
	LOCK_SCOPE(&live->guard);

	return machine_binary_of(scan_playback(live->scan)->machine, function);
}
