#include "object/elf/symbols.h"

#include "base/pages.h"
#include "object/store/index_key.h"

/* A table of fewer entries takes only a few milliseconds to read. */
#define LEAST_INDEXED 40000
/* Names lie in another order than their symbols, so each would be a cache miss. */
#define PREFETCH_DISTANCE 16

enum {
	PART_RANGES,
	PART_NAMES,
};

static const struct index_layout layout = {"symbols", 1};

void symbol_table_deinit(struct symbol_table *table)
{
	index_deinit(&table->index);
	vec_deinit_unless_borrowed(&table->ranges);
	vec_deinit_unless_borrowed(&table->names);
	buffer_deinit(&table->own_strings);
	*table = (struct symbol_table){0};
}

static struct error *add(struct symbol_table *table, struct symbol_name name, u64 start, u64 end)
{
	TRY_ALLOC(vec_push(&table->names, name));
	TRY_ALLOC(ranges_add(&table->ranges, start, end, table->names.count - 1));
	return NULL;
}

struct error *symbol_table_add(struct symbol_table *table, const char *name, u64 start, u64 size)
{
	struct symbol_name own = {(u32)table->own_strings.size, STRINGS_OWN, STB_GLOBAL, true};

	if (table->own_strings.size > INT32_MAX)
		return error_new("it has too many names");
	buffer_add(&table->own_strings, name, strlen(name) + 1);
	return add(table, own, start, start + size);
}

static const struct elf_section *code_section_of(const struct elf_file *file,
						 const struct elf_symbol *symbol)
{
	if (symbol->section >= MIN(file->sections.count, SHN_LORESERVE))
		return NULL;
	const struct elf_section *section = &file->sections.items[symbol->section];
	bool inside = symbol->value - section->address < section->size;
	return inside && section->flags & SHF_EXECINSTR ? section : NULL;
}

static bool is_function(const struct elf_symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* Assembly labels name code. Mapping symbols ("$x") and compilers' own labels (".L1") do not. */
static bool is_label(const struct elf_symbol *symbol)
{
	return symbol->type == STT_NOTYPE && symbol->name[0] != '$' && symbol->name[0] != '.';
}

/* `bias` is taken from each address. */
static struct error *add_section(struct symbol_table *table, const struct elf_symbols *symbols,
				 enum symbol_strings strings, u64 bias)
{
	const struct elf_file *file = symbols->file;

	for (size_t i = 0; i < symbols->count; i++) {
		struct elf_symbol symbol = elf_symbol(symbols, i);

		elf_symbol_prefetch(symbols, i + PREFETCH_DISTANCE);
		if (symbol.section == SHN_UNDEF || !(is_function(&symbol) || is_label(&symbol)) ||
		    !symbol.name[0])
			continue;
		if (file->machine == EM_ARM)
			symbol.value &= ~UINT64_C(1); /* the mark of Thumb code */

		struct symbol_name name = {(u32)((const u8 *)symbol.name - symbols->names.data),
					   strings, symbol.binding, symbol.size != 0,
					   symbol.type == STT_GNU_IFUNC};
		const struct elf_section *code = code_section_of(file, &symbol);
		u64 start = symbol.value - bias;

		/* Only a full table shows where a symbol without a size ends: at the next one. */
		if (name.sized && (code || is_function(&symbol)))
			TRY(add(table, name, start, start + symbol.size));
		else if (code && strings == STRINGS_FULL)
			TRY(add(table, name, start, code->address + code->size - bias));
	}
	return NULL;
}

bool symbol_table_adopt(struct symbol_table *table)
{
	struct bytes names = table->index.parts[PART_NAMES];
	size_t count = names.size / sizeof *table->names.items;

	if (!ranges_adopt(&table->ranges, table->index.parts[PART_RANGES], count))
		return false;
	table->names.items = (struct symbol_name *)names.data;
	table->names.count = count;
	return true;
}

/* An index holds offsets into these very tables, and addresses that follow from them. */
static struct store_key key_for(const struct elf_file *binary, const struct elf_symbols *full,
				const struct elf_symbols *dynamic, u64 bias)
{
	struct store_key key = index_key_of(binary);

	index_key_add(&key, full->file, full->entries);
	index_key_add(&key, full->file, full->names);
	index_key_add(&key, dynamic->file, dynamic->entries);
	index_key_add_number(&key, bias);
	return key;
}

static struct error *make_room(struct symbol_table *table, size_t count)
{
	TRY_ALLOC(vec_reserve(&table->ranges, count) && vec_reserve(&table->names, count));
	/* The rest are commonly variables. */
	prefault(table->ranges.items, count / 2 * sizeof *table->ranges.items);
	prefault(table->names.items, count / 2 * sizeof *table->names.items);
	return NULL;
}

struct error *symbol_table_read(struct symbol_table *table, const struct symbol_sources *sources)
{
	const struct elf_file *binary = sources->binary;
	struct elf_symbols full =
		elf_symbols_in(sources->full, elf_section_named(sources->full, ".symtab"));
	struct elf_symbols dynamic = elf_symbols_in(binary, elf_section_named(binary, ".dynsym"));
	u64 bias = sources->full ? elf_debug_bias(sources->full, binary) : 0;
	struct index *index = &table->index;

	table->strings[STRINGS_FULL] = full.names;
	table->strings[STRINGS_DYNAMIC] = dynamic.names;
	if (full.count + dynamic.count >= LEAST_INDEXED)
		*index = (struct index){sources->indexes, &layout,
					key_for(binary, &full, &dynamic, bias)};
	if (index_load(index) && symbol_table_adopt(table))
		return NULL;
	index_deinit(index);
	TRY(make_room(table, full.count + dynamic.count));
	TRY(add_section(table, &full, STRINGS_FULL, bias));
	TRY(add_section(table, &dynamic, STRINGS_DYNAMIC, 0));
	TRY(symbol_table_finish(table));
	index->parts[PART_RANGES] = VEC_BYTES(&table->ranges);
	index->parts[PART_NAMES] = VEC_BYTES(&table->names);
	index_save(index);
	return NULL;
}

static struct error *add_variables(struct symbol_table *table, const struct elf_file *file,
				   enum symbol_strings strings, u64 bias)
{
	struct elf_symbols symbols = elf_symbols_in(
		file, elf_section_named(file, strings == STRINGS_FULL ? ".symtab" : ".dynsym"));

	table->strings[strings] = symbols.names;
	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symbol(&symbols, i);

		if (symbol.type != STT_OBJECT || symbol.section == SHN_UNDEF ||
		    symbol.section == SHN_ABS || !symbol.name[0])
			continue;
		struct symbol_name name = {(u32)((const u8 *)symbol.name - symbols.names.data),
					   strings, symbol.binding, true};
		TRY(add(table, name, symbol.value - bias, symbol.value - bias + symbol.size));
	}
	return NULL;
}

