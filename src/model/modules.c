#include "model/modules.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/pool.h"
#include "model/walk.h"
#include "object/jit/file.h"
#include "object/locate/vdso.h"
#include "perfdata/records/features.h"

#define KERNEL_NAME "[kernel.kallsyms]"
/* Generously, how long a recorder runs before its first sample and after its last. */
#define RECORDER_MARGIN_NS (10 * NS_PER_SECOND)

/* A header that has the kernel's build-id lets its names start loading before any map is read. */
static void prepare_kernel_names(struct modules *modules)
{
	vec_for_each (entry, &modules->options.recording->build_ids)
		if (!entry->guest && same_text(entry->path, KERNEL_NAME))
			kernel_names_prepare(&modules->kernel,
					     &(struct binary_identity){KERNEL_NAME, entry->id});
}

void modules_init(struct modules *modules, const struct machine_options *options)
{
	const char *host = recording_text(options->recording, FEATURE_HOSTNAME);
	enum arch arch = options->recording->arch;
	struct utsname here;

	*modules = (struct modules){.options = *options, .guests.owner = modules};
	kernel_names_init(&modules->kernel, options->recording, options->finder);
	language_names_init(&modules->languages, modules);
	jit_names_init(&modules->jit, options->recording, options->finder);
	if (options->recorded_at &&
	    recording_sample_times(options->recording, &modules->first_sample,
				   &modules->last_sample))
		modules->recorded_from = options->recorded_at -
					 (modules->last_sample - modules->first_sample) -
					 RECORDER_MARGIN_NS;
	if (!options->live && uname(&here) == 0)
		modules->foreign = (host && !same_text(host, here.nodename)) ||
				   (arch != ARCH_UNKNOWN && arch != ARCH_HOST);
	if (!options->live)
		prepare_kernel_names(modules);
}

static void module_destroy(struct module *module)
{
	walker_free_table(module->table);
	free(module->seen);
	free(module);
}

void modules_deinit(struct modules *modules)
{
	carried_lists_deinit(&modules->carried);
	kernel_names_deinit(&modules->kernel);
	jit_names_deinit(&modules->jit);
	language_names_deinit(&modules->languages);
	guests_deinit(&modules->guests);
	vec_for_each (module, &modules->list)
		module_destroy(*module);
	vec_deinit(&modules->list);
	table_deinit(&modules->files);
	u64_map_deinit(&modules->by_path);
	table_deinit(&modules->build_ids_by_path);
	interner_deinit(&modules->lasting);
}

/* A stream gives a binary's build-id after its map, but before its first sample. */
static void offer_build_id(struct module *module, const struct build_id_entry *entry)
{
	LOCK_SCOPE(&module->binary_sought.lock);
	struct binary_identity *identity = &module->identity;

	if (module->binary_sought.done || identity->build_id.size ||
	    !same_text(identity->path, entry->path))
		return;
	identity->build_id = entry->id;
	identity->id_by_path = true;
}

static const struct build_id_entry *build_id_at_path(const struct modules *modules,
						     const char *path)
{
	const struct build_id_entry *entries = modules->options.recording->build_ids.items;

	table_for_each_match (probe, &modules->build_ids_by_path, hash_text(path))
		if (same_text(entries[probe.position].path, path))
			return &entries[probe.position];
	return NULL;
}

static struct error *take_build_id(struct modules *modules, size_t position)
{
	const struct build_id_entry *entry = &modules->options.recording->build_ids.items[position];
	u64 hash = hash_text(entry->path);
	const struct map_entry *latest = u64_map_find(&modules->by_path, hash);

	if (entry->guest || !entry->id.size || build_id_at_path(modules, entry->path))
		return NULL;
	TRY_ALLOC(table_add(&modules->build_ids_by_path, hash, position));
	for (struct module *each = latest ? latest->pointer : NULL; each; each = each->namesake)
		offer_build_id(each, entry);
	return NULL;
}

static struct error *take_attachment(struct modules *modules, const struct attachment *attachment)
{
	struct finder *finder = modules->options.finder;

