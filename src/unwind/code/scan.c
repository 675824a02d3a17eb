#include "unwind/code/scanner.h"

#define BRANCH_DISTANCE 256
#define BRANCH_LIMIT 3

/* Where the value was at the start: 0 for its own register, or its offset from the CFA. */
static bool origin_of(struct value value, enum tracked own, struct value cfa, i32 *offset)
{
	*offset = 0;
	if (!value.loaded)
		return same_value(value, (struct value){.base = own});
	return value.base == cfa.base &&
	       !__builtin_sub_overflow(value.offset, cfa.offset, offset) && *offset < 0;
}

static bool rule_at_return(const struct scanner *scanner, struct rule *rule)
{
	const struct path *path = &scanner->path;
	struct value cfa = path->registers[TRACKED_SP], link = path->registers[TRACKED_LINK];

	if (!is_address(cfa) || (link.loaded && link.base == TRACKED_SP && link.offset < 0))
		return false;
	/*
	 * A function that calls has a frame that holds more than its return address. A path that
	 * finds less ran on from a call that never returns, into the next function.
	 */
	bool bare_call =
		cfa.base == path->sp_at_call.base && (i64)cfa.offset - path->sp_at_call.offset < 16;
	if (bare_call && (!scanner->scan.allows_bare_calls || path->doubt >= DOUBT_OF_NEW_FUNCTION))
		return false;

	*rule = (struct rule){
		.kind = cfa.base == TRACKED_OTHER ? path->aside.kind : RULE_CODE,
		.cfa_offset = cfa.offset,
		.cfa_from_fp = cfa.base == TRACKED_FP,
		.aside = path->aside.number,
		.bare_call = bare_call,
	};
	return origin_of(link, TRACKED_LINK, cfa, &rule->return_offset) &&
	       origin_of(path->registers[TRACKED_FP], TRACKED_FP, cfa, &rule->fp_offset);
}

bool scan_to_return(struct scan scan, struct frame_address place, struct rule *rule)
{
	const struct value saved_fp = {.base = TRACKED_FP, .loaded = true};
	struct scanner scanner;
	const struct value *registers = scanner.path.registers;
	struct rule frameless = rule_of_kind(RULE_UNKNOWN);
	bool leaves_frame = false, loses_sp = false;

	scanner_init(&scanner, scan, place);
	while (scanner_next(&scanner)) {
		bool returns = scanner_run(&scanner) == FLOW_RETURN;

		if (scan.through_switches && scanner.left_function) {
			scanner_return(&scanner);
			returns = true;
		}
		if (returns && rule_at_return(&scanner, rule)) {
			/* GCC also jumps through one entry of a switch's table in this way. */
			if (!scan.table || !scanner.last.is_tail_call ||
			    scanner.path.frame_change == FRAME_SHRANK)
				return true;
			frameless = *rule;
		}
		/*
		 * After that, a frame may undo a realignment or drop a varying number of arguments.
		 */
		leaves_frame |= same_value(registers[TRACKED_FP], saved_fp) &&
				registers[TRACKED_SP].base == TRACKED_FP;
		loses_sp |= returns && !is_address(registers[TRACKED_SP]);
	}
	if (frameless.kind == RULE_CODE) {
		*rule = frameless;
		return true;
	}
	*rule = rule_of_kind(leaves_frame ? RULE_FRAME : RULE_UNKNOWN);
	rule->loses_sp = loses_sp;
	return leaves_frame;
}

/* Where the caller's value is, once the path has been run. It was at `offset` from the CFA. */
static bool move_origin(struct value value, enum tracked own, struct value cfa, i32 *offset)
{
	i32 loaded_from;

	if (!*offset)
		return same_value(value, (struct value){.base = own});
	if (origin_of(value, own, cfa, &loaded_from) && loaded_from == *offset)
		*offset = 0;
	return true;
}

/* Moves a rule along the straight code from `from` to `to`, unless that builds a frame. */
static bool move_rule(struct scan scan, u64 from, struct frame_address to, struct rule *rule)
{
	struct scanner scanner;
	const struct value *registers = scanner.path.registers;

	scanner_init(&scanner, scan, start_at(from));
	if (!scanner_run_straight(&scanner, to))
		return false;

	struct value cfa = {rule->cfa_offset, rule->cfa_from_fp ? TRACKED_FP : TRACKED_SP};
	if (rule->kind == RULE_FRAME || rule->cfa_from_fp)
		return same_value(registers[TRACKED_FP], (struct value){.base = TRACKED_FP});
	return is_from_sp(registers[TRACKED_SP]) &&
	       move_origin(registers[TRACKED_FP], TRACKED_FP, cfa, &rule->fp_offset) &&
	       move_origin(registers[TRACKED_LINK], TRACKED_LINK, cfa, &rule->return_offset) &&
	       !__builtin_sub_overflow(rule->cfa_offset, registers[TRACKED_SP].offset,
				       &rule->cfa_offset);
}

/* The last branch from which the code runs straight on to the address. 0 if none is near. */
static u64 branch_before(struct scan scan, u64 address)
{
	u64 at = address - BRANCH_DISTANCE - RUN_UP, branch = 0;

	while ((i64)(address - at) > 0) {
		struct instruction instruction = {0};
		bool valid = scan.arch->decode(code_at(scan.code, at), &instruction);

		if (!valid || instruction.flow > FLOW_BRANCH)
			branch = 0;
		else if (instruction.flow == FLOW_BRANCH && address - at <= BRANCH_DISTANCE)
			branch = at;
		at += valid ? instruction.length : scan.arch->code_alignment;
	}
	return at == address ? branch : 0;
}

bool scan_from_branch(struct scan scan, struct frame_address place, struct rule *rule)
{
	u64 branch = place.address;

	for (unsigned tries = 0; scan.arch->decode && tries < BRANCH_LIMIT; tries++) {
		if (!(branch = branch_before(scan, branch)))
			return false;
		if (scan_to_return(scan, start_at(branch), rule))
			return move_rule(scan, branch, place, rule);
	}
	return false;
}

bool scan_from_start(struct scan scan, u64 start, struct frame_address place, struct rule *rule)
{
	struct scanner scanner;

	scanner_init(&scanner, scan, start_at(start));
	while (scanner_next(&scanner)) {
		if ((place.interrupted || scanner_run(&scanner) == FLOW_CALL) &&
		    scanner.path.address == place.address) {
			*rule = scanner_frame(&scanner);
			return true;
		}
		if (place.interrupted)
			scanner_run(&scanner);
	}
	return false;
}

bool scan_may_lead_to(struct scan scan, u64 start, u64 from, u64 to)
{
	struct scanner scanner;

	scanner_init(&scanner, scan, start_at(start));
	while (scanner_next(&scanner)) {
		if (scanner.path.address - from < to - from)
			return true;
		if (scanner_run(&scanner) == FLOW_COMPUTED_JUMP || scanner.last.is_tail_call)
			return true;
	}
	return !scanner.instructions || !scanner_saw_all(&scanner);
}

bool scan_to_dispatch(struct scan scan, u64 start, struct rule *rule)
{
	struct scanner scanner;

	scanner_init(&scanner, scan, start_at(start));
	while (scanner_next(&scanner) && !scanner.path.doubt) {
		if (scanner_run(&scanner) == FLOW_COMPUTED_JUMP && scanner.last.is_dispatch) {
			*rule = scanner_frame(&scanner);
			return rule->kind == RULE_CODE && rule->cfa_offset > scan.arch->word_size;
		}
	}
	return false;
}
