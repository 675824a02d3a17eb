#include "probe/lasting/source.h"

#include <dwarf.h>
#include <fnmatch.h>

#include "base/file.h"
#include "object/names/demangle.h"

struct error *source_open(const struct elf_file *binary, const struct elf_file *debug,
			  struct source **result)
{
	const struct elf_file *file = elf_section_named(debug, ".debug_info") ? debug : binary;

	*result = NULL;
	if (!elf_section_named(file, ".debug_info"))
		return NULL;

	AUTO_DESTROY(source) struct source *source = malloc(sizeof *source);
	TRY_ALLOC(source);
	*source = (struct source){.binary = binary, .files = {-1, -1}};
	TRY(libdw_load(&source->api));
	TRY(open_regular(file->path, &source->files[0], NULL));
	TRY(open_regular(binary->path, &source->files[1], NULL));
	if (!(source->dwarf = source->api.dwarf_begin(source->files[0], DWARF_C_READ)))
		return error_new("libdw cannot read the debug information in %s", file->path);
	/* Unless it is mapped, libelf 0.188 leaks the names of the sections where .eh_frame is
	 * missing. */
	if ((source->elf = elf_begin(source->files[1], ELF_C_READ_MMAP, NULL)))
		source->frames = source->api.dwarf_getcfi_elf(source->elf);
	*result = TAKE(source);
	return NULL;
}

void source_destroy(struct source *source)
{
	if (source->frames)
		source->api.dwarf_cfi_end(source->frames);
	if (source->dwarf)
		source->api.dwarf_end(source->dwarf);
	elf_end(source->elf);
	close_pointee(&source->files[0]);
	close_pointee(&source->files[1]);
	arena_deinit(&source->arena);
	free(source);
}

bool source_number(struct source *source, Dwarf_Die *entry, unsigned name, u64 *number)
{
	Dwarf_Attribute attribute;

	return source->api.dwarf_attr_integrate(entry, name, &attribute) &&
	       source->api.dwarf_formudata(&attribute, number) == 0;
}

static const char *text_of(struct source *source, Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return source->api.dwarf_formstring(
		source->api.dwarf_attr_integrate(entry, name, &attribute));
}

/* `*unit` starts NULL. `root` is that of the split unit, where there is one. */
static bool next_unit(struct source *source, Dwarf_CU **unit, Dwarf_Die *root)
{
	Dwarf_Die split;
	u8 type;

	if (source->api.dwarf_get_units(source->dwarf, *unit, unit, NULL, &type, root, &split) != 0)
		return false;
	if (type == DW_UT_skeleton && split.addr)
		*root = split;
	return true;
}

static bool is_function(int tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
}

static bool has_code(int tag)
{
	return is_function(tag) || tag == DW_TAG_lexical_block;
}

