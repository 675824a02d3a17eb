/* All that differs between architectures. Each has a file that fills this in. */
#pragma once

#include "unwind/state.h"
#include "unwind/unwind.h"

/* The registers that lead to the caller. Without a link register, a return loads that one. */
enum tracked {
	TRACKED_SP,
	TRACKED_FP,
	TRACKED_LINK,
	TRACKED_NONE,
	TRACKED_OTHER, /* only as the base of a scan's value: a stack pointer that was put aside */
};

/* One thing that an instruction does to those. TRACKED_NONE as a base gives an unknown value. */
struct effect {
	enum effect_kind {
		EFFECT_SET,   /* subject = base + offset */
		EFFECT_LOAD,  /* subject = memory[base + offset] */
		EFFECT_STORE, /* memory[base + offset] = subject */
	} kind;
	enum tracked subject, base;
	i32 offset;
};

struct instruction {
	u8 length;
	enum flow {
		FLOW_NEXT,
		FLOW_CALL,
		FLOW_BRANCH, /* to the target, or on */
		FLOW_JUMP,
		FLOW_RETURN,
		FLOW_COMPUTED_JUMP,
		FLOW_TRAP,
	} flow;
	/* From the instruction's start: where it goes, or the address that it computes. 0 for none.
	 */
	i64 target;
	bool is_tail_call; /* a FLOW_RETURN by way of another function, as from a PLT stub */
	bool is_dispatch;  /* a FLOW_COMPUTED_JUMP through a table that a register points to */
	bool is_padding;   /* it does nothing, and may only fill the room before aligned code */
	/* Of the other registers, by their DWARF numbers. An architecture may leave these out. */
	u8 sp_source; /* plus one: its only effect sets the stack pointer from that */
	u32 written;  /* a bit for each */
	u8 effect_count;
	struct effect effects[3];
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
				   enum tracked subject, enum tracked base, i32 offset)
{
	if (subject != TRACKED_NONE)
		instruction->effects[instruction->effect_count++] =
			(struct effect){kind, subject, base, offset};
}

/* What the kernel leaves at the stack pointer for the code that a signal handler returns to. */
struct signal_frame {
	struct bytes trampoline;     /* that code */
	u16 offsets[REGISTER_LIMIT]; /* of each saved register; 0 for none */
	u16 magic_offset;	     /* of a word that tells such a frame from others; 0 for none */
	u64 magic;
};

#define CASE_LIMIT 64

/* Some of the places that a switch leads to, each once. */
struct cases {
	unsigned count;
	u64 targets[CASE_LIMIT];
};

struct architecture {
	u8 word_size, code_alignment;
	u8 sp, fp, pc;
	u8 link; /* the same as `pc` where calls push the return address */

	u64 sample_mask;
	u8 sample_numbers[REGISTER_LIMIT]; /* the register behind each bit of that mask */

	/* The widths that addresses may have under a signature, commonest first; then zeros. */
	u8 address_bits[6];

	const struct signal_frame *signal_frame; /* NULL where tables always describe it */

	/* Whether the instruction that ends at the address could be a call. */
	bool (*follows_call)(const struct unwind_code *code, u64 address);
	/* Whether it could be one that names its target. */
	bool (*direct_call)(const struct unwind_code *code, u64 address, u64 *target);

	/* The rest may be NULL. */

	/* Whether this is a thread fresh from clone(), with its parent's pc and an empty stack. */
	bool (*is_new_thread)(const struct registers *registers, const struct unwind_code *code,
			      u64 bias);
	/* Whether this is where clone() has a thread's function return to, in order to exit. */
	bool (*ends_thread)(const struct unwind_code *code, u64 address);
	/* Whether the thread is in a system call that could be execve(). */
	bool (*may_be_in_exec)(const struct registers *registers);
	/* False for bytes that are no instruction. */
	bool (*decode)(struct bytes code, struct instruction *instruction);
	/* For the computed jump at the address. False unless it goes by a compiler's jump table. */
	bool (*find_cases)(const struct unwind_code *code, u64 jump, struct cases *cases);
};

extern const struct architecture architecture_x86_64, architecture_x86, architecture_aarch64;

/* NULL where there is no unwinder. */
static inline const struct architecture *architecture_of(enum arch arch)
{
	switch (arch) {
	case ARCH_X86_64:
		return &architecture_x86_64;
	case ARCH_AARCH64:
		return &architecture_aarch64;
	case ARCH_X86:
		return &architecture_x86;
	default:
		return NULL;
	}
}

static inline bool has_link_register(const struct architecture *arch)
{
	return arch->link != arch->pc;
}

static inline struct bytes code_at(const struct unwind_code *code, u64 address)
{
	return code->at ? code->at(code->context, address) : (struct bytes){0};
}

static inline bool code_matches(const struct unwind_code *code, u64 address, struct bytes pattern)
{
	struct bytes found = code_at(code, address);
	return found.size && found.size >= pattern.size &&
	       memcmp(found.data, pattern.data, pattern.size) == 0;
}

#define MACHINE_CODE(text) ((struct bytes){(const u8 *)(text), sizeof(text) - 1})
