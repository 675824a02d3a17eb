#include "unwind/code/scanner.h"

#include "base/hash.h"

#define LONG_BRANCH 128
#define COST_OF_CASES 200 /* in instructions */
#define FUNCTION_ALIGNMENT 16
#define DOUBT_OUT_OF_LINE 10
#define DOUBT_OF_ARGUMENTS 100
#define DOUBT_OF_SWITCH 1000

static const struct value unknown = {.base = TRACKED_NONE};

static struct value value_plus(struct value value, i32 offset)
{
	if (offset &&
	    (!is_address(value) || __builtin_add_overflow(value.offset, offset, &value.offset)))
		return unknown;
	return value;
}

static struct value load(const struct path *path, struct value address)
{
	if (!is_address(address))
		return unknown;
	for (unsigned i = path->store_count; i-- > 0;)
		if (same_value(path->stores[i].address, address))
			return path->stores[i].value;
	address.loaded = true;
	return address;
}

/* The stores that matter are a prologue's, so later ones may be dropped. */
static void store(struct path *path, struct value address, struct value value)
{
	if (is_address(address) && path->store_count < STORE_LIMIT) {
		path->stores[path->store_count].address = address;
		path->stores[path->store_count++].value = value;
	}
}

static void apply_effects(struct path *path, const struct instruction *instruction)
{
	struct value before[TRACKED_NONE + 1] = {[TRACKED_NONE] = unknown};

	memcpy(before, path->registers, sizeof path->registers);
	for (unsigned i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct value sum = value_plus(before[effect->base], effect->offset);

		if (effect->kind == EFFECT_STORE)
			store(path, sum, before[effect->subject]);
		else
			path->registers[effect->subject] =
				effect->kind == EFFECT_LOAD ? load(path, sum) : sum;
	}
}

/* Assembly that realigns its stack keeps the old pointer wherever it likes. */
static void look_aside(struct path *path, const struct instruction *instruction)
{
	struct value *sp = &path->registers[TRACKED_SP];
	u32 source = instruction->sp_source - 1U, word = (u32)sp->offset / sizeof(u64);

	if (path->aside.kind)
		return;
	if (instruction->sp_source && !(path->written >> source & 1)) {
		path->aside = (struct aside){RULE_REGISTER, (u16)source};
		*sp = (struct value){instruction->effects->offset, TRACKED_OTHER};
	} else if (sp->loaded && sp->base == TRACKED_SP && sp->offset % sizeof(u64) == 0 &&
		   word <= UINT16_MAX) {
		path->aside = (struct aside){RULE_SLOT, (u16)word};
		*sp = (struct value){.base = TRACKED_OTHER};
	}
	path->written |= instruction->written;
}

static void note_call(struct path *path)
{
	struct value sp = path->registers[TRACKED_SP];
	bool comparable = is_address(sp) && sp.base == path->sp_at_call.base;
	i64 pushed = comparable ? (i64)path->sp_at_call.offset - sp.offset : 0;

	/* Nothing drops the arguments of a call that never returns, so any next block is off. */
	if (pushed > 0)
		path->doubt += DOUBT_OF_ARGUMENTS;
	if (pushed % CALL_ALIGNMENT)
		path->doubt = MAX(path->doubt, DOUBT_OF_STRAYING);
	if (is_address(sp) && (!comparable || pushed < 0))
		path->sp_at_call = sp;
	path->registers[TRACKED_LINK] = unknown;
	path->written = UINT32_MAX;
	path->frame_change = FRAME_UNCHANGED;
	/* Compilers move the calls that never return out of line, next to other functions' ones. */
	path->doubt += path->left_main_line ? DOUBT_OUT_OF_LINE : 1;
	path->left_main_line = false;
}

void scanner_init(struct scanner *scanner, struct scan scan, struct frame_address place)
{
	scanner->scan = scan;
	scanner->path = (struct path){
		.address = place.address,
		.registers = {{.base = TRACKED_SP}, {.base = TRACKED_FP}, {.base = TRACKED_LINK}},
		.sp_at_call = unknown,
	};
	scanner->following = scanner->starts_block = scan.arch->decode;
	scanner->dropped_path = false;
	scanner->instructions = scanner->blocks = scanner->pending_count = 0;
	memset(scanner->visited, 0, sizeof scanner->visited);
	if (place.interrupted)
		return;
	note_call(&scanner->path);
	if (scan.table)
		scan.arch->direct_call(scan.code, place.address, &scanner->path.callee);
}