/* Those that have no addresses themselves, while functions in them do. */
static bool only_encloses(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_SCOPE bounds it */
static bool descend(struct source *source, Dwarf_Die *parent, u64 address, unsigned depth,
		    struct scopes *scopes)
{
	if (depth == DEEPEST_SCOPE)
		return false;
	for_each_child (child, source, parent) {
		int tag = source->api.dwarf_tag(&child);

		if (has_code(tag) && source->api.dwarf_haspc(&child, address) == 1) {
			scopes->items[scopes->count++] = child;
			descend(source, &child, address, depth + 1, scopes);
			return true;
		}
		if (only_encloses(tag) && descend(source, &child, address, depth + 1, scopes))
			return true;
	}
	return false;
}

static void scopes_in_unit(struct source *source, Dwarf_Die *root, u64 address,
			   struct scopes *scopes)
{
	scopes->items[0] = *root;
	scopes->count = 1;
	descend(source, root, address, 1, scopes);
}

void source_scopes_at(struct source *source, u64 address, struct scopes *scopes)
{
	Dwarf_Die root;

	scopes->count = 0;
	for (Dwarf_CU *unit = NULL; scopes->count < 2 && next_unit(source, &unit, &root);)
		if (source->api.dwarf_haspc(&root, address) == 1)
			scopes_in_unit(source, &root, address, scopes);
}

/* NULL without memory. */
static const char *whole_path(struct source *source, Dwarf_Die *entry, const char *path)
{
	Dwarf_Die root;
	const char *folder = source->api.dwarf_diecu(entry, &root, NULL, NULL)
				     ? text_of(source, &root, DW_AT_comp_dir)
				     : NULL;

	if (!path || *path == '/' || !folder || starts_with(path, folder))
		return path ?: "";
	return arena_printf(&source->arena, "%s/%s", folder, path);
}

/* Go does not say where a function is declared, but starts its code on that line. */
static u32 first_line_of(struct source *source, Dwarf_Die *function)
{
	const struct libdw *api = &source->api;
	Dwarf_Addr start;
	Dwarf_Die root;
	int line = 0;

	if (api->dwarf_decl_line(function, &line) != 0 &&
	    api->dwarf_tag(function) == DW_TAG_subprogram &&
	    api->dwarf_entrypc(function, &start) == 0 &&
	    api->dwarf_diecu(function, &root, NULL, NULL))
		api->dwarf_lineno(api->dwarf_getsrc_die(&root, start), &line);
	return (u32)MAX(line, 0);
}

static struct error *make_place(struct source *source, Dwarf_Die *copy, u64 address,
				struct source_place *place)
{
	*place = (struct source_place){
		.address = address,
		.has_source = true,
		.copy = *copy,
		.function = source->api.dwarf_diename(copy) ?: "",
		.file = whole_path(source, copy, source->api.dwarf_decl_file(copy)),
		.first_line = first_line_of(source, copy),
	};
	TRY_ALLOC(place->file);
	return NULL;
}

struct error *source_place_at(struct source *source, u64 address, struct source_place *place)
{
	struct scopes scopes = {.count = 0};

	*place = (struct source_place){address};
	if (source)
		source_scopes_at(source, address, &scopes);
	return scopes.count > 1 ? make_place(source, &scopes.items[1], address, place) : NULL;
}

bool is_in_code(const struct elf_file *file, u64 address)
{
	vec_for_each (section, &file->sections)
		if ((section->flags & SHF_EXECINSTR) && address - section->address < section->size)
			return true;
	return false;
}

struct search_for_calls {
	struct source *source;
	const char *glob;
	struct buffer name;
	source_place_list *places;
};

static bool is_wanted(struct search_for_calls *search, Dwarf_Die *call)
{
	const char *linkage = text_of(search->source, call, DW_AT_linkage_name);

	search->name.size = 0;
	demangle(&search->name, linkage ?: search->source->api.dwarf_diename(call) ?: "");
	return fnmatch(search->glob, buffer_text(&search->name), 0) == 0 ||
	       (linkage && same_text(search->glob, linkage));
}

/* gcc splits a function in two, and may inline the second part into the first again. */
static bool is_own_part(struct source *source, Dwarf_Die *call)
{
	u64 line, column, own_column;

	return source_number(source, call, DW_AT_call_line, &line) &&
	       line == first_line_of(source, call) &&
	       source_number(source, call, DW_AT_call_column, &column) &&
	       source_number(source, call, DW_AT_decl_column, &own_column) && column == own_column;
}

static struct error *add_call(struct search_for_calls *search, Dwarf_Die *call)
{
	struct source *source = search->source;
	Dwarf_Addr start, base, end;
	struct source_place place;

	if (source->api.dwarf_entrypc(call, &start) != 0 &&
	    source->api.dwarf_ranges(call, 0, &base, &start, &end) <= 0)
		return NULL;
	if (!is_in_code(source->binary, start))
		return NULL;
	TRY(make_place(source, call, start, &place));
	TRY_ALLOC(vec_push(search->places, place));
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_SCOPE bounds it */
static struct error *find_calls(struct search_for_calls *search, Dwarf_Die *parent, unsigned depth)
{
	struct source *source = search->source;

	for_each_child (child, source, parent) {
		int tag = source->api.dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine && is_wanted(search, &child) &&
		    !is_own_part(source, &child))
			TRY(add_call(search, &child));
		if ((has_code(tag) || only_encloses(tag)) && depth < DEEPEST_SCOPE)
			TRY(find_calls(search, &child, depth + 1));
	}
	return NULL;
}

struct error *source_find_inlined(struct source *source, const char *glob,
				  source_place_list *places)
{
	struct search_for_calls search = {source, glob, .places = places};
	struct error *error = NULL;
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; !error && next_unit(source, &unit, &root);)
		error = find_calls(&search, &root, 1);
	error = error ?: buffer_check(&search.name);
	buffer_deinit(&search.name);
	return error;
}

