#include "model/module.h"

#include <errno.h>
#include <sys/mman.h>

#include "model/modules.h"
#include "model/walk.h"
#include "object/kept_tables.h"
#include "object/locate/vdso.h"
#include "unwind/tables/memo.h"

/* Only a 32-bit process has its vdso this low. */
static const char *path_of_map(const struct mmap_record *mmap)
{
	return mmap->start <= UINT32_MAX && same_text(mmap->path, VDSO_PATH) ? NARROW_VDSO_PATH
									     : mmap->path;
}

struct binary_identity identity_of_map(const struct mmap_record *mmap, bool live)
{
	return (struct binary_identity){
		.path = path_of_map(mmap),
		.build_id = mmap->build_id,
		.major = mmap->major,
		.minor = mmap->minor,
		.inode = mmap->inode,
		.generation = mmap->generation,
		.map_offset = mmap->offset,
		.live_pid = live ? mmap->pid : 0,
		.live_start = mmap->start,
		.live_end = mmap->start + mmap->size,
	};
}

struct mmap_record module_map_record(const struct module *module)
{
	const struct binary_identity *file = &module->identity;

	return (struct mmap_record){
		.major = file->major,
		.minor = file->minor,
		.inode = file->inode,
		.generation = file->generation,
		.build_id = file->build_id,
		.flags = MAP_PRIVATE,
		.executable = true,
		.path = module->kind == MODULE_JIT ? "//anon" : module->path,
	};
}

static void seek_binary(struct module *module)
{
	struct modules *owner = module->owner;

	if (module->kind == MODULE_FILE) {
		module->binary =
			finder_find(owner->options.finder, &module->identity, &module->problem);
		return;
	}
	if (module->kind == MODULE_KERNEL && !owner->options.live)
		module->binary = kernel_find_vmlinux(&owner->kernel, module);
	module->problem = module->binary ? BINARY_FOUND : BINARY_MISSING;
}

struct binary *module_binary(struct module *module, enum binary_problem *problem)
{
	if (once_begin(&module->binary_sought)) {
		seek_binary(module);
		once_end(&module->binary_sought);
	}
	if (problem)
		*problem = module->problem;
	return module->binary;
}

static const struct index_layout unwind_layout = {"unwind", ENTRY_INDEX_VERSION};

static struct bytes recall_entries(void *binary, struct bytes section)
{
	return kept_tables_recall(binary_kept_tables(binary), &unwind_layout, section);
}

static void keep_entries(void *binary, struct bytes section, struct bytes entries)
{
	kept_tables_keep(binary_kept_tables(binary), &unwind_layout, section, entries);
}

static const struct entry_memo entry_memo = {recall_entries, keep_entries};

struct unwind_table *module_unwind_table(struct module *module)
{
	if (once_begin(&module->table_sought)) {
		struct binary *binary = module_binary(module, NULL);

		errno = 0;
		module->table = binary ? walker_load_table(binary) : NULL;
		if (binary && !module->table && errno == ENOMEM)
			note_error(module->owner->options.notes, error_no_memory());
		if (module->table)
			unwind_table_use_memo(module->table, &entry_memo);
		once_end(&module->table_sought);
	}
	return module->table;
}

static void locate_in_binary(struct module *module, struct location *location)
{
	enum binary_problem problem;
	struct binary *binary = module_binary(module, &problem);
	u64 address, start, end;

	if (!binary) {
		location->nameless = problem == BINARY_CHANGED	 ? NAMELESS_CHANGED
				     : problem == BINARY_MISSING ? NAMELESS_MISSING
								 : NAMELESS_UNREADABLE;
		return;
	}
	location->nameless = NAMELESS_STRIPPED;
	if (!binary_address_of(binary, location->address, &address))
		return;
	location->binary = binary;
	location->address = address;
	if (binary_symbol_at(binary, address, &location->symbol)) {
		location->nameless = NAMED;
		return;
	}
	struct unwind_table *table = module_unwind_table(module);
	if (!table || !unwind_table_function(table, address, &start, &end))
		start = end = address;
	location->symbol = (struct symbol){.start = start, .size = end - start};
}

/* A debug file that was found by an id alone counts where it agrees with the recording's names. */
static void consult_debug_file(struct module *module, struct location *location)
{
	const struct symbol *carried = &location->symbol;
	struct symbol symbol;

	if (once_begin(&module->debug_sought)) {
		module->debug =
			finder_find_debug_file(module->owner->options.finder, &module->identity);
		once_end(&module->debug_sought);
	}
	if (!module->debug || !binary_symbol_at(module->debug, location->address, &symbol) ||
	    symbol.start != carried->start || symbol.size != carried->size ||
	    (carried->name && !strstr(carried->name, symbol.name)))
		return;
	*location = (struct location){location->address, symbol, NAMED, module->debug};
}

static void locate_in_file(struct module *module, u64 offset, struct location *location)
{
	struct carried_function carried;

	locate_in_binary(module, location);
	if (location->nameless == NAMED ||
	    !carried_lists_at(&module->owner->carried, &module->identity, offset, &carried) ||
	    (location->binary && !carried.symbol.name))
		return;
	location->address = carried.symbol.start + (offset - carried.offset);
	location->symbol = carried.symbol;
	location->display = carried.display;
	location->nameless = carried.symbol.name ? NAMED : location->nameless;
	if (!module->binary)
		consult_debug_file(module, location);
}

struct location module_locate(struct module *module, u64 offset, u64 time)
{
	struct location location = {.address = offset, .symbol.start = offset};

	if (module->kind == MODULE_JIT)
		return jit_names_locate(&module->owner->jit, module, offset, time);
	if (module->kind == MODULE_LANGUAGE)
		return language_names_locate(&module->owner->languages, (u32)offset);
	if (module->kind == MODULE_GUEST)
		return guest_locate(module, offset);
	if (module_is_kernel(module))
		return kernel_names_locate(&module->owner->kernel, module, offset);
	if (same_text(module->path, LOST_MAP_PATH))
		location.nameless = NAMELESS_NO_MAP;
	else
		locate_in_file(module, offset, &location);
	return location;
}

struct module *module_of_language_frame(const struct space *user, u32 frame)
{
	const struct mapping *any = space_next(user, 0);

	return any ? language_names_module(&any->module->owner->languages, frame) : NULL;
}

struct location module_locate_unmapped(const struct space *kernel, u64 address)
{
	const struct mapping *any = space_next(kernel, 0);

	if (!any)
		return (struct location){address, .nameless = NAMELESS_NO_MAP};
	return kernel_names_locate(&any->module->owner->kernel, NULL, address);
}

void module_read_jit_files(struct module *module, struct buffer *entries)
{
	jit_names_read_files(&module->owner->jit, module, entries);
}

/* Elsewhere, no inode or time can show which file a map stood for, and its id may not either. */
void module_write_binding(struct module *module, struct buffer *out)
{
	enum binary_problem problem;
	const struct binary *binary = module_binary(module, &problem);

	if (binary || problem == BINARY_CHANGED)
		finder_write_binding(module->owner->options.finder, &module->identity, binary, out);
}
