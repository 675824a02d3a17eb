#include "object/binary.h"

#include "object/dwarf/debug_info.h"
#include "object/elf/expand.h"
#include "object/elf/golang.h"
#include "object/elf/plt.h"
#include "object/kept_tables.h"
#include "object/locate/search.h"
#include "object/names/aliases.h"
#include "object/names/demangle.h"
#include "object/names/overloads.h"

/* A linker may fold thousands of small functions into one. Past this many, they are only counted.
 */
#define MOST_CANDIDATES 16

struct binary {
	struct elf_file *file;
	char *path;
	struct search *search;
	struct kept_tables kept;

	struct once debug_found;
	const struct elf_file *debug; /* NULL when there is none that says more */

	struct once symbols_read;
	struct symbol_table symbols;
	struct elf_file *mini_debug;
	struct go_table go;
	bool linker_may_fold;

	struct once variables_read;
	struct symbol_table variables;

	struct once overloads_read;
	struct overloads overloads;

	struct plt_bounds stub_bounds;
	struct once stubs_read;
	struct symbol_table stubs;

	struct once debug_info_read;
	struct debug_info *debug_info;
	u64 debug_bias; /* what is added to an address to look it up there */
};

struct error *binary_create(struct elf_file *file, const char *path, struct search *search,
			    struct binary **result)
{
	AUTO_DESTROY(binary) struct binary *binary = calloc(1, sizeof *binary);

	if (!binary) {
		elf_file_destroy(file);
		return error_no_memory();
	}
	binary->file = file;
	binary->stub_bounds = plt_bounds_of(file);
	binary->search = search;
	binary->kept = (struct kept_tables){&search->indexes, file};
	binary->path = strdup(path);
	TRY_ALLOC(binary->path);
	*result = TAKE(binary);
	return NULL;
}

void binary_destroy(struct binary *binary)
{
	debug_info_destroy_pointee(&binary->debug_info);
	kept_tables_deinit(&binary->kept);
	overloads_deinit(&binary->overloads);
	symbol_table_deinit(&binary->stubs);
	symbol_table_deinit(&binary->variables);
	symbol_table_deinit(&binary->symbols);
	elf_file_destroy(binary->mini_debug);
	search_release(binary->search, binary->file);
	elf_file_destroy(binary->file);
	free(binary->path);
	free(binary);
}

void binary_offer_debug_file(struct binary *binary, const struct elf_file *debug)
{
	binary->debug = debug;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->file->build_id;
}

const struct build_id *binary_id(const struct binary *binary)
{
	return elf_file_id(binary->file);
}

u16 binary_machine(const struct binary *binary)
{
	return binary->file->machine;
}

u64 binary_entry_point(const struct binary *binary)
{
	return binary->file->entry_point;
}

bool binary_address_of(const struct binary *binary, u64 offset, u64 *address)
{
	offset -= binary->file->offset;
	vec_for_each (segment, &binary->file->segments) {
		if (segment->type == PT_LOAD && offset - segment->offset < segment->bytes.size) {
			*address = segment->address + (offset - segment->offset);
			return true;
		}
	}
	return false;
}

struct bytes binary_bytes_at(struct binary *binary, u64 address)
{
	return elf_bytes_at(binary->file, address);
}

/* The file that has the section: the binary itself, or else its debug file. NULL for neither. */
static const struct elf_file *file_with(struct binary *binary, const char *section)
{
	if (elf_section_named(binary->file, section))
		return binary->file;
	if (once_begin(&binary->debug_found)) {
		binary->debug =
			binary->debug
				?: search_debug_file(binary->search, binary->file, binary->path);
		once_end(&binary->debug_found);
	}
	return elf_section_named(binary->debug, section) ? binary->debug : NULL;
}

static struct section section_of(const struct elf_file *file, const char *name)
{
	struct elf_section *section = elf_section_named(file, name);

	return (struct section){elf_section_bytes(file, section), section ? section->address : 0};
}

/* One from a debug file that lies elsewhere would hold that file's addresses. */
struct section binary_section(struct binary *binary, const char *name)
{
	const struct elf_file *file = file_with(binary, name);

