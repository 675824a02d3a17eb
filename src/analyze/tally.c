#include "analyze/tally.h"

void tally_deinit(struct tally *tally)
{
	vec_deinit(&tally->rows);
	table_deinit(&tally->index);
	vec_deinit(&tally->moments);
	vec_deinit(&tally->hidden);
	arena_deinit(&tally->arena);
}

static NOINLINE struct row *add_row(struct tally *tally, const struct row_key *key,
				    const struct hit *hit, u64 hash)
{
	size_t size = hit->frame_count * sizeof *hit->frames;
	struct row *row = arena_alloc(&tally->arena, sizeof *row + size);

	if (!row || !vec_reserve(&tally->rows, 1) ||
	    !table_add(&tally->index, hash, tally->rows.count))
		return NULL;
	*row = (struct row){.key = *key, .depth = (u32)hit->frame_count};
	memcpy(row->frames, hit->frames, size);
	return tally->rows.items[tally->rows.count++] = row;
}

static bool same_key(const struct row_key *a, const struct row_key *b)
{
	return a->task == b->task && a->event == b->event && a->cpu == b->cpu &&
	       a->cgroup == b->cgroup && a->activity == b->activity && a->cut == b->cut;
}

static struct row *find_row(struct tally *tally, const struct row_key *key, const struct hit *hit)
{
	size_t size = hit->frame_count * sizeof *hit->frames;
	u64 seed = hash_pair((u64)key->task << 32 | key->event << 8 | key->cut << 2 | key->activity,
			     key->cgroup << 16 ^ (u32)key->cpu);
	u64 hash = hash_bytes(hit->frames, size, seed);

	table_for_each_match (probe, &tally->index, hash) {
		struct row *row = tally->rows.items[probe.position];

		if (likely(row->depth == hit->frame_count && same_key(&row->key, key) &&
			   row->frames[0] == hit->frames[0] &&
			   (row->depth == 1 || memcmp(row->frames, hit->frames, size) == 0)))
			return row;
	}
	return add_row(tally, key, hit, hash);
}

static struct error *add_hidden(struct tally *tally, const struct hit *hit)
{
	u32 event = hit->event->index;

	if (hit->item->activity != ACTIVITY_RUNNING)
		return NULL;
	TRY_ALLOC(event < tally->hidden.count || vec_resize(&tally->hidden, event + 1));
	tally->hidden.items[event].samples++;
	tally->hidden.items[event].period += hit->sample.period;
	return NULL;
}

struct error *tally_add(struct tally *tally, const struct profile_request *request,
			const struct hit *hit)
{
	if (unlikely(hit->hidden))
		return add_hidden(tally, hit);

	struct row_key key = {
		.cgroup = request->by_cgroup ? hit->sample.cgroup : 0,
		.task = request->by_thread ? hit->task->number : hit->task->namesake,
		.event = hit->event->index,
		.cpu = request->by_cpu ? hit->sample.cpu : -1,
		.activity = hit->item->activity,
		.cut = hit->cut,
	};
	struct row *row = find_row(tally, &key, hit);

	TRY_ALLOC(row);
	row->samples++;
	row->period += hit->sample.period;
	row->nanoseconds += hit->nanoseconds;
	if (request->timeline)
		TRY_ALLOC(vec_push(&tally->moments,
				   (struct row_moment){hit->sample.time, hit->nanoseconds, row}));
	return NULL;
}
