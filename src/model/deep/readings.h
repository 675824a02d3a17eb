/*
 * Whole stacks of running threads, read from their processes right after samples whose copies were
 * too small. Any thread may add or look up; nothing may be looked at while readings are forgotten.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define DEEPEST_READING (8 * MIB)

/* The sample that prompts a reading. */
struct reading_prompt {
	i32 tid;
	u64 instruction, stack_pointer;
	u64 stack_top;
	u64 time, previous_time; /* its own, and that of the thread's sample before it */
	u64 period; /* the most that the thread runs between two samples; 0 if unknown */
};

/* When the thread may be read again. This bounds what its readings cost. */
u64 reading_rest_until(const struct reading_prompt *prompt);

#define READING_PAGE (4 * KIB)

/* Most of a deep stack stays the same, so a reading shares such pages with the one before it. */
struct reading_page {
	size_t holders;
	u8 bytes[READING_PAGE];
};

struct stack_reading {
	struct reading_prompt prompt;
	u64 time;
	u64 start; /* of the page that the prompt's stack pointer lies in */
	size_t page_count;
	struct reading_page *pages[];
};

static inline u64 reading_end(const struct stack_reading *reading)
{
	return reading->start + reading->page_count * READING_PAGE;
}

/* The bytes from an address to the end of its page. None outside the reading. */
static inline struct bytes reading_at(const struct stack_reading *reading, u64 address)
{
	size_t offset = address % READING_PAGE;

	if (address < reading->start || address >= reading_end(reading))
		return (struct bytes){0};
	return (struct bytes){reading->pages[(address - reading->start) / READING_PAGE]->bytes +
				      offset,
			      READING_PAGE - offset};
}

struct stack_readings;

/* `clock` is the samples' clockid_t. */
MUST_USE struct error *stack_readings_create(int clock, struct stack_readings **readings);
void stack_readings_destroy(struct stack_readings *readings);
DEFINE_DESTROY(stack_readings)

u64 stack_readings_now(const struct stack_readings *readings);

/*
 * False if the thread cannot be read, or need not be. Without room or memory, it does nothing.
 * `scratch` is the caller's to keep for the next time.
 */
bool stack_readings_take(struct stack_readings *readings, const struct reading_prompt *prompt,
			 struct buffer *scratch);
/* Later samples should wait for the readings that are still to come. UINT64_MAX if none need. */
u64 stack_readings_horizon(struct stack_readings *readings);
/* Samples before `time` are done with. */
void stack_readings_expire(struct stack_readings *readings, u64 time);

#define HISTORY_REACH 32

/* One thread's readings on both sides of a moment, oldest first. */
struct stack_history {
	const struct stack_reading *all[2 * HISTORY_REACH];
	size_t count;
	size_t first_after;
};

void stack_readings_around(struct stack_readings *readings, i32 tid, u64 time,
			   struct stack_history *history);

/*
 * A frame is unsteady for a while after it was seen under different callers in quick succession.
 * `frame` is any hash of it and its thread.
 */
void stack_readings_note_unsteady(struct stack_readings *readings, u64 frame, u64 time);
bool stack_readings_is_unsteady(struct stack_readings *readings, u64 frame, u64 time);
