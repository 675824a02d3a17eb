/*
 * What the runtimes share that guide the unwinder: HotSpot and V8, on x86-64.
 *
 * Their frames are in the sample's copy of the stack, but the code and the objects that those point
 * to are read from the process some milliseconds later.
 */
#pragma once

#include "runtime/remote.h"
#include "unwind/guide.h"
#include "unwind/rule.h"

#define WORD 8

/* The process's memory as it was at some time after the sample. Set `memory` alone. */
struct late_view {
	struct remote *memory;
	u64 taken_at;
	u64 number; /* of views so far. What was checked in this one need not be checked again */
	u64 sample_time;
	u64 reused_at; /* when code that had lately run was last found replaced, or dropped */
	address_list used;
	u8 code[16];
};

void late_view_deinit(struct late_view *view);
/* Keeps the view if it is good for a sample of that time, and else takes a new one. */
void late_view_update(struct late_view *view, u64 sample_time);
/* The process's code, an instruction at a time. */
struct unwind_code late_view_code(struct late_view *view);

/*
 * What a view shows for the first time may have replaced something since a sample. These two give
 * the time from which samples may use it. The first is for when the earlier thing was seen, last at
 * `seen_at`. Code is `transient` if it is of a kind that programs make and drop in quick
 * succession.
 */
u64 late_view_note_replacement(struct late_view *view, u64 seen_at);
u64 late_view_trusts_news_from(const struct late_view *view, bool transient);
/* Whether what has gone since `seen_at`, perhaps with its process, was still there at a sample. */
bool late_view_trusts_memory_of(const struct late_view *view, u64 seen_at, bool transient);

/* The arguments of one call of a guide's walk(). */
struct guided_walk {
	const struct stack_copy *stack;
	const struct registers *registers;
	struct unwind_frame *at;
	struct unwind_result *result;
};

/* These are false once the stack has ended, with the cause in the result. */

static inline bool walk_end(struct guided_walk *walk, enum stack_cut cut)
{
	walk->result->cut = cut;
	return false;
}

/* Adds the frame reached, which gives way to these of the language, or to nothing. */
bool walk_add(struct guided_walk *walk, const u64 *words, size_t count);
/* Adds it as a native frame. */
bool walk_add_native(struct guided_walk *walk);
/* Ends the stack at a frame that leads to no caller: the copy's fault if it ends before `needed`.
 */
bool walk_give_up(struct guided_walk *walk, u64 needed);

/* The frame record that the frame pointer points to. */
#define RULE_OF_RECORD ((struct rule){2 * WORD, -WORD, -2 * WORD, RULE_CODE, .cfa_from_fp = true})
/* A return address under `depth` bytes of the stack, and no frame. */
#define RULE_ON_TOP(depth) ((struct rule){(i32)(depth) + WORD, -WORD, 0, RULE_CODE})

/* The caller by the rule's offsets. Its `sp` is set even if the copy lacks the rest. */
bool caller_by_rule(const struct guided_walk *walk, struct rule rule, struct unwind_frame *caller);
/* A rule with offsets, from reading the code up to a return. */
bool rule_from_code(const struct unwind_code *code, struct frame_address place, struct rule *rule);

/* The DWARF number of the register in the low bits of a byte. A prefix may make it r8 or above. */
static inline u8 register_number(u8 byte, bool high)
{
	static const u8 low[] = {0, 2, 1, 3, 7, 6, 4, 5};

	return high ? 8 + byte % 8 : low[byte % 8];
}

/* The instructions from an address up to the first call, jump or return, past any branches. */
struct stretch {
	enum flow end; /* FLOW_NEXT if it is too long, and FLOW_TRAP if it cannot be read */
	u64 target;    /* of a jump; for a return, its own address */
	/* These say what it does to the stack, unless it sets the stack pointer some other way. */
	i32 growth, peak; /* at its end, and at most */
	bool saves_fp, sets_fp, restores_fp;
	bool loses_sp;
};

struct stretch stretch_from(const struct unwind_code *code, u64 address);
