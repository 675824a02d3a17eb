#include "model/kernel_names.h"

#include <sys/utsname.h>

#include "base/pool.h"
#include "object/kernel/vmlinux.h"
#include "object/locate/path.h"

void kernel_names_init(struct kernel_names *names, const struct recording *recording,
		       struct finder *finder)
{
	*names = (struct kernel_names){recording, finder,
				       .loader = {finder_indexes(finder), .may_load_bpf = true}};
}

void kernel_names_deinit(struct kernel_names *names)
{
	running_kernel_deinit(&names->loader);
	kallsyms_destroy_pointee(&names->file_symbols);
	vec_for_each (table, &names->attached)
		kallsyms_destroy(*table);
	vec_deinit(&names->attached);
	buffer_deinit(&names->unparsed);
	u64_map_deinit(&names->loaded);
}

static const struct notes *notes_of(const struct kernel_names *names)
{
	return finder_options(names->finder)->notes;
}

void kernel_names_add(struct kernel_names *names, struct bytes text)
{
	LOCK_SCOPE(&names->lock);

	buffer_add(&names->unparsed, text.data, text.size);
}

static bool is_from_this_boot(const struct binary_identity *identity)
{
	return !identity->foreign &&
	       (!identity->recorded_at || identity->recorded_at > running_kernel_boot_time());
}

/* One release can be built many times, so without a build-id it must be the same boot too. */
static bool is_running(const struct kernel_names *names, const struct binary_identity *core)
{
	const char *release = recording_text(names->recording, FEATURE_OSRELEASE);
	struct build_id running = running_kernel_build_id();
	struct utsname here;

	/* A recorder's own stream brings the kernel's names ahead of their samples. */
	if (finder_options(names->finder)->recording)
		return false;
	if (uname(&here) != 0 || (release && !same_text(release, here.release)))
		return false;
	if (running.size && core->build_id.size)
		return build_id_equal(&running, &core->build_id);
	return release && is_from_this_boot(core);
}

void kernel_names_prepare(struct kernel_names *names, const struct binary_identity *core)
{
	const struct finder_options *options = finder_options(names->finder);
	bool sampled = false, attached = false;

	vec_for_each (event, &names->recording->events)
		sampled |= !(*event)->attr.exclude_kernel;
	vec_for_each (attachment, &names->recording->attachments)
		attached |= attachment->kind == ATTACHMENT_KERNEL_SYMBOLS;
	if (sampled && !attached && !options->kallsyms && !options->vmlinux &&
	    is_running(names, core))
		running_kernel_prepare(&names->loader);
}

static struct binary *given_vmlinux(struct kernel_names *names, const struct module *core,
				    const char *path)
{
	const struct build_id *wanted = &core->identity.build_id;
	struct binary *binary;
	struct error *error = finder_open(names->finder, path, &binary);

	if (!error && wanted->size && !build_id_equal(binary_build_id(binary), wanted))
		error = error_new("the build-id of %s is not that of the kernel that ran", path);
	note_error(notes_of(names), error_wrap(error, "ignoring --vmlinux"));
	return error ? NULL : binary;
}

struct binary *kernel_find_vmlinux(struct kernel_names *names, const struct module *core)
{
	const struct finder_options *options = finder_options(names->finder);
	const char *release = recording_text(names->recording, FEATURE_OSRELEASE) ?: "";
	char path[PATH_MAX];
	/* A download would be most of a gigabyte, mostly for names that are at hand. */
	struct binary_identity identity = {path, core->identity.build_id, .no_download = true};
	struct binary *binary = NULL;
	enum binary_problem problem;

	if (options->no_vmlinux)
		return NULL;
	if (options->vmlinux)
		return given_vmlinux(names, core, options->vmlinux);
	if (options->kallsyms || !identity.build_id.size)
		return NULL;
	for (size_t next = 0; !binary && vmlinux_next_path(release, &next, path);)
		binary = finder_find(names->finder, &identity, &problem);
	return binary;
}

static bool has_anchor(const struct module *core)
{
	return core && core->anchor[0] && core->anchor_address;
}

/* Without an anchor, the kernel may have been anywhere. Only the user can say that it had not
 * moved. */
static void place_vmlinux(struct kernel_names *names, struct module *core)
{
	struct binary *vmlinux = module_binary(core, NULL);
	struct symbol anchor;

	if (vmlinux && has_anchor(core) && binary_symbol_named(vmlinux, core->anchor, &anchor)) {
		names->vmlinux = vmlinux;
		names->vmlinux_shift = anchor.start - core->anchor_address;
	} else if (!has_anchor(core) && finder_options(names->finder)->vmlinux) {
		names->vmlinux = vmlinux;
	}
}

static struct binary *placed_vmlinux(struct kernel_names *names)
{
	if (once_begin(&names->vmlinux_placed)) {
		place_vmlinux(names, names->core);
		once_end(&names->vmlinux_placed);
	}
	return names->vmlinux;
}

bool kernel_names_variable_at(struct kernel_names *names, u64 address, struct symbol *symbol)
{
	if (!names->core || !placed_vmlinux(names) ||
	    !binary_variable_at(names->vmlinux, address + names->vmlinux_shift, symbol))
		return false;
	symbol->start -= names->vmlinux_shift;
	return true;
}

