#include "object/dwarf/debug_info.h"

#include "object/dwarf/answers.h"
#include "object/dwarf/companions.h"
#include "object/dwarf/line_table.h"
#include "object/dwarf/scopes.h"
#include "object/store/index_key.h"

/* Less DWARF than this is read about as soon as an index of it. */
#define LEAST_INDEXED (4 * MIB)

/* The index of expanded sections has these as its parts. */
static const struct index_layout expanded_layout = {"sections", 1};
static const char *const expanded_names[INDEX_PARTS] = {
	".debug_info",	 ".debug_abbrev",   ".debug_str",  ".debug_line",
	".debug_ranges", ".debug_rnglists", ".debug_addr", ".debug_str_offsets",
};

/* What has been learnt of a unit that was hit. */
struct unit_index {
	struct once functions_read;
	struct unit_functions functions;
	struct dwarf_file split;
	struct once lines_read;
	struct line_table lines;
};

struct unit_state {
	bool listed; /* in .debug_aranges */
	_Atomic(struct unit_index *) index;
};

struct debug_info {
	const struct elf_file *elf, *supplement_elf;
	struct companions companions;
	struct answers answers;
	bool was_seen;		/* an earlier run has left answers */
	atomic_bool has_splits; /* answers then depend on which other files are at hand */

	/* The rest is read at the first address that has no answer. */
	struct once opened;
	struct index expanded;
	struct dwarf_file file, supplement;
	struct unit_state *units; /* beside file.units; NULL after a failure */

	/* From addresses to units. Clang lists none, so the rest are read when the list fails. */
	range_list listed;
	struct once unlisted_read;
	range_list unlisted;
};

static struct error *read_listed_unit(struct debug_info *info, struct cursor *section)
{
	size_t start = cursor_offset(section);
	u8 offset_size;
	struct cursor list = dwarf_table(section, &offset_size);

	cursor_u16(&list); /* the version */
	const struct unit *unit = dwarf_file_unit_at(&info->file, dwarf_sized(&list, offset_size));
	u8 size = cursor_u8(&list), segment_size = cursor_u8(&list);
	if (list.failed || !unit || size != unit->encoding.address_size || segment_size)
		return NULL;

	size_t number = (size_t)(unit - info->file.units.items);
	size_t header_size = cursor_offset(section) - start - cursor_left(&list);
	cursor_take(&list, align_up(header_size, 2 * size) - header_size);
	while (cursor_left(&list)) {
		u64 address = dwarf_sized(&list, size), length = dwarf_sized(&list, size);
		if (!is_discarded(address, size))
			TRY_ALLOC(ranges_add(&info->listed, address, address + length, number));
	}
	info->units[number].listed = true;
	return NULL;
}

static struct error *read_listed(struct debug_info *info)
{
	struct cursor section = elf_read_section(info->file.elf, ".debug_aranges");

	while (cursor_left(&section))
		TRY(read_listed_unit(info, &section));
	TRY_ALLOC(ranges_sort(&info->listed));
	return NULL;
}

static struct error *read_unlisted(struct debug_info *info)
{
	for (size_t i = 0; i < info->file.units.count; i++) {
		struct unit *unit = &info->file.units.items[i];
		if (!info->units[i].listed && unit->may_have_code && unit_root(unit))
			TRY(unit_add_ranges(unit, unit->root, i, &info->unlisted));
	}
	TRY_ALLOC(ranges_sort(&info->unlisted));
	return NULL;
}

static struct bytes stored_section(const struct elf_file *file, const char *name)
{
	const struct elf_section *section = elf_section_named(file, name);

	return section ? section->stored : (struct bytes){0};
}

static struct store_key key_for(const struct debug_info *info)
{
	static const char *const sections[] = {".debug_info", ".debug_line", ".debug_str"};
	struct store_key key = index_key_of(info->companions.binary);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		index_key_add(&key, info->elf, stored_section(info->elf, sections[i]));
	index_key_add(&key, info->supplement_elf,
		      stored_section(info->supplement_elf, ".debug_str"));
	index_key_add_number(&key, info->supplement_elf != NULL);
	return key;
}

struct error *debug_info_create(const struct elf_file *file, const char *path,
				const struct elf_file *binary, struct search *search,
				struct debug_info **result)
{
	struct debug_info *info = calloc(1, sizeof *info);

	TRY_ALLOC(info);
	info->elf = file;
	info->companions = (struct companions){search, path, binary};
	info->supplement_elf = companions_supplement(&info->companions, file);
	if (elf_section_size(file, elf_section_named(file, ".debug_info")) >= LEAST_INDEXED)
		info->was_seen = answers_open(&info->answers, &search->indexes, key_for(info));
	*result = info;
	return NULL;
}

/*
 * Expanding is most of the cost of compressed DWARF, but the result is large. So it is kept only
 * for a binary that has come up in a second recording.
 */
static void share_expanded_sections(struct debug_info *info)
{
	struct index *index = &info->expanded;
	bool any = false;

	*index = (struct index){info->answers.stored.store, &expanded_layout,
				info->answers.stored.key};
	bool loaded = index_load(index);
	for (size_t i = 0; i < INDEX_PARTS; i++) {
		struct elf_section *section = elf_section_named(info->elf, expanded_names[i]);

		if (!section || !elf_section_is_compressed(section))
			continue;
		if (loaded)
			elf_section_supply(section, index->parts[i]);
		else
			index->parts[i] = elf_section_bytes(info->elf, section);
		any = true;
	}
	if (any && !loaded && !info->elf->troubled)
		index_save(index);
}