static bool first_visit(struct scanner *scanner, u64 address)
{
	u32 mark = (u32)address | UINT32_C(1) << 31;

	for (u64 slot = hash_u64(address);; slot++) {
		u32 *visited = &scanner->visited[slot % VISITED_SLOTS];
		if (*visited == mark)
			return false;
		if (!*visited) {
			*visited = mark;
			scanner->blocks++;
			return true;
		}
	}
}

static void postpone(struct scanner *scanner, u64 address)
{
	if (scanner->pending_count < PENDING_LIMIT) {
		struct path *later = &scanner->pending[scanner->pending_count++];

		*later = scanner->path;
		later->left_main_line |=
			MAX(address, later->address) - MIN(address, later->address) > LONG_BRANCH;
		later->address = address;
	} else {
		scanner->dropped_path = true;
	}
}

/* A call may never return, and then what follows it is unrelated: take the surest path first. */
static bool resume(struct scanner *scanner)
{
	if (!scanner->pending_count)
		return false;

	struct path *last = &scanner->pending[--scanner->pending_count], *best = last;
	for (struct path *path = scanner->pending; path < last; path++)
		if (path->doubt < best->doubt)
			best = path;
	scanner->path = *best;
	*best = *last;
	return true;
}

static void spend(struct scanner *scanner, i64 instructions)
{
	if (scanner->scan.budget)
		*scanner->scan.budget -= instructions;
}

static bool is_within_limits(const struct scanner *scanner)
{
	bool is_thorough = scanner->scan.table && !scanner->scan.call_depth;

	return scan_has_budget(scanner->scan) && scanner->blocks < BLOCK_LIMIT &&
	       scanner->instructions <
		       (is_thorough ? THOROUGH_INSTRUCTION_LIMIT : INSTRUCTION_LIMIT);
}

static bool may_enter_block(struct scanner *scanner)
{
	u64 callee = scanner->path.callee;

	scanner->path.callee = 0;
	return (!callee || callee_may_return(scanner->scan, callee)) &&
	       scan_has_budget(scanner->scan) && first_visit(scanner, scanner->path.address);
}

bool scanner_next(struct scanner *scanner)
{
	while (is_within_limits(scanner) && (scanner->following || resume(scanner))) {
		scanner->following = false;
		if (!scanner->starts_block || may_enter_block(scanner)) {
			spend(scanner, 1);
			scanner->instructions++;
			return true;
		}
	}
	return false;
}

/*
 * A jump through a register right after an epilogue is a tail call. Otherwise it is a switch, or an
 * interpreter's dispatch, or the tail call of a function that has no frame.
 */
static void follow_computed_jump(struct scanner *scanner, u64 address)
{
	const struct scan *scan = &scanner->scan;
	struct path *path = &scanner->path;
	struct cases cases;

	spend(scanner, COST_OF_CASES);
	if (scan->table && scan->arch->find_cases &&
	    scan->arch->find_cases(scan->code, address, &cases)) {
		path->doubt++;
		for (unsigned i = 0; i < cases.count; i++)
			postpone(scanner, cases.targets[i]);
		scanner->dropped_path = true;
		return;
	}
	path->doubt += DOUBT_OF_SWITCH;
	scanner->left_function = path->frame_change == FRAME_SHRANK;
	if (scan->through_switches && !scanner->left_function)
		postpone(scanner, path->address);
}

/* Returns whether the frame has begun to grow. A stack pointer that is lost was realigned. */
static bool note_frame_change(struct path *path, struct value old_sp)
{
	struct value sp = path->registers[TRACKED_SP];
	bool had_grown = path->frame_change == FRAME_GREW;

	if (same_value(sp, old_sp))
		return false;

	bool grew = !is_address(sp) || (sp.base == old_sp.base && sp.offset < old_sp.offset);
	path->frame_change = grew ? FRAME_GREW : FRAME_SHRANK;
	return grew && !had_grown;
}

/*
 * A compiler may aim a branch that cannot be taken past the end of the function. The path then
 * comes through padding to a prologue. Either alone is mostly innocent, and only puts the path off.
 */
static void go_on(struct scanner *scanner, struct value old_sp, bool started_block)
{
	struct path *path = &scanner->path;
	bool grows = note_frame_change(path, old_sp), pads = scanner->last.is_padding;
	bool has_left = grows && path->after_padding;

	path->after_padding = pads && path->address % FUNCTION_ALIGNMENT == 0;
	scanner->following = !scanner->scan.table || !(grows || (pads && started_block));
	if (scanner->following || has_left)
		return;
	path->doubt += DOUBT_OF_NEW_FUNCTION;
	scanner->starts_block = true;
	postpone(scanner, path->address);
}