static bool locate_in_vmlinux(struct kernel_names *names, u64 address, struct location *location)
{
	placed_vmlinux(names);
	*location = (struct location){address + names->vmlinux_shift, .binary = names->vmlinux};
	return names->vmlinux &&
	       binary_symbol_at(names->vmlinux, location->address, &location->symbol);
}

/* `same_boot` vouches for addresses that no anchor confirms. */
static struct kernel_table place_table(const struct kallsyms *symbols, const struct module *core,
				       bool same_boot)
{
	u64 address;

	if (symbols && has_anchor(core) && kallsyms_address_of(symbols, core->anchor, &address))
		return (struct kernel_table){symbols, address - core->anchor_address,
					     same_boot && address == core->anchor_address};
	return (struct kernel_table){same_boot ? symbols : NULL, .has_modules = true};
}

static const struct kernel_table *table_from_file(struct kernel_names *names)
{
	if (once_begin(&names->file_read)) {
		const char *given = finder_options(names->finder)->kallsyms;
		const struct module *core = names->core;
		char cached[PATH_MAX];

		if (given)
			note_error(notes_of(names),
				   error_wrap(kallsyms_read(given, &names->file_symbols),
					      "ignoring --kallsyms"));
		else if (core && perf_cache_path(&core->identity.build_id, "kallsyms", cached))
			error_destroy(kallsyms_read(cached, &names->file_symbols));
		names->file = place_table(names->file_symbols, core, given);
		once_end(&names->file_read);
	}
	return &names->file;
}

static const struct kernel_table *table_from_running(struct kernel_names *names)
{
	if (once_begin(&names->running_checked)) {
		const struct module *core = names->core;

		if (core && is_running(names, &core->identity))
			names->running = place_table(running_kernel_symbols(&names->loader), core,
						     is_from_this_boot(&core->identity));
		once_end(&names->running_checked);
	}
	return &names->running;
}

/* A module that was unloaded may have left its place to another, so the names must agree. */
static bool find_in_table(const struct kernel_table *table, const struct module *module,
			  u64 address, struct kernel_symbol *symbol)
{
	if (!table->symbols || !module ||
	    !kallsyms_at(table->symbols, address + table->shift, symbol))
		return false;
	symbol->start -= table->shift;
	return !symbol->module || (table->has_modules && same_text(symbol->module, module->name));
}

static struct error *parse_attached(struct kernel_names *names)
{
	TRY_ALLOC(vec_reserve(&names->attached, 1));
	TRY(kallsyms_parse(&names->unparsed, &names->attached.items[names->attached.count]));
	names->attached.count++;
	return NULL;
}

/* Those of a file make one table. A stream brings more as it goes. */
static bool find_attached(struct kernel_names *names, u64 address, struct kernel_symbol *symbol)
{
	LOCK_SCOPE(&names->lock);

	if (names->unparsed.size)
		note_error(notes_of(names), parse_attached(names));
	for (size_t i = names->attached.count; i-- > 0;)
		if (kallsyms_at(names->attached.items[i], address, symbol))
			return true;
	return false;
}

/* A module that was loaded again may overlap its old place without starting there. */
static bool is_still_loaded(struct kernel_names *names, const struct module *module)
{
	LOCK_SCOPE(&names->lock);
	u64 key = hash_pair(hash_text(module->name), module->identity.live_start);
	struct map_entry *known = u64_map_find(&names->loaded, key);

	if (!known && (known = u64_map_put(&names->loaded, key)))
		known->value = running_kernel_has_module(module->name, module->identity.live_start);
	return known && known->value;
}

static bool find_running(struct kernel_names *names, const struct module *module, u64 address,
			 struct kernel_symbol *symbol)
{
	return module && find_in_table(table_from_running(names), module, address, symbol) &&
	       (!symbol->module || is_still_loaded(names, module));
}

/* perf's cache is read sooner than the running kernel's list, but not sooner than an index of it.
 */
static bool find_symbol(struct kernel_names *names, const struct module *module, u64 address,
			struct kernel_symbol *symbol)
{
	if (finder_options(names->finder)->kallsyms && table_from_file(names)->symbols)
		return find_in_table(&names->file, module, address, symbol);
	return find_attached(names, address, symbol) ||
	       (running_kernel_is_indexed(&names->loader) &&
		find_running(names, module, address, symbol)) ||
	       find_in_table(table_from_file(names), module, address, symbol) ||
	       find_running(names, module, address, symbol);
}

struct location kernel_names_locate(struct kernel_names *names, const struct module *module,
				    u64 address)
{
	struct location location;
	struct kernel_symbol symbol;

	if (module && module->kind == MODULE_KERNEL && locate_in_vmlinux(names, address, &location))
		return location;
	if (module && module->symbol.name)
		return (struct location){address, module->symbol};
	if (find_symbol(names, module, address, &symbol))
		return (struct location){address, {symbol.name, symbol.start, symbol.size}};
	return (struct location){address,
				 {.start = module ? address : 0},
				 module ? NAMELESS_KERNEL : NAMELESS_NO_MAP};
}
