#include "model/deep/join.h"

#include "base/hash.h"

/* A reading must have so many of the copy's outermost frames, or the outer half of fewer. */
#define OVERLAP_FRAMES 8
/* Fewer than this may look alike too easily for one reading to vouch for them. */
#define SURE_OVERLAP_FRAMES 2
#define NEAR_NS (3 * NS_PER_MS / 2)
/* Late readings may hide how quickly rivals change, so among rivals one must come this soon. */
#define AT_ONCE_NS (300 * NS_PER_US)
/* On a busy machine readings are few and late, and it takes several to show that there is no rival.
 */
#define LATE_WITNESSES 6
/* Callers that last for no more readings than this may also come and go between two. */
#define BRIEF_RUN 2
/* A frame of this size may do without the overlap, between readings that are close enough. */
#define HUGE_FRAME (32 * KIB)
#define ENCLOSING_READINGS 8 /* on each side, where there are so many */
#define ENCLOSING_NS (8 * NS_PER_MS)
/* Right below its return address a function saves registers, which tell its calls apart. */
#define SAVED_SIZE (2 * sizeof(u64))

/* What a reading says about a joined stack. */
enum testimony {
	ELSEWHERE, /* it lacks the overlap */
	AGREES,
	RIVAL, /* it has the overlap, under other callers */
};

enum rivalry {
	RIVALRY_NONE,
	RIVALRY_SLOW,
	RIVALRY_QUICK,
};

struct joining {
	struct stack_joiner *joiner;
	const struct unwind_sample *sample;
	const struct unwind_result *cut;
	i32 tid;
	u64 time;
	struct stack_history history;
	/* Among the slots: the overlap starts at the first, and the callers beyond at the second.
	 */
	size_t overlap, beyond;
};

void stack_joiner_deinit(struct stack_joiner *joiner)
{
	vec_deinit(&joiner->stack);
	vec_deinit(&joiner->frames);
	vec_deinit(&joiner->stack_pointers);
	vec_deinit(&joiner->slots);
}

/*
 * Lists where the frames from `first` on have their return addresses in `stack`. That is somewhere
 * in the callee's frame, and on x86 at its very top. Frames that a runtime made up have none.
 */
static bool add_slots(struct stack_joiner *joiner, const struct unwind_result *result, size_t first,
		      struct bytes stack)
{
	const u64 *stack_pointers = result->stack_pointers, start = stack_pointers[0];

	for (size_t i = first; i < result->count; i++) {
		u64 bottom = stack_pointers[i - 1] - start, top = stack_pointers[i] - start;

		if (bottom >= top || top > stack.size)
			continue;
		for (u64 at = top; at - bottom >= sizeof(u32); at -= sizeof(u32)) {
			if (load_u32(stack.data + at - sizeof(u32)) != (u32)result->frames[i])
				continue;
			u64 offset = at - sizeof(u32), below = offset - bottom;
			/* A smaller frame may have a variable there. */
			struct return_slot slot = {start + offset, (u32)result->frames[i],
						   below > SAVED_SIZE ? SAVED_SIZE : 0};
			if (!vec_push(&joiner->slots, slot))
				return false;
			break;
		}
	}
	return true;
}

static bool has_slots(const struct joining *joining, const struct stack_reading *reading,
		      size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		const struct return_slot *slot = &joining->joiner->slots.items[i];
		struct bytes found = reading_at(reading, slot->address);

		if (found.size < sizeof(u32) || load_u32(found.data) != slot->low_half)
			return false;
	}
	return true;
}

static bool has_overlap(const struct joining *joining, const struct stack_reading *reading)
{
	const struct unwind_result *cut = joining->cut;

	if (reading->prompt.stack_pointer > cut->stack_pointers[cut->count - 1] ||
	    !has_slots(joining, reading, joining->overlap, joining->beyond))
		return false;
	for (size_t i = joining->overlap; i < joining->beyond; i++) {
		const struct return_slot *slot = &joining->joiner->slots.items[i];

		for (u64 at = slot->address - slot->saved_size; at < slot->address;
		     at += sizeof(u32)) {
			struct bytes found = reading_at(reading, at);

			if (found.size < sizeof(u32) ||
			    load_u32(found.data) != load_u32(joining->sample->stack.data +
							     (at - cut->stack_pointers[0])))
				return false;
		}
	}
	return true;
}

