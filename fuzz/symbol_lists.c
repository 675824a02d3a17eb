/*
 * Reads hostile lists of names. The first byte chooses a perf map, a jitdump, a recording's JIT
 * entries, kernel symbols as text or from the iterator, the kernel's types, the names that a
 * recording carries or a file's binding.
 */
#include <sys/mman.h>

#include "base/file.h"
#include "object/jit/file.h"
#include "object/kernel/btf.h"
#include "object/kernel/iterator.h"
#include "object/locate/bindings.h"
#include "object/names/carried.h"

static void look_up_entries(struct bytes entries)
{
	AUTO(jit_table_deinit) struct jit_table table = {0};

	error_destroy(jit_table_add(&table, entries));
	for (size_t i = 0; i < MIN(table.code.count, 32); i++) {
		struct jit_code code = table.code.items[i];
		u64 address = code.start + code.size - 1;
		struct jit_answer answer = jit_table_at(&table, address, i * i);

		if ((code.start < address + 1 &&
		     !jit_table_at(&table, address, JIT_NO_TIME).covered) ||
		    (answer.symbol.name && address - answer.symbol.start >= answer.symbol.size))
			abort();
	}
}

/* The file is read as it grows, in two steps. */
static void read_jit_file(struct bytes contents, bool is_dump)
{
	AUTO(buffer_deinit) struct buffer entries = {0};
	AUTO_CLOSE int fd = memfd_create("fuzzed", MFD_CLOEXEC);
	struct jit_file file = {0};

	jit_start_entries(&entries);
	for (u64 step = 1; step <= 2; step++)
		error_destroy(write_all_at(fd, contents.data, contents.size * step / 2, 0)
				      ?: (is_dump ? jitdump_read : perf_map_read)(
						 &file, fd,
						 (struct jit_window){step * 10, step * 20},
						 &entries));
	look_up_entries(buffer_bytes(&entries));
}

static void read_kernel_symbols(struct bytes contents)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	AUTO_DESTROY(kallsyms) struct kallsyms *table = NULL;
	struct kernel_symbol symbol;
	u64 address;

	buffer_add(&text, contents.data, contents.size);
	error_destroy(kallsyms_parse(&text, &table));
	if (table && kallsyms_address_of(table, "_text", &address) &&
	    kallsyms_at(table, address + 1, &symbol))
		kallsyms_format(&text, &symbol);
}

static void read_iterated_symbols(struct bytes contents)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *table = NULL;
	AUTO_DESTROY(error) struct error *error = kallsyms_create(0, &table);
	struct cursor list = cursor_over(contents.data, contents.size);
	struct kernel_symbol symbol, found;

	if (error || !symbol_iterator_take(table, &list) || (error = kallsyms_finish(table)))
		return;
	for (size_t next = 0; kallsyms_next(table, "*", &next, &symbol);)
		if (kallsyms_at(table, symbol.start, &found) && found.start != symbol.start)
			abort();
}

static void read_kernel_types(struct bytes contents)
{
	struct btf btf = btf_over(contents);
	u32 offset;

	for (struct btf_entry entry; btf_next(&btf, &entry);)
		if (btf_is_named(&btf, entry.name, "a"))
			btf_member_offset(&btf, &entry, "b", &offset);
}

static void read_carried_names(struct bytes contents)
{
	AUTO(carried_names_deinit) struct carried_names names = {0};
	struct carried_function function;

	error_destroy(carried_names_add(&names, cursor_over(contents.data, contents.size)));
	for (size_t i = 0; i < MIN(names.functions.count, 32); i++) {
		u64 offset = names.functions.items[i].offset + i;

		if (carried_names_at(&names, offset, &function) &&
		    offset - function.offset >= function.symbol.size)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(bindings_deinit) struct bindings bindings = {0};

	if (!size)
		return 0;
	struct bytes contents = {data + 1, size - 1};
	if (data[0] == 'm' || data[0] == 'd')
		read_jit_file(contents, data[0] == 'd');
	else if (data[0] == 'e')
		look_up_entries(contents);
	else if (data[0] == 'k')
		read_kernel_symbols(contents);
	else if (data[0] == 'i')
		read_iterated_symbols(contents);
	else if (data[0] == 't')
		read_kernel_types(contents);
	else if (data[0] == 'c')
		read_carried_names(contents);
	else
		error_destroy(bindings_decode(&bindings, "/fuzzed", contents));
	return 0;
}
