#include "object/kernel/kallsyms.h"

#include <endian.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/pages.h"
#include "base/prefetch.h"
#include "base/sort.h"
#include "object/elf/elf.h"
#include "object/lines.h"

#define LARGEST_TEXT (256 * MIB)
#define LARGEST_MODULE_TEXT (16 * MIB)
/* The list has no sizes. The last function of a module is taken to end with its page. */
#define PAGE_BYTES 4096
/* A type of our own, for a line that only ends the symbol before it. */
#define TYPE_END '?'
/* A search for a function gives up after so many other symbols at its address. */
#define MOST_ALIASES 256
#define USUAL_NAME_SIZE 24
#define PREFAULT_STEP 4096 /* symbols */

enum {
	PART_ENTRIES,
	PART_NAMES,
	PART_MODULES,
};

static const struct index_layout layout = {"kallsyms", 2};

/* An entry's key is the symbol's address. Its value holds the rest, at these bits. */
enum {
	SHIFT_TYPE = 0,
	SHIFT_MODULE = 8, /* one more than an offset in the modules' names; 0 for none */
	SHIFT_NAME = 32,  /* an offset in the symbols' names */
};

struct kallsyms {
	VEC(struct keyed) entries;
	struct buffer names, modules;
	size_t last_name, last_module; /* where each of those has its latest string */
	bool borrowed;		       /* the three lie in an index */
	struct index index;
};

struct error *kallsyms_create(size_t expected, struct kallsyms **result)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *table = calloc(1, sizeof *table);

	TRY_ALLOC(table && vec_reserve(&table->entries, expected) &&
		  buffer_room(&table->names, expected * USUAL_NAME_SIZE));
	*result = TAKE(table);
	return NULL;
}

void kallsyms_destroy(struct kallsyms *table)
{
	index_deinit(&table->index);
	if (!table->borrowed) {
		vec_deinit(&table->entries);
		buffer_deinit(&table->names);
		buffer_deinit(&table->modules);
	}
	free(table);
}

/* Stores a string, unless the latest one ends with it, as "__pfx_read" does with "read". */
static inline size_t add_string(struct buffer *strings, size_t *latest, struct bytes text)
{
	if (strings->size - *latest > text.size &&
	    memcmp(strings->data + strings->size - 1 - text.size, text.data, text.size) == 0)
		return strings->size - 1 - text.size;
	*latest = strings->size;
	buffer_add(strings, text.data, text.size);
	buffer_add_char(strings, '\0');
	return *latest;
}

/* The size of the kernel's list is not known beforehand, so its pages are fetched in steps. */
static void prefault_next_step(struct kallsyms *table)
{
	struct buffer *names = &table->names;
	size_t count = table->entries.count;

	prefault(table->entries.items + count, MIN(table->entries.capacity - count, PREFAULT_STEP) *
						       sizeof *table->entries.items);
	prefault(names->data + names->size,
		 MIN(names->capacity - names->size, PREFAULT_STEP * USUAL_NAME_SIZE));
}

bool kallsyms_add(struct kallsyms *table, const struct kallsyms_line *line)
{
	if (unlikely(table->entries.count % PREFAULT_STEP == PREFAULT_STEP - 1))
		prefault_next_step(table);
	/* A name that starts with '$' only marks the kind of code on Arm. */
	if (!line->address || !line->name.size || line->name.data[0] == '$')
		return true;
	u64 name = add_string(&table->names, &table->last_name, line->name);
	u64 module = line->module.data
			     ? add_string(&table->modules, &table->last_module, line->module) + 1
			     : 0;

	return vec_push(&table->entries,
			(struct keyed){line->address,
				       {name << SHIFT_NAME | module << SHIFT_MODULE |
					(u64)line->type << SHIFT_TYPE}});
}

/* Eight hexadecimal digits at once. */
static u64 hex_word(const u8 *digits)
{
	const u64 ones = 0x0101010101010101;
	u64 word = be64toh(load_u64(digits));

	word = (word & 0xf * ones) + (word >> 6 & ones) * 9;
	word = (word | word >> 4) & 0x00ff00ff00ff00ff;
	word = (word | word >> 8) & 0x0000ffff0000ffff;
	return (word | word >> 16) & UINT32_MAX;
}

/* Over 100,000 lines start like this, and naming waits for them. */
static u64 read_address(struct cursor *line)
{
	if (cursor_left(line) <= 16 || line->at[16] != ' ' || memcmp(line->at, "ffff", 4) != 0)
		return cursor_hex_field(line);
	const u8 *digits = cursor_take(line, 17);
	return hex_word(digits) << 32 | hex_word(digits + 8);
}

