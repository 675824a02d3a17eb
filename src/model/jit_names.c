#include "model/jit_names.h"

#include <errno.h>

#include "base/clock.h"
#include "base/pool.h"
#include "object/jit/file.h"
#include "object/locate/path.h"

/* How long after a recording a map may be written for it, as `jcmd Compiler.perfmap` does. */
#define AFTERTHOUGHT_NS (3600 * NS_PER_SECOND)

struct process_code {
	struct jit_table table;
	const char *dump_path;
	bool attached;	   /* the recorder looked for its files */
	bool named_inside; /* and the recording has its names */
	bool files_read;
};

void jit_names_init(struct jit_names *names, const struct recording *recording,
		    const struct finder *finder)
{
	*names = (struct jit_names){.options = finder_options(finder)};
	if (recording->events.count) {
		const struct perf_event_attr *attr = &recording->events.items[0]->attr;
		names->timed = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	}
}

void jit_names_deinit(struct jit_names *names)
{
	vec_for_each (entry, &names->by_pid.entries) {
		struct process_code *code = entry->pointer;
		if (code)
			jit_table_deinit(&code->table);
		free(code);
	}
	u64_map_deinit(&names->by_pid);
}

/* NULL without memory. */
static struct process_code *code_of(struct jit_names *names, i32 pid)
{
	struct map_entry *entry = u64_map_put(&names->by_pid, (u32)pid);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct process_code));
	return entry ? entry->pointer : NULL;
}

struct error *jit_names_add(struct jit_names *names, const struct attachment *attachment)
{
	LOCK_SCOPE(&names->lock);
	struct process_code *code = code_of(names, (i32)strtol(attachment->name, NULL, 10));

	TRY_ALLOC(code);
	code->attached = true;
	TRY(jit_table_add(&code->table, attachment->data));
	code->named_inside |= code->table.code.count > 0;
	return NULL;
}

struct error *jit_names_add_dump(struct jit_names *names, i32 pid, const char *path)
{
	LOCK_SCOPE(&names->lock);
	struct process_code *code = code_of(names, pid);

	TRY_ALLOC(code);
	code->dump_path = path;
	return NULL;
}

bool jit_names_cover(struct jit_names *names, const struct mmap_record *mmap)
{
	if (is_generated_code(mmap->path, mmap->protection, mmap->flags))
		return true;
	/* Linkers put no code at the start of a file, so this is no program that runs from memory.
	 */
	if (!is_memfd_path(mmap->path) || mmap->offset || mmap->build_id.size)
		return false;

	LOCK_SCOPE(&names->lock);
	const struct map_entry *entry = u64_map_find(&names->by_pid, (u32)mmap->pid);
	const struct process_code *code = entry ? entry->pointer : NULL;
	return code && code->dump_path;
}

/* Pids come round again, and so do the names of these files. */
static bool is_for_recording(const struct jit_names *names, const struct process_code *code,
			     const struct module *module, const struct stat *status)
{
	const struct binary_identity *identity = &module->identity;
	u64 modified_at = timespec_ns(status->st_mtim), recorded_at = identity->recorded_at;

	if (names->options->symfs)
		return true;
	if (identity->foreign || (geteuid() && status->st_uid && status->st_uid != geteuid()))
		return false;
	if (module->started_at && modified_at < identity->recorded_from)
		return false;
	/* The recorder has already turned down whatever was there before it ended. */
	return !code->attached ||
	       (recorded_at < modified_at && modified_at < recorded_at + AFTERTHOUGHT_NS);
}

static struct error *read_left_file(const struct jit_names *names, const struct process_code *code,
				    const struct module *module, const char *name,
				    struct buffer *entries)
{
	struct jit_file file = {0};
	char path[PATH_MAX];
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!name || !path_format(path, "%s%s", names->options->symfs ?: "", name) ||
	    (access(path, F_OK) != 0 && errno == ENOENT))
		return NULL;
	TRY(path_open(OWN_ROOT, path, &fd, &status));
	if (!is_for_recording(names, code, module, &status))
		return NULL;
	if (!entries->size)
		jit_start_entries(entries);
	return error_wrap((is_jitdump_path(name) ? jitdump_read
						 : perf_map_read)(&file, fd, JIT_ANY_TIME, entries),
			  "cannot read all of %s", path);
}

static void read_left_files(const struct jit_names *names, const struct process_code *code,
			    const struct module *module, struct buffer *entries)
{
	const struct notes *notes = names->options->notes;

	if (code->named_inside)
		return;
	note_error(notes, read_left_file(names, code, module, module->path, entries));
	note_error(notes, read_left_file(names, code, module, code->dump_path, entries));
}

void jit_names_read_files(struct jit_names *names, const struct module *module,
			  struct buffer *entries)
{
	LOCK_SCOPE(&names->lock);
	const struct process_code *code = code_of(names, module->pid);

	if (code)
		read_left_files(names, code, module, entries);
}

static struct jit_answer ask(struct jit_names *names, const struct module *module, u64 address,
			     u64 time)
{
	AUTO(buffer_deinit) struct buffer entries = {0};
	struct process_code *code = code_of(names, module->pid);

	if (!code)
		return (struct jit_answer){0};
	if (!code->files_read)
		read_left_files(names, code, module, &entries);
	code->files_read = true;
	if (entries.size)
		note_error(names->options->notes,
			   jit_table_add(&code->table, buffer_bytes(&entries)));
	return jit_table_at(&code->table, address, names->timed ? time : JIT_NO_TIME);
}

struct location jit_names_locate(struct jit_names *names, const struct module *module, u64 address,
				 u64 time)
{
	LOCK_SCOPE(&names->lock);
	struct jit_answer answer = ask(names, module, address, time);

	/* A forked process runs the code that it inherited, which only its parent has listed. */
	for (; !answer.covered && module->parent; module = module->parent)
		answer = ask(names, module->parent, address, module->started_at);

	struct location location = {address, answer.symbol,
				    .varies = answer.varies || names->growing};
	if (!answer.symbol.name) {
		location.symbol.start = address;
		location.nameless = answer.covered ? NAMELESS_JIT_REUSED : NAMELESS_JIT;
	}
	return location;
}
