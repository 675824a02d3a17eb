#include "profile/assemble/tally.h"

void tally_deinit(struct tally *tally)
{
	vec_deinit(&tally->stacks);
	table_deinit(&tally->index);
	interner_deinit(&tally->label_sources);
	vec_deinit(&tally->times);
	vec_deinit(&tally->hidden);
	vec_deinit(&tally->frames_used);
	vec_deinit(&tally->threads_used);
	arena_deinit(&tally->arena);
	vec_deinit(&tally->pending_frames);
}

#define NOTE_USE(used, number)                                                   \
	(((number) < (used)->count || vec_resize(used, (size_t)(number) + 1)) && \
	 ((used)->items[number] = true))

static NOINLINE struct tallied_stack *add_stack(struct tally *tally, const struct stack_key *key,
						const u32 *frames, size_t depth, u64 hash)
{
	struct tallied_stack *stack =
		arena_alloc(&tally->arena,
			    sizeof *stack + tally->value_count * sizeof(u64) + depth * sizeof(u32));

	for (size_t i = 0; i < depth; i++)
		if (!NOTE_USE(&tally->frames_used, frames[i]))
			return NULL;
	if (!stack || !NOTE_USE(&tally->threads_used, key->thread) ||
	    !vec_reserve(&tally->stacks, 1) || !table_add(&tally->index, hash, tally->stacks.count))
		return NULL;
	*stack = (struct tallied_stack){.key = *key, .depth = (u32)depth};
	memset(stack->values, 0, USUAL_VALUES * sizeof(u64));
	for (size_t i = USUAL_VALUES; i < tally->value_count; i++)
		stack->values[i] = 0;
	memcpy(stack->values + tally->value_count, frames, depth * sizeof *frames);
	return tally->stacks.items[tally->stacks.count++] = stack;
}

static inline u64 hash_stack(const struct stack_key *key, const u32 *frames, size_t depth)
{
	u64 seed = hash_pair((u64)key->thread << 32 | key->event,
			     (u64)key->labels << 32 | (u32)key->cut << 16 | key->activity);

	return hash_bytes(frames, depth * sizeof *frames, seed);
}

static inline struct tallied_stack *find_stack(struct tally *tally, const struct stack_key *key,
					       const u32 *frames, size_t depth, u64 hash)
{
	table_for_each_match (probe, &tally->index, hash) {
		struct tallied_stack *stack = tally->stacks.items[probe.position];

		if (likely(stack->depth == depth && memcmp(&stack->key, key, sizeof *key) == 0 &&
			   memcmp(tallied_frames(tally, stack), frames, depth * sizeof *frames) ==
				   0))
			return stack;
	}
	return add_stack(tally, key, frames, depth, hash);
}

/* False without memory. */
static NOINLINE bool number_labels(struct tally *tally, const struct label_source *source,
				   u32 *labels)
{
	*labels = interner_add(&tally->label_sources, source, sizeof *source) + 1;
	return *labels;
}

/* Likewise. */
static inline bool make_key(struct tally *tally, const struct profile_sample *sample,
			    struct stack_key *key)
{
	const struct profile_request *request = tally->request;

	*key = (struct stack_key){sample->thread, sample->event, 0, sample->activity, sample->cut};
	if (likely(!sample->labels && !request->by_cgroup && !request->by_cpu &&
		   !request->by_descriptor))
		return true;

	struct label_source source = {
		.labels = sample->labels,
		.descriptor = request->by_descriptor ? sample->descriptor : NULL,
		.cgroup = request->by_cgroup ? sample->cgroup : 0,
		.cpu = request->by_cpu ? sample->cpu : -1,
	};
	return number_labels(tally, &source, &key->labels);
}

struct error *tally_hide(struct tally *tally, const struct profile_sample *sample)
{
	if (sample->activity != ACTIVITY_RUNNING)
		return NULL;
	TRY_ALLOC(sample->event < tally->hidden.count ||
		  vec_resize(&tally->hidden, sample->event + 1));
	tally->hidden.items[sample->event].samples += sample->values[VALUE_SAMPLES];
	tally->hidden.items[sample->event].period += sample->values[VALUE_PERIOD];
	return NULL;
}