	switch (attachment->kind) {
	case ATTACHMENT_BINARY:
		return finder_add_image(finder, attachment->name, attachment->data);
	case ATTACHMENT_IDENTITY:
		return finder_add_binding(finder, attachment->name, attachment->data);
	case ATTACHMENT_NAMES:
		return carried_lists_add(&modules->carried, attachment);
	case ATTACHMENT_JIT:
		return jit_names_add(&modules->jit, attachment);
	case ATTACHMENT_LANGUAGE_FRAMES:
		return language_names_add(&modules->languages, attachment->data);
	case ATTACHMENT_KERNEL_SYMBOLS:
		kernel_names_add(&modules->kernel, attachment->data);
		return NULL;
	default:
		return NULL;
	}
}

struct error *modules_refresh(struct modules *modules)
{
	const struct recording *recording = modules->options.recording;

	for (; modules->build_ids_seen < recording->build_ids.count; modules->build_ids_seen++)
		TRY(take_build_id(modules, modules->build_ids_seen));
	modules->jit.growing = recording->growing;
	for (; modules->attachments_seen < recording->attachments.count;
	     modules->attachments_seen++) {
		note_error(
			modules->options.notes,
			take_attachment(modules,
					&recording->attachments.items[modules->attachments_seen]));
	}
	return NULL;
}

/* One path may stand for thousands of files, as where a test is built and run over and over. */
static u64 hash_file(const struct binary_identity *file)
{
	bool has_own_id = file->build_id.size && !file->id_by_path;

	return hash_pair(hash_text(file->path) + file->generation,
			 has_own_id ? hash_bytes(file->build_id.bytes, BUILD_ID_MAX, 0)
				    : hash_pair(file->inode, (u64)file->major << 32 | file->minor));
}

/* False without memory. */
static bool index_module(struct modules *modules, struct module *module)
{
	struct map_entry *latest = u64_map_put(&modules->by_path, hash_text(module->identity.path));

	if (!latest || (module->kind == MODULE_FILE &&
			!table_add(&modules->files, hash_file(&module->identity), module->number)))
		return false;
	module->namesake = (struct module *)latest->pointer;
	latest->pointer = module;
	return true;
}

/* It copies the texts. NULL without memory. */
static struct module *add_module(struct modules *modules, enum module_kind kind, const char *path,
				 const char *name, const struct mmap_record *mmap)
{
	size_t path_size = strlen(path) + 1, name_size = strlen(name) + 1;
	AUTO_FREE struct module *module = malloc(sizeof *module + path_size + name_size);

	if (!module || !vec_reserve(&modules->list, 1))
		return NULL;
	*module = (struct module){
		.kind = kind,
		.number = (u32)modules->list.count,
		.path = memcpy(module + 1, path, path_size),
		.name = memcpy((char *)(module + 1) + path_size, name, name_size),
		.owner = modules,
	};

	struct binary_identity *identity = &module->identity;
	if (mmap)
		*identity = identity_of_map(mmap, modules->options.live);
	identity->path = mmap && identity->path != mmap->path ? NARROW_VDSO_PATH : module->path;
	identity->recorded_from = modules->recorded_from;
	identity->recorded_at = modules->options.recorded_at;
	identity->foreign = modules->foreign;

	const struct build_id_entry *listed = build_id_at_path(modules, identity->path);
	if (listed)
		offer_build_id(module, listed);
	if (!index_module(modules, module))
		return NULL;
	return modules->list.items[modules->list.count++] = TAKE(module);
}

/* `path` is that of the map's identity. */
static bool is_same_file(const struct module *module, const struct mmap_record *mapped,
			 const char *path)
{
	const struct binary_identity *known = &module->identity;

	if (module->kind != MODULE_FILE || known->generation != mapped->generation ||
	    !same_text(known->path, path))
		return false;
	if (mapped->build_id.size)
		return !known->id_by_path && build_id_equal(&known->build_id, &mapped->build_id);
	return (known->id_by_path || !known->build_id.size) && known->inode == mapped->inode &&
	       known->major == mapped->major && known->minor == mapped->minor;
}

