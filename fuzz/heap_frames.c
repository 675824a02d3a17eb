/*
 * Takes any bytes for the memory of a process that runs Python, Ruby or PHP, and captures its
 * frames. The first two choose the runtime and its version, and the next two a byte that changes
 * meanwhile.
 */
#include "runtime/php/layout.h"
#include "runtime/php/php.h"
#include "runtime/python/layout.h"
#include "runtime/python/python.h"
#include "runtime/ruby/process.h"
#include "runtime/ruby/ruby.h"

#define BASE 0x10000 /* where the bytes lie, and the runtime's own variables start */
#define OWN_VARIABLES (BASE + 8)
#define SECTION (BASE + 0x200)
#define THREAD_POINTER (BASE + 0x400)
#define CAPTURES 12 /* enough for checks to be put off */

struct image {
	u8 *bytes;
	size_t size;
};

static size_t read_image(void *context, u64 address, void *copy, size_t size)
{
	const struct image *image = context;
	u64 offset = address - BASE;

	if (offset >= image->size)
		return 0;
	size = MIN(size, image->size - offset);
	memcpy(copy, image->bytes + offset, size);
	return size;
}

/* The linker sends a call here that would look through a real process's binaries. */
bool __wrap_runtime_section(const struct runtime_process *process, const char *name, void *copy,
			    size_t size)
{
	return remote_read(process->memory, SECTION, copy, size);
}

union layout {
	struct python_layout python;
	struct ruby_layout ruby;
	struct php_layout php;
};

/* Offsets that Python publishes are taken from the bytes too. */
static void choose_python(const struct python_version *version, const struct image *image,
			  struct python_layout *layout)
{
	const u32 *published = (const u32 *)&version->published;

	*layout = (struct python_layout){version->minor, version->free_threaded, OWN_VARIABLES,
					 version->fixed};
	for (size_t i = 0; i < sizeof layout->at / sizeof(u32); i++)
		if (published[i])
			((u32 *)&layout->at)[i] = image->bytes[0x100 + i];
}

#define NTH(versions, field, wanted)            \
	({                                      \
		size_t known = 1;               \
		while ((versions)[known].field) \
			known++;                \
		&(versions)[(wanted) % known];  \
	})

static const struct runtime *choose(const struct image *image, union layout *layout)
{
	u8 version = image->bytes[1];

	switch (image->bytes[0] % 4) {
	case 0:
		choose_python(NTH(python_versions, minor, version), image, &layout->python);
		return &python_runtime;
	case 1:
		layout->ruby =
			(struct ruby_layout){NTH(ruby_versions, major, version), OWN_VARIABLES, 64};
		return &ruby_runtime;
	default:
		layout->php = (struct php_layout){&NTH(php_versions, major, version)->at,
						  image->bytes[0] % 4 == 3, OWN_VARIABLES};
		return &php_runtime;
	}
}

static struct error *ignore_task(void *context, const struct parked_task *task)
{
	if (!task->count || !is_language_word(task->frames[task->count - 1]))
		abort();
	return NULL;
}

/* False if there were no frames. */
static bool capture_once(const struct runtime *runtime, void *state, struct remote *memory)
{
	struct still_thread thread = {1, 1, .thread_pointer = THREAD_POINTER};
	struct capture capture = {0};

	remote_forget(memory);
	if (runtime->capture(state, &thread, &capture)) {
		remote_forget(memory);
		if (runtime->name(state, &capture))
			vec_for_each (frame, &capture.frames)
				if (!is_language_word(frame->word))
					abort();
	}

	bool any = capture.frames.count;
	vec_deinit(&capture.frames);
	return any;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct image image = {.size = align_up(size + 1, 4 * KIB)};
	AUTO_FREE u8 *bytes = image.bytes = calloc(1, image.size);
	AUTO(remote_deinit) struct remote memory = {.read = read_image, .context = &image};
	AUTO_DESTROY(frame_table) struct frame_table *frames = NULL;
	union layout layout;
	void *state = NULL;

	error_destroy(frame_table_create(&frames));
	if (!bytes || !frames)
		return 0;
	if (size)
		memcpy(bytes, data, size);

	const struct runtime *runtime = choose(&image, &layout);
	struct runtime_process process = {1, 0, &layout, &memory, frames};
	error_destroy(runtime->attach(&process, &state));
	if (!state)
		return 0;
	for (int i = 0; i < CAPTURES; i++) {
		if (i == CAPTURES - 2)
			bytes[load_u16(bytes + 2) % image.size] ^= 8;
		if (!capture_once(runtime, state, &memory) && i < CAPTURES - 2)
			break;
	}
	if (runtime->list_tasks)
		error_destroy(runtime->list_tasks(state, ignore_task, NULL));
	runtime->detach(state);
	return 0;
}
