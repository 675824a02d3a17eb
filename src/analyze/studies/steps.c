#include "analyze/studies/steps.h"

#include "base/saturate.h"
#include "base/sort.h"
#include "base/table.h"
#include "profile/critical.h"

/* A wait of this part of the path is a step of its own. */
#define LONG_WAIT_PART 100
/* Unless the user sets a limit, so many steps are listed, and none below this part of the path. */
#define USUAL_STEPS 50
#define SHORT_STEP_PART 1000
/* A function with less than this part of a cause's time does not speak for it. */
#define FUNCTION_PART 3

const struct profile_request steps_request = {
	.by_thread = true, .by_cmdline = true, .timeline = true};

/* A step before the short ones are joined. */
struct link {
	u64 end, duration;
	bool is_wait;
	size_t step;
};

typedef VEC(struct keyed) keyed_list;

struct chain {
	const struct profile *profile;
	VEC(struct link) links;
	keyed_list samples; /* the timed ones on the path, each with its link and then its step */
	struct u64_map sums;
};

static void chain_deinit(struct chain *chain)
{
	vec_deinit(&chain->links);
	vec_deinit(&chain->samples);
	u64_map_deinit(&chain->sums);
}

static const struct entry *entry_of(const struct profile *profile, const struct timed_sample *timed)
{
	return &profile->entries.items[timed->entry];
}

static struct error *sort_list(keyed_list *list)
{
	size_t count = list->count;

	TRY_ALLOC(vec_reserve(list, count));
	if (count)
		sort_keyed(list->items, list->items + count, count);
	return NULL;
}

/* The paths of spans may overlap, so each thread has its own latest link. */
static struct error *make_links(struct chain *chain, u64 duration)
{
	const struct profile *profile = chain->profile;
	AUTO_VEC VEC(size_t) latest = {0}; /* a position plus one */

	TRY_ALLOC(vec_resize(&latest, profile->threads.count));
	vec_for_each (timed, &profile->timed) {
		const struct entry *entry = entry_of(profile, timed);

		if (entry->activity != ACTIVITY_CRITICAL)
			continue;

		size_t *position = &latest.items[entry->thread];
		const struct link *before = *position ? &chain->links.items[*position - 1] : NULL;
		bool is_wait = timed->duration >= duration / LONG_WAIT_PART &&
			       !cause_is_ready(entry_cause(profile, entry));

		if (!before || before->end != timed->time || before->is_wait || is_wait) {
			TRY_ALLOC(vec_push(&chain->links, (struct link){.is_wait = is_wait}));
			*position = chain->links.count;
		}
		chain->links.items[*position - 1].end = timed->time + timed->duration;
		chain->links.items[*position - 1].duration += timed->duration;
		TRY_ALLOC(
			vec_push(&chain->samples, (struct keyed){*position - 1, .pointer = timed}));
	}
	return NULL;
}

static struct error *usual_limit(const struct chain *chain, u64 duration, u64 *least)
{
	AUTO_VEC keyed_list lengths = {0};

	*least = duration / SHORT_STEP_PART;
	vec_for_each (link, &chain->links)
		TRY_ALLOC(link->duration < *least ||
			  vec_push(&lengths, (struct keyed){link->duration}));
	TRY(sort_list(&lengths));
	if (lengths.count > USUAL_STEPS)
		*least = lengths.items[lengths.count - USUAL_STEPS].key;
	return NULL;
}

static struct error *join_links(struct chain *chain, u64 least, struct steps *steps)
{
	vec_for_each (link, &chain->links) {
		if (link == chain->links.items || link->duration >= least ||
		    link[-1].duration >= least)
			TRY_ALLOC(vec_push(&steps->list, (struct step){0}));
		link->step = steps->list.count - 1;
		vec_last(&steps->list).count++;
		vec_last(&steps->list).duration += link->duration;
	}
	vec_for_each (sample, &chain->samples)
		sample->key = chain->links.items[sample->key].step;
	return sort_list(&chain->samples);
}

/* Each tells the entries of a step apart. Equal texts of a profile are the same pointer. */
typedef const void *aspect(const struct profile *profile, const struct entry *entry);

static const void *cause_of(const struct profile *profile, const struct entry *entry)
{
	return entry_cause(profile, entry);
}

static const void *thread_of(const struct profile *profile, const struct entry *entry)
{
	return &profile->threads.items[entry->thread];
}

