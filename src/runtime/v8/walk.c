/*
 * V8 keeps frame pointers. What is hard is whose frame the pointer shows: many builtins make none,
 * and then the return address that names their caller is not in the chain.
 */
#include "runtime/v8/walk.h"

#include "model/module.h"
#include "runtime/v8/frameless.h"

/* Slots of a frame, in words below its frame pointer. */
#define SLOT_MARKER 1 /* twice the frame's type, or in a function's frame its context */
#define SLOT_CLOSURE 2
#define SLOT_BYTECODE 4
#define SLOT_BYTECODE_OFFSET 5
#define SLOT_FEEDBACK 6 /* or the one before, in some versions */
#define FEEDBACK_SHARED 24

/* By their DWARF numbers. */
#define REGISTER_BYTECODE_OFFSET 9
#define REGISTER_BYTECODE 12
#define REGISTER_COUNT 16

#define ENTRY_CHECK_SIZE 16
#define SEARCH_LIMIT 64 /* words of the stack */

enum origin {
	NATIVE,
	BUILTIN,
	GENERATED,
	NO_CODE,
};

struct js_walk {
	struct engine *engine;
	struct guided_walk *walk;
	bool own_sp;	/* the frame's stack pointer is known, and not only its frame pointer */
	bool innermost; /* no frame has been passed, so the interpreter's registers may be live */
};

static enum origin origin_of(const struct engine *engine, u64 address)
{
	const struct mapping *mapping = space_find(engine->space, address);
	const struct builtins *builtins = &engine->builtins;

	if (!mapping || !mapping->executable)
		return NO_CODE;
	if (mapping->module->kind == MODULE_JIT)
		return GENERATED;
	u64 offset = address - mapping->start + mapping->offset;
	return mapping->module == builtins->module && offset - builtins->offset < builtins->size
		       ? BUILTIN
		       : NATIVE;
}

bool engine_owns(const struct engine *engine, u64 pc)
{
	enum origin origin = origin_of(engine, pc);

	return origin == BUILTIN || origin == GENERATED;
}

static struct frame_address place_of(const struct js_walk *js)
{
	return (struct frame_address){js->walk->at->pc, js->walk->at->interrupted};
}

/* 0 for one that has yet to be pushed. */
static u64 slot(const struct js_walk *js, unsigned number)
{
	u64 address = js->walk->at->fp - number * WORD, word;

	return address >= js->walk->at->sp && stack_read(js->walk->stack, address, &word) ? word
											  : 0;
}

static u64 live_register(const struct js_walk *js, unsigned number)
{
	u64 value;

	return js->innermost && registers_get(js->walk->registers, number, &value) ? value : 0;
}

static bool is_function_frame(const struct js_walk *js)
{
	return is_object(slot(js, SLOT_MARKER));
}

static bool has_marker(const struct js_walk *js, u32 type)
{
	return type && slot(js, SLOT_MARKER) == (u64)type * 2;
}

/* A closure that has moved keeps this field where it was, until the memory is used again. */
static u64 shared_of_frame(const struct js_walk *js)
{
	const struct heap *heap = &js->engine->heap;

	return heap_field(heap, slot(js, SLOT_CLOSURE), heap->at->function_shared);
}

static bool is_interpreter(const struct engine *engine, u64 pc)
{
	return u64_map_find(&engine->interpreter, pc);
}

static struct js_code *code_at_place(struct engine *engine, struct frame_address place)
{
	if (origin_of(engine, place.address) != GENERATED)
		return NULL;
	return js_codes_find(&engine->codes, address_inside(place));
}

static bool add_word(struct js_walk *js, u64 word)
{
	return walk_add(js->walk, &word, 1);
}

static bool add_unknown(struct js_walk *js)
{
	return add_word(js, frame_table_gap(LANGUAGE_JAVASCRIPT, GAP_UNREADABLE));
}

static bool add_label(struct js_walk *js, const char *name)
{
	struct language_frame frame = {name, .language = LANGUAGE_JAVASCRIPT};

	return add_word(js, frame_table_add(js->engine->scripts.process->frames, &frame));
}

