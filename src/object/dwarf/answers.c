#include "object/dwarf/answers.h"

#include "base/pool.h"
#include "object/elf/elf.h"

/* Past this many frames, the answers of earlier runs make way for those of the latest. */
#define MOST_FRAMES ((size_t)1 << 21)

enum {
	PART_ANSWERS,
	PART_FRAMES,
	PART_STRINGS,
};

static const struct index_layout layout = {"source", 1};

bool answers_open(struct answers *answers, const struct store *indexes, struct store_key key)
{
	answers->stored = (struct index){indexes, &layout, key};
	return index_load(&answers->stored);
}

static const char *stored_string(const struct answers *answers, u32 offset)
{
	return offset ? string_at(answers->stored.parts[PART_STRINGS], offset) : NULL;
}

static int compare_addresses(const void *a, const void *b)
{
	const struct answer *x = a, *y = b;

	return COMPARE(x->address, y->address);
}

/* NULL if they lie outside the index. */
static const struct answer_frame *stored_frames(const struct answers *answers,
						const struct answer *answer)
{
	struct bytes part = answers->stored.parts[PART_FRAMES];
	const struct answer_frame *frames = (const struct answer_frame *)part.data;

	return (u64)answer->first_frame + answer->frame_count <= part.size / sizeof *frames
		       ? frames + answer->first_frame
		       : NULL;
}

static struct source_frame unpack(const struct answers *answers, const struct answer_frame *frame,
				  bool lines)
{
	return (struct source_frame){
		.function = stored_string(answers, frame->function),
		.file = lines ? stored_string(answers, frame->file) : NULL,
		.line = lines ? frame->line : 0,
		.qualified = stored_string(answers, frame->qualified),
		.overloaded = frame->overloaded,
	};
}

bool answers_find(const struct answers *answers, u64 address, bool lines,
		  struct source_frame *frames, size_t capacity, size_t *count)
{
	struct bytes part = answers->stored.parts[PART_ANSWERS];
	const struct answer *answer =
		part.size ? bsearch(&(struct answer){address}, part.data,
				    part.size / sizeof *answer, sizeof *answer, compare_addresses)
			  : NULL;
	const struct answer_frame *stored = answer ? stored_frames(answers, answer) : NULL;

	if (!stored || (lines && !answer->has_lines))
		return false;
	*count = MIN(answer->frame_count, capacity);
	for (size_t i = 0; i < *count; i++)
		frames[i] = unpack(answers, &stored[answer->frame_count - *count + i], lines);
	return true;
}

void answers_add(struct answers *answers, u64 address, bool lines,
		 const struct source_frame *frames, size_t count)
{
	if (!answers->stored.store || count > UINT16_MAX)
		return;
	LOCK_SCOPE(&answers->lock);
	struct answer answer = {address, (u32)answers->fresh_frames.count, (u16)count, lines};

	if (answer.first_frame > MOST_FRAMES || !vec_reserve(&answers->fresh_frames, count) ||
	    !vec_push(&answers->fresh, answer))
		return;
	for (size_t i = 0; i < count; i++)
		answers->fresh_frames.items[answers->fresh_frames.count++] = frames[i];
}

/* The next index, while it is built. */
struct packing {
	VEC(struct answer) answers;
	VEC(struct answer_frame) frames;
	struct buffer strings;
	struct u64_map offsets; /* of strings, by their addresses */
};

static void packing_deinit(struct packing *packing)
{
	vec_deinit(&packing->answers);
	vec_deinit(&packing->frames);
	buffer_deinit(&packing->strings);
	u64_map_deinit(&packing->offsets);
}

static u32 pack_string(struct packing *packing, const char *text)
{
	struct map_entry *entry = text ? u64_map_put(&packing->offsets, (uintptr_t)text) : NULL;

	packing->strings.failed |= (text && !entry) || packing->strings.size > INT32_MAX;
	if (entry && !entry->value && !packing->strings.failed) {
		entry->value = packing->strings.size;
		buffer_add(&packing->strings, text, strlen(text) + 1);
	}
	return entry ? (u32)entry->value : 0;
}

static bool pack_frame(struct packing *packing, struct source_frame frame)
{
	struct answer_frame packed = {
		pack_string(packing, frame.function), pack_string(packing, frame.qualified),
		pack_string(packing, frame.file), frame.line, frame.overloaded};

	return vec_push(&packing->frames, packed);
}

/* An address gets the first answer that is offered. `stored` is NULL for one of this run. */
static bool pack_answer(struct packing *packing, const struct answers *answers,
			struct answer answer, const struct answer_frame *stored)
{
	u32 first = (u32)packing->frames.count;

	if (packing->answers.count && vec_last(&packing->answers).address >= answer.address)
		return true;
	for (size_t i = 0; i < answer.frame_count; i++)
		if (!pack_frame(packing,
				stored ? unpack(answers, &stored[i], true)
				       : answers->fresh_frames.items[answer.first_frame + i]))
			return false;
	answer.first_frame = first;
	return vec_push(&packing->answers, answer);
}

static int compare_fresh(const void *a, const void *b)
{
	const struct answer *x = a, *y = b;

	return compare_addresses(a, b) ?: COMPARE(y->has_lines, x->has_lines);
}

/* Merges the two lists. An address is in both only if this run has asked for its lines. */
static bool pack(struct packing *packing, struct answers *answers)
{
	const struct bytes *parts = answers->stored.parts;
	const struct answer *old = (const struct answer *)parts[PART_ANSWERS].data;
	size_t old_count = parts[PART_ANSWERS].size / sizeof *old;

	buffer_add_char(&packing->strings, '\0');
	vec_sort(&answers->fresh, compare_fresh);
	for (size_t i = 0, j = 0; i < answers->fresh.count || j < old_count;) {
		if (i < answers->fresh.count &&
		    (j == old_count || answers->fresh.items[i].address <= old[j].address)) {
			if (!pack_answer(packing, answers, answers->fresh.items[i++], NULL))
				return false;
			continue;
		}
		const struct answer_frame *stored = stored_frames(answers, &old[j]);
		if (stored && packing->frames.count < MOST_FRAMES &&
		    !pack_answer(packing, answers, old[j], stored))
			return false;
		j++;
	}
	return !packing->strings.failed;
}

void answers_deinit(struct answers *answers)
{
	AUTO(packing_deinit) struct packing packing = {0};
	struct index next = {answers->stored.store, &layout, answers->stored.key};

	if (answers->fresh.count && pack(&packing, answers)) {
		next.parts[PART_ANSWERS] = VEC_BYTES(&packing.answers);
		next.parts[PART_FRAMES] = VEC_BYTES(&packing.frames);
		next.parts[PART_STRINGS] = buffer_bytes(&packing.strings);
		index_save_now(&next);
	}
	index_deinit(&answers->stored);
	vec_deinit(&answers->fresh);
	vec_deinit(&answers->fresh_frames);
}