static inline void add_usual_values(struct tallied_stack *stack, const u64 *values)
{
	for (size_t i = 0; i < USUAL_VALUES; i++)
		stack->values[i] += values[i];
}

static inline struct error *add_time(struct tally *tally, const struct tallied_stack *stack,
				     u64 time, const u64 *values)
{
	TRY_ALLOC(!tally->request->timeline ||
		  vec_push(&tally->times, (struct tallied_time){time, values[VALUE_TIME],
								values[VALUE_PERIOD], stack}));
	return NULL;
}

const struct tallied_stack *tally_add_sum(struct tally *tally, const struct profile_sample *sample)
{
	struct stack_key key;

	if (!make_key(tally, sample, &key))
		return NULL;
	struct tallied_stack *stack = find_stack(tally, &key, sample->frames, sample->depth,
						 hash_stack(&key, sample->frames, sample->depth));
	if (!stack)
		return NULL;
	add_usual_values(stack, sample->values);
	for (size_t i = USUAL_VALUES; sample->more_values && i < tally->value_count; i++)
		stack->values[i] += sample->more_values[i - USUAL_VALUES];
	return stack;
}

/* Finding a stack takes three loads in a row, each a likely miss. These overlap those of many. */
static void fetch_stacks(const struct tally *tally)
{
	struct tallied_stack *const *likely_stacks[TALLY_PENDING];
	size_t count = 0;

	for (size_t i = 0; i < tally->pending_count; i++) {
		table_for_each_match (probe, &tally->index, tally->pending[i].hash) {
			prefetch(likely_stacks[count++] = &tally->stacks.items[probe.position]);
			break;
		}
	}
	for (size_t i = 0; i < count; i++)
		tallied_stack_prefetch(*likely_stacks[i]);
}

struct error *tally_settle(struct tally *tally)
{
	const struct pending_sample *end = tally->pending + tally->pending_count;

	fetch_stacks(tally);
	tally->pending_count = tally->pending_frames.count = 0;
	for (const struct pending_sample *sample = tally->pending; sample < end; sample++) {
		struct tallied_stack *stack =
			find_stack(tally, &sample->key, tally->pending_frames.items + sample->start,
				   sample->depth, sample->hash);

		TRY_ALLOC(stack);
		add_usual_values(stack, sample->values);
		TRY(add_time(tally, stack, sample->time, sample->values));
	}
	return NULL;
}

struct error *tally_close(struct tally *tally)
{
	TRY(tally_settle(tally));
	table_deinit(&tally->index);
	return NULL;
}

struct error *tally_add(struct tally *tally, const struct profile_sample *sample)
{
	struct pending_sample *pending = &tally->pending[tally->pending_count];

	if (unlikely(sample->more_values)) {
		const struct tallied_stack *stack = tally_add_sum(tally, sample);

		TRY_ALLOC(stack);
		return add_time(tally, stack, sample->time, sample->values);
	}
	TRY_ALLOC(make_key(tally, sample, &pending->key) &&
		  vec_reserve(&tally->pending_frames, sample->depth));
	pending->hash = hash_stack(&pending->key, sample->frames, sample->depth);
	table_prefetch(&tally->index, pending->hash);
	pending->time = sample->time;
	for (size_t i = 0; i < USUAL_VALUES; i++)
		pending->values[i] = sample->values[i];
	pending->start = (u32)tally->pending_frames.count;
	pending->depth = sample->depth;
	memcpy(tally->pending_frames.items + pending->start, sample->frames,
	       sample->depth * sizeof *sample->frames);
	tally->pending_frames.count += sample->depth;
	return ++tally->pending_count == TALLY_PENDING ? tally_settle(tally) : NULL;
}

void tally_multiply(struct tally *tally, u64 factor)
{
	vec_for_each (stack, &tally->stacks)
		for (size_t i = 0; i < tally->value_count; i++)
			(*stack)->values[i] *= factor;
	vec_for_each (hidden, &tally->hidden)
		*hidden = (struct hidden){hidden->samples * factor, hidden->period * factor};
}