static bool add_optimized(struct js_walk *js, struct js_code *code, struct frame_address place)
{
	const struct js_site *site = js_site_at(&js->engine->codes, code, place);

	return site ? walk_add(js->walk, site->words, site->word_count) : add_unknown(js);
}

/* The interpreter's own builtins give way to the function that they run. */
static bool add_builtin(struct js_walk *js, u64 caller)
{
	return is_interpreter(js->engine, caller) ? walk_add(js->walk, NULL, 0)
						  : walk_add_native(js->walk);
}

/* Unless the frame is `sure` to be of this kind, its slots may hold anything and prove nothing. */
static const struct bytecode *bytecode_of_frame(struct js_walk *js, bool sure)
{
	struct bytecodes *bytecodes = &js->engine->bytecodes;
	u64 address = slot(js, SLOT_BYTECODE), shared = shared_of_frame(js);
	const struct bytecode *found = sure ? bytecodes_recall(bytecodes, address, shared) : NULL;

	found = found ?: bytecodes_prove(bytecodes, address, shared);
	for (unsigned number = SLOT_FEEDBACK - 1; sure && !found && number <= SLOT_FEEDBACK;
	     number++)
		found = bytecodes_prove(
			bytecodes, address,
			heap_field(&js->engine->heap, slot(js, number), FEEDBACK_SHARED));
	return found;
}

/* The slot is only as new as the last call. Both count from the tagged address of the array. */
static i64 interpreted_offset(const struct js_walk *js, const struct bytecode *bytecode)
{
	u64 header = js->engine->heap.at->bytecode_data - HEAP_TAG;
	u64 live = live_register(js, REGISTER_BYTECODE_OFFSET) - header;
	u64 saved = slot(js, SLOT_BYTECODE_OFFSET);

	if (live_register(js, REGISTER_BYTECODE) == slot(js, SLOT_BYTECODE) &&
	    live < bytecode->length)
		return (i64)live;
	saved = is_integer(saved) ? (u64)integer_of(saved) - header : UINT64_MAX;
	return saved < bytecode->length ? (i64)saved : NO_POSITION;
}

static bool add_unoptimized(struct js_walk *js, struct js_code *code,
			    const struct bytecode *bytecode)
{
	struct engine *engine = js->engine;
	struct frame_address place = place_of(js);
	enum tier tier = code && code->kind == JS_CODE_BASELINE ? TIER_BASELINE : TIER_INTERPRETER;
	i64 offset = NO_POSITION;

	if (tier == TIER_BASELINE) {
		if (code->identity == slot(js, SLOT_BYTECODE))
			offset = position_at(&code->positions,
					     (i64)(address_inside(place) - code->piece.start))
					 .offset;
	} else {
		offset = interpreted_offset(js, bytecode);
		if (offset >= 0 && !place.interrupted &&
		    origin_of(engine, place.address) == BUILTIN &&
		    !u64_map_put(&engine->interpreter, place.address))
			return add_unknown(js);
	}

	i32 position = offset < 0 ? NO_POSITION : position_at(&bytecode->positions, offset).offset;
	return add_word(js,
			function_word(&engine->scripts, bytecode->function, position, tier, false));
}

static bool is_return_address(struct engine *engine, u64 word)
{
	return engine_owns(engine, word) && (is_interpreter(engine, word) ||
					     architecture_x86_64.follows_call(&engine->code, word));
}

static struct js_code *code_of_function(struct engine *engine, u64 word,
					const struct js_function *function)
{
	struct js_code *code = code_at_place(engine, (struct frame_address){word});

	return code && code->function == function && is_return_address(engine, word) ? code : NULL;
}

/* The frame is an optimized function's, and its callee has put the return address elsewhere. */
static bool add_by_search(struct js_walk *js, u64 shared)
{
	const struct js_function *function = scripts_function(&js->engine->scripts, shared);
	const struct unwind_frame *at = js->walk->at;

	for (unsigned i = 0; function && i < REGISTER_COUNT + SEARCH_LIMIT; i++) {
		u64 word, address = at->sp + (u64)(i - REGISTER_COUNT) * WORD;

		if (i < REGISTER_COUNT)
			word = live_register(js, i);
		else if (address >= at->fp || !stack_read(js->walk->stack, address, &word))
			break;

		struct js_code *code = code_of_function(js->engine, word, function);
		if (code)
			return add_optimized(js, code, (struct frame_address){word});
	}
	return add_unknown(js);
}

