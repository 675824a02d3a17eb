/* Follows machine code along its branches, with symbols in place of values. */
#pragma once

#include "unwind/code/scan.h"

#define INSTRUCTION_LIMIT 4000
#define THOROUGH_INSTRUCTION_LIMIT 20000 /* for the frame of a binary's function */
#define BLOCK_LIMIT 3000
#define VISITED_SLOTS 4096
#define PENDING_LIMIT 128
#define STORE_LIMIT 6

/* Decoding that begins inside an instruction is in step again well within this. */
#define RUN_UP 64

/* The ABI has the stack aligned like this at every call. */
#define CALL_ALIGNMENT 16
/* What a path adds to its doubt at padding or a prologue. */
#define DOUBT_OF_NEW_FUNCTION 100
/* The doubt of a path whose calls are aligned unlike each other: it has left its function. */
#define DOUBT_OF_STRAYING 1000000

/* A register's value at the start of the scan plus an offset, or the word at that address. */
struct value {
	i32 offset;
	u8 base; /* TRACKED_NONE when unknown */
	bool loaded;
};

struct path {
	u64 address;
	struct value registers[TRACKED_NONE];
	u64 callee; /* of the call that it has just made; 0 for none, or if that is unknown */
	struct value sp_at_call; /* the highest at any on the way */
	unsigned doubt;		 /* grows at each point that the real thread may not get past */
	bool left_main_line;	 /* it has taken a long branch since its last call */
	bool after_padding;
	u32 written; /* the other registers that may have changed since the start */
	struct aside {
		u8 kind; /* RULE_REGISTER or RULE_SLOT; 0 for none */
		u16 number;
	} aside; /* what TRACKED_OTHER stands for */
	enum {
		FRAME_UNCHANGED,
		FRAME_GREW,
		FRAME_SHRANK
	} frame_change; /* the latest since that call */
	unsigned store_count;
	struct {
		struct value address, value;
	} stores[STORE_LIMIT];
};

struct scanner {
	struct scan scan;
	struct path path;	 /* the one being followed */
	struct instruction last; /* the one that was run */
	u64 target;		 /* its target */
	bool left_function;	 /* it was a computed jump, and likely a tail call */
	bool following, starts_block, dropped_path;
	unsigned instructions, blocks;
	unsigned pending_count;
	struct path pending[PENDING_LIMIT];
	u32 visited[VISITED_SLOTS];
};

static inline bool same_value(struct value a, struct value b)
{
	return a.base == b.base && a.loaded == b.loaded && a.offset == b.offset;
}

static inline bool is_address(struct value value)
{
	return !value.loaded && (value.base == TRACKED_SP || value.base == TRACKED_FP ||
				 value.base == TRACKED_OTHER);
}

static inline bool is_from_sp(struct value value)
{
	return value.base == TRACKED_SP && !value.loaded;
}

static inline bool scan_has_budget(struct scan scan)
{
	return !scan.budget || *scan.budget > 0;
}

/* After a call, unless `place` was interrupted. */
void scanner_init(struct scanner *scanner, struct scan scan, struct frame_address place);
/* Leaves `path` before the next instruction that is to be run. False when there is none. */
bool scanner_next(struct scanner *scanner);
/* Runs that instruction. Bytes that are none count as a trap. */
enum flow scanner_run(struct scanner *scanner);
/* Does to the path what a return would. */
void scanner_return(struct scanner *scanner);
/* Runs up to the place, taking no branch. False if the code does not go on that far. */
bool scanner_run_straight(struct scanner *scanner, struct frame_address place);
/* Whether the scan ended without leaving any path untried. */
bool scanner_saw_all(const struct scanner *scanner);

/* False only if the function is sure not to. */
bool callee_may_return(struct scan scan, u64 callee);

/*
 * The frame that the path has built, if it began at a function's start. Where it has lost the stack
 * pointer and set no frame pointer, that is a RULE_PAST_FRAME.
 */
struct rule scanner_frame(const struct scanner *scanner);

static inline struct frame_address start_at(u64 address)
{
	return (struct frame_address){address, true};
}