	return section_of(file && !elf_debug_bias(file, binary->file) ? file : NULL, name);
}

struct section binary_own_section(struct binary *binary, const char *name)
{
	return section_of(binary->file, name);
}

struct kept_tables *binary_kept_tables(struct binary *binary)
{
	return &binary->kept;
}

/* MiniDebugInfo: a compressed ELF file with the symbols that .dynsym lacks. */
static struct error *open_mini_debug(struct binary *binary)
{
	struct elf_section *section = elf_section_named(binary->file, ".gnu_debugdata");
	struct bytes image;

	if (!section)
		return NULL;
	TRY(expand_xz(section->stored, &image));
	return elf_file_take(image, binary->path, binary->file->notes, &binary->mini_debug);
}

static struct error *read_symbols(struct binary *binary)
{
	const struct notes *notes = binary->file->notes;
	const struct elf_file *full = file_with(binary, ".symtab");

	binary->go = go_table_of(binary->file);
	if (!full) {
		note_error(notes, error_wrap(open_mini_debug(binary),
					     "cannot read .gnu_debugdata of %s", binary->path));
		full = binary->mini_debug;
	}
	binary->linker_may_fold =
		elf_linker_may_fold(binary->file) || (full && elf_linker_may_fold(full));
	return symbol_table_read(
		&binary->symbols,
		&(struct symbol_sources){binary->file, full, &binary->search->indexes});
}

/* A table that could not be finished is emptied, since a part of one might give wrong names. */
static void settle(const struct binary *binary, struct symbol_table *table, struct error *error)
{
	if (error)
		symbol_table_deinit(table);
	note_error(binary->file->notes,
		   error_wrap(error, "cannot read the symbols of %s", binary->path));
}

static const struct symbol_table *symbols_of(struct binary *binary)
{
	if (once_begin(&binary->symbols_read)) {
		settle(binary, &binary->symbols, read_symbols(binary));
		once_end(&binary->symbols_read);
	}
	return &binary->symbols;
}

static const struct symbol_table *stubs_of(struct binary *binary)
{
	if (once_begin(&binary->stubs_read)) {
		settle(binary, &binary->stubs,
		       plt_read(binary->file, symbols_of(binary), &binary->stubs));
		once_end(&binary->stubs_read);
	}
	return &binary->stubs;
}

bool binary_symbol_at(struct binary *binary, u64 address, struct symbol *symbol)
{
	if (plt_covers(binary->file, binary->stub_bounds, address))
		return symbol_table_at(stubs_of(binary), address, symbol);
	return symbol_table_at(symbols_of(binary), address, symbol) ||
	       go_symbol_at(&binary->go, address, symbol);
}

bool binary_variable_at(struct binary *binary, u64 address, struct symbol *symbol)
{
	if (once_begin(&binary->variables_read)) {
		struct symbol_sources sources = {binary->file, file_with(binary, ".symtab")};

		settle(binary, &binary->variables,
		       symbol_table_read_variables(&binary->variables, &sources));
		once_end(&binary->variables_read);
	}
	return symbol_table_at(&binary->variables, address, symbol);
}

bool binary_symbol_named(struct binary *binary, const char *name, struct symbol *symbol)
{
	return symbol_table_named(symbols_of(binary), name, symbol);
}

static bool is_stub(const char *name)
{
	return ends_with(name, "@plt");
}

static struct namesakes namesakes_of(struct binary *binary, const char *name)
{
	if (!spells_parameters(name) || is_stub(name))
		return (struct namesakes){0};
	if (once_begin(&binary->overloads_read)) {
		/* NOLINTNEXTLINE(*NullDereference): a binary has a file */
		note_error(binary->file->notes,
			   overloads_read(&binary->overloads, symbols_of(binary)));
		once_end(&binary->overloads_read);
	}
	return overloads_find(&binary->overloads, name);
}

