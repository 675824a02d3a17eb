#include "object/dwarf/line_table.h"

#define LONGEST_PATH 4096

struct line_reader {
	const struct unit *unit;
	struct line_table *table;
	struct encoding encoding;
	const char *unit_folder;
	VEC(const char *) folders;

	u8 instruction_size, line_range, first_special;
	i8 line_base;
	const u8 *operand_counts; /* of the opcodes from 1 up to the first special one */

	struct line_row row;
	size_t first_row; /* of the sequence under way */
};

void line_table_deinit(struct line_table *table)
{
	vec_deinit(&table->files);
	vec_deinit(&table->rows);
	vec_deinit(&table->sequences);
	vec_deinit(&table->ranges);
	arena_deinit(&table->paths);
}

/* A relative path is taken from `folder`. Either may be NULL, and so may the result. */
static struct error *join(struct line_reader *reader, const char *folder, const char **path)
{
	if (!*path || **path == '/' || !folder || !*folder)
		return NULL;
	*path = arena_printf(&reader->table->paths, "%.*s/%.*s", LONGEST_PATH, folder, LONGEST_PATH,
			     *path);
	TRY_ALLOC(*path);
	return NULL;
}

static struct error *add_folder(struct line_reader *reader, const char *path, u64 unused)
{
	/* The first is the unit's own. */
	if (reader->folders.count)
		TRY(join(reader, reader->unit_folder, &path));
	TRY_ALLOC(vec_push(&reader->folders, path));
	return NULL;
}

static struct error *add_file(struct line_reader *reader, const char *path, u64 folder)
{
	if (folder < reader->folders.count)
		TRY(join(reader, reader->folders.items[folder], &path));
	TRY_ALLOC(vec_push(&reader->table->files, path));
	return NULL;
}

/* Before DWARF 5, both lists count from 1 and end with an empty name. */
static struct error *read_plain_paths(struct line_reader *reader, struct cursor *header)
{
	TRY(add_folder(reader, reader->unit_folder, 0));
	for (const char *path; *(path = cursor_string(header));)
		TRY(add_folder(reader, path, 0));
	TRY(add_file(reader, NULL, 0));
	for (const char *path; *(path = cursor_string(header));) {
		TRY(add_file(reader, path, dwarf_number(header)));
		dwarf_number(header); /* the time */
		dwarf_number(header); /* the size */
	}
	return NULL;
}

/* In DWARF 5, a list starts by describing its columns. */
static struct error *read_described_paths(struct line_reader *reader, struct cursor *header,
					  struct error *(*add)(struct line_reader *, const char *,
							       u64))
{
	u8 column_count = cursor_u8(header);
	const struct cursor columns = *header;

	for (unsigned i = 0; i < 2U * column_count; i++)
		dwarf_number(header);
	u64 count = dwarf_number(header);
	if (count > cursor_left(header))
		return error_new("a line table claims too many files");

	for (; count && !header->failed; count--) {
		struct cursor column = columns;
		const char *path = NULL;
		u64 folder = 0;
		for (unsigned i = 0; i < column_count; i++) {
			u64 content = dwarf_number(&column);
			struct value value =
				dwarf_value(header, dwarf_number(&column), reader->encoding);
			if (content == DW_LNCT_path)
				path = unit_string(reader->unit, value);
			else if (content == DW_LNCT_directory_index)
				folder = value.number;
		}
		TRY(add(reader, path, folder));
	}
	return NULL;
}

/* Leaves `program` at the first opcode. */
static struct error *read_header(struct line_reader *reader, struct cursor *program)
{
	u16 version = cursor_u16(program);

	if (version >= 5)
		cursor_take(program, 2); /* the sizes of addresses and segments */
	struct cursor header =
		cursor_split(program, dwarf_sized(program, reader->encoding.offset_size));
	reader->instruction_size = cursor_u8(&header);
	cursor_take(&header, version >= 4 ? 2 : 1); /* operations per instruction, and is_stmt */
	reader->line_base = (i8)cursor_u8(&header);
	reader->line_range = cursor_u8(&header);
	reader->first_special = cursor_u8(&header);
	reader->operand_counts = cursor_take(&header, reader->first_special - UINT64_C(1));
	if (header.failed || version < 2 || version > 5 || !reader->line_range)
		return error_new("a line table is damaged");

	if (version < 5)
		return read_plain_paths(reader, &header);
	TRY(read_described_paths(reader, &header, add_folder));
	return read_described_paths(reader, &header, add_file);
}

