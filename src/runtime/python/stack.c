#include "runtime/python/stack.h"

#include "runtime/python/states.h"

#define COPY_LIMIT 65536
#define INSTRUCTIONS_LIMIT (64 * MIB)

/* How far the frame has come in its code, in bytes. */
static u64 position_of(const struct python *python, u64 frame, u64 code)
{
	const struct python_offsets *at = python->at;
	u8 minor = python->layout->minor;

	if (minor <= 10) {
		i32 last = (i32)remote_u32(python->memory, frame + at->frame_position);

		return (u64)MAX(last, 0) * (minor == 10 ? 2 : 1);
	}

	u32 copy = at->frame_copy ? remote_u32(python->memory, frame + at->frame_copy) : 0;
	u64 start = copy && copy < COPY_LIMIT
			    ? python_word(python, python_word(python, code, at->code_copies),
					  (1 + copy) * sizeof(u64))
			    : code + at->code_instructions;
	u64 position = python_word(python, frame, at->frame_position) - start;
	return position < INSTRUCTIONS_LIMIT ? position : 0; /* it starts before the first */
}

bool python_add_frame(struct python *python, u64 address, struct capture *capture)
{
	struct code *code = code_cache_find(
		&python->codes, python_reference(python, address, python->at->frame_code));

	return code && code_cache_add_frame(&python->codes, code,
					    position_of(python, address, code->address), capture);
}

struct walk {
	u64 frame;
	u64 call; /* in 3.11, the one that runs the frame */
};

/* In 3.11 the calls are a chain of their own, which must agree with the frames'. */
static bool leave_call(const struct python *python, struct walk *walk, u64 previous_frame)
{
	walk->call = python_word(python, walk->call, python->at->call_previous);
	return python_word(python, walk->call, python->at->call_frame) == previous_frame;
}

static bool take_frame(struct python *python, struct walk *walk, struct capture *capture)
{
	const struct python_offsets *at = python->at;
	u64 frame = walk->frame;

	if (!remote_read(python->memory, frame + at->frame_previous, &walk->frame, sizeof(u64)))
		return false;
	if (at->entry_owner &&
	    remote_u8(python->memory, frame + at->frame_owner) >= at->entry_owner) {
		capture_end_group(capture, frame);
		return true;
	}
	if (!python_add_frame(python, frame, capture))
		return false;
	if (python->layout->minor <= 10)
		capture_end_group(capture, 0);
	if (!at->frame_is_entry || !remote_u8(python->memory, frame + at->frame_is_entry))
		return true;
	capture_end_group(capture, walk->call);
	return leave_call(python, walk, walk->frame);
}

static bool walk_state(struct python *python, u64 state, struct capture *capture)
{
	const struct python_offsets *at = python->at;
	struct walk walk = {.frame = python_word(python, state, at->thread_frame)};

	if (at->call_previous) {
		walk.call = walk.frame;
		walk.frame = python_word(python, walk.call, at->call_frame);
	}
	for (struct chain_guard guard = {0}; walk.frame;) {
		if (capture_is_full(capture))
			return true;
		if (!chain_guard_step(&guard, walk.frame) || !take_frame(python, &walk, capture))
			return false;
	}
	/* A chain that ends within a call is half linked. */
	return !capture->frames.count || vec_last(&capture->frames).ends_group;
}

/* By where the outermost call of each lies. */
static bool order_states(struct python *python, struct states *states, struct capture *capture)
{
	struct keyed scratch[STATES_OF_A_THREAD];

	for (size_t i = 0; i < states->count; i++, capture->frames.count = 0) {
		if (!walk_state(python, states->items[i].value, capture))
			return false;
		states->items[i].key =
			capture->frames.count ? vec_last(&capture->frames).anchor : 0;
	}
	sort_keyed(states->items, scratch, states->count);
	return true;
}

/* A state that was freed has no frames, so one with frames and the thread's id is the right one. */
static bool walk_last_state(struct python *python, const struct still_thread *thread,
			    struct capture *capture)
{
	const struct map_entry *last = u64_map_find(&python->threads, (u32)thread->tid);

	return last && !python->has_subinterpreters &&
	       python_state_belongs_to(python, last->value, thread) &&
	       walk_state(python, last->value, capture) && capture->frames.count;
}

static void remember_state(struct python *python, i32 tid, u64 state)
{
	if (python->threads.entries.count == THREAD_LIMIT)
		u64_map_deinit(&python->threads);

	struct map_entry *entry = u64_map_put(&python->threads, (u32)tid);
	if (entry)
		entry->value = state;
}

bool python_capture(struct python *python, const struct still_thread *thread,
		    struct capture *capture)
{
	struct states states = {0};

	if (!thread->thread_pointer && !python->at->thread_native_id)
		return false;
	if (walk_last_state(python, thread, capture))
		return true;
	capture->frames.count = 0;
	if (!python_find_states(python, thread, &states) ||
	    (states.count > 1 && !order_states(python, &states, capture)))
		return false;
	for (size_t i = 0; i < states.count; i++) {
		size_t before = capture->frames.count;

		if (!walk_state(python, states.items[i].value, capture))
			return false;
		if (capture->frames.count > before)
			remember_state(python, thread->tid, states.items[i].value);
	}
	return true;
}

bool python_name(struct python *python, struct capture *capture)
{
	bool had = python->has_subinterpreters;

	/* The first capture with another interpreter may have missed the thread's state in that. */
	python->has_subinterpreters =
		python_word(python, python_first_interpreter(python), python->at->interpreter_next);
	return (had || !python->has_subinterpreters) &&
	       code_cache_name_rest(&python->codes, capture);
}