bool kallsyms_add_text(struct kallsyms *table, struct cursor *text)
{
	for (struct cursor rest; cursor_line(text, &rest);) {
		struct kallsyms_line line = {read_address(&rest), cursor_u8(&rest)};

		if (cursor_u8(&rest) != ' ')
			continue;
		const u8 *tab = memchr(rest.at, '\t', cursor_left(&rest));
		line.name = (struct bytes){rest.at, (size_t)((tab ?: rest.end) - rest.at)};
		if (tab)
			line.module = (struct bytes){tab + 1, (size_t)(rest.end - tab - 1)};
		if (!kallsyms_add(table, &line))
			return false;
	}
	return true;
}

/* How many of the first `count` entries lie at or below the address. */
static size_t count_up_to(const struct kallsyms *table, size_t count, u64 address)
{
	const struct keyed *entries = table->entries.items;
	size_t low = 0;

	for (; count > 1; count -= count / 2) {
		prefetch(&entries[low + count / 4]);
		prefetch(&entries[low + count / 2 + count / 4]);
		low += entries[low + count / 2].key <= address ? count / 2 : 0;
	}
	return low + (count && entries[low].key <= address);
}

/* The kernel lists its own symbols in order, and then those of its modules. */
static bool sort_entries(struct kallsyms *table)
{
	struct keyed *entries = table->entries.items;
	size_t count = table->entries.count, sorted = 1;
	u64 lowest = UINT64_MAX;

	while (sorted < count && entries[sorted - 1].key <= entries[sorted].key)
		sorted++;
	if (sorted >= count)
		return true;
	for (size_t i = sorted; i < count; i++)
		lowest = MIN(lowest, entries[i].key);

	size_t first = count_up_to(table, sorted, lowest);
	AUTO_FREE struct keyed *scratch = malloc((count - first) * sizeof *scratch);
	if (scratch)
		sort_keyed(entries + first, scratch, count - first);
	return scratch;
}

struct error *kallsyms_finish(struct kallsyms *table)
{
	TRY(buffer_check(&table->names) ?: buffer_check(&table->modules));
	if (table->names.size > LARGEST_TEXT || table->modules.size >= LARGEST_MODULE_TEXT)
		return error_new("there are too many kernel symbols");
	TRY_ALLOC(sort_entries(table));
	return NULL;
}

struct error *kallsyms_parse(struct buffer *text, struct kallsyms **result)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *table = NULL;
	AUTO(buffer_deinit) struct buffer taken = {0};

	SWAP(taken, *text);
	TRY(buffer_check(&taken));
	if (taken.size > LARGEST_TEXT)
		return error_new("%zu bytes are too many for kernel symbols", taken.size);

	struct cursor lines = cursor_over(taken.data, taken.size);
	TRY(kallsyms_create(taken.size / 40, &table));
	TRY_ALLOC(kallsyms_add_text(table, &lines));
	TRY(kallsyms_finish(table));
	*result = TAKE(table);
	return NULL;
}

struct error *kallsyms_read(const char *path, struct kallsyms **table)
{
	AUTO(buffer_deinit) struct buffer text = {0};

	TRY(read_file(path, LARGEST_TEXT, &text));
	return kallsyms_parse(&text, table);
}

static void adopt_index(struct kallsyms *table)
{
	const struct bytes *parts = table->index.parts;

	table->borrowed = true;
	table->entries.items = (struct keyed *)parts[PART_ENTRIES].data;
	table->entries.count = parts[PART_ENTRIES].size / sizeof *table->entries.items;
	table->names = (struct buffer){(char *)parts[PART_NAMES].data, parts[PART_NAMES].size};
	table->modules =
		(struct buffer){(char *)parts[PART_MODULES].data, parts[PART_MODULES].size};
}

struct kallsyms *kallsyms_load(const struct store *indexes, struct store_key key)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *table = calloc(1, sizeof *table);

	if (!table)
		return NULL;
	table->index = (struct index){indexes, &layout, key};
	if (!index_load(&table->index))
		return NULL;
	adopt_index(table);
	return TAKE(table);
}

struct kallsyms *kallsyms_over(const struct bytes parts[INDEX_PARTS])
{
	struct kallsyms *table = calloc(1, sizeof *table);

	if (table) {
		memcpy(table->index.parts, parts, sizeof table->index.parts);
		adopt_index(table);
	}
	return table;
}

bool kallsyms_is_saved(const struct store *indexes, struct store_key key)
{
	AUTO_CLOSE int fd = indexes ? store_open(indexes, &key, layout.name) : -1;

	return fd >= 0;
}

