/*
 * Hash tables, with open addressing. All zeros is an empty table. One writer at a time.
 *
 * `struct table` is the general one. It holds only positions in an array that the caller owns, so
 * keys can have any shape and the comparison is inlined:
 *
 *	table_for_each_match (probe, &index, hash)
 *		if (same_key(&rows[probe.position], key))
 *			return &rows[probe.position];
 *	TRY_ALLOC(table_add(&index, hash, row_count));
 */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/prefetch.h"
#include "base/vec.h"

struct table_slot {
	u32 hash;
	u32 position; /* plus one; 0 in a free slot */
};

struct table {
	struct table_slot *slots;
	u32 mask, count;
};

struct table_probe {
	u32 hash, slot;
	u32 position;
};

void table_deinit(struct table *table);
/* Empties the table and keeps its memory. */
void table_clear(struct table *table);
MUST_USE bool table_add(struct table *table, u64 hash, size_t position);

static inline bool table_next(const struct table *table, struct table_probe *probe)
{
	while (table->slots) {
		struct table_slot slot = table->slots[probe->slot++ & table->mask];
		if (!slot.position)
			break;
		if (slot.hash == probe->hash) {
			probe->position = slot.position - 1;
			return true;
		}
	}
	return false;
}

#define table_for_each_match(probe, table, key_hash)                           \
	for (struct table_probe probe = {(u32)(key_hash), (u32)(key_hash), 0}; \
	     table_next(table, &probe);)

static inline void table_prefetch(const struct table *table, u64 hash)
{
	if (table->slots)
		prefetch(&table->slots[hash & table->mask]);
}

/* A map from any u64 to a number or a pointer. `entries` lists it, in no stated order. */
struct map_entry {
	u64 key;
	union {
		u64 value;
		void *pointer;
	};
};

struct u64_map {
	struct table index;
	VEC(struct map_entry) entries;
};

void u64_map_deinit(struct u64_map *map);

/* An entry stays in place until the map next changes. */
static inline struct map_entry *u64_map_find(const struct u64_map *map, u64 key)
{
	table_for_each_match (probe, &map->index, hash_u64(key))
		/* NOLINTNEXTLINE(*NullDereference): a match has an entry */
		if (map->entries.items[probe.position].key == key)
			return &map->entries.items[probe.position];
	return NULL;
}

/* Finds the entry or adds a zeroed one. NULL without memory. */
MUST_USE struct map_entry *u64_map_put(struct u64_map *map, u64 key);
void u64_map_remove(struct u64_map *map, u64 key);

/* Keeps one copy of each distinct run of bytes, and numbers them from 0 as they arrive. */
struct interned {
	const char *text; /* followed by a NUL, aligned to 8 bytes, and never moved */
	size_t length;
};

struct interner {
	struct table index;
	struct arena arena;
	VEC(struct interned) entries;
};

#define NOT_INTERNED UINT32_MAX

void interner_deinit(struct interner *interner);
/* NOT_INTERNED when absent. */
u32 interner_find(const struct interner *interner, const void *data, size_t length);
/* NOT_INTERNED without memory. */
MUST_USE u32 interner_add(struct interner *interner, const void *data, size_t length);
/* The kept copy of a string, or NULL without memory. */
const char *intern_text(struct interner *interner, const char *text);