bool source_file_is(const char *path, const char *wanted)
{
	wanted += starts_with(wanted, "./") ? strlen("./") : 0;
	return ends_with(path, wanted) &&
	       (strlen(path) == strlen(wanted) || path[strlen(path) - strlen(wanted) - 1] == '/');
}

/* An inlined call may start at the line's address, so its function is the last to start before it.
 */
static Dwarf_Die *copy_with_line(struct source *source, struct scopes *scopes, const char *file,
				 u32 line)
{
	Dwarf_Die *best = NULL;

	for (size_t i = 1; i < scopes->count; i++) {
		Dwarf_Die *scope = &scopes->items[i];
		u32 first = first_line_of(source, scope);

		if (is_function(source->api.dwarf_tag(scope)) && first <= line &&
		    same_text(path_base(source->api.dwarf_decl_file(scope) ?: ""),
			      path_base(file)) &&
		    (!best || first >= first_line_of(source, best)))
			best = scope;
	}
	return best;
}

static struct error *add_row(struct source *source, Dwarf_Die *root, Dwarf_Line *row,
			     const char *file, source_place_list *places)
{
	const struct libdw *api = &source->api;
	const char *path = api->dwarf_linesrc(row, NULL, NULL);
	bool is_statement = false, is_end = true;
	struct source_place place;
	struct scopes scopes;
	Dwarf_Addr address = 0;
	int line = 0;

	api->dwarf_linebeginstatement(row, &is_statement);
	api->dwarf_lineendsequence(row, &is_end);
	api->dwarf_lineaddr(row, &address);
	api->dwarf_lineno(row, &line);
	if (!is_statement || is_end || !path || !same_text(path_base(path), path_base(file)))
		return NULL;
	TRY_ALLOC(path = whole_path(source, root, path));
	if (!source_file_is(path, file) || !is_in_code(source->binary, address))
		return NULL;
	scopes_in_unit(source, root, address, &scopes);

	Dwarf_Die *copy = copy_with_line(source, &scopes, path, (u32)line);
	if (!copy)
		return NULL;
	TRY(make_place(source, copy, address, &place));
	place.line = (u32)line;
	TRY_ALLOC(vec_push(places, place));
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct source_place *a = left, *b = right;

	return COMPARE(a->line, b->line) ?: COMPARE(a->address, b->address);
}

static void keep_first_in_each_copy(source_place_list *places)
{
	size_t kept = 0;

	vec_sort(places, compare_places);
	vec_for_each (place, places) {
		bool known = false;

		for (size_t i = kept; !known && i-- && places->items[i].line == place->line;)
			known = same_entry(&places->items[i].copy, &place->copy) ||
				places->items[i].address == place->address;
		if (!known)
			places->items[kept++] = *place;
	}
	places->count = kept;
}

struct error *source_find_lines(struct source *source, const char *file, u32 first, u32 last,
				source_place_list *places)
{
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; next_unit(source, &unit, &root);) {
		Dwarf_Lines *rows;
		size_t count;

		if (source->api.dwarf_getsrclines(&root, &rows, &count) != 0)
			continue;
		for (size_t i = 0; i < count; i++) {
			Dwarf_Line *row = source->api.dwarf_onesrcline(rows, i);
			int line;

			if (source->api.dwarf_lineno(row, &line) == 0 && line > 0 &&
			    (u32)line >= first && (u32)line <= last)
				TRY(add_row(source, &root, row, file, places));
		}
	}
	keep_first_in_each_copy(places);
	return NULL;
}