/* The latest time of day that a record can be from, since the recording ended after its samples. */
static u64 time_of_day(const struct modules *modules, u64 time)
{
	time = MAX(time, modules->first_sample);
	return modules->recorded_from && time <= modules->last_sample
		       ? modules->options.recorded_at - (modules->last_sample - time)
		       : 0;
}

static struct module *file_module(struct modules *modules, const struct mmap_record *mmap, u64 time)
{
	struct binary_identity file = identity_of_map(mmap, false);

	table_for_each_match (probe, &modules->files, hash_file(&file))
		if (is_same_file(modules->list.items[probe.position], mmap, file.path))
			return modules->list.items[probe.position];

	struct module *module =
		add_module(modules, MODULE_FILE, mmap->path, path_base(mmap->path), mmap);
	if (module)
		module->identity.mapped_at = time_of_day(modules, time);
	return module;
}

const char *kernel_module_name(const char *path, char name[NAME_MAX])
{
	const char *base = path_base(path), *suffix = strstr(base, ".ko");

	if (!suffix)
		return base;
	snprintf(name, NAME_MAX, "[%.*s]", (int)(suffix - base), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static struct module *kernel_module(struct modules *modules, const struct mmap_record *mmap)
{
	char name[NAME_MAX];

	if (!starts_with(mmap->path, KERNEL_NAME))
		return add_module(modules, MODULE_KERNEL_EXTRA, mmap->path,
				  kernel_module_name(mmap->path, name), mmap);

	const char *anchor = intern_text(&modules->lasting, mmap->path + strlen(KERNEL_NAME));
	struct module *module =
		anchor ? add_module(modules, MODULE_KERNEL, KERNEL_NAME, KERNEL_NAME, mmap) : NULL;
	if (!module)
		return NULL;
	module->anchor = anchor;
	module->anchor_address = mmap->offset;
	modules->kernel.core = module;
	if (!modules->options.live)
		kernel_names_prepare(&modules->kernel, &module->identity);
	return module;
}

static struct module *jit_module(struct modules *modules, i32 pid, u64 started_at)
{
	char path[32], name[32];

	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	snprintf(name, sizeof name, "[JIT] tid %d", pid);

	struct module *module = add_module(modules, MODULE_JIT, path, name, NULL);
	if (module) {
		module->pid = pid;
		module->started_at = started_at;
	}
	return module;
}

static bool is_plain_file(const struct mmap_record *mmap)
{
	return mmap->executable && mmap->path[0] == '/' && !is_memfd_path(mmap->path) &&
	       !is_jitdump_path(mmap->path);
}

static u64 end_of(u64 start, u64 size)
{
	return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}

struct error *modules_map(struct modules *modules, const struct mmap_record *mmap, u64 time,
			  struct generated_code *jit, struct mapping *mapping)
{
	*mapping = (struct mapping){
		.start = mmap->start,
		.end = end_of(mmap->start, mmap->size),
		.offset = mmap->start,
		.executable = mmap->executable,
		.shared = mmap->flags & MAP_SHARED,
	};
	TRY(modules_refresh(modules));
	if (!mmap->kernel && modules->last_file &&
	    is_same_file(modules->last_file, mmap, mmap->path)) {
		mapping->module = modules->last_file;
		mapping->offset = mmap->offset;
		return NULL;
	}
	if (mmap->kernel) {
		mapping->module = kernel_module(modules, mmap);
		/* Where kernel addresses were hidden from the recorder, the map is empty. */
		if (!mmap->size && mapping->module && mapping->module->kind == MODULE_KERNEL)
			mapping->end = UINT64_MAX;
	} else if (mmap->executable && jit_names_cover(&modules->jit, mmap)) {
		if (!jit->module)
			jit->module = jit_module(modules, mmap->pid, jit->started_at);
		mapping->module = jit->module;
	} else {
		mapping->module = file_module(modules, mmap, time);
		modules->last_file = is_plain_file(mmap) ? mapping->module : NULL;
		/* Kernels put anything in the vdso's offset, and it is mapped whole. */
		mapping->offset = same_text(mmap->path, VDSO_PATH) ? 0 : mmap->offset;
	}
	TRY_ALLOC(mapping->module);
	if (mmap->kernel || !is_jitdump_path(mmap->path))
		return NULL;
	const char *path = intern_text(&modules->lasting, mmap->path);
	TRY_ALLOC(path);
	return jit_names_add_dump(&modules->jit, mmap->pid, path);
}

struct error *modules_fork(struct modules *modules, const struct task_record *fork,
			   struct space_editor *editor, struct space **space,
			   struct generated_code *jit)
{
	struct module *parent = jit->module;
	const struct space *inherited = *space;

	jit->started_at = fork->time;
	if (!parent)
		return NULL;
	TRY_ALLOC(jit->module = jit_module(modules, fork->pid, fork->time));
	jit->module->parent = parent;
	for (const struct mapping *at = space_next(inherited, 0); at;
	     at = space_next(inherited, at->end)) {
		struct mapping own = *at;
		own.module = jit->module;
		if (at->module == parent)
			TRY_ALLOC(space_map(editor, space, &own));
	}
	return NULL;
}

struct error *modules_map_kernel_symbol(struct modules *modules, const struct record *record,
					struct mapping *mapping)
{
	struct cursor cursor = cursor_over(record->data, record->size);

	cursor_take(&cursor, sizeof(struct perf_event_header));
	u64 start = cursor_u64(&cursor);
	u32 size = cursor_u32(&cursor);
	cursor_u16(&cursor); /* the kind of code */
	bool removed = cursor_u16(&cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = cursor_string(&cursor);

	*mapping = (struct mapping){0};
	if (cursor.failed)
		return NULL;
	*mapping = (struct mapping){start, end_of(start, size), start, .executable = true};
	if (!removed) {
		TRY_ALLOC(mapping->module =
				  add_module(modules, MODULE_KERNEL_EXTRA, name, name, NULL));
		mapping->module->symbol = (struct symbol){mapping->module->name, start, size};
	}
	return NULL;
}

static struct error *index_again(struct modules *modules)
{
	modules->last_file = NULL;
	table_clear(&modules->files);
	u64_map_deinit(&modules->by_path);
	vec_for_each (each, &modules->list) {
		struct module *module = *each;

		module->number = (u32)(each - modules->list.items);
		TRY_ALLOC(module->retired || index_module(modules, module));
	}
	return NULL;
}

/* The last samples of a process that has ended may still come, and find nothing here. */
static void unload(struct module *module)
{
	walker_free_table(TAKE(module->table));
	free(TAKE(module->seen));
	module->seen_count = 0;
	module->binary = module->debug = NULL;
	module->problem = BINARY_MISSING;
	module->binary_sought.done = module->table_sought.done = module->debug_sought.done = true;
}

struct error *modules_release(struct modules *modules, u64 time, bool *changed)
{
	struct finder *finder = modules->options.finder;
	bool retired = false;

	vec_for_each (each, &modules->list) {
		struct module *module = *each;
		bool stays = module->reached || module->pinned;

		module->reached = false;
		if (module->kind == MODULE_FILE ? stays : module->binary != NULL)
			finder_retain(finder, &module->identity, module->binary ?: module->debug);
		if (module->kind != MODULE_FILE)
			continue;
		*changed |= !stays && (module->binary || module->debug);
		if (!stays)
			unload(module);
		/* Where the file could not be had, the next map may have better luck. */
		if (module->binary_sought.done && !module->binary && !module->retired)
			module->retired = retired = true;
	}
	finder_release_unused(finder, time);
	return retired ? index_again(modules) : NULL;
}

struct error *modules_sweep(struct modules *modules)
{
	size_t kept = 0;

	vec_for_each (each, &modules->list)
		if ((*each)->reached || (*each)->pinned || (*each)->kind == MODULE_KERNEL)
			for (struct module *module = *each; module; module = module->parent)
				module->reached = true;
	vec_for_each (each, &modules->list) {
		struct module *module = *each;

		if (!module->reached) {
			module_destroy(module);
			continue;
		}
		module->reached = false;
		modules->list.items[kept++] = module;
	}
	modules->list.count = kept;
	return index_again(modules);
}
