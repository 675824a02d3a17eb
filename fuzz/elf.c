/*
 * Names addresses from a hostile ELF file: its symbols, stubs, DWARF and Go's table. Then it looks
 * for each language's runtime there, and disassembles some code.
 */
#include "object/elf/elf.h"

#include "object/binary.h"
#include "object/disassembler/disassembler.h"
#include "object/locate/search.h"
#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/symbols.h"
#include "runtime/v8/v8.h"

#define PROBES_PER_SECTION 24
#define MOST_SECTIONS 8
#define INSTRUCTIONS 16

static void name_address(struct binary *binary, u64 address)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	struct source_frame frames[4];
	struct symbol symbol;

	if (binary_symbol_at(binary, address, &symbol)) {
		if (address - symbol.start >= symbol.size)
			abort();
		binary_name_symbol(binary, &symbol, false, &text);
	}
	size_t count = binary_source_at(binary, address, frames, ARRAY_SIZE(frames));
	for (size_t i = 0; i < count; i++) {
		buffer_add_text(&text, frames[i].file ?: "");
		if (frames[i].function)
			binary_name_inlined(binary, &frames[i], &text);
	}
}

static void detect_runtimes(struct binary *binary, u64 code)
{
	static const struct runtime *const runtimes[] = {
		&python_runtime,  &ruby_runtime, &php_runtime,
		&hotspot_runtime, &v8_runtime,	 &go_runtime,
	};
	AUTO(function_roles_deinit) struct function_roles roles = {0};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		AUTO_FREE void *layout = NULL;

		error_destroy(runtimes[i]->detect(binary, &layout));
	}
	find_bias(binary, 0x10000, 0x20000, 0, &(u64){0});
	if (function_roles_list(&roles, binary))
		function_role_at(&roles, python_runtime.roles, code);
}

static struct error *read_instructions(struct binary *binary, u64 address)
{
	AUTO_DESTROY(disassembler) struct disassembler *disassembler = NULL;
	struct bytes code = binary_bytes_at(binary, address);

	TRY(disassembler_create(binary_machine(binary), code.size % 2, &disassembler));
	for (int i = 0; i < INSTRUCTIONS && code.size; i++) {
		u32 size = disassemble(disassembler, code, address).size;

		if (!size || size > code.size)
			abort();
		code = (struct bytes){code.data + size, code.size - size};
	}
	return NULL;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct bytes image = {data, size};
	AUTO(search_deinit) struct search search = {0};
	AUTO_DESTROY(binary) struct binary *binary = NULL;
	struct elf_file *file = NULL;
	unsigned sections = 0;
	u64 code = 0;

	/* The file also stands in as its own package of split units. */
	AUTO_DESTROY(error)
	struct error *error = elf_file_over(image, "fuzzed", NULL, &file) ?:
				      binary_create(file, "/nonexistent/fuzzed", &search, &binary) ?:
				      search_add_image(&search, NULL, image);
	if (error)
		return 0;
	vec_for_each (section, &file->sections) {
		if (!(section->flags & SHF_EXECINSTR) || sections++ >= MOST_SECTIONS)
			continue;
		code = section->address;
		for (u64 i = 0; i < PROBES_PER_SECTION; i++)
			name_address(binary,
				     section->address + section->size * i / PROBES_PER_SECTION);
	}
	elf_describes(file, file);
	elf_fingerprint(file);
	binary_symbol_named(binary, "main", &(struct symbol){0});
	detect_runtimes(binary, code);
	error_destroy(read_instructions(binary, code));
	return 0;
}
