#include "object/kernel/running.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/pool.h"
#include "kernel/proc.h"
#include "object/elf/elf.h"
#include "object/elf/identity.h"
#include "object/kernel/iterator.h"
#include "object/locate/path.h"

#define PIECE_SIZE (64 * KIB)
#define USUAL_SYMBOLS 300000

struct build_id running_kernel_build_id(void)
{
	AUTO(buffer_deinit) struct buffer notes = {0};

	error_destroy(read_file("/sys/kernel/notes", MIB, &notes));
	struct bytes id = build_id_in_notes(cursor_over(notes.data, notes.size), 4);
	return build_id_from(id.data, id.size);
}

u64 running_kernel_boot_time(void)
{
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
}

struct wanted_module {
	const char *name;
	u64 start;
	bool found;
};

static struct error *match_module(void *context, const struct kernel_code *module)
{
	struct wanted_module *wanted = context;
	size_t length = strlen(module->name);

	wanted->found |= module->start == wanted->start && strlen(wanted->name) == length + 2 &&
			 starts_with(wanted->name + 1, module->name);
	return NULL;
}

bool running_kernel_has_module(const char *name, u64 start)
{
	struct wanted_module wanted = {name, start};

	error_destroy(proc_each_kernel_module(match_module, &wanted));
	return wanted.found;
}

/* Another build of a module may take the same place, but each load makes new files in sysfs. */
static struct error *describe_module(void *context, const struct kernel_code *module)
{
	struct stat status = {0};
	char path[PATH_MAX];

	if (path_format(path, "/sys/module/%s/initstate", module->name))
		stat(path, &status);
	buffer_add_text(context, module->name);
	buffer_add_u64(context, module->start);
	buffer_add_u64(context, module->size);
	buffer_add_u64(context, status.st_ino);
	return NULL;
}

/* Stands for this boot with these modules. Its size is 0 if they cannot be told. */
static struct build_id current_key(void)
{
	AUTO(buffer_deinit) struct buffer state = {0};
	AUTO_DESTROY(error) struct error *error = NULL;

	error = read_file("/proc/sys/kernel/random/boot_id", KIB, &state) ?:
			proc_each_kernel_module(describe_module, &state) ?: buffer_check(&state);
	return error ? (struct build_id){0} : content_id(buffer_bytes(&state));
}

/* Adds the whole symbols at the start of what has been read. False without memory. */
typedef bool symbol_taker(struct kallsyms *table, struct cursor *list);

static struct error *read_list(struct running_kernel *kernel, int fd, symbol_taker *take)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *table = NULL;
	AUTO_FREE u8 *piece = malloc(PIECE_SIZE);
	size_t left = 0, got;

	TRY_ALLOC(piece);
	TRY(kallsyms_create(USUAL_SYMBOLS, &table));
	do {
		TRY(read_full(fd, piece + left, PIECE_SIZE - left, &got));
		struct cursor list = cursor_over(piece, left + got);
		TRY_ALLOC(take(table, &list));
		left = cursor_left(&list);
		memmove(piece, list.at, left);
		if (kernel->cancelled)
			return error_new("it is no longer wanted");
	} while (got);
	if (left)
		return error_new("the list of symbols is cut short");
	TRY(kallsyms_finish(table));
	kernel->table = TAKE(table);
	return NULL;
}

bool running_kernel_is_current(const struct running_kernel *kernel)
{
	struct build_id now = current_key();

	return build_id_equal(&now, &kernel->key.id);
}

/* Where another file has been mounted over the kernel's own, that is the one to go by. */
static bool is_in_procfs(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static struct error *ask_kernel(struct running_kernel *kernel)
{
	AUTO_CLOSE int text = -1;

	TRY(open_regular(KALLSYMS_PATH, &text, NULL));
	AUTO_CLOSE int binary =
		kernel->may_load_bpf && is_in_procfs(text) ? symbol_iterator_open() : -1;
	if (binary >= 0)
		error_destroy(read_list(kernel, binary, symbol_iterator_take));
	return kernel->table ? NULL : read_list(kernel, text, kallsyms_add_text);
}

static void announce(struct running_kernel *kernel)
{
	LOCK_SCOPE(&kernel->lock);

	kernel->ready = true;
	pthread_cond_broadcast(&kernel->loaded);
}

static void *load(void *context)
{
	struct running_kernel *kernel = context;
	const struct store *indexes = kernel->key.id.size ? kernel->indexes : NULL;
	struct kernel_code text;
	bool visible = proc_kernel_text(&text);

	kernel->table = visible ? kallsyms_load(indexes, kernel->key) : NULL;

	bool fresh = visible && !kernel->table;
	if (fresh)
		error_destroy(ask_kernel(kernel));
	announce(kernel);
	if (fresh && kernel->table && indexes && running_kernel_is_current(kernel))
		kallsyms_save(kernel->table, indexes, kernel->key);
	return NULL;
}

bool running_kernel_prepare(struct running_kernel *kernel)
{
	if (once_begin(&kernel->started)) {
		kernel->key.id = current_key();
		kernel->has_index = kallsyms_is_saved(kernel->indexes, kernel->key);

		struct error *error = thread_start(&kernel->thread, load, kernel);
		kernel->has_thread = !error;
		if (error)
			load(kernel);
		error_destroy(error);
		once_end(&kernel->started);
	}
	return kernel->ready;
}

const struct kallsyms *running_kernel_symbols(struct running_kernel *kernel)
{
	if (running_kernel_prepare(kernel))
		return kernel->table;
	LOCK_SCOPE(&kernel->lock);

	while (!kernel->ready)
		pthread_cond_wait(&kernel->loaded, &kernel->lock);
	return kernel->table;
}

void running_kernel_deinit(struct running_kernel *kernel)
{
	kernel->cancelled = true;
	if (kernel->has_thread)
		pthread_join(kernel->thread, NULL);
	kallsyms_destroy_pointee(&kernel->table);
}
