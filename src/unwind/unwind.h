/*
 * Registers, stack bytes and unwind tables give addresses. No I/O happens here.
 *
 * Tables are shared between threads. Each thread has an unwinder of its own, which caches rules.
 */
#pragma once

#include "base/error.h"
#include "base/stack.h"

/* Machine code. `at` gives the bytes from an address on, which last until its next call. */
struct unwind_code {
	struct bytes (*at)(void *context, u64 address);
	void *context;
};

struct unwind_section {
	struct bytes bytes;
	u64 address;
};

/* What one binary offers, in its own addresses. Any part may be absent. All outlive the table. */
struct unwind_source {
	enum arch arch;
	bool is_go;
	u64 entry_point;
	/* Part of the name of a function that starts a stack, though its tables give a caller. */
	const char *starter;
	struct unwind_section eh_frame, eh_frame_hdr;
	struct unwind_code code;

	/* These get code.context, and are called only where .eh_frame is not enough. */
	struct bytes (*debug_frame)(void *context); /* once at most */
	const char *(*function_at)(void *context, u64 address, u64 *start);
};

struct unwind_table;

/* NULL without memory, or without an unwinder for the architecture. */
struct unwind_table *unwind_table_create(const struct unwind_source *source);
/* Accepts NULL. */
void unwind_table_destroy(struct unwind_table *table);
DEFINE_DESTROY(unwind_table)

/* The function whose unwind entry covers an address of the table's binary. */
bool unwind_table_function(struct unwind_table *table, u64 address, u64 *start, u64 *end);

/* Whether the code at an address returns to a caller. False if no unwind entry says. */
bool unwind_table_has_caller(struct unwind_table *table, u64 address, bool *has_caller);

/* A run of executable memory. */
struct unwind_region {
	u64 start, end;
	u64 bias;		    /* what to take from an address to get the binary's own */
	struct unwind_table *table; /* NULL for generated code, and when the binary is gone */
	bool generated;
};

/* False where no code is mapped. The answers for one `space` must never change. */
typedef bool unwind_locate(const void *space, u64 address, struct unwind_region *region);

struct unwind_guide;

/* A thread at one moment. The runs of bytes are as in a SAMPLE record. */
struct unwind_sample {
	enum arch arch;
	const void *space;
	u64 register_mask;
	struct bytes registers;
	struct bytes stack;	   /* from the stack pointer up */
	bool stack_fell_short;	   /* the kernel could not copy all that it was asked to */
	struct bytes kernel_chain; /* the return addresses that it found through frame pointers */

	/* Generated code, where it can be read. Its rules are reused for as long as the version. */
	struct unwind_code generated;
	u64 generated_version;
	const struct unwind_guide *guide; /* may be NULL */
};

/*
 * The sampled address, then return addresses. A reader takes one from each of those to land inside
 * the call, so one is added where the address follows no call, as in a frame that a signal stopped.
 */
struct unwind_result {
	u64 *frames;
	u64 *stack_pointers; /* one for each frame; 0 where it is unknown */
	size_t capacity;     /* at least 1 */
	size_t count;
	enum stack_cut cut;
	bool ends_at_zero; /* it is whole only because a zero stood in place of a return address */
};

struct unwinder;

MUST_USE struct error *unwinder_create(unwind_locate *locate, struct unwinder **unwinder);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_DESTROY(unwinder)

/* Fills in the frames, their count and the cut. */
void unwinder_unwind(struct unwinder *unwinder, const struct unwind_sample *sample,
		     struct unwind_result *result);

/*
 * For a stack that is pieced together from two moments. False if one of the frames from `first` on
 * made a call that cannot have led to the frame before it.
 */
bool unwinder_check_calls(struct unwinder *unwinder, const struct unwind_sample *sample,
			  const struct unwind_result *result, size_t first);

/* False if the sample lacks either register. */
bool unwind_sampled_place(const struct unwind_sample *sample, u64 *pc, u64 *sp);

/* The registers that a sample needs, as attr.sample_regs_user. 0 where there is no unwinder. */
u64 unwind_register_mask(enum arch arch);
