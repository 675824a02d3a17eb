#include "model/module.h"

#include "base/pool.h"
#include "model/modules.h"
#include "model/walk.h"

struct binary *module_binary(struct module *module, enum binary_problem *problem)
{
	if (!module->binary_sought) {
		LOCK_SCOPE(&module->lock);
		if (!module->binary_sought && module->kind == MODULE_FILE)
			module->binary = finder_find(module->owner->options.finder,
						     &module->identity, &module->problem);
		else if (!module->binary_sought)
			module->problem = BINARY_MISSING;
		module->binary_sought = true;
	}
	if (problem)
		*problem = module->problem;
	return module->binary;
}

struct unwind_table *module_unwind_table(struct module *module)
{
	if (!module->table_sought) {
		struct binary *binary = module_binary(module, NULL);

		LOCK_SCOPE(&module->lock);
		if (!module->table_sought && binary)
			module->table = walker_load_table(binary);
		module->table_sought = true;
	}
	return module->table;
}

static void locate_in_file(struct module *module, struct location *location)
{
	enum binary_problem problem;
	struct binary *binary = module_binary(module, &problem);
	u64 address, start, end;

	if (!binary) {
		location->nameless = problem == BINARY_CHANGED	    ? NAMELESS_CHANGED
				     : problem == BINARY_UNREADABLE ? NAMELESS_UNREADABLE
								    : NAMELESS_MISSING;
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

struct location module_locate(struct module *module, u64 offset, u64 time)
{
	struct location location = {.address = offset, .symbol.start = offset, .until = UINT64_MAX};

	if (module->kind == MODULE_FILE)
		locate_in_file(module, &location);
	else
		location.nameless = module->kind == MODULE_JIT ? NAMELESS_JIT : NAMELESS_KERNEL;
	return location;
}

void module_deinit(struct module *module)
{
	pthread_mutex_destroy(&module->lock);
}
