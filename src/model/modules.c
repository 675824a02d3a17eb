#include "model/modules.h"

#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/pool.h"

#define KERNEL_NAME "[kernel.kallsyms]"

void modules_init(struct modules *modules, const struct machine_options *options)
{
	const char *host = recording_text(options->recording, FEATURE_HOSTNAME);
	enum arch arch = options->recording->arch;
	struct utsname here;

	*modules = (struct modules){.options = *options};
	if (!options->live && uname(&here) == 0)
		modules->foreign = (host && !same_text(host, here.nodename)) ||
				   (arch != ARCH_UNKNOWN && arch != ARCH_HOST);
}

void modules_deinit(struct modules *modules)
{
	vec_for_each (module, &modules->list)
		module_deinit(*module);
	vec_deinit(&modules->list);
	table_deinit(&modules->by_path);
	table_deinit(&modules->build_ids_by_path);
	arena_deinit(&modules->arena);
}

/* A stream gives a binary's build-id after its map, but before its first sample. */
static void offer_build_id(struct module *module, const struct build_id_entry *entry)
{
	LOCK_SCOPE(&module->lock);

	if (!module->binary_sought && !module->identity.build_id.size &&
	    same_text(module->path, entry->path))
		module->identity.build_id = entry->id;
}

struct error *modules_refresh(struct modules *modules)
{
	const struct recording *recording = modules->options.recording;

	for (size_t i = modules->build_ids_by_path.count; i < recording->build_ids.count; i++) {
		u64 hash = hash_text(recording->build_ids.items[i].path);

		TRY_ALLOC(table_add(&modules->build_ids_by_path, hash, i));
		table_for_each_match (probe, &modules->by_path, hash)
			offer_build_id(modules->list.items[probe.position],
				       &recording->build_ids.items[i]);
	}
	while (modules->attachments_seen < recording->attachments.count) {
		const struct attachment *attachment =
			&recording->attachments.items[modules->attachments_seen++];

		if (attachment->kind == ATTACHMENT_BINARY)
			note_error(modules->options.notes,
				   finder_add_image(modules->options.finder, attachment->name,
						    attachment->data));
	}
	return NULL;
}

/* NULL without memory, also when that left `path` or `name` NULL. */
static struct module *add_module(struct modules *modules, enum module_kind kind, const char *path,
				 const char *name)
{
	struct module *module = ARENA_NEW(&modules->arena, struct module);

	if (!module || !path || !name || !vec_reserve(&modules->list, 1) ||
	    !table_add(&modules->by_path, hash_text(path), modules->list.count))
		return NULL;
	*module = (struct module){
		.kind = kind,
		.number = (u32)modules->list.count,
		.path = path,
		.name = name,
		.identity = {.path = path,
			     .recorded_at = (modules->options.recorded_at + 1) * NS_PER_SECOND,
			     .foreign = modules->foreign},
		.owner = modules,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	table_for_each_match (probe, &modules->build_ids_by_path, hash_text(path))
		offer_build_id(module,
			       &modules->options.recording->build_ids.items[probe.position]);
	return modules->list.items[modules->list.count++] = module;
}

static bool is_same_file(const struct module *module, const struct mmap_record *mmap)
{
	const struct binary_identity *known = &module->identity;

	if (module->kind != MODULE_FILE || !same_text(module->path, mmap->path))
		return false;
	if (mmap->build_id.size)
		return build_id_equal(&known->build_id, &mmap->build_id);
	return known->inode == mmap->inode && known->generation == mmap->generation &&
	       known->major == mmap->major && known->minor == mmap->minor;
}

static struct module *file_module(struct modules *modules, const struct mmap_record *mmap)
{
	table_for_each_match (probe, &modules->by_path, hash_text(mmap->path))
		if (is_same_file(modules->list.items[probe.position], mmap))
			return modules->list.items[probe.position];

	const char *path = arena_strdup(&modules->arena, mmap->path);
	struct module *module =
		add_module(modules, MODULE_FILE, path, path ? path_base(path) : NULL);
	if (!module)
		return NULL;
	struct binary_identity *identity = &module->identity;
	if (mmap->build_id.size)
		identity->build_id = mmap->build_id;
	identity->major = mmap->major;
	identity->minor = mmap->minor;
	identity->inode = mmap->inode;
	identity->generation = mmap->generation;
	if (modules->options.live) {
		identity->live_pid = mmap->pid;
		identity->live_start = mmap->start;
		identity->live_end = mmap->start + mmap->size;
	}
	return module;
}

/* "/lib/modules/6.1/snd-hda.ko.xz" is called "[snd_hda]". */
static const char *kernel_module_name(struct arena *arena, const char *path)
{
	const char *base = path_base(path), *suffix = strstr(base, ".ko");

	if (!suffix)
		return base;
	char *name = arena_printf(arena, "[%.*s]", (int)(suffix - base), base);
	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static struct module *kernel_module(struct modules *modules, const struct mmap_record *mmap)
{
	const char *path = arena_strdup(&modules->arena, mmap->path);

	if (!path)
		return NULL;
	bool core = starts_with(path, KERNEL_NAME);
	struct module *module = core ? add_module(modules, MODULE_KERNEL, KERNEL_NAME, KERNEL_NAME)
				     : add_module(modules, MODULE_KERNEL_EXTRA, path,
						  kernel_module_name(&modules->arena, path));
	if (module && core) {
		module->anchor = path + strlen(KERNEL_NAME);
		module->anchor_address = mmap->offset;
	}
	if (module && mmap->build_id.size)
		module->identity.build_id = mmap->build_id;
	return module;
}

static struct module *jit_module(struct modules *modules, i32 pid)
{
	struct module *module = add_module(modules, MODULE_JIT,
					   arena_printf(&modules->arena, "/tmp/perf-%d.map", pid),
					   arena_printf(&modules->arena, "[JIT] tid %d", pid));

	if (module)
		module->pid = pid;
	return module;
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[anon", "[heap]", "[stack",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

static u64 end_of(u64 start, u64 size)
{
	return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}

struct error *modules_map(struct modules *modules, const struct mmap_record *mmap,
			  struct module **jit, struct mapping *mapping)
{
	*mapping = (struct mapping){
		.start = mmap->start,
		.end = end_of(mmap->start, mmap->size),
		.offset = mmap->start,
		.executable = mmap->executable,
	};
	TRY(modules_refresh(modules));
	if (mmap->kernel) {
		mapping->module = kernel_module(modules, mmap);
		/* Where kernel addresses were hidden from the recorder, the map is empty. */
		if (!mmap->size && mapping->module && mapping->module->kind == MODULE_KERNEL)
			mapping->end = UINT64_MAX;
	} else if (mmap->executable && is_anonymous(mmap->path)) {
		if (!*jit)
			*jit = jit_module(modules, mmap->pid);
		mapping->module = *jit;
	} else {
		mapping->module = file_module(modules, mmap);
		/* Kernels put anything in the vdso's offset, and it is mapped whole. */
		mapping->offset = same_text(mmap->path, "[vdso]") ? 0 : mmap->offset;
	}
	TRY_ALLOC(mapping->module);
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
		name = arena_strdup(&modules->arena, name);
		TRY_ALLOC(mapping->module = add_module(modules, MODULE_KERNEL_EXTRA, name, name));
	}
	return NULL;
}
