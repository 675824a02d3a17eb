/* From one frame to its caller, by unwind tables. */
#include "unwind/tables/table.h"
#include "unwind/trail.h"

/* No frame is larger than the usual limit on a whole stack. */
#define FRAME_SIZE_LIMIT (8 * MIB)
/* Nor is a signal frame larger than this, with every kind of register in it. */
#define SIGNAL_FRAME_LIMIT (16 * KIB)

bool trail_end_outside_copy(struct trail *trail, u64 address)
{
	const struct stack_copy *stack = &trail->stack;

	if (address - stack->start > stack->size + FRAME_SIZE_LIMIT ||
	    (trail->at.interrupted &&
	     trail->at.sp - stack->start > stack->size + SIGNAL_FRAME_LIMIT))
		return trail_end(trail, STACK_CUT_OTHER_STACK);
	return trail_end(trail,
			 trail->sample->stack_fell_short ? STACK_CUT_UNTOUCHED : STACK_CUT_COPY);
}

static bool end_with_outcome(struct trail *trail, struct outcome outcome)
{
	if (outcome.kind == OUTCOME_NO_MEMORY)
		return trail_end_outside_copy(trail, outcome.value);
	trail->wants_register = outcome.kind == OUTCOME_NO_REGISTER;
	return trail_end(trail, STACK_CUT_BAD_RULE);
}

/* A zero is the conventional end, but only tables vouch that the word is a return address. */
static bool enter_by_table(struct trail *trail, struct position caller)
{
	trail->result.ends_at_zero = !caller.pc;
	return caller.pc ? trail_enter(trail, caller) : trail_end(trail, STACK_WHOLE);
}

/*
 * Tables go on naming a register's slot after an epilogue has popped it. That slot is below the
 * stack pointer, and the register has its value back.
 */
static bool was_popped(const struct trail *trail, u64 slot)
{
	return trail->at.interrupted && trail->at.sp - slot - 1 < 4 * KIB;
}

/* Only an interrupted function can be without a frame. */
static bool moves_outward(const struct position *at, u64 sp)
{
	return sp > at->sp || (sp == at->sp && at->interrupted);
}

static bool read_aside(struct trail *trail, const struct rule *rule, u64 *sp)
{
	u64 slot = trail->at.sp + rule->aside * sizeof(u64);

	if (rule->kind == RULE_REGISTER)
		return registers_get(&trail->registers, rule->aside, sp) ||
		       trail_end(trail, STACK_CUT_NO_RULE);
	return stack_read(&trail->stack, slot, sp) || trail_end_outside_copy(trail, slot);
}

bool trail_follow_offsets(struct trail *trail, const struct rule *rule, struct position *caller)
{
	const struct position *at = &trail->at;
	u64 cfa = rule->cfa_from_fp ? at->fp : at->sp;

	if (unlikely(rule_looks_aside(rule)) && !read_aside(trail, rule, &cfa))
		return false;
	cfa += (u64)(i64)rule->cfa_offset;
	if (at->sp_is_bound && !rule->cfa_from_fp) {
		if (!rule->keeps_record)
			return trail_end(trail, STACK_CUT_NO_RULE);
		cfa = at->fp - (u64)(i64)rule->fp_offset;
	}
	u64 return_slot = cfa + (u64)(i64)rule->return_offset;
	u64 fp_slot = cfa + (u64)(i64)rule->fp_offset;

	*caller = (struct position){.sp = cfa, .fp = at->fp};
	if (rule->return_offset) {
		if (!stack_read(&trail->stack, return_slot, &caller->pc))
			return trail_end_outside_copy(trail, return_slot);
	} else if (!has_link_register(trail->arch) || !at->interrupted ||
		   !registers_get(&trail->registers, trail->arch->link, &caller->pc)) {
		return trail_end(trail, STACK_CUT_BAD_RULE);
	}
	if (rule->fp_offset && !was_popped(trail, fp_slot) &&
	    !stack_read(&trail->stack, fp_slot, &caller->fp))
		caller->fp = 0;
	return moves_outward(at, cfa) || trail_end(trail, STACK_CUT_BAD_RULE);
}

