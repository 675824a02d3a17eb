#include "object/dwarf/companions.h"

#include <endian.h>

#include "base/file.h"
#include "object/locate/path.h"

/* Names the supplement, and tells it from others. */
struct supplement_link {
	const char *path;
	struct bytes id;
};

/* DWARF 5's form of the link, which the supplement carries too. */
static struct supplement_link standard_link(const struct elf_file *file)
{
	struct cursor section = elf_read_section(file, ".debug_sup");

	cursor_take(&section, 3); /* the version, and whether this is the supplement */
	const char *path = cursor_string(&section);
	u64 size = dwarf_number(&section);
	const u8 *checksum = cursor_take(&section, size);
	return (struct supplement_link){path, {checksum, checksum ? size : 0}};
}

static struct supplement_link link_of(const struct elf_file *file)
{
	struct cursor section = elf_read_section(file, ".gnu_debugaltlink");
	const char *path = cursor_string(&section);

	if (section.failed)
		return standard_link(file);
	return (struct supplement_link){path, {section.at, cursor_left(&section)}};
}

static bool is_supplement(const struct elf_file *file, const struct wanted *wanted)
{
	struct supplement_link link = standard_link(file);
	struct bytes own = link.id.size ? link.id : file->whole_build_id;

	return own.size == wanted->build_id.size &&
	       memcmp(own.data, wanted->build_id.data, own.size) == 0;
}

const struct elf_file *companions_supplement(struct companions *companions,
					     const struct elf_file *file)
{
	struct supplement_link link = link_of(file);

	if (!link.id.size || !link.path[0])
		return NULL;
	/* A relative link starts from where the file really is, not from a link to it. */
	AUTO_FREE char *real = realpath(file->path, NULL);
	struct wanted wanted = {
		.binary = companions->binary,
		.id = build_id_from(link.id.data, link.id.size),
		.build_id = link.id,
		.accepts = is_supplement,
		.places = {{real, link.path}, {companions->binary_path, link.path}},
	};
	const struct elf_file *found = search_companion(companions->search, &wanted);
	if (!found)
		note_warning(
			file->notes,
			"some inline frames of %s have no names, because %s is missing or changed",
			companions->binary_path, link.path);
	return found;
}

/* A package's index is a hash table from unit ids to rows, which count from 1. 0 for none. */
static u32 package_row(struct cursor *index, u32 slots, u64 id)
{
	struct cursor ids = cursor_split(index, (u64)slots * sizeof(u64));
	struct cursor rows = cursor_split(index, (u64)slots * sizeof(u32));
	u64 mask = slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1;

	for (u32 tries = 0; tries < slots && !index->failed; tries++, slot = (slot + step) & mask) {
		cursor_seek(&ids, slot * sizeof(u64));
		cursor_seek(&rows, slot * sizeof(u32));
		u32 row = cursor_u32(&rows);
		if (!row || cursor_u64(&ids) == id)
			return row;
	}
	return 0;
}

/* Column 8 is for range lists only from DWARF 5 on, but no earlier unit reads that section. */
static struct bytes *section_of_column(struct dwarf_file *file, u32 column)
{
	switch (column) {
	case DW_SECT_INFO:
		return &file->sections[SECTION_INFO];
	case DW_SECT_ABBREV:
		return &file->sections[SECTION_ABBREVIATIONS];
	case DW_SECT_STR_OFFSETS:
		return &file->sections[SECTION_STRING_OFFSETS];
	case DW_SECT_RNGLISTS:
		return &file->sections[SECTION_RANGE_LISTS];
	default:
		return NULL;
	}
}

/* Cuts a package's sections down to one unit's parts, after which it reads like a .dwo file. */
static bool narrow_to_unit(struct dwarf_file *file, u64 id)
{
	struct cursor index = elf_read_section(file->elf, ".debug_cu_index");

	cursor_u32(&index); /* the version */
	u32 column_count = cursor_u32(&index), row_count = cursor_u32(&index);
	u32 row = package_row(&index, cursor_u32(&index), id);
	u64 row_size = (u64)column_count * sizeof(u32);
	struct cursor columns = cursor_split(&index, row_size);
	struct cursor offsets = cursor_split(&index, row_size * row_count), sizes = index;

	if (!row || index.failed)
		return false;
	cursor_seek(&offsets, row_size * (row - 1));
	cursor_take_array(&sizes, row - 1, row_size);
	while (cursor_left(&columns)) {
		struct bytes *section = section_of_column(file, cursor_u32(&columns));
		u64 offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
		if (section && size && offset + size <= section->size)
			*section = (struct bytes){section->data + offset, size};
		else if (section)
			*section = (struct bytes){0};
	}
	return true;
}

static struct unit *open_split(const struct elf_file *elf, struct unit *skeleton,
			       struct dwarf_file *split)
{
	dwarf_file_deinit(split);
	dwarf_file_init(split, elf, ".dwo");
	split->skeleton = skeleton;
	if (elf_section_named(elf, ".debug_cu_index") && !narrow_to_unit(split, skeleton->split_id))
		return NULL;
	dwarf_file_complain(split, dwarf_file_scan(split));
	vec_for_each (unit, &split->units)
		if (unit_root(unit) && unit->split_id == skeleton->split_id)
			return unit;
	return NULL;
}

static bool completes_skeleton(const struct elf_file *file, const struct wanted *wanted)
{
	AUTO(dwarf_file_deinit) struct dwarf_file split = {0};

	return open_split(file, wanted->context, &split);
}

static bool is_package(const struct elf_file *file, const struct wanted *wanted)
{
	return elf_section_named(file, ".debug_cu_index");
}

/* Any package will do, since its units are found by their ids. */
static const struct elf_file *find_package(struct companions *companions)
{
	char name[PATH_MAX];

	if (once_begin(&companions->package_sought)) {
		struct wanted wanted = {
			.binary = companions->binary,
			.id = *elf_file_id(companions->binary),
			.accepts = is_package,
			.places = {{companions->binary_path, name}},
		};
		if (path_format(name, "%s.dwp", path_base(companions->binary_path)))
			companions->package = search_companion(companions->search, &wanted);
		once_end(&companions->package_sought);
	}
	return companions->package;
}

struct unit *companions_split_unit(struct companions *companions, struct unit *skeleton,
				   struct dwarf_file *split)
{
	const struct elf_file *file = find_package(companions);
	struct unit *unit = file ? open_split(file, skeleton, split) : NULL;

	if (unit)
		return unit;
	const char *name = unit_string(skeleton, skeleton->root->fields[FIELD_SPLIT_NAME]) ?: "";
	const char *folder = unit_string(skeleton, skeleton->root->fields[FIELD_FOLDER]) ?: ".";
	char in_folder[PATH_MAX];
	u64 id = htobe64(skeleton->split_id);
	struct wanted wanted = {
		.binary = companions->binary,
		.id = build_id_from(&id, sizeof id),
		.accepts = completes_skeleton,
		.context = skeleton,
		.places = {{path_format(in_folder, "%s/", folder) ? in_folder : NULL, name},
			   {companions->binary_path, name},
			   {companions->binary_path, path_base(name)}},
	};
	file = search_companion(companions->search, &wanted);
	if (file)
		return open_split(file, skeleton, split);
	note_warning(companions->search->notes,
		     "some inline frames of %s are left out, because its .dwo files are missing or "
		     "changed",
		     companions->binary_path);
	return NULL;
}