static size_t find_candidates(struct binary *binary, const struct symbol *symbol,
			      const char **names, size_t capacity, size_t enough)
{
	const struct symbol_table *table = symbols_of(binary);

	return folded_functions(table, binary->linker_may_fold, symbol, names, capacity,
				is_stub(symbol->name) ? 1 : enough);
}

static bool is_folded(struct binary *binary, const struct symbol *symbol)
{
	const char *names[2];

	return find_candidates(binary, symbol, names, ARRAY_SIZE(names), ARRAY_SIZE(names)) > 1;
}

bool binary_symbol_is_ambiguous(struct binary *binary, const struct symbol *symbol)
{
	return is_folded(binary, symbol) || namesakes_of(binary, symbol->name).overloaded;
}

static int compare_spellings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void binary_name_symbol(struct binary *binary, const struct symbol *symbol, bool mangled,
			struct buffer *out)
{
	const char *names[MOST_CANDIDATES];
	size_t count = find_candidates(binary, symbol, names, MOST_CANDIDATES, SIZE_MAX);

	qsort(names, MIN(count, MOST_CANDIDATES), sizeof *names, compare_spellings);
	for (size_t i = 0; i < MIN(count, MOST_CANDIDATES); i++) {
		buffer_add_text(out, i ? FOLDED_SEPARATOR : "");
		if (mangled)
			buffer_add_text(out, names[i]);
		else if (namesakes_of(binary, names[i]).overloaded)
			demangle_with_parameters(out, names[i]);
		else
			demangle(out, names[i]);
	}
	if (count > MOST_CANDIDATES)
		buffer_printf(out, FOLDED_SEPARATOR "%zu more", count - MOST_CANDIDATES);
}

/* A function that also has a symbol must be called the same in both forms, so that decides. */
void binary_name_inlined(struct binary *binary, const struct source_frame *frame,
			 struct buffer *out)
{
	struct namesakes namesakes = namesakes_of(binary, frame->function);

	if (frame->qualified)
		buffer_add_text(out, frame->qualified);
	else if (namesakes.overloaded || (frame->overloaded && !namesakes.listed))
		demangle_with_parameters(out, frame->function);
	else
		demangle(out, frame->function);
}

/* NULL without DWARF. */
static struct debug_info *debug_info_of(struct binary *binary)
{
	if (once_begin(&binary->debug_info_read)) {
		const struct elf_file *file = file_with(binary, ".debug_info");

		binary->debug_bias = file ? elf_debug_bias(file, binary->file) : 0;
		if (file)
			note_error(
				file->notes,
				error_wrap(debug_info_create(file, binary->path, binary->file,
							     binary->search, &binary->debug_info),
					   "cannot read the debug information of %s",
					   binary->path));
		once_end(&binary->debug_info_read);
	}
	return binary->debug_info;
}

static size_t debug_frames_at(struct binary *binary, u64 address, bool lines,
			      struct source_frame *frames, size_t capacity)
{
	struct debug_info *info = debug_info_of(binary);
	struct symbol symbol;

	if (!info ||
	    (symbol_table_at(symbols_of(binary), address, &symbol) && is_folded(binary, &symbol)))
		return 0;
	return debug_info_at(info, address + binary->debug_bias, lines, frames, capacity);
}

size_t binary_source_at(struct binary *binary, u64 address, struct source_frame *frames,
			size_t capacity)
{
	size_t count = debug_frames_at(binary, address, true, frames, capacity);
	struct source_frame go[GO_INLINE_DEPTH_LIMIT];

	symbols_of(binary);
	if (!count)
		return go_source_at(&binary->go, address, true, frames, capacity);
	if (go_source_at(&binary->go, address, false, go, ARRAY_SIZE(go)) == count)
		for (size_t i = 0; i < count; i++)
			frames[i].first_line = go[i].first_line;
	return count;
}

size_t binary_inlines_at(struct binary *binary, u64 address, struct source_frame *frames,
			 size_t capacity)
{
	size_t count = debug_frames_at(binary, address, false, frames, capacity);

	if (count)
		return count;
	symbols_of(binary);
	return go_source_at(&binary->go, address, false, frames, capacity);
}
