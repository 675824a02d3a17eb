/* One process that runs CPython, and how its plainest objects are read. */
#pragma once

#include "runtime/heap/code_cache.h"
#include "runtime/python/layout.h"

struct python {
	const struct runtime_process *process;
	const struct python_layout *layout;
	const struct python_offsets *at;
	struct remote *memory;

	u64 code_type; /* 0 until an object has been found to be code */
	struct code_cache codes;
	struct u64_map threads; /* where each thread's state was last found */
	struct u64_map owners;	/* of the states that were seen, by their addresses */
	size_t searches;	/* since that was empty */
	bool has_subinterpreters;

	struct asyncio {
		u64 module;	     /* asyncio.tasks; 0 until it has been imported */
		u64 keys, keys_seen; /* of sys.modules, as far as it was searched */
		u64 weak_set;	     /* of all tasks, up to 3.13 */
		u32 task_coroutine;  /* an offset in a task */
		u32 task_node, thread_tasks, interpreter_tasks; /* from 3.14 on */
	} asyncio;
};

static inline u64 python_word(const struct python *python, u64 object, u32 offset)
{
	return object ? remote_u64(python->memory, object + offset) : 0;
}

/* Where an object's own fields start. */
static inline u32 python_header_size(const struct python *python)
{
	return python->at->object_type + sizeof(u64);
}

static inline u64 python_first_interpreter(const struct python *python)
{
	return python_word(python, python->process->bias + python->layout->runtime,
			   python->at->runtime_interpreters);
}

/* A frame's references carry flags in their low bits. */
static inline u64 python_reference(const struct python *python, u64 object, u32 offset)
{
	return python_word(python, object, offset) & ~(u64)3;
}

/* Whether an object's type has this name, which must be short. */
bool python_is(const struct python *python, u64 object, const char *type_name);

/* A str's characters, as it stores them. A long one is cut. */
struct python_text {
	u8 width; /* of a character */
	bool ascii;
	size_t size;
	u8 bytes[LANGUAGE_TEXT_LIMIT];
};

bool python_read_text(const struct python *python, u64 object, struct python_text *text);
/* As UTF-8, for free(). NULL without memory. */
char *python_text_decode(const struct python_text *text);
