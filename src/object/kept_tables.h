/* Tables that others derive from a binary's sections, kept as indexes. Any thread may use them. */
#pragma once

#include "base/vec.h"
#include "object/elf/elf.h"
#include "object/store/index.h"

/* Set the first two fields and leave the rest zero. */
struct kept_tables {
	const struct store *indexes;
	const struct elf_file *binary;

	pthread_mutex_t lock;
	VEC(struct kept_table *) tables;
};

void kept_tables_deinit(struct kept_tables *kept);

/* What an earlier run derived from this section, or nothing. It is hostile, and lives as long as
 * `kept`. */
struct bytes kept_tables_recall(struct kept_tables *kept, const struct index_layout *layout,
				struct bytes section);
/* Keeps a copy for later runs, if the section is large enough for that to pay. */
void kept_tables_keep(struct kept_tables *kept, const struct index_layout *layout,
		      struct bytes section, struct bytes derived);