/* A function's frame with an address in a builtin: the interpreter's, or that builtin's own. */
static bool add_function_in_builtin(struct js_walk *js)
{
	const struct heap *heap = &js->engine->heap;
	const struct unwind_frame *at = js->walk->at;
	bool interpreting = is_interpreter(js->engine, at->pc);
	const struct bytecode *bytecode = bytecode_of_frame(js, interpreting);

	if (bytecode)
		return add_unoptimized(js, NULL, bytecode);
	if (interpreting)
		return add_unknown(js);

	u64 shared = shared_of_frame(js);
	if (has_script(heap, shared))
		return at->interrupted && !slot(js, SLOT_BYTECODE) ? walk_add(js->walk, NULL, 0)
								   : add_by_search(js, shared);
	if (at->interrupted && slot(js, SLOT_CLOSURE) &&
	    heap_type(heap, shared) != heap->at->shared_type)
		return add_unknown(js);
	return walk_add_native(js->walk);
}

/*
 * V8 overwrites the instructions of code that it throws away, and then they no longer show whether
 * it had built its frame. With a return address on top of the stack, only the closure can. Where
 * they are gone altogether, as at the process's end, only an earlier sample of that place can.
 */
static bool may_be_callers_frame(struct js_walk *js, const struct js_code *code)
{
	struct engine *engine = js->engine;
	struct unwind_frame caller;

	if (!js->walk->at->interrupted)
		return false;
	if (!code_at(&engine->code, js->walk->at->pc).size)
		return !code_site(&code->piece, place_of(js));
	for (unsigned depth = 0; depth <= WORD; depth += WORD)
		if (caller_by_rule(js->walk, RULE_ON_TOP(depth), &caller) &&
		    engine_owns(engine, caller.pc))
			return stretch_from(&engine->code, js->walk->at->pc).end == FLOW_TRAP &&
			       scripts_function(&engine->scripts, shared_of_frame(js)) !=
				       code->function;
	return false;
}

static bool add_generated(struct js_walk *js, struct js_code *code)
{
	if (code && code->kind == JS_CODE_OPTIMIZED)
		return may_be_callers_frame(js, code) ? add_unknown(js)
						      : add_optimized(js, code, place_of(js));
	if (code && code->kind == JS_CODE_REGEXP)
		return add_label(js, "[regular expression]");
	if (!is_function_frame(js))
		return slot(js, SLOT_MARKER) ? walk_add_native(js->walk)
					     : walk_add(js->walk, NULL, 0);

	const struct bytecode *bytecode = bytecode_of_frame(js, code);
	if (bytecode)
		return add_unoptimized(js, code, bytecode);
	return code && !slot(js, SLOT_BYTECODE) ? walk_add(js->walk, NULL, 0) : add_unknown(js);
}

/* Adds the frame that the frame pointer shows. */
static bool add_framed(struct js_walk *js, struct js_code *code, u64 caller)
{
	const struct v8_layout *at = js->engine->heap.at;

	if (origin_of(js->engine, js->walk->at->pc) == GENERATED)
		return has_marker(js, at->wasm_frame) && !code ? add_label(js, "[webassembly]")
							       : add_generated(js, code);
	if (is_function_frame(js))
		return add_function_in_builtin(js);
	/* The other types only lead into JavaScript, out of it, or to a constructor. */
	return has_marker(js, at->stub_frame) ? add_builtin(js, caller)
					      : walk_add(js->walk, NULL, 0);
}

static bool add_frameless(struct js_walk *js, struct js_code *code, u64 caller)
{
	if (code && code->kind == JS_CODE_OPTIMIZED)
		return add_word(js, function_word(&js->engine->scripts, code->function, NO_POSITION,
						  code->tier, false));
	if (origin_of(js->engine, js->walk->at->pc) == BUILTIN)
		return add_builtin(js, caller);
	return walk_add(js->walk, NULL, 0);
}

