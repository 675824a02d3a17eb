#include "base/table.h"

#include "base/pages.h"

void table_deinit(struct table *table)
{
	free(table->slots);
	*table = (struct table){0};
}

void table_clear(struct table *table)
{
	if (table->count)
		memset(table->slots, 0, ((size_t)table->mask + 1) * sizeof *table->slots);
	table->count = 0;
}

static void place(struct table *table, struct table_slot slot)
{
	u32 at = slot.hash & table->mask;

	while (table->slots[at].position)
		at = (at + 1) & table->mask;
	table->slots[at] = slot;
}

static bool grow(struct table *table)
{
	size_t old_size = table->slots ? (size_t)table->mask + 1 : 0, size = MAX(2 * old_size, 16);
	struct table_slot *slots =
		size > UINT32_MAX ? NULL : calloc_resident(size * sizeof *slots, sizeof *slots);

	if (!slots)
		return false;
	SWAP(slots, table->slots);
	table->mask = (u32)size - 1;
	for (size_t i = 0; i < old_size; i++)
		if (slots[i].position)
			place(table, slots[i]);
	free(slots);
	return true;
}

bool table_add(struct table *table, u64 hash, size_t position)
{
	if (position >= UINT32_MAX || (table->count >= table->mask / 2 && !grow(table)))
		return false;
	place(table, (struct table_slot){(u32)hash, (u32)position + 1});
	table->count++;
	return true;
}

static u32 slot_of(const struct table *table, u64 hash, size_t position)
{
	u32 at = (u32)hash & table->mask;

	while (table->slots[at].position != position + 1)
		at = (at + 1) & table->mask;
	return at;
}

/* Frees a slot, and moves back the later ones that a probe could no longer reach. */
static void vacate(struct table *table, u32 hole)
{
	u32 mask = table->mask;

	for (u32 at = (hole + 1) & mask; table->slots[at].position; at = (at + 1) & mask) {
		if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole].position = 0;
	table->count--;
}

void u64_map_deinit(struct u64_map *map)
{
	table_deinit(&map->index);
	vec_deinit(&map->entries);
}

struct map_entry *u64_map_put(struct u64_map *map, u64 key)
{
	struct map_entry *entry = u64_map_find(map, key);

	if (entry)
		return entry;
	if (!vec_reserve(&map->entries, 1) ||
	    !table_add(&map->index, hash_u64(key), map->entries.count))
		return NULL;
	entry = &map->entries.items[map->entries.count++];
	*entry = (struct map_entry){.key = key};
	return entry;
}

void u64_map_remove(struct u64_map *map, u64 key)
{
	struct map_entry *entry = u64_map_find(map, key);

	if (!entry)
		return;
	size_t position = (size_t)(entry - map->entries.items), last = --map->entries.count;
	vacate(&map->index, slot_of(&map->index, hash_u64(key), position));
	if (position != last) {
		*entry = map->entries.items[last];
		u32 moved = slot_of(&map->index, hash_u64(entry->key), last);
		map->index.slots[moved].position = (u32)position + 1;
	}
}

void interner_deinit(struct interner *interner)
{
	table_deinit(&interner->index);
	arena_deinit(&interner->arena);
	vec_deinit(&interner->entries);
}

static u32 find_hashed(const struct interner *interner, const void *data, size_t length, u64 hash)
{
	table_for_each_match (probe, &interner->index, hash) {
		const struct interned *entry = &interner->entries.items[probe.position];
		if (entry->length == length && (!length || memcmp(entry->text, data, length) == 0))
			return probe.position;
	}
	return NOT_INTERNED;
}

u32 interner_find(const struct interner *interner, const void *data, size_t length)
{
	return find_hashed(interner, data, length, hash_bytes(data, length, 0));
}

u32 interner_add(struct interner *interner, const void *data, size_t length)
{
	u64 hash = hash_bytes(data, length, 0);
	u32 number = find_hashed(interner, data, length, hash);

	if (number != NOT_INTERNED)
		return number;
	const char *copy = arena_text(&interner->arena, data, length);
	if (!copy || !vec_reserve(&interner->entries, 1) ||
	    !table_add(&interner->index, hash, interner->entries.count))
		return NOT_INTERNED;
	interner->entries.items[interner->entries.count] = (struct interned){copy, length};
	return (u32)interner->entries.count++;
}

const char *intern_text(struct interner *interner, const char *text)
{
	u32 number = interner_add(interner, text, strlen(text));
	return number == NOT_INTERNED ? NULL : interner->entries.items[number].text;
}
