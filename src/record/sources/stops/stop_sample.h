/* Makes a sample of a stopped thread: its registers, its stack, and its language's frames. */
#pragma once

#include "kernel/process_memory.h"
#include "kernel/ptrace/tracer.h"
#include "record/sources/stops/outbox.h"

/* Where a thread's stack begins, as far as that can be told. All zeros for a new program. */
struct stack_origin {
	bool known;
	u64 thread_pointer; /* for which it was worked out */
	u64 top;
	u64 rest_until; /* of the readings of its deep stack */
};

/* One at a time, on the tracer's thread. */
struct stop_sample {
	struct sample user; /* the thread, and what was read from it */

	const struct planned_event *planned; /* which says what to read */
	struct outbox *outbox;
	bool any_depth; /* the copy may be larger than the event says */
	struct capturer capturer;
	bool captured;
	u64 registers[SAMPLE_REGISTER_LIMIT];
	VEC(u64) chain, joined;
	u8 *stack;
	struct reading_prompt outgrown; /* its tid is 0 unless the stack is too deep to copy */
	struct buffer reading;
};

/* The event's stack copy must have its size. */
MUST_USE struct error *stop_sample_init(struct stop_sample *taking,
					const struct planned_event *planned, struct outbox *outbox);
void stop_sample_deinit(struct stop_sample *taking);

/* While the thread is stopped. `memory` is its process's. */
MUST_USE struct error *stop_sample_read(struct stop_sample *taking, struct tracee *tracee,
					const struct thread_registers *registers,
					struct process_memory *memory, struct stack_origin *origin);
/* Instead, for a thread that is between two programs or at its end, and so has no user part. */
void stop_sample_clear(struct stop_sample *taking, const struct tracee *tracee);

/* The rest is for when the thread runs again. */

/* For a source that has no other way: reads a stack that was too deep to copy, for stack_join(). */
void stop_sample_read_rest(struct stop_sample *taking, struct stack_origin *origin, u64 time);
/* Gives the language's frames to the samples of that time. It comes before they are posted. */
void stop_sample_keep_frames(struct stop_sample *taking, u64 since, u64 until);
/*
 * Posts a sample of `planned`. `cause` has its time, its period and whatever else an event gives.
 * If that has a mode, it also has the address, and the kernel's part of the callchain.
 */
MUST_USE struct error *stop_sample_post(struct stop_sample *taking,
					const struct planned_event *planned,
					const struct sample *cause);