enum flow scanner_run(struct scanner *scanner)
{
	struct path *path = &scanner->path;
	struct instruction *instruction = &scanner->last;
	const struct value sp = path->registers[TRACKED_SP];
	const u64 address = path->address;
	const bool starts_block = scanner->starts_block;

	*instruction = (struct instruction){0};
	scanner->starts_block = true;
	scanner->left_function = false;
	if (!scanner->scan.arch->decode(code_at(scanner->scan.code, path->address), instruction))
		return FLOW_TRAP;
	scanner->target = path->address + (u64)instruction->target;
	path->address += instruction->length;
	apply_effects(path, instruction);
	if (scanner->scan.looks_aside)
		look_aside(path, instruction);
	scanner->starts_block = instruction->flow != FLOW_NEXT;
	path->after_padding &= instruction->flow == FLOW_NEXT;

	switch (instruction->flow) {
	case FLOW_CALL:
		note_call(path);
		if (scanner->scan.table && instruction->target)
			path->callee = scanner->target;
		postpone(scanner, path->address);
		break;
	case FLOW_COMPUTED_JUMP:
		follow_computed_jump(scanner, address);
		break;
	case FLOW_BRANCH:
		postpone(scanner, scanner->target);
		scanner->following = true;
		break;
	case FLOW_JUMP:
		path->address = scanner->target;
		scanner->following = true;
		break;
	case FLOW_NEXT:
		go_on(scanner, sp, starts_block);
		break;
	case FLOW_RETURN:
	case FLOW_TRAP:
		break;
	}
	return instruction->flow;
}

void scanner_return(struct scanner *scanner)
{
	struct value *registers = scanner->path.registers;

	if (has_link_register(scanner->scan.arch))
		return;
	registers[TRACKED_LINK] = load(&scanner->path, registers[TRACKED_SP]);
	registers[TRACKED_SP] = value_plus(registers[TRACKED_SP], scanner->scan.arch->word_size);
}

bool scanner_run_straight(struct scanner *scanner, struct frame_address place)
{
	while (scanner->path.address < place.address) {
		if (!may_enter_block(scanner) || scanner_run(scanner) > FLOW_BRANCH)
			return false;
	}
	return scanner->path.address == place.address &&
	       (!place.interrupted || may_enter_block(scanner));
}

bool scanner_saw_all(const struct scanner *scanner)
{
	return is_within_limits(scanner) && !scanner->dropped_path;
}

/* Where the path first stored the register's own value. */
static struct value saved_at(const struct path *path, enum tracked subject)
{
	for (unsigned i = 0; i < path->store_count; i++)
		if (same_value(path->stores[i].value, (struct value){.base = subject}) &&
		    is_from_sp(path->stores[i].address))
			return path->stores[i].address;
	return unknown;
}

static bool has_made_record(const struct path *path)
{
	struct value fp = path->registers[TRACKED_FP];

	return is_from_sp(fp) && same_value(fp, saved_at(path, TRACKED_FP));
}

/* The same from the CFA. 0 if the path has not saved the register, or has restored it. */
static i32 saved_offset(const struct path *path, enum tracked subject, i32 cfa)
{
	struct value address = saved_at(path, subject);

	if (address.offset < path->registers[TRACKED_SP].offset &&
	    same_value(path->registers[subject], (struct value){.base = subject}))
		return 0;
	return value_plus(address, -cfa).offset;
}

struct rule scanner_frame(const struct scanner *scanner)
{
	const struct architecture *arch = scanner->scan.arch;
	const struct path *path = &scanner->path;
	struct value sp = path->registers[TRACKED_SP];
	i32 pushed = has_link_register(arch) ? 0 : arch->word_size; /* by the call */

	if (has_made_record(path) && !scanner->scan.ignores_fp)
		return rule_of_kind(RULE_FRAME);
	if (!is_address(sp) || sp.base != TRACKED_SP)
		return rule_of_kind(RULE_PAST_FRAME);
	return (struct rule){
		.kind = RULE_CODE,
		.cfa_offset = (i32)((i64)pushed - sp.offset),
		.return_offset = pushed ? -pushed : saved_offset(path, TRACKED_LINK, 0),
		.fp_offset = saved_offset(path, TRACKED_FP, pushed),
	};
}