void kallsyms_save(const struct kallsyms *table, const struct store *indexes, struct store_key key)
{
	index_save_now(&(struct index){indexes,
				       &layout,
				       key,
				       {[PART_ENTRIES] = VEC_BYTES(&table->entries),
					[PART_NAMES] = buffer_bytes(&table->names),
					[PART_MODULES] = buffer_bytes(&table->modules)}});
}

static const char *name_of(const struct kallsyms *table, const struct keyed *entry)
{
	return string_at(buffer_bytes(&table->names), entry->value >> SHIFT_NAME) ?: "";
}

static const char *module_of(const struct kallsyms *table, const struct keyed *entry)
{
	u32 module = (u32)entry->value >> SHIFT_MODULE;

	return module ? string_at(buffer_bytes(&table->modules), module - 1) : NULL;
}

static char type_of(const struct keyed *entry)
{
	return (char)(entry->value >> SHIFT_TYPE);
}

static bool is_code(char type)
{
	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static bool ends_text(const char *name)
{
	return name[0] == '_' && (same_text(name, "_etext") || same_text(name, "_einittext"));
}

/*
 * A function reaches to the first entry at a higher address, whose position is `higher`. Any other
 * symbol has no size.
 */
static struct kernel_symbol symbol_of(const struct kallsyms *table, size_t position, size_t higher)
{
	const struct keyed *entry = &table->entries.items[position];
	const struct keyed *next =
		higher < table->entries.count ? &table->entries.items[higher] : NULL;
	struct kernel_symbol symbol = {name_of(table, entry), module_of(table, entry), entry->key};
	u64 end = next ? next->key : UINT64_MAX;

	if (!is_code(type_of(entry)) || ends_text(symbol.name))
		return symbol;
	if (!next || (type_of(next) != TYPE_END &&
		      !same_optional_text(symbol.module, module_of(table, next))))
		end = MIN(end, align_up(symbol.start + 1, PAGE_BYTES));
	symbol.size = end > symbol.start ? end - symbol.start : 0;
	return symbol;
}

static bool is_generated(const char *module)
{
	return module && (same_text(module, "[bpf]") || starts_with(module, "[__builtin__"));
}

/* Of several names for one address this finds the last, which is the one that perf shows. */
bool kallsyms_at(const struct kallsyms *table, u64 address, struct kernel_symbol *symbol)
{
	const struct keyed *entries = table->entries.items;
	size_t higher = count_up_to(table, table->entries.count, address);

	for (size_t i = higher;
	     i-- > 0 && higher - i <= MOST_ALIASES && entries[i].key == entries[higher - 1].key;) {
		*symbol = symbol_of(table, i, higher);
		if (address - symbol->start < symbol->size)
			return !(table->borrowed && is_generated(symbol->module));
	}
	return false;
}

bool kallsyms_ends_with(const struct kallsyms *table, const struct kallsyms_line *line)
{
	if (likely(!table->entries.count || vec_last(&table->entries).key != line->address))
		return false;
	const char *name = name_of(table, &vec_last(&table->entries));

	return strlen(name) == line->name.size &&
	       memcmp(name, line->name.data, line->name.size) == 0;
}

bool kallsyms_address_of(const struct kallsyms *table, const char *name, u64 *address)
{
	vec_for_each (entry, &table->entries) {
		if (same_text(name_of(table, entry), name) && !module_of(table, entry)) {
			*address = entry->key;
			return true;
		}
	}
	return false;
}

bool kallsyms_next(const struct kallsyms *table, const char *glob, size_t *position,
		   struct kernel_symbol *symbol)
{
	size_t literal = strcspn(glob, "*?[\\"), count = table->entries.count;

	while (*position < count) {
		const struct keyed *entry = &table->entries.items[(*position)++];
		const char *name = name_of(table, entry);

		if (strncmp(name, glob, literal) != 0 || fnmatch(glob, name, 0) != 0)
			continue;
		*symbol = symbol_of(table, *position - 1, count_up_to(table, count, entry->key));
		if (symbol->size)
			return true;
	}
	return false;
}

void kallsyms_format(struct buffer *out, const struct kernel_symbol *symbol)
{
	buffer_add_hex(out, symbol->start, 16, '0');
	buffer_printf(out, " t %s%s%s\n", symbol->name, symbol->module ? "\t" : "",
		      symbol->module ?: "");
	buffer_add_hex(out, symbol->start + symbol->size, 16, '0');
	buffer_printf(out, " %c -\n", TYPE_END);
}
