/*
 * What leads from one address to its caller, in a form that is small enough to cache in bulk.
 */
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/tables/row.h"

enum rule_kind {
	RULE_TABLE,	 /* the offsets, which come from unwind tables */
	RULE_ROW,	 /* tables say more than the offsets can: apply the whole row */
	RULE_OUTERMOST,	 /* there is no caller */
	RULE_BROKEN,	 /* its table entry is unsound */
	RULE_CODE,	 /* the offsets, which come from reading the code */
	RULE_REGISTER,	 /* the same, from a stack pointer that was put aside in a register, */
	RULE_SLOT,	 /* or in a word of the frame */
	RULE_FRAME,	 /* follow the frame pointer, which is the function's own */
	RULE_PAST_FRAME, /* follow the frame pointer, which is its caller's */

	/* These are unsure, and a return address on top of the stack overrules them. */
	RULE_LIKELY,	/* the offsets, from code that is likely to be the function's own */
	RULE_GENERATED, /* follow the frame pointer, which JIT compilers are asked to keep */
	RULE_UNKNOWN,	/* follow the frame pointer if the stack shows that to be safe */
};

/* A frame record is the caller's frame pointer, with the return address right above it. */
struct rule {
	i32 cfa_offset;
	i32 return_offset; /* from the CFA; 0 while the address is in the link register */
	i32 fp_offset;	   /* from the CFA; 0 while the frame pointer is the caller's */
	u16 aside;	   /* the number of that register or word */
	u8 kind;
	bool cfa_from_fp : 1;  /* or else from the stack pointer */
	bool keeps_record : 1; /* the frame pointer points to the function's own frame record */
	bool loses_sp : 1;     /* the caller's lies some unknown way above the return address */
	bool bare_call : 1;    /* it calls with no frame, and so with the stack one word off */
	bool planted : 1; /* as a return address: it follows no call, and starts its function */
};

static inline struct rule rule_of_kind(enum rule_kind kind)
{
	return (struct rule){.kind = kind,
			     .keeps_record = kind == RULE_FRAME || kind == RULE_GENERATED};
}

/* `row` is filled in for RULE_TABLE and RULE_ROW. */
struct rule rule_for_binary(struct unwind_table *table, struct frame_address place,
			    struct cfi_row *row);
struct rule rule_for_generated(const struct architecture *arch, const struct unwind_code *code,
			       struct frame_address place);

void row_for_signal_frame(const struct architecture *arch, struct cfi_row *row);

static inline bool rule_looks_aside(const struct rule *rule)
{
	return rule->kind == RULE_REGISTER || rule->kind == RULE_SLOT;
}

static inline bool rule_saves_record(const struct rule *rule, const struct architecture *arch)
{
	return rule->fp_offset && (i64)rule->fp_offset + arch->word_size == rule->return_offset;
}
