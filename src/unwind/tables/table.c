/* Finds unwind entries by address. */
#include "unwind/tables/table.h"

#include "base/prefetch.h"

#include <dwarf.h>

/* A row of the linker's table: a function and its entry, both as distances from the header. */
#define SEARCH_ROW_SIZE (2 * sizeof(i32))

/* Adopts the search table if it has the one encoding that linkers write. */
static void read_header(struct unwind_table *table)
{
	const struct unwind_source *source = &table->source;
	struct frame_section header = {source->eh_frame_hdr.bytes, source->eh_frame_hdr.address,
				       table->arch->word_size};
	struct cursor cursor = cursor_over(header.bytes.data, header.bytes.size);

	u8 version = cursor_u8(&cursor), pointer_encoding = cursor_u8(&cursor);
	u8 count_encoding = cursor_u8(&cursor), table_encoding = cursor_u8(&cursor);
	u64 address = read_encoded_pointer(&cursor, &header, pointer_encoding);
	if (cursor.failed || version != 1)
		return;

	/* In a file without section headers, only this leads to .eh_frame. */
	struct frame_section *section = &table->eh_frame.section;
	if (!section->bytes.size) {
		section->bytes = code_at(&source->code, address);
		section->address = address;
	}

	u64 count = read_encoded_pointer(&cursor, &header, count_encoding);
	const u8 *rows = cursor_take_array(&cursor, count, SEARCH_ROW_SIZE);
	if (!cursor.failed && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		table->search_table = (struct bytes){rows, count * SEARCH_ROW_SIZE};
}

struct unwind_table *unwind_table_create(const struct unwind_source *source)
{
	const struct architecture *arch = architecture_of(source->arch);
	struct unwind_table *table = arch ? malloc(sizeof *table) : NULL;

	if (!table)
		return NULL;
	*table = (struct unwind_table){
		.source = *source,
		.arch = arch,
		.eh_frame.section = {source->eh_frame.bytes, source->eh_frame.address,
				     arch->word_size},
		.debug_frame.section = {.word_size = arch->word_size, .is_debug_frame = true},
	};
	read_header(table);
	return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	vec_deinit(&table->eh_frame.built_entries);
	vec_deinit(&table->debug_frame.built_entries);
	free(table);
}

static int compare_entries(const void *left, const void *right)
{
	const struct indexed_entry *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

/* Damage leaves the entries that came before it. So does lack of memory, which makes this false. */
static bool build_index(struct entry_index *index)
{
	u64 offset = 0;
	bool whole = true;

	do {
		struct fde fde;

		/* Linkers leave the entries of functions that they discarded at address 0. */
		if (fde_parse(&index->section, offset, &fde) && fde.start != 0)
			whole = vec_push(&index->built_entries,
					 (struct indexed_entry){fde.start, offset});
	} while (whole && entry_skip(&index->section, &offset));
	vec_sort(&index->built_entries, compare_entries);
	index->entries = (struct bytes){(const u8 *)index->built_entries.items,
					index->built_entries.count * sizeof(struct indexed_entry)};
	return whole;
}

void unwind_table_use_memo(struct unwind_table *table, const struct entry_memo *memo)
{
	table->memo = memo;
}

static void prepare_index(const struct unwind_table *table, struct entry_index *index)
{
	if (!once_begin(&index->built))
		return;
	if (index->section.is_debug_frame && table->source.debug_frame)
		index->section.bytes = table->source.debug_frame(table->source.code.context);
	if (table->memo)
		index->entries =
			table->memo->recall(table->source.code.context, index->section.bytes);
	if (!index->entries.size && build_index(index) && table->memo)
		table->memo->keep(table->source.code.context, index->section.bytes, index->entries);
	once_end(&index->built);
}

static bool entry_covers(const struct frame_section *section, u64 offset, u64 address,
			 struct fde *fde)
{
	return fde_parse(section, offset, fde) && fde->start <= address && address < fde->end;
}

static bool find_in_index(struct unwind_table *table, struct entry_index *index, u64 address,
			  struct fde *fde)
{
	prepare_index(table, index);

	const struct indexed_entry *entry = (const struct indexed_entry *)index->entries.data;
	if (index->entries.size < sizeof *entry)
		return false;
	for (size_t count = index->entries.size / sizeof *entry; count > 1; count -= count / 2)
		if (entry[count / 2].start <= address)
			entry += count / 2;
	return entry_covers(&index->section, entry->offset, address, fde);
}

static bool find_in_search_table(const struct unwind_table *table, u64 address, struct fde *fde)
{
	const struct frame_section *section = &table->eh_frame.section;
	u64 header = table->source.eh_frame_hdr.address;
	const u8 *row = table->search_table.data;

	for (size_t count = table->search_table.size / SEARCH_ROW_SIZE; count > 1;
	     count -= count / 2) {
		const u8 *middle = row + count / 2 * SEARCH_ROW_SIZE;

		prefetch(row + count / 4 * SEARCH_ROW_SIZE);
		prefetch(middle + count / 4 * SEARCH_ROW_SIZE);
		if ((i32)load_u32(middle) <= (i64)(address - header))
			row = middle;
	}
	u64 entry = header + (u64)(i32)load_u32(row + sizeof(i32));
	return entry_covers(section, entry - section->address, address, fde);
}

bool unwind_table_find(struct unwind_table *table, u64 address, struct fde *fde)
{
	if (table->search_table.size ? find_in_search_table(table, address, fde)
				     : find_in_index(table, &table->eh_frame, address, fde))
		return true;
	return find_in_index(table, &table->debug_frame, address, fde);
}

bool unwind_table_function(struct unwind_table *table, u64 address, u64 *start, u64 *end)
{
	struct fde fde;

	if (!unwind_table_find(table, address, &fde))
		return false;
	*start = fde.start;
	*end = fde.end;
	return true;
}

const char *unwind_table_name(const struct unwind_table *table, struct frame_address place,
			      u64 *start)
{
	const struct unwind_source *source = &table->source;

	if (!source->function_at)
		return NULL;
	return source->function_at(source->code.context, address_inside(place), start);
}