/* Keeps only the last row for an address, and only rows that change the line. */
static bool add_row(struct line_reader *reader)
{
	struct line_table *table = reader->table;

	if (table->rows.count > reader->first_row) {
		struct line_row *last = &vec_last(&table->rows);
		if (last->address == reader->row.address)
			*last = reader->row;
		if (last->line == reader->row.line && last->file == reader->row.file)
			return true;
	}
	return vec_push(&table->rows, reader->row);
}

static void start_sequence(struct line_reader *reader)
{
	reader->row = (struct line_row){.file = 1, .line = 1};
	reader->first_row = reader->table->rows.count;
}

static bool end_sequence(struct line_reader *reader)
{
	struct line_table *table = reader->table;
	struct line_sequence sequence = {reader->first_row, table->rows.count - reader->first_row};
	u64 start = sequence.row_count ? table->rows.items[sequence.first_row].address : 0;

	if (is_discarded(start, reader->encoding.address_size))
		table->rows.count = sequence.first_row;
	else if (!ranges_add(&table->ranges, start, reader->row.address, table->sequences.count) ||
		 !vec_push(&table->sequences, sequence))
		return false;
	start_sequence(reader);
	return true;
}

/* Like the other steps of the program, this is false without memory. */
static bool run_extended(struct line_reader *reader, struct cursor *program)
{
	struct cursor operation = cursor_split(program, dwarf_number(program));
	u8 opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_set_address)
		reader->row.address = dwarf_sized(&operation, (unsigned)cursor_left(&operation));
	return opcode != DW_LNE_end_sequence || end_sequence(reader);
}

static void advance_by_opcode(struct line_reader *reader, u8 opcode)
{
	reader->row.address += (u64)((opcode - reader->first_special) / reader->line_range) *
			       reader->instruction_size;
}

static bool run_opcode(struct line_reader *reader, struct cursor *program)
{
	struct line_row *row = &reader->row;
	u8 opcode = cursor_u8(program);

	if (opcode >= reader->first_special) {
		advance_by_opcode(reader, opcode);
		row->line +=
			reader->line_base + (opcode - reader->first_special) % reader->line_range;
		return add_row(reader);
	}
	switch (opcode) {
	case 0:
		return run_extended(reader, program);
	case DW_LNS_copy:
		return add_row(reader);
	case DW_LNS_advance_pc:
		row->address += dwarf_number(program) * reader->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (u32)cursor_sleb128(program);
		break;
	case DW_LNS_set_file:
		row->file = (u32)dwarf_number(program);
		break;
	case DW_LNS_const_add_pc:
		advance_by_opcode(reader, UINT8_MAX);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(program);
		break;
	default:
		for (unsigned i = 0; i < reader->operand_counts[opcode - 1]; i++)
			dwarf_number(program);
	}
	return true;
}

static void line_reader_deinit(struct line_reader *reader)
{
	vec_deinit(&reader->folders);
}

struct error *line_table_read(struct unit *unit, struct line_table *table)
{
	const struct entry *root = unit_root(unit);

	if (!root || !root->fields[FIELD_LINE_TABLE].form)
		return NULL;
	AUTO(line_reader_deinit) struct line_reader reader = {unit, table, unit->encoding};
	reader.unit_folder = unit_string(unit, root->fields[FIELD_FOLDER]);

	struct cursor section = elf_read_section(unit->file->elf, ".debug_line");
	cursor_seek(&section, root->fields[FIELD_LINE_TABLE].number);
	struct cursor program = dwarf_table(&section, &reader.encoding.offset_size);
	TRY(read_header(&reader, &program));
	start_sequence(&reader);
	while (cursor_left(&program))
		TRY_ALLOC(run_opcode(&reader, &program));
	TRY_ALLOC(ranges_sort(&table->ranges));
	return NULL;
}

const char *line_table_file(const struct line_table *table, u64 number)
{
	return number < table->files.count ? table->files.items[number] : NULL;
}

bool line_table_at(const struct line_table *table, u64 address, struct source_frame *frame)
{
	const struct range *range = ranges_find(&table->ranges, address);

	if (!range)
		return false;
	const struct line_sequence *sequence = &table->sequences.items[range->value];
	const struct line_row *row = &table->rows.items[sequence->first_row];
	for (size_t count = sequence->row_count; count > 1; count -= count / 2)
		if (row[count / 2].address <= address)
			row += count / 2;
	frame->file = line_table_file(table, row->file);
	frame->line = row->line;
	return true;
}
