#include "runtime/python/states.h"

#define INTERPRETER_LIMIT 1024
#define NO_OWNER 1 /* of a state whose thread is yet to start. A new entry has 0 */
/*
 * A search ends when it has met so many known states. A new one may have the address and the owner
 * of one that is gone, and so hide others. About as many reads a search go into starting over.
 */
#define KNOWN_STATES 4

static u32 owner_offset(const struct python *python, const struct still_thread *thread)
{
	return thread->thread_pointer ? python->at->thread_id : python->at->thread_native_id;
}

static bool is_owner(const struct still_thread *thread, u64 owner)
{
	return thread->thread_pointer ? thread_has_descriptor(thread, owner)
				      : owner == (u64)thread->own_tid;
}

bool python_state_belongs_to(const struct python *python, u64 state,
			     const struct still_thread *thread)
{
	return is_owner(thread, python_word(python, state, owner_offset(python, thread)));
}

static u64 first_state(const struct python *python, u64 interpreter)
{
	return python_word(python, interpreter, python->at->interpreter_threads);
}

static bool note_owners(struct python *python, u64 state, u32 owner_at)
{
	u32 next_at = python->at->thread_next;

	for (size_t known = 0; state && known < KNOWN_STATES;) {
		struct map_entry *entry = u64_map_put(&python->owners, state);

		if (!entry || python->owners.entries.count > THREAD_LIMIT)
			return false;
		remote_expect(python->memory, state + next_at, sizeof(u64));
		remote_expect(python->memory, state + owner_at, sizeof(u64));
		remote_fetch(python->memory);

		u64 owner = python_word(python, state, owner_at) ?: NO_OWNER;
		known += entry->value == owner;
		entry->value = owner;
		if (!remote_read(python->memory, state + next_at, &state, sizeof state))
			return false;
	}
	return true;
}

/* The link to the previous state lies just before that to the next. */
static bool is_still_listed(const struct python *python, u64 state)
{
	u32 next_at = python->at->thread_next;
	u64 previous = python_word(python, state, next_at - sizeof(u64));

	return state == (previous ? python_word(python, previous, next_at)
				  : first_state(python, python_first_interpreter(python)));
}

bool python_find_states(struct python *python, const struct still_thread *thread,
			struct states *states)
{
	u64 interpreter = python_first_interpreter(python);
	bool anew = python->has_subinterpreters ||
		    ++python->searches * KNOWN_STATES >= python->owners.entries.count;

	if (anew) {
		u64_map_deinit(&python->owners);
		python->searches = 0;
	}
	for (size_t i = 0; interpreter; i++) {
		if (i == INTERPRETER_LIMIT || !note_owners(python, first_state(python, interpreter),
							   owner_offset(python, thread))) {
			u64_map_deinit(&python->owners);
			return false;
		}
		interpreter = python_word(python, interpreter, python->at->interpreter_next);
	}
	vec_for_each (entry, &python->owners.entries)
		if (states->count < STATES_OF_A_THREAD && is_owner(thread, entry->value) &&
		    (anew || (python_state_belongs_to(python, entry->key, thread) &&
			      is_still_listed(python, entry->key))))
			states->items[states->count++] = (struct keyed){.value = entry->key};
	return true;
}