static struct error *open_units(struct debug_info *info)
{
	if (info->was_seen)
		share_expanded_sections(info);
	dwarf_file_init(&info->file, info->elf, "");
	TRY(dwarf_file_scan(&info->file));
	if (info->supplement_elf) {
		dwarf_file_init(&info->supplement, info->supplement_elf, "");
		TRY(dwarf_file_scan(&info->supplement));
		info->file.supplement = &info->supplement;
	}
	TRY_ALLOC(info->units = calloc(info->file.units.count + 1, sizeof *info->units));
	return read_listed(info);
}

static bool is_open(struct debug_info *info)
{
	if (once_begin(&info->opened)) {
		struct error *error = open_units(info);

		if (error)
			free(TAKE(info->units));
		elf_file_complain(info->elf,
				  error_wrap(error, "cannot read the debug information of %s",
					     info->companions.binary_path));
		once_end(&info->opened);
	}
	return info->units;
}

void debug_info_destroy(struct debug_info *info)
{
	if (info->has_splits || info->elf->troubled ||
	    (info->supplement_elf && info->supplement_elf->troubled))
		info->answers.fresh.count = 0;
	answers_deinit(&info->answers);
	index_deinit(&info->expanded);
	for (size_t i = 0; info->units && i < info->file.units.count; i++) {
		struct unit_index *index = info->units[i].index;
		if (!index)
			continue;
		unit_functions_deinit(&index->functions);
		line_table_deinit(&index->lines);
		dwarf_file_deinit(&index->split);
		free(index);
	}
	free(info->units);
	vec_deinit(&info->listed);
	vec_deinit(&info->unlisted);
	dwarf_file_deinit(&info->supplement);
	dwarf_file_deinit(&info->file);
	free(info);
}

static const range_list *units_around(struct debug_info *info, u64 address)
{
	if (ranges_find(&info->listed, address))
		return &info->listed;
	if (once_begin(&info->unlisted_read)) {
		struct error *error = read_unlisted(info);
		if (error)
			vec_deinit(&info->unlisted);
		dwarf_file_complain(&info->file, error);
		once_end(&info->unlisted_read);
	}
	return &info->unlisted;
}

/* NULL without memory. */
static struct unit_index *index_of(struct unit_state *state)
{
	if (!state->index) {
		struct unit_index *nothing = NULL, *index = calloc(1, sizeof *index);
		if (!atomic_compare_exchange_strong(&state->index, &nothing, index))
			free(index);
	}
	return state->index;
}

static const struct unit_functions *functions_of(struct debug_info *info, struct unit *unit,
						 struct unit_index *index)
{
	if (once_begin(&index->functions_read)) {
		/* Without its split unit, a skeleton may still describe some inlined calls. */
		if (unit_root(unit) && unit->root->fields[FIELD_SPLIT_NAME].form) {
			info->has_splits = true;
			unit = companions_split_unit(&info->companions, unit, &index->split)
				       ?: unit;
		}
		struct error *error = unit_functions_read(unit, &index->functions);
		if (error)
			unit_functions_deinit(&index->functions);
		dwarf_file_complain(unit->file, error);
		once_end(&index->functions_read);
	}
	return &index->functions;
}

static const struct line_table *lines_of(struct unit *unit, struct unit_index *index)
{
	if (once_begin(&index->lines_read)) {
		struct error *error = line_table_read(unit, &index->lines);
		if (error)
			line_table_deinit(&index->lines);
		dwarf_file_complain(unit->file, error);
		once_end(&index->lines_read);
	}
	return &index->lines;
}

static size_t describe(const struct unit_functions *functions, const struct line_table *lines,
		       u64 address, struct source_frame *frames, size_t capacity)
{
	struct source_frame place = {0};
	bool has_line = line_table_at(lines, address, &place);
	u32 innermost;
	struct scope *scopes = unit_functions_at(functions, address, &innermost);
	size_t depth = 0, count = 0;

	if (!scopes) {
		frames[0] = place;
		return has_line;
	}
	for (u32 i = innermost; i != NO_CALLER; i = scopes[i].caller)
		depth++;
	for (u32 i = innermost; i != NO_CALLER; i = scopes[i].caller, depth--) {
		if (depth <= capacity) {
			scope_name(functions->unit, &scopes[i], &place);
			frames[count++] = place;
		}
		place.file = line_table_file(lines, scopes[i].call_file);
		place.line = place.file ? scopes[i].call_line : 0;
	}
	return count;
}

static size_t read_frames(struct debug_info *info, u64 address, bool lines,
			  struct source_frame *frames, size_t capacity)
{
	static const struct line_table no_lines;
	const range_list *units = units_around(info, address);
	const struct range *first = NULL;

	/* Every unit that uses a template may claim the one copy. The linker kept the first's. */
	ranges_for_each_at (range, units, address)
		if (!first || range->start == first->start)
			first = range;
	if (!first)
		return 0;
	struct unit_index *index = index_of(&info->units[first->value]);
	if (!index) {
		dwarf_file_complain(&info->file, error_no_memory());
		return 0;
	}
	struct unit *unit = &info->file.units.items[first->value];
	return describe(functions_of(info, unit, index), lines ? lines_of(unit, index) : &no_lines,
			address, frames, capacity);
}

size_t debug_info_at(struct debug_info *info, u64 address, bool lines, struct source_frame *frames,
		     size_t capacity)
{
	size_t count = 0;

	if (!capacity || answers_find(&info->answers, address, lines, frames, capacity, &count) ||
	    !is_open(info))
		return count;
	count = read_frames(info, address, lines, frames, capacity);
	if (count < capacity)
		answers_add(&info->answers, address, lines, frames, count);
	return count;
}
