/*
 * Finds the frame of a function that never returns, from the code that built it.
 *
 * Without symbols, the function's start is among the instructions that nothing falls into. The ABI
 * tells it from the others: the stack is aligned at every call, so it is one word off at a start,
 * and only from there does a path arrive aligned at the next call.
 */
#include "unwind/code/scanner.h"

#define SEARCH_DISTANCE (64 * KIB)
#define CHUNK_SIZE 512
#define PROLOGUE_LENGTH_LIMIT 200 /* instructions */
#define START_LIMIT 3
#define LANDMARK_LIMIT 48

/*
 * No path that can be followed leads to the cases of a switch, but they lead on to code that one
 * does. So a path from the start may end at any of these, which lie ahead of the place.
 */
struct landmarks {
	unsigned count;
	struct landmark {
		struct frame_address place;
		struct value sp, fp;
	} all[LANDMARK_LIMIT];
	struct value sp_at_call; /* at the first one from the place on */
};

static void add_landmark(struct landmarks *landmarks, struct frame_address place,
			 const struct value *registers)
{
	landmarks->all[landmarks->count++] =
		(struct landmark){place, registers[TRACKED_SP], registers[TRACKED_FP]};
}

static void survey(struct scan scan, struct frame_address place, struct landmarks *landmarks)
{
	struct scanner scanner;
	const struct value *sp = &scanner.path.registers[TRACKED_SP];

	scan.through_switches = false;
	scanner_init(&scanner, scan, place);
	*landmarks = (struct landmarks){.sp_at_call = scanner.path.sp_at_call};
	add_landmark(landmarks, place, scanner.path.registers);
	while (landmarks->count < LANDMARK_LIMIT && scanner_next(&scanner) &&
	       scanner.path.doubt < DOUBT_OF_STRAYING) {
		enum flow flow = scanner_run(&scanner);

		if (flow == FLOW_CALL && landmarks->sp_at_call.base == TRACKED_NONE)
			landmarks->sp_at_call = *sp;
		if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
			add_landmark(landmarks, start_at(scanner.target), scanner.path.registers);
	}
}

/* Whether the function could make a call with this frame, and `added` bytes more. */
static bool suits_call(const struct rule *rule, i64 added)
{
	i64 size = rule->cfa_offset + added;

	return rule->kind == RULE_FRAME || (rule->kind == RULE_CODE && rule->return_offset &&
					    size >= CALL_ALIGNMENT && size % CALL_ALIGNMENT == 0);
}

/* Moves a rule for a landmark back to the place. */
static bool move_to_place(const struct landmarks *landmarks, const struct landmark *landmark,
			  struct rule *rule)
{
	struct value sp = landmark->sp;

	/* A frame pointer that is set on the way there is still the caller's at the place. */
	if (rule->kind != RULE_CODE)
		return rule->kind == RULE_FRAME && !is_from_sp(landmark->fp);
	if (!is_from_sp(sp) ||
	    __builtin_add_overflow(rule->cfa_offset, sp.offset, &rule->cfa_offset))
		return false;
	/* A register that is saved below the stack pointer has yet to be saved. */
	if (sp.offset && rule->cfa_offset < -(i64)MIN(rule->fp_offset, rule->return_offset))
		return false;
	return !is_from_sp(landmarks->sp_at_call) ||
	       suits_call(rule, -(i64)landmarks->sp_at_call.offset);
}

static bool is_at_landmark(const struct scanner *scanner, const struct landmarks *landmarks,
			   bool after_call, struct rule *rule)
{
	for (unsigned i = 0; i < landmarks->count; i++) {
		const struct landmark *landmark = &landmarks->all[i];

		if (scanner->path.address != landmark->place.address ||
		    landmark->place.interrupted == after_call)
			continue;
		*rule = scanner_frame(scanner);
		if (move_to_place(landmarks, landmark, rule))
			return true;
	}
	return false;
}

static bool follow_to_landmark(struct scan scan, u64 start, const struct landmarks *landmarks,
			       struct rule *rule)
{
	struct scanner scanner;

	scanner_init(&scanner, scan, start_at(start));
	while (scanner_next(&scanner) && scanner.path.doubt < DOUBT_OF_STRAYING) {
		if (is_at_landmark(&scanner, landmarks, false, rule))
			return true;
		if (scanner_run(&scanner) == FLOW_CALL && scanner.path.doubt < DOUBT_OF_STRAYING &&
		    is_at_landmark(&scanner, landmarks, true, rule))
			return true;
	}
	return false;
}

static bool builds_frame(struct scan scan, u64 address)
{
	struct scanner scanner;

	scanner_init(&scanner, scan, start_at(address));
	while (scanner.instructions < PROLOGUE_LENGTH_LIMIT && scanner_next(&scanner)) {
		struct rule before = scanner_frame(&scanner);
		enum flow flow = scanner_run(&scanner);

		if (flow == FLOW_CALL || before.kind == RULE_FRAME)
			return suits_call(&before, 0);
		if (flow == FLOW_COMPUTED_JUMP && suits_call(&before, 0))
			return true;
	}
	return false;
}

/* A block that pushes arguments can look like a prologue, but a return then undoes more. */
static bool starts_function(struct scan scan, u64 address)
{
	struct rule rule;

	scan.through_switches = false;
	return builds_frame(scan, address) && (!scan_to_return(scan, start_at(address), &rule) ||
					       (rule.kind == RULE_CODE && !rule.cfa_from_fp &&
						rule.cfa_offset <= scan.arch->word_size));
}

/* Marks each address of the chunk that follows a call, or an instruction that does not go on. */
static void find_blocks(struct scan scan, u64 chunk, bool is_block[CHUNK_SIZE])
{
	bool falls_in = false;

	memset(is_block, 0, CHUNK_SIZE);
	for (u64 at = chunk - RUN_UP; (i64)(at - chunk) < CHUNK_SIZE;) {
		struct instruction instruction = {0};
		bool valid = scan.arch->decode(code_at(scan.code, at), &instruction);

		if (!instruction.is_padding) {
			if (at - chunk < CHUNK_SIZE)
				is_block[at - chunk] = valid && !falls_in;
			falls_in = valid && (instruction.flow == FLOW_NEXT ||
					     instruction.flow == FLOW_BRANCH);
		}
		at += valid ? instruction.length : scan.arch->code_alignment;
	}
}

bool scan_for_prologue(struct scan scan, u64 start, struct frame_address place, struct rule *rule)
{
	struct landmarks landmarks;
	bool is_block[CHUNK_SIZE];
	u64 last = address_inside(place);
	unsigned starts = 0;

	if (!scan.arch->decode)
		return false;
	survey(scan, place, &landmarks);
	if (start)
		return follow_to_landmark(scan, start, &landmarks, rule);

	/* The nearest may be only a tail call that the function makes before it has a frame. */
	for (u64 at = last;
	     last - at < SEARCH_DISTANCE && starts < START_LIMIT && scan_has_budget(scan); at--) {
		if (at == last || at % CHUNK_SIZE == CHUNK_SIZE - 1) {
			if (!code_at(scan.code, at).size)
				break;
			find_blocks(scan, at - at % CHUNK_SIZE, is_block);
		}
		if (!is_block[at % CHUNK_SIZE] || !starts_function(scan, at))
			continue;
		/* No alignment vouches for a frame pointer, which may be an earlier function's. */
		if (follow_to_landmark(scan, at, &landmarks, rule))
			return rule->kind == RULE_CODE || !starts;
		starts++;
	}
	return false;
}
