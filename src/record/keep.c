#include "record/keep.h"

#include "base/clock.h"
#include "base/pool.h"
#include "object/jit_file.h"
#include "perfdata/sample.h"
#include "record/keep_jit.h"
#include "record/keep_kernel.h"

/* A record that seems older than this is on another clock, or was made up from /proc. */
#define OLDEST_RECORD_NS (10 * NS_PER_SECOND)

struct keep {
	struct keep_options options;
	struct kernel_keep kernel;
	struct jit_keep jit;
	size_t modules_seen; /* of the machine's, when everything counts as hit */

	pthread_mutex_t lock;	  /* for these two */
	VEC(struct module *) hit; /* in this file */
	size_t written;
};

struct error *keep_create(const struct keep_options *options, struct keep **result)
{
	struct keep *keep = calloc(1, sizeof *keep);

	TRY_ALLOC(keep);
	keep->options = *options;
	kernel_keep_init(&keep->kernel, options->finder);
	keep->jit.notes = options->notes;
	*result = keep;
	return NULL;
}

void keep_destroy(struct keep *keep)
{
	kernel_keep_deinit(&keep->kernel);
	jit_keep_deinit(&keep->jit);
	vec_deinit(&keep->hit);
	free(keep);
}

static u64 time_of_day(const struct record *record)
{
	u64 age = monotonic_ns() - record->time;

	return record->time && age < OLDEST_RECORD_NS ? clock_ns(CLOCK_REALTIME) - age : 0;
}

void keep_map(struct keep *keep, const struct record *record)
{
	u32 type = record_type(record);
	struct mmap_record mmap;
	enum binary_problem problem;

	if ((type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) ||
	    !decode_mmap(record, &mmap) || mmap.kernel || !mmap.executable)
		return;

	struct binary_identity identity = identity_of_map(&mmap, true);
	identity.recorded_at = time_of_day(record);
	if (is_anonymous_path(mmap.path))
		jit_keep_watch(&keep->jit, mmap.pid, NULL);
	else if (is_jitdump_path(mmap.path))
		jit_keep_watch(&keep->jit, mmap.pid, &identity);
	else if (mmap.path[0] == '/')
		finder_find(keep->options.finder, &identity, &problem);
}

/* A forked process needs the JIT symbols of its parent too. */
static void note_module(struct keep *keep, struct module *module)
{
	for (; module && !module->hit; module = module->parent) {
		LOCK_SCOPE(&keep->lock);
		if (!module->hit)
			module->hit = vec_push(&keep->hit, module);
	}
}

void keep_hits(struct keep *keep, const struct stamp *stamp, const void *addresses, size_t count)
{
	const struct mapping *mapping = NULL;

	for (size_t i = 0; i < count; i++) {
		u64 address = load_u64((const u8 *)addresses + i * sizeof address);
		bool kernel = (i64)address < 0;

		if (address >= (u64)PERF_CONTEXT_MAX || callchain_cut_of(address))
			continue; /* a context, or the mark of a cut stack */
		if (!mapping || address < mapping->start || address >= mapping->end) {
			mapping = space_find(kernel ? stamp->kernel : stamp->user, address);
			note_module(keep, mapping ? mapping->module : NULL);
		}
		if (kernel && !(mapping && mapping->module->symbol.name))
			kernel_keep_note(&keep->kernel, address);
	}
}

static struct error *write_binding(struct keep *keep, const struct module *module,
				   bool only_if_void, struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer binding = {0};

	if (module->kind != MODULE_FILE || !module->identity.inode)
		return NULL;
	bool has_id = finder_write_binding(keep->options.finder, &module->identity, &binding);
	TRY(buffer_check(&binding));
	if (!binding.size || (has_id && only_if_void))
		return NULL;
	return writer_attach(writer, ATTACHMENT_IDENTITY, module->path, buffer_bytes(&binding));
}

static struct error *write_file(struct keep *keep, struct module *module, struct writer *writer)
{
	struct binary *binary = module_binary(module, NULL);
	struct build_id_entry entry = {module->path, module->identity.build_id};

	TRY(write_binding(keep, module, false, writer));
	if (binary) {
		finder_keep(keep->options.finder, binary);
		entry.id = *binary_build_id(binary);
	}
	if (binary && same_text(module->path, "[vdso]"))
		TRY(writer_attach(writer, ATTACHMENT_BINARY, module->path, host_vdso()));
	return entry.id.size ? writer_add_build_id(writer, &entry) : NULL;
}

static struct error *write_module(struct keep *keep, struct module *module, struct writer *writer)
{
	if (module->kind == MODULE_FILE)
		return write_file(keep, module, writer);
	if (module->kind == MODULE_JIT)
		jit_keep_hit(&keep->jit, module->pid);
	if (module->kind != MODULE_KERNEL)
		return NULL;
	struct build_id_entry entry = {module->path, running_kernel_build_id(), .kernel = true};
	return entry.id.size ? writer_add_build_id(writer, &entry) : NULL;
}

static struct module *next_unwritten(struct keep *keep)
{
	LOCK_SCOPE(&keep->lock);

	return keep->written < keep->hit.count ? keep->hit.items[keep->written++] : NULL;
}

static struct error *write_new(struct keep *keep, enum patience patience, struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer symbols = {0};
	const struct machine *machine = keep->options.machine;

	while (keep->options.everything && keep->modules_seen < machine_module_count(machine))
		note_module(keep, machine_module(machine, keep->modules_seen++));
	for (struct module *module; (module = next_unwritten(keep));)
		TRY(write_module(keep, module, writer));
	TRY(jit_keep_write(&keep->jit, patience == PATIENCE_LAST, writer));
	TRY(kernel_keep_collect(&keep->kernel, patience, &symbols));
	if (!symbols.size)
		return NULL;
	return writer_attach(writer, ATTACHMENT_KERNEL_SYMBOLS, "kallsyms", buffer_bytes(&symbols));
}

struct error *keep_flush(struct keep *keep, struct writer *writer)
{
	return write_new(keep, keep->options.streaming ? PATIENCE_STREAM : PATIENCE_NONE, writer);
}

struct error *keep_finish(struct keep *keep, struct writer *writer)
{
	TRY(write_new(keep, PATIENCE_LAST, writer));

	LOCK_SCOPE(&keep->lock);
	vec_for_each (module, &keep->hit) {
		/*
		 * The file may have been overwritten and run again since its binding was written.
		 */
		TRY(write_binding(keep, *module, true, writer));
		(*module)->hit = false;
	}
	keep->hit.count = keep->written = keep->modules_seen = 0;
	return NULL;
}
