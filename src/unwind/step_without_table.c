/* From one frame to its caller, by its code, its frame pointer, and what the stack bears out. */
#include "unwind/tables/table.h"
#include "unwind/trail.h"

#define SEARCHED_FRAME_LIMIT (4 * KIB)

static bool end_without_rule(struct trail *trail)
{
	bool missing = !trail->region.table && !trail->region.generated;

	return trail_end(trail, missing ? STACK_CUT_NO_BINARY : STACK_CUT_NO_RULE);
}

/* HotSpot's interpreter extends its caller's frame, and notes under the record where that ended. */
static u64 sp_above_record(const struct trail *trail, u64 record)
{
	u64 above = record + 2 * trail->stack.word_size, noted;

	if (trail->region.generated &&
	    stack_read(&trail->stack, record - trail->stack.word_size, &noted) &&
	    noted - above < SEARCHED_FRAME_LIMIT)
		return noted;
	return above;
}

static bool follow_record(struct trail *trail, struct position *caller)
{
	u64 record = trail->at.fp;
	u8 word = trail->stack.word_size;

	*caller = (struct position){
		.sp = sp_above_record(trail, record),
		.sp_is_bound = has_link_register(trail->arch),
	};
	if (!record || record % word ||
	    (record + word < trail->at.sp && stack_holds(&trail->stack, record, word)))
		return end_without_rule(trail);
	return (stack_read(&trail->stack, record, &caller->fp) &&
		stack_read(&trail->stack, record + word, &caller->pc)) ||
	       trail_end_outside_copy(trail, record + word);
}

/*
 * Finds the caller of a function that has pushed nothing yet, or only the frame pointer. The top of
 * a finished frame is data: stack alignment keeps even old return addresses out of that slot.
 */
static bool find_caller_on_top(struct trail *trail, struct position *caller)
{
	const struct position *at = &trail->at;
	u8 word = trail->stack.word_size;

	*caller = (struct position){.sp = at->sp + word, .fp = at->fp};
	if (!at->interrupted || has_link_register(trail->arch) ||
	    !stack_read(&trail->stack, at->sp, &caller->pc))
		return false;
	if (caller->pc == at->fp && stack_read(&trail->stack, caller->sp, &caller->pc))
		caller->sp += word;
	/* A frame that was realigned can end at the very slot where a signal once put its own. */
	return trail_could_return_to(trail, caller->pc) &&
	       (trail->region.generated || !trail_ends_signal(trail, caller->pc));
}

/*
 * A function that keeps no frame pointer leaves an ancestor's in the register, and following that
 * would skip callers. Their return addresses would lie on the way, so finding none rules that out.
 */
static bool frame_pointer_skips_nothing(struct trail *trail)
{
	const struct position *at = &trail->at;
	u64 word;

	if (at->fp - at->sp > SEARCHED_FRAME_LIMIT)
		return false;
	/* On x86-64 the code would have shown a record. The register may point to an old one's
	 * remains. */
	if (has_link_register(trail->arch) ? at->interrupted
					   : trail->region.table && trail->arch->decode)
		return false;
	for (u64 slot = at->sp; slot < at->fp; slot += trail->stack.word_size)
		if (!stack_read(&trail->stack, slot, &word) || trail_could_return_to(trail, word))
			return false;
	return true;
}

static bool find_caller(struct trail *trail, const struct rule *rule, struct position *caller)
{
	bool can_judge_top = trail->region.table || trail->region.generated;

	if (rule->kind >= RULE_LIKELY && can_judge_top && find_caller_on_top(trail, caller))
		return true;
	/* With the stack aligned, it was a call that never returns, and the path had strayed. */
	if (rule->bare_call && trail->at.sp % (2 * trail->stack.word_size) == 0)
		return end_without_rule(trail);
	if (rule->kind == RULE_CODE || rule_looks_aside(rule) || rule->kind == RULE_LIKELY)
		return trail_follow_offsets(trail, rule, caller);
	if (rule->kind == RULE_UNKNOWN && !frame_pointer_skips_nothing(trail))
		return end_without_rule(trail);
	return follow_record(trail, caller);
}

bool trail_add_skipped(struct trail *trail, u64 next_frame, enum stack_cut cut)
{
	const struct unwind_region *region = &trail->region;
	const struct unwind_result *result = &trail->result;
	struct go_gap gap = {address_inside(trail_place(trail)), 0, next_frame - region->bias};

	if (!region->table || !region_holds(region, next_frame))
		return trail_end(trail, cut);
	if (!trail->at.interrupted && result->count > 1) {
		struct frame_address callee = {result->frames[result->count - 2] - region->bias,
					       result->count == 2};
		if (!unwind_table_name(region->table, callee, &gap.passed))
			gap.passed = 0;
	}
	u64 skipped = cache_go_gap(trail->unwinder, region->table, gap);
	return skipped ? trail_add(trail, skipped + region->bias, 0) : trail_end(trail, cut);
}

bool trail_step_without_table(struct trail *trail, const struct rule *rule)
{
	struct position caller;

	if (!find_caller(trail, rule, &caller))
		return false;
	if (!trail_could_return_to(trail, caller.pc))
		return end_without_rule(trail);
	if (rule->kind != RULE_FRAME && rule->kind != RULE_PAST_FRAME &&
	    !trail_could_be_called_by(trail, caller.pc, trail->at.pc, trail->at.pc + 1))
		return end_without_rule(trail);
	if (rule->kind == RULE_PAST_FRAME &&
	    !trail_add_skipped(trail, caller.pc, STACK_CUT_OTHER_STACK))
		return false;
	caller.sp_is_bound |= rule->loses_sp;
	trail->registers.known = 0;
	return trail_enter(trail, caller);
}

/*
 * LuaJIT's interpreter jumps to generated code, which goes on in the same frame and may enlarge it.
 * So the caller is that of the function that entered the interpreter. A return address in the added
 * part could be that of a true call, and rules this out.
 */
bool trail_leave_interpreter(struct trail *trail)
{
	const struct position *at = &trail->at;
	const u8 word = trail->stack.word_size;
	u64 first_return = UINT64_MAX, address, entry;

	if (at->sp_is_bound)
		return false;
	for (u64 slot = at->sp;
	     slot - at->sp < SEARCHED_FRAME_LIMIT && stack_read(&trail->stack, slot, &address);
	     slot += word) {
		const struct unwind_region *found = trail_locate(trail, &address);

		if (!found || !found->table)
			continue;
		const struct unwind_region region = *found;
		if (!trail_could_return_to(trail, address))
			continue;
		first_return = MIN(first_return, slot);
		if (!trail->arch->direct_call(&region.table->source.code, address - region.bias,
					      &entry))
			continue;

		struct rule rule = cache_dispatcher(trail->unwinder, region.table, entry);
		struct position caller = {address, slot + word, at->fp};
		u64 bottom = caller.sp - (u64)rule.cfa_offset;
		if (rule.kind != RULE_CODE || bottom < at->sp)
			continue;
		if (bottom > first_return ||
		    (rule.fp_offset &&
		     !stack_read(&trail->stack, caller.sp + (u64)(i64)rule.fp_offset, &caller.fp)))
			return false;
		trail->registers.known = 0;
		return trail_enter(trail, caller);
	}
	return false;
}