/* Builtins never change, so each place is read once. */
static struct frame_state state_in_builtin(struct engine *engine, struct frame_address place)
{
	struct map_entry *entry =
		u64_map_put(&engine->builtin_states, place.address << 1 | place.interrupted);
	struct frame_state state = {FRAME_UNKNOWN};

	if (entry && !entry->value) {
		state = frame_state_in_builtin(&engine->code, place);
		entry->value = (u64)state.where << 32 | (state.kind + 1);
	} else if (entry) {
		state = (struct frame_state){(u8)entry->value - 1, (u32)(entry->value >> 32)};
	}
	return state;
}

/* The top of a frame may be a stale return address. The frame would not be of the right kind. */
static bool fits_frame(struct js_walk *js, u64 return_address)
{
	const struct heap *heap = &js->engine->heap;

	if (!is_return_address(js->engine, return_address))
		return false;
	if (origin_of(js->engine, return_address) == BUILTIN)
		return !is_interpreter(js->engine, return_address) || is_function_frame(js);
	if (!is_function_frame(js))
		return has_marker(js, heap->at->wasm_frame);

	u64 shared = shared_of_frame(js);
	return heap_type(heap, shared) != heap->at->shared_type || has_script(heap, shared);
}

/*
 * Baseline code calls a builtin for its prologue, optimized code that was thrown away leaves before
 * its own, and WebAssembly has jump tables.
 */
static bool may_lack_frame(const struct js_walk *js, const struct js_code *code)
{
	const struct unwind_frame *at = js->walk->at;

	if (!code)
		return at->interrupted && !is_function_frame(js);
	return code->kind == JS_CODE_BASELINE || at->pc - code->piece.start < ENTRY_CHECK_SIZE;
}

/* Whether the code has no frame of its own, and if so its caller. */
static bool find_frameless_caller(struct js_walk *js, const struct js_code *code,
				  struct unwind_frame *caller)
{
	struct engine *engine = js->engine;
	const struct unwind_frame *at = js->walk->at;
	bool builtin = origin_of(engine, at->pc) == BUILTIN;

	if (is_interpreter(engine, at->pc))
		return false;

	struct frame_state state = builtin ? state_in_builtin(engine, place_of(js))
					   : frame_state_nearby(&engine->code, place_of(js));
	switch (state.kind) {
	case RETURN_IN_REGISTER:
		*caller = (struct unwind_frame){live_register(js, state.where), at->sp, at->fp};
		js->own_sp = false;
		return origin_of(engine, caller->pc) != NO_CODE;
	case RETURN_ON_STACK:
		return caller_by_rule(js->walk, RULE_ON_TOP(state.where % (64 * KIB)), caller) &&
		       origin_of(engine, caller->pc) != NO_CODE;
	case FRAME_BUILT:
		return false;
	default:
		return (builtin || may_lack_frame(js, code)) &&
		       caller_by_rule(js->walk, RULE_ON_TOP(0), caller) &&
		       fits_frame(js, caller->pc);
	}
}

static bool step(struct js_walk *js)
{
	struct engine *engine = js->engine;
	struct unwind_frame *at = js->walk->at, caller;
	bool wasm = !at->interrupted && has_marker(js, engine->heap.at->wasm_frame);
	struct js_code *code = wasm ? NULL : code_at_place(engine, place_of(js));

	if (js->own_sp && find_frameless_caller(js, code, &caller)) {
		if (!add_frameless(js, code, caller.pc))
			return false;
		*at = caller;
		return true;
	}
	if (!caller_by_rule(js->walk, RULE_OF_RECORD, &caller))
		return walk_add(js->walk, NULL, 0) && walk_give_up(js->walk, caller.sp);
	if (!add_framed(js, code, caller.pc))
		return false;
	*at = caller;
	js->own_sp = js->innermost = false;
	return true;
}

bool engine_walk(struct engine *engine, struct guided_walk *walk)
{
	struct js_walk js = {engine, walk, true, walk->at->interrupted};

	/* Each step adds words, so the result's capacity bounds this. */
	while (step(&js))
		if (!engine_owns(engine, walk->at->pc))
			return true;
	return false;
}