static void recover_registers(const struct trail *trail, const struct cfi_row *row, u64 cfa,
			      struct registers *caller)
{
	*caller = trail->registers;
	for (unsigned number = 0; number < REGISTER_LIMIT; number++) {
		if (row->recipes[number].kind == RECIPE_SAME)
			continue;

		struct outcome found =
			row_recover(row, number, cfa, &trail->registers, &trail->stack);
		if (found.kind == OUTCOME_VALUE)
			registers_set(caller, number, found.value);
		else if (found.kind != OUTCOME_NO_MEMORY || !was_popped(trail, found.value))
			registers_forget(caller, number);
	}
	if (row->recipes[trail->arch->sp].kind == RECIPE_SAME)
		registers_set(caller, trail->arch->sp, cfa);
}

static bool step_by_row(struct trail *trail, const struct cfi_row *row)
{
	const struct architecture *arch = trail->arch;
	struct registers *own = &trail->registers, recovered;

	registers_set(own, arch->pc, trail->at.pc);
	registers_set(own, arch->fp, trail->at.fp);
	registers_set(own, arch->sp, trail->at.sp);
	if (trail->at.sp_is_bound)
		registers_forget(own, arch->sp);
	if (!trail->at.interrupted && has_link_register(arch))
		registers_forget(own, arch->link);

	struct outcome cfa = row_find_cfa(row, own, &trail->stack);
	if (cfa.kind != OUTCOME_VALUE)
		return end_with_outcome(trail, cfa);
	struct outcome pc = row_recover(row, row->return_column, cfa.value, own, &trail->stack);
	if (pc.kind != OUTCOME_VALUE)
		return end_with_outcome(trail, pc);
	recover_registers(trail, row, cfa.value, &recovered);

	struct position caller = {.pc = pc.value, .interrupted = row->signal_frame};
	bool sets_sp = row->recipes[arch->sp].kind != RECIPE_SAME;
	registers_get(&recovered, arch->fp, &caller.fp);
	if (!registers_get(&recovered, arch->sp, &caller.sp) ||
	    !(sets_sp || moves_outward(&trail->at, caller.sp)) ||
	    (caller.sp == trail->at.sp && caller.pc == trail->at.pc))
		return trail_end(trail, STACK_CUT_BAD_RULE);

	/* A handler returns to the very start of the trampoline. */
	if (row->signal_frame && !trail->at.interrupted)
		trail->result.frames[trail->result.count - 1]++;
	*own = recovered;
	return row->signal_frame ? trail_enter(trail, caller) : enter_by_table(trail, caller);
}

static bool step_by_table(struct trail *trail, const struct rule *rule)
{
	struct position caller;

	if (rule->kind == RULE_ROW || (trail->restores_all && !trail->at.sp_is_bound))
		return step_by_row(
			trail, cache_row(trail->unwinder, trail->region.table, trail_place(trail)));
	if (!trail_follow_offsets(trail, rule, &caller))
		return false;
	trail->registers.known = 0;
	return enter_by_table(trail, caller);
}

/* For a trampoline whose code cannot be read, as in the vdso of another machine. */
static bool at_signal_frame(const struct trail *trail)
{
	const struct signal_frame *frame = trail->arch->signal_frame;
	const struct position *at = &trail->at;
	u64 word;

	if (trail->region.table || !frame || !frame->magic_offset || at->sp_is_bound ||
	    !stack_read(&trail->stack, at->sp + frame->magic_offset, &word) || word != frame->magic)
		return false;
	/* A handler without a frame has the same stack pointer, but has yet to return. */
	return !at->interrupted || !registers_get(&trail->registers, trail->arch->link, &word) ||
	       at->pc - word <= frame->trampoline.size;
}

bool trail_step(struct trail *trail, struct rule rule)
{
	if (at_signal_frame(trail)) {
		struct cfi_row row;

		row_for_signal_frame(trail->arch, &row);
		return step_by_row(trail, &row);
	}
	if (unlikely(!trail->at.fp) && (rule.cfa_from_fp || rule.kind == RULE_FRAME)) {
		trail_recover_fp(trail);
		if (!trail->at.fp)
			return trail_end(trail, STACK_CUT_NO_RULE);
	}
	switch (rule.kind) {
	case RULE_TABLE:
	case RULE_ROW:
		return step_by_table(trail, &rule);
	case RULE_OUTERMOST:
		trail->result.frames[trail->result.count - 1] += rule.planted;
		return trail_end(trail, STACK_WHOLE);
	case RULE_BROKEN:
		return trail_end(trail, STACK_CUT_BAD_RULE);
	default:
		return trail_step_without_table(trail, &rule);
	}
}
