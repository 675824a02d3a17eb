#include "record/symbols/capture.h"

#include "base/clock.h"
#include "base/pool.h"
#include "object/jit/file.h"
#include "object/locate/bindings.h"
#include "object/locate/vdso.h"
#include "perfdata/records/sample.h"
#include "record/symbols/functions.h"
#include "record/symbols/jit.h"
#include "record/symbols/kernel.h"

struct symbol_capture {
	struct symbol_capture_options options;
	clockid_t clock; /* of the records */
	struct kernel_capture kernel;
	struct jit_capture jit;
	struct function_capture functions;
	struct u64_map files_written; /* to this file: a hash of each one's map */
	u32 frames_written;	      /* of languages, to this file */

	u32 file_number; /* from 1 */
	pthread_mutex_t lock;
	VEC(struct module *) unwritten; /* they were hit */
};

struct error *symbol_capture_create(const struct symbol_capture_options *options,
				    struct symbol_capture **result)
{
	struct symbol_capture *capture = calloc(1, sizeof *capture);

	TRY_ALLOC(capture);
	capture->options = *options;
	capture->clock = machine_clock(options->machine);
	kernel_capture_init(&capture->kernel, options->finder);
	capture->functions.finder = options->finder;
	capture->file_number = 1;
	capture->jit.notes = options->notes;
	*result = capture;
	return NULL;
}

void symbol_capture_destroy(struct symbol_capture *capture)
{
	kernel_capture_deinit(&capture->kernel);
	jit_capture_deinit(&capture->jit);
	function_capture_deinit(&capture->functions);
	u64_map_deinit(&capture->files_written);
	vec_deinit(&capture->unwritten);
	free(capture);
}

/* 0 for a record that was made up from /proc, and so is about now. */
static u64 time_of_day(const struct symbol_capture *capture, const struct record *record)
{
	u64 now = clock_ns(capture->clock);

	return record->time && record->time <= now ? clock_ns(CLOCK_REALTIME) - (now - record->time)
						   : 0;
}

static void capture_file(struct symbol_capture *capture, const struct record *record,
			 const struct binary_identity *identity)
{
	u16 revision = finder_capture(capture->options.finder, identity, record->time);

	if (record_type(record) == PERF_RECORD_MMAP2)
		record_set_revision(record, revision);
}

/* Only a build-id can prove that what another process has is the file. */
void symbol_capture_past_map(struct symbol_capture *capture, const struct record *record,
			     i32 relative)
{
	u32 type = record_type(record);
	struct mmap_record mmap;

	if ((type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) ||
	    !decode_mmap(record, &mmap) || mmap.kernel || !mmap.executable)
		return;

	struct binary_identity identity = identity_of_map(&mmap, true);
	identity.mapped_at = time_of_day(capture, record);
	if (relative > 0 && identity.build_id.size)
		identity.live_pid = relative;
	if (is_generated_code(mmap.path, mmap.protection, mmap.flags))
		jit_capture_watch(&capture->jit, mmap.pid, NULL);
	else if (is_jitdump_path(mmap.path))
		jit_capture_watch(&capture->jit, mmap.pid, &identity);
	else if (mmap.path[0] == '/' || is_vdso_path(mmap.path))
		capture_file(capture, record, &identity);
}

void symbol_capture_map(struct symbol_capture *capture, const struct record *record)
{
	symbol_capture_past_map(capture, record, 0);
}

/* A forked process needs the JIT symbols of its parent too. */
static void note_module(struct symbol_capture *capture, struct module *module)
{
	for (; module && module->hit_in != capture->file_number; module = module->parent) {
		LOCK_SCOPE(&capture->lock);
		if (module->hit_in == capture->file_number ||
		    !vec_push(&capture->unwritten, module))
			continue;
		function_capture_prepare(module);
		module->pinned = true;
		module->hit_in = capture->file_number;
	}
}

/* A caller is named by the byte before its return address. */
static void note_function(struct symbol_capture *capture, const struct mapping *mapping,
			  u64 address)
{
	u64 offset = address - mapping->start + mapping->offset;

	function_capture_note(&capture->functions, mapping->module, offset);
	if (offset % GRANULE_SIZE == 0)
		function_capture_note(&capture->functions, mapping->module, offset - 1);
}

