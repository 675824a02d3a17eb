#include "object/dwarf/debug_info.h"

#include "object/dwarf/companions.h"
#include "object/dwarf/line_table.h"
#include "object/dwarf/scopes.h"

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
	struct dwarf_file file, supplement;
	struct companions companions;
	struct unit_state *units; /* beside file.units */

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

struct error *debug_info_create(const struct elf_file *file, const char *path,
				const struct build_id *id, struct search *search,
				struct debug_info **result)
{
	AUTO_DESTROY(debug_info) struct debug_info *info = calloc(1, sizeof *info);

	TRY_ALLOC(info);
	info->companions = (struct companions){search, path, *id};
	dwarf_file_init(&info->file, file, "");
	TRY(dwarf_file_scan(&info->file));
	info->units = calloc(info->file.units.count + 1, sizeof *info->units);
	TRY_ALLOC(info->units);
	TRY(read_listed(info));

	const struct elf_file *supplement = companions_supplement(&info->companions, file);
	if (supplement) {
		dwarf_file_init(&info->supplement, supplement, "");
		TRY(dwarf_file_scan(&info->supplement));
		info->file.supplement = &info->supplement;
	}
	*result = TAKE(info);
	return NULL;
}

void debug_info_destroy(struct debug_info *info)
{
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
		if (unit_root(unit) && unit->root->fields[FIELD_SPLIT_NAME].form)
			unit = companions_split_unit(&info->companions, unit, &index->split)
				       ?: unit;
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
			place.function = scope_name(functions->unit, &scopes[i]);
			frames[count++] = place;
		}
		place.file = line_table_file(lines, scopes[i].call_file);
		place.line = place.file ? scopes[i].call_line : 0;
	}
	return count;
}

size_t debug_info_at(struct debug_info *info, u64 address, bool lines, struct source_frame *frames,
		     size_t capacity)
{
	static const struct line_table no_lines;
	const range_list *units = units_around(info, address);
	const struct range *first = NULL;

	/* Every unit that uses a template may claim the one copy. The linker kept the first's. */
	ranges_for_each_at (range, units, address)
		if (!first || range->start == first->start)
			first = range;
	if (!first || !capacity)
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