struct error *symbol_table_read_variables(struct symbol_table *table,
					  const struct symbol_sources *sources)
{
	if (sources->full)
		TRY(add_variables(table, sources->full, STRINGS_FULL,
				  elf_debug_bias(sources->full, sources->binary)));
	TRY(add_variables(table, sources->binary, STRINGS_DYNAMIC, 0));
	return symbol_table_finish(table);
}

struct error *symbol_table_finish(struct symbol_table *table)
{
	range_list *ranges = &table->ranges;
	u64 next_start = UINT64_MAX;

	TRY(buffer_check(&table->own_strings));
	table->strings[STRINGS_OWN] = buffer_bytes(&table->own_strings);
	TRY_ALLOC(ranges_sort(ranges));
	for (size_t i = ranges->count; i-- > 0;) {
		struct range *range = &ranges->items[i];
		if (i + 1 < ranges->count && range[1].start != range->start)
			next_start = range[1].start;
		if (!table->names.items[range->value].sized)
			range->end = MIN(range->end, next_start);
	}
	TRY_ALLOC(ranges_sort(ranges));
	return NULL;
}

static int binding_rank(u8 binding)
{
	return binding == STB_WEAK ? 0 : binding == STB_GLOBAL ? 2 : 1;
}

/* Positive if `a` is the better name for an address that both cover. */
static int compare_names(const struct symbol_table *table, const struct range *a,
			 const struct range *b)
{
	const struct symbol_name *x = &table->names.items[a->value];
	const struct symbol_name *y = &table->names.items[b->value];
	const char *first = symbol_text(table, a->value), *second = symbol_text(table, b->value);

	return COMPARE(x->sized, y->sized) ?: COMPARE(a->start, b->start) ?:
	       COMPARE(binding_rank(x->binding), binding_rank(y->binding)) ?:
	       COMPARE(strspn(second, "_"), strspn(first, "_")) ?:
	       COMPARE(strlen(first), strlen(second)) ?: COMPARE(b->value, a->value);
}

static struct symbol symbol_of(const struct symbol_table *table, const struct range *range)
{
	return (struct symbol){symbol_text(table, range->value), range->start,
			       range->end - range->start};
}

bool symbol_table_at(const struct symbol_table *table, u64 address, struct symbol *symbol)
{
	const struct range *best = NULL;

	ranges_for_each_at (range, &table->ranges, address) {
		if (best && table->names.items[best->value].sized && range->start < best->start)
			break;
		if (!best || compare_names(table, range, best) > 0)
			best = range;
	}
	if (best)
		*symbol = symbol_of(table, best);
	return best;
}

bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *symbol)
{
	size_t length = strlen(name);

	vec_for_each (range, &table->ranges) {
		const char *text = symbol_text(table, range->value);
		if (starts_with(text, name) &&
		    (!text[length] || starts_with(text + length, "@@"))) {
			*symbol = symbol_of(table, range);
			return true;
		}
	}
	return false;
}