void symbol_capture_addresses(struct symbol_capture *capture, const struct stamp *stamp,
			      const void *addresses, size_t count)
{
	const struct mapping *mapping = NULL;

	for (size_t i = 0; i < count; i++) {
		u64 address = load_u64((const u8 *)addresses + i * sizeof address);
		bool kernel = (i64)address < 0;

		if (address >= (u64)PERF_CONTEXT_MAX || callchain_cut_of(address) ||
		    is_language_word(address))
			continue;
		if (!mapping || address < mapping->start || address >= mapping->end) {
			mapping = space_find(kernel ? stamp->kernel : stamp->user, address);
			note_module(capture, mapping ? mapping->module : NULL);
		}
		if (kernel && !(mapping && mapping->module->symbol.name))
			kernel_capture_note(&capture->kernel, address);
		else if (mapping)
			note_function(capture, mapping, address);
	}
}

static struct error *write_file(struct symbol_capture *capture, struct module *module,
				struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer binding = {0};
	const struct binary_identity *identity = &module->identity;
	struct build_id_entry entry = {identity->path, identity->build_id};
	struct binding name = binding_for(identity);
	struct map_entry *written = u64_map_put(&capture->files_written, binding_exact_hash(&name));
	const struct binary *binary = module_binary(module, NULL);
	bool is_vdso = is_vdso_path(module->path);

	TRY_ALLOC(written);
	if (written->value)
		return NULL;
	finder_keep(capture->options.finder, identity, &binding);
	TRY(buffer_check(&binding));
	written->value = binding.size;
	if (binary && is_vdso)
		TRY(writer_attach(writer, ATTACHMENT_BINARY, identity->path,
				  binary_file(binary)->image));
	else if (binding.size)
		TRY(writer_attach(writer, ATTACHMENT_IDENTITY, module->path,
				  buffer_bytes(&binding)));
	if (binary && !binary_file(binary)->offset)
		entry.id = *binary_build_id(binary);
	return entry.id.size ? writer_add_build_id(writer, &entry) : NULL;
}

static struct error *write_module(struct symbol_capture *capture, struct module *module,
				  struct writer *writer)
{
	if (module->kind == MODULE_FILE)
		return write_file(capture, module, writer);
	if (module->kind == MODULE_JIT)
		jit_capture_hit(&capture->jit, module->pid, module->started_at);
	if (module->kind != MODULE_KERNEL)
		return NULL;
	struct build_id_entry entry = {module->path, running_kernel_build_id(), .kernel = true};
	return entry.id.size ? writer_add_build_id(writer, &entry) : NULL;
}

static struct module *next_unwritten(struct symbol_capture *capture)
{
	LOCK_SCOPE(&capture->lock);

	return capture->unwritten.count ? capture->unwritten.items[--capture->unwritten.count]
					: NULL;
}

static struct error *write_language_frames(struct symbol_capture *capture, struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer list = {0};

	if (capture->options.frames)
		frame_table_encode(capture->options.frames, &capture->frames_written, &list);
	TRY(buffer_check(&list));
	return list.size
		       ? writer_attach(writer, ATTACHMENT_LANGUAGE_FRAMES, "", buffer_bytes(&list))
		       : NULL;
}

static struct error *write_new(struct symbol_capture *capture, enum patience patience,
			       struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer symbols = {0};
	const struct machine *machine = capture->options.machine;

	for (size_t i = 0; capture->options.everything && i < machine_module_count(machine); i++)
		note_module(capture, machine_module(machine, i));
	for (struct module *module; (module = next_unwritten(capture));) {
		TRY(write_module(capture, module, writer));
		module->pinned = false;
	}
	TRY(function_capture_write(&capture->functions, writer));
	TRY(jit_capture_write(&capture->jit, patience == PATIENCE_LAST, writer));
	TRY(write_language_frames(capture, writer));
	TRY(kernel_capture_collect(&capture->kernel, patience, &symbols));
	if (!symbols.size)
		return NULL;
	return writer_attach(writer, ATTACHMENT_KERNEL_SYMBOLS, "kallsyms", buffer_bytes(&symbols));
}

struct error *symbol_capture_flush(struct symbol_capture *capture, struct writer *writer)
{
	/* Nearly every run meets the kernel in time. If only at its end, that would have to wait.
	 */
	if (capture->options.samples_kernel)
		running_kernel_prepare(&capture->kernel.kernel);
	return write_new(capture, capture->options.streaming ? PATIENCE_STREAM : PATIENCE_NONE,
			 writer);
}

struct error *symbol_capture_finish(struct symbol_capture *capture, struct writer *writer)
{
	TRY(write_new(capture, PATIENCE_LAST, writer));
	function_capture_restart(&capture->functions);
	u64_map_deinit(&capture->files_written);
	finder_forget_released(capture->options.finder);
	capture->frames_written = 0;
	capture->file_number++;
	return NULL;
}