static enum testimony hear(const struct joining *joining, const struct stack_reading *reading)
{
	if (!has_overlap(joining, reading))
		return ELSEWHERE;
	return has_slots(joining, reading, joining->beyond, joining->joiner->slots.count) ? AGREES
											  : RIVAL;
}

static u64 time_to(const struct joining *joining, const struct stack_reading *reading)
{
	return MAX(reading->time, joining->time) - MIN(reading->time, joining->time);
}

/* Whether the thread can have run for only a moment between the sample and the reading. */
static bool is_near(const struct joining *joining, const struct stack_reading *reading)
{
	const struct stack_history *history = &joining->history;

	if (time_to(joining, reading) <= NEAR_NS)
		return true;
	if (history->first_after == history->count)
		return false;

	/* On a busy machine that may have been long ago, but then no sample came in between. */
	const struct reading_prompt *own = &history->all[history->first_after]->prompt;
	return own->time == joining->time && own->period && own->period <= NEAR_NS &&
	       (reading->prompt.time == own->time || reading->prompt.time == own->previous_time);
}

/* The reading at `index`, if there is one that is near and has the overlap. */
static const struct stack_reading *neighbour(const struct joining *joining, size_t index)
{
	const struct stack_reading *reading =
		index < joining->history.count ? joining->history.all[index] : NULL;

	return reading && is_near(joining, reading) && has_overlap(joining, reading) ? reading
										     : NULL;
}

/*
 * The first deep samples are noticed late. They borrow from a twin: a sample that stood at the same
 * instruction with all the same frames, and was read at once.
 */
static const struct stack_reading *find_twin(const struct joining *joining)
{
	const struct stack_history *history = &joining->history;

	for (size_t i = history->first_after; i < history->count; i++) {
		const struct stack_reading *reading = history->all[i];

		if (reading->prompt.stack_pointer == joining->cut->stack_pointers[0] &&
		    reading->prompt.instruction == joining->cut->frames[0] &&
		    has_overlap(joining, reading))
			return reading;
	}
	return NULL;
}

/*
 * Unwinds the copy with the rest of the reading after it. False unless that is whole and sound. A
 * zero is no end here: frames that have returned lie intact, but for what later calls cleared.
 */
static bool unwind_with(const struct joining *joining, const struct stack_reading *reading,
			struct unwind_result *whole)
{
	struct stack_joiner *joiner = joining->joiner;
	const struct unwind_result *cut = joining->cut;
	struct unwind_sample longer = *joining->sample;
	struct bytes copy = longer.stack;
	u64 start = cut->stack_pointers[0], end = start + copy.size;

	joiner->stack.count = 0;
	if (!reading_at(reading, end).size ||
	    !vec_reserve(&joiner->stack, reading_end(reading) - start) ||
	    !vec_resize(&joiner->frames, cut->capacity) ||
	    !vec_resize(&joiner->stack_pointers, cut->capacity))
		return false;
	memcpy(joiner->stack.items, copy.data, copy.size);
	for (struct bytes more; (more = reading_at(reading, end)).size; end += more.size)
		memcpy(joiner->stack.items + (end - start), more.data, more.size);
	longer.stack = (struct bytes){joiner->stack.items, end - start};
	longer.kernel_chain = (struct bytes){0};

	*whole = (struct unwind_result){joiner->frames.items, joiner->stack_pointers.items,
					cut->capacity};
	unwinder_unwind(joiner->unwinder, &longer, whole);
	joiner->slots.count = joining->beyond;
	return whole->cut == STACK_WHOLE && !whole->ends_at_zero && whole->count > cut->count &&
	       unwinder_check_calls(joiner->unwinder, &longer, whole, cut->count) &&
	       add_slots(joiner, whole, cut->count, longer.stack);
}

static bool both_neighbours_agree(const struct joining *joining)
{
	const struct stack_reading *before = neighbour(joining, joining->history.first_after - 1);
	const struct stack_reading *after = neighbour(joining, joining->history.first_after);

	return before && after && hear(joining, before) == AGREES && hear(joining, after) == AGREES;
}

