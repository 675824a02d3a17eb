#include "object/names/overloads.h"

#include <ctype.h>
#include <endian.h>

#include "base/pages.h"
#include "base/prefetch.h"
#include "base/sort.h"
#include "object/names/demangle.h"

/* Names that agree this far stay in any order, which bounds the depth of the sort. */
#define LONGEST_KEY (4 * KIB)
/* Clones of a function, and instances of a template with its name, may lie before an overload. */
#define MOST_NEIGHBOURS 32
#define MOST_NAMES ((size_t)1 << 30)
#define FEW_NAMES 4
#define PREFETCH_DISTANCE 16

static const struct index_layout layout = {"overloads", 1};

void overloads_deinit(struct overloads *overloads)
{
	index_deinit(&overloads->index);
	vec_deinit_unless_borrowed(&overloads->sorted);
}

/* The marks of a const member or a static function come first, and would part it from its
 * overloads. */
static const char *key_of(const char *name)
{
	if (starts_with(name, "_ZN"))
		return name + 3 + (isdigit((u8)name[3]) ? 0 : strspn(name + 3, "rVKRO"));
	return starts_with(name, "_ZL") ? name + 3 : name + 2;
}

static const char *key_at(const struct overloads *overloads, size_t position)
{
	const char *name = symbol_text(overloads->table, position);

	return spells_parameters(name) ? key_of(name) : "";
}

/* While names are sorted, an item's value is a position in the table and where that name's key
 * lies. */
static u64 sorted_value(const struct symbol_table *table, size_t position, const char *key)
{
	u64 strings = table->names.items[position].strings % STRINGS_KINDS;

	return position << 34 | strings << 32 |
	       (u32)((const u8 *)key - table->strings[strings].data);
}

/* From a byte of the item's key to the end of the strings that it is among. */
static struct bytes rest_of(const struct symbol_table *table, const struct keyed *item,
			    size_t depth)
{
	struct bytes strings = table->strings[item->value >> 32 & 3];
	size_t offset = (u32)item->value + depth;

	return (struct bytes){strings.data + offset, strings.size - offset};
}

/* The first eight bytes of a string, as a number that sorts as they do. */
static u64 first_word(struct bytes text)
{
	const u64 ones = 0x0101010101010101;
	u64 word = 0;

	if (likely(text.size >= sizeof word))
		word = load_u64(text.data);
	else
		memcpy(&word, text.data, text.size);
	word = le64toh(word);

	u64 zeros = (word - ones) & ~word & ones << 7;
	return __builtin_bswap64(word & (zeros ^ (zeros - 1)));
}

static void sort_by_insertion(const struct symbol_table *table, struct keyed *items, size_t count,
			      size_t depth)
{
	for (size_t i = 1; i < count; i++) {
		for (size_t at = i;
		     at && strncmp((const char *)rest_of(table, &items[at - 1], depth).data,
				   (const char *)rest_of(table, &items[at], depth).data,
				   LONGEST_KEY + sizeof(u64) - depth) > 0;
		     at--)
			SWAP(items[at - 1], items[at]);
	}
}

/* Eight bytes at a time. Those before `depth` are equal, and none of them ends a name. */
static void sort_from(const struct symbol_table *table, struct keyed *items, struct keyed *scratch,
		      size_t count, size_t depth)
{
	if (count <= FEW_NAMES) {
		sort_by_insertion(table, items, count, depth);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (i + PREFETCH_DISTANCE < count)
			prefetch(rest_of(table, &items[i + PREFETCH_DISTANCE], depth).data);
		items[i].key = first_word(rest_of(table, &items[i], depth));
	}
	sort_keyed(items, scratch, count);
	for (size_t i = 0, run; i < count; i += run) {
		run = keyed_run(items + i, count - i);
		if (run > 1 && (u8)items[i].key && depth < LONGEST_KEY)
			sort_from(table, items + i, scratch, run, depth + sizeof(u64));
	}
}

static struct error *sort_names(struct overloads *overloads)
{
	const struct symbol_table *table = overloads->table;
	size_t total = MIN(table->names.count, MOST_NAMES), count = 0;
	AUTO_FREE struct keyed *items = malloc((2 * total + 1) * sizeof *items);