static const void *function_of(const struct profile *profile, const struct entry *entry)
{
	const char *functions[PATH_FRAMES] = {0};

	entry_innermost_calls(profile, entry, functions);
	return functions[0];
}

/* The samples of one step. */
struct run {
	const struct keyed *first, *end;
};

/* Fills `sums` from the samples that have the cause, or from all if that is NULL. */
static struct error *sum_by(struct chain *chain, struct run run, aspect *by, const char *cause)
{
	u64_map_deinit(&chain->sums);
	for (const struct keyed *sample = run.first; sample < run.end; sample++) {
		const struct timed_sample *timed = sample->pointer;
		const struct entry *entry = entry_of(chain->profile, timed);

		if (cause && entry_cause(chain->profile, entry) != cause)
			continue;

		struct map_entry *sum =
			u64_map_put(&chain->sums, (uintptr_t)by(chain->profile, entry));
		TRY_ALLOC(sum);
		sum->value += timed->duration;
	}
	return NULL;
}

/* Gives the heaviest of the sums that is left, or NULL. */
static const void *take_heaviest(struct chain *chain, u64 *nanoseconds)
{
	struct map_entry *heaviest = NULL;

	vec_for_each (sum, &chain->sums.entries)
		if (sum->key && sum->value > (heaviest ? heaviest->value : 0))
			heaviest = sum;
	*nanoseconds = heaviest ? heaviest->value : 0;
	if (!heaviest)
		return NULL;
	heaviest->value = 0;
	return (const void *)(uintptr_t)heaviest->key;
}

static struct error *describe_step(struct chain *chain, struct run run, struct step *step)
{
	const struct profile *profile = chain->profile;
	u64 longest = 0, time;

	step->start = ((const struct timed_sample *)run.first->pointer)->time;
	TRY(sum_by(chain, run, cause_of, NULL));
	for (struct cause_time *cause = step->causes; cause < step->causes + STEP_CAUSES; cause++)
		cause->name = take_heaviest(chain, &cause->nanoseconds);
	/* Where a thread lost its CPU says less of its work than its samples do. */
	const struct cause_time *telling = step->causes;
	if (telling[1].name && cause_is_ready(telling->name) &&
	    same_text(telling[1].name, CAUSE_NAME_RUNNING))
		telling++;
	TRY(sum_by(chain, run, function_of, telling->name));
	step->function = take_heaviest(chain, &time);
	if (time < telling->nanoseconds / FUNCTION_PART)
		step->function = NULL;
	TRY(sum_by(chain, run, thread_of, NULL));
	step->thread = take_heaviest(chain, &time);
	for (const struct keyed *sample = run.first; sample < run.end; sample++) {
		const struct timed_sample *timed = sample->pointer;
		const struct entry *entry = entry_of(profile, timed);

		step->inferred += entry_is_inferred(profile, entry) ? timed->duration : 0;
		if (thread_of(profile, entry) != step->thread || timed->duration <= longest)
			continue;
		longest = timed->duration;
		step->command = entry_label_text(profile, entry, LABEL_CMDLINE);
		step->waker = entry_label_text(profile, entry, LABEL_WAKER);
	}
	if (step->command && same_text(step->command, "[unknown]"))
		step->command = NULL;
	return NULL;
}

struct error *steps_find(const struct profile *profile, double least_percent, struct steps *steps)
{
	AUTO(chain_deinit) struct chain chain = {profile};

	vec_for_each (timed, &profile->timed)
		if (entry_of(profile, timed)->activity == ACTIVITY_CRITICAL)
			steps->duration += timed->duration;
	TRY(make_links(&chain, steps->duration));
	steps->count = chain.links.count;

	u64 least = saturate_u64(MIN(least_percent, 100) / 100 * (double)steps->duration);
	if (least_percent < 0)
		TRY(usual_limit(&chain, steps->duration, &least));
	TRY(join_links(&chain, least, steps));
	for (size_t at = 0, length; at < chain.samples.count; at += length) {
		const struct keyed *first = &chain.samples.items[at];

		length = keyed_run(first, chain.samples.count - at);
		TRY(describe_step(&chain, (struct run){first, first + length},
				  &steps->list.items[first->key]));
	}
	return NULL;
}

void steps_deinit(struct steps *steps)
{
	vec_deinit(&steps->list);
}