static enum rivalry find_rivalry(const struct joining *joining, size_t *witnesses)
{
	const struct stack_history *history = &joining->history;
	const struct unwind_result *cut = joining->cut;
	u64 frame = hash_pair(cut->frames[cut->count - 1] + (u32)joining->tid,
			      cut->stack_pointers[cut->count - 1]);
	enum testimony last = ELSEWHERE;
	size_t run = 0, changes = 0;

	for (size_t i = 0; i < history->count; i++) {
		enum testimony testimony = hear(joining, history->all[i]);

		if (testimony == ELSEWHERE)
			continue;
		if (last != ELSEWHERE && testimony != last) {
			if (changes++ && run <= BRIEF_RUN)
				stack_readings_note_unsteady(joining->joiner->readings, frame,
							     joining->time);
			run = 0;
		}
		last = testimony;
		++*witnesses;
		run++;
	}
	if (stack_readings_is_unsteady(joining->joiner->readings, frame, joining->time))
		return RIVALRY_QUICK;
	return changes ? RIVALRY_SLOW : RIVALRY_NONE;
}

/*
 * A long-lived function with a huge frame may be all that the copy ends in, and its callees too
 * brief to be found again. Its own return address is the first one beyond, so that vouches for it.
 */
static bool is_enclosed(const struct joining *joining, const struct unwind_result *whole)
{
	const struct stack_history *history = &joining->history;
	const u64 *bounds = whole->stack_pointers + joining->cut->count - 1;
	size_t after = history->first_after;

	if (bounds[1] < bounds[0] + HUGE_FRAME || !after || after == history->count ||
	    history->all[after]->time - history->all[after - 1]->time > ENCLOSING_NS)
		return false;
	for (size_t i = after - MIN(after, ENCLOSING_READINGS);
	     i < MIN(history->count, after + ENCLOSING_READINGS); i++)
		if (!has_slots(joining, history->all[i], joining->beyond,
			       joining->joiner->slots.count))
			return false;
	return true;
}

static bool join(const struct joining *joining, struct unwind_result *whole)
{
	const struct stack_history *history = &joining->history;
	size_t after = history->first_after;
	const struct stack_reading *witness = neighbour(joining, after) ?: neighbour(joining, after - 1) ?: find_twin(joining);
	const struct stack_reading *reading = witness
						      ?: after < history->count
							 ? history->all[after]
							 : NULL;

	if (!reading || !unwind_with(joining, reading, whole))
		return false;

	size_t witnesses = 0;
	enum rivalry rivalry = find_rivalry(joining, &witnesses);
	if (rivalry == RIVALRY_QUICK)
		return false;
	if (rivalry == RIVALRY_SLOW)
		return both_neighbours_agree(joining) &&
		       time_to(joining, history->all[after]) <= AT_ONCE_NS;
	if (witness && time_to(joining, witness) > NEAR_NS && witnesses < LATE_WITNESSES)
		return false;
	return (witness && joining->beyond - joining->overlap >= SURE_OVERLAP_FRAMES) ||
	       both_neighbours_agree(joining) || is_enclosed(joining, whole);
}

/* Frames that the kernel's chain added lie beyond the copy, and are found again. */
static size_t frames_in_copy(const struct unwind_result *result)
{
	size_t count = result->count;

	while (count && !result->stack_pointers[count - 1])
		count--;
	return count;
}

void stack_join(struct stack_joiner *joiner, const struct unwind_sample *sample, i32 tid, u64 time,
		struct unwind_result *result)
{
	struct unwind_result cut = *result, whole;
	struct joining joining = {joiner, sample, &cut, tid, time};

	cut.count = frames_in_copy(result);
	stack_readings_around(joiner->readings, tid, time, &joining.history);
	joiner->slots.count = 0;
	if (!joining.history.count || !cut.count || !cut.stack_pointers[0] ||
	    !add_slots(joiner, &cut, 1, sample->stack))
		return;
	joining.beyond = joiner->slots.count;
	joining.overlap = joining.beyond - MIN((joining.beyond + 1) / 2, OVERLAP_FRAMES);
	if (!join(&joining, &whole))
		return;
	memcpy(result->frames, whole.frames, whole.count * sizeof(u64));
	memcpy(result->stack_pointers, whole.stack_pointers, whole.count * sizeof(u64));
	result->count = whole.count;
	result->cut = STACK_WHOLE;
}