	TRY_ALLOC(items);
	for (size_t i = 0; i < total; i++) {
		const char *key = key_at(overloads, i);

		if (i + PREFETCH_DISTANCE < total)
			prefetch(symbol_text(table, i + PREFETCH_DISTANCE));
		if (*key)
			items[count++].value = sorted_value(table, i, key);
	}
	prefault(items + count, count * sizeof *items);
	sort_from(table, items, items + count, count, 0);
	TRY_ALLOC(vec_resize(&overloads->sorted, count));
	for (size_t i = 0; i < count; i++)
		overloads->sorted.items[i] = (u32)(items[i].value >> 34);
	return NULL;
}

bool overloads_adopt(struct overloads *overloads)
{
	const u32 *positions = (const u32 *)overloads->index.parts[0].data;
	size_t count = overloads->index.parts[0].size / sizeof *positions;

	for (size_t i = 0; i < count; i++)
		if (positions[i] >= overloads->table->names.count)
			return false;
	overloads->sorted.items = (u32 *)positions;
	overloads->sorted.count = count;
	return true;
}

struct error *overloads_read(struct overloads *overloads, const struct symbol_table *table)
{
	struct index *index = &overloads->index;

	*overloads =
		(struct overloads){table, .index = {table->index.store, &layout, table->index.key}};
	if (index_load(index) && overloads_adopt(overloads))
		return NULL;
	index_deinit(index);
	TRY(sort_names(overloads));
	index->parts[0] = VEC_BYTES(&overloads->sorted);
	index_save(index);
	return NULL;
}

/* The first place in the order whose name is not before this one. */
static size_t place_of(const struct overloads *overloads, const char *name)
{
	const char *key = key_of(name);
	size_t low = 0, high = overloads->sorted.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strncmp(key_at(overloads, overloads->sorted.items[middle]), key, LONGEST_KEY) <
		    0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The identifiers that a key starts with. In a name without a scope, only the first is no
 * parameter. */
static size_t stem_length(const char *name)
{
	const char *key = key_of(name), *at = key;
	bool nested = starts_with(name, "_ZN");

	while (isdigit((u8)*at) && (nested || at == key)) {
		char *identifier;
		size_t length = strtoul(at, &identifier, 10);

		at = identifier + strnlen(identifier, length);
	}
	return (size_t)(at - key);
}

struct comparison {
	const char *name;
	size_t stem; /* how much of its key an overload must have too */
	struct buffer plain, signature, other;
	struct namesakes found;
};

static void comparison_deinit(struct comparison *comparison)
{
	buffer_deinit(&comparison->plain);
	buffer_deinit(&comparison->signature);
	buffer_deinit(&comparison->other);
}

/* Without its version, which belongs neither to the name nor to the parameters. */
static const char *spell(struct buffer *out, const char *name, bool with_parameters)
{
	out->size = 0;
	(with_parameters ? demangle_with_parameters : demangle)(out, name);
	out->size = strcspn(buffer_text(out), "@");
	return buffer_text(out);
}

/* False once the neighbour is so unlike that no overload can lie beyond it. */
static bool compare_with(struct comparison *comparison, const char *neighbour)
{
	if (same_text(neighbour, comparison->name))
		return (comparison->found.listed = true);
	if (!spells_parameters(neighbour) ||
	    strncmp(key_of(neighbour), key_of(comparison->name), comparison->stem) != 0)
		return false;
	if (!comparison->plain.size)
		spell(&comparison->plain, comparison->name, false);

	const char *plain = buffer_text(&comparison->plain);
	const char *other = spell(&comparison->other, neighbour, false);
	if (!starts_with(other, plain))
		return false;
	if (other[comparison->plain.size])
		return true;
	if (!comparison->signature.size)
		spell(&comparison->signature, comparison->name, true);
	if (same_text(spell(&comparison->other, neighbour, true),
		      buffer_text(&comparison->signature)))
		comparison->found.listed = true;
	else
		comparison->found.overloaded = true;
	return !comparison->found.overloaded;
}

struct namesakes overloads_find(const struct overloads *overloads, const char *name)
{
	AUTO(comparison_deinit) struct comparison comparison = {name};
	const u32 *sorted = overloads->sorted.items;

	if (!spells_parameters(name) || !sorted)
		return comparison.found;
	comparison.stem = stem_length(name);

	size_t place = place_of(overloads, name);
	size_t end = MIN(place + MOST_NEIGHBOURS, overloads->sorted.count);
	for (size_t i = place; i < end; i++)
		if (!compare_with(&comparison, symbol_text(overloads->table, sorted[i])))
			break;
	for (size_t i = place; i-- > 0 && place - i <= MOST_NEIGHBOURS;)
		if (!compare_with(&comparison, symbol_text(overloads->table, sorted[i])))
			break;
	return comparison.found;
}
