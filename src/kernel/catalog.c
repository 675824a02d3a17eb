#include "kernel/catalog.h"

#include "base/parse.h"

void catalog_deinit(struct catalog *catalog)
{
	vec_deinit(&catalog->entries);
	arena_deinit(&catalog->arena);
}

static bool keep_text(struct catalog *catalog, const char **text)
{
	return !*text || (*text = arena_strdup(&catalog->arena, *text));
}

struct error *catalog_add(struct catalog *catalog, struct catalog_entry entry)
{
	TRY_ALLOC(keep_text(catalog, &entry.name) && keep_text(catalog, &entry.alias) &&
		  keep_text(catalog, &entry.description) && vec_push(&catalog->entries, entry));
	return NULL;
}

const char *catalog_nearest(const struct catalog *catalog, const char *typed)
{
	struct nearest nearest = {.typed = typed};

	vec_for_each (entry, &catalog->entries) {
		nearest_offer(&nearest, entry->name);
		if (entry->alias)
			nearest_offer(&nearest, entry->alias);
	}
	return nearest.best;
}
