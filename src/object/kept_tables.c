#include "object/kept_tables.h"

#include "base/pool.h"
#include "object/store/index_key.h"

#define LEAST_KEPT MIB

struct kept_table {
	struct index index;
	u8 copy[]; /* of a table that is being saved */
};

void kept_tables_deinit(struct kept_tables *kept)
{
	vec_for_each (table, &kept->tables) {
		index_deinit(&(*table)->index);
		free(*table);
	}
	vec_deinit(&kept->tables);
}

/* NULL for a small section, and without memory. */
static struct kept_table *add_table(struct kept_tables *kept, const struct index_layout *layout,
				    struct bytes section, size_t copy_size)
{
	if (section.size < LEAST_KEPT)
		return NULL;
	AUTO_FREE struct kept_table *table = malloc(sizeof *table + copy_size);
	LOCK_SCOPE(&kept->lock);

	if (!table || !vec_push(&kept->tables, table))
		return NULL;
	table->index = (struct index){kept->indexes, layout, index_key_of(kept->binary)};
	index_key_add(&table->index.key, kept->binary, section);
	return TAKE(table);
}

struct bytes kept_tables_recall(struct kept_tables *kept, const struct index_layout *layout,
				struct bytes section)
{
	struct kept_table *table = add_table(kept, layout, section, 0);

	return table && index_load(&table->index) ? table->index.parts[0] : (struct bytes){0};
}

void kept_tables_keep(struct kept_tables *kept, const struct index_layout *layout,
		      struct bytes section, struct bytes derived)
{
	struct kept_table *table =
		derived.size ? add_table(kept, layout, section, derived.size) : NULL;

	if (!table)
		return;
	table->index.parts[0] =
		(struct bytes){memcpy(table->copy, derived.data, derived.size), derived.size};
	index_save(&table->index);
}
