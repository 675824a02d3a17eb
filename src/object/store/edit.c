#include "object/store/edit.h"

#include "base/file.h"
#include "object/elf/identity.h"
#include "object/locate/path.h"
#include "object/locate/search.h"
#include "object/store/binaries.h"

static struct error *open_file(const struct store *store, const char *path, struct elf_file **file)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_CLOSE int fd = -1;

	TRY(open_regular(path, &fd, NULL));
	TRY(elf_file_map(fd, real ?: path, store->notes, file));
	elf_file_id(*file); /* so that a copy can be checked against what it was now */
	return NULL;
}

static struct error *copy_in(const struct store *store, const struct elf_file *file, bool replace)
{
	AUTO(search_deinit) struct search search = {.notes = store->notes};
	struct copy copy = {file, file, replace};
	bool added;

	if (file->cut_short)
		return error_new("%s is cut short", file->path);
	if (!elf_file_has_code(file) && !file->build_id.size)
		return error_hint(
			error_new("%s has neither code nor a build-id", file->path),
			"Add its binary, which brings along the file that its debuglink names.");
	if (!elf_file_has_code(file))
		return copy_debug_file_to_store(store, file, replace);
	TRY(copy_to_store(store, &copy, &added));
	copy.file = search_debug_file_near(&search, file, file->path, OWN_ROOT);
	return copy.file ? copy_to_store(store, &copy, &added) : NULL;
}

struct error *store_add_file(const struct store *store, const char *path)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	TRY(open_file(store, path, &file));
	return copy_in(store, file, false);
}

static bool is_id(const char *word, struct build_id *id)
{
	return access(word, F_OK) != 0 && build_id_parse(word, id);
}

static struct error *not_in_store(const char *word)
{
	return error_hint(error_new("%s is not in the store", word),
			  "'perch buildid-cache --list' shows what is.");
}

static struct error *update_from_origin(const struct store *store, const struct store_entry *entry)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	TRY(open_file(store, entry->origin, &file));
	if (!build_id_equal(elf_file_id(file), &entry->key.id))
		return error_new("%s is now another build", entry->origin);
	return copy_in(store, file, true);
}

struct error *store_update_file(const struct store *store, const char *path_or_id)
{
	AUTO(store_listing_deinit) struct store_listing listing = {0};
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	struct build_id id;
	bool found = false;

	if (!is_id(path_or_id, &id)) {
		TRY(open_file(store, path_or_id, &file));
		return copy_in(store, file, true);
	}
	TRY(store_list(store, &listing));
	vec_for_each (entry, &listing.entries) {
		if (!build_id_equal(&entry->key.id, &id))
			continue;
		TRY(error_hint(error_wrap(update_from_origin(store, entry), "cannot update %s",
					  path_or_id),
			       "The stored copy stays. Name the file to update it from."));
		found = true;
	}
	return found ? NULL : not_in_store(path_or_id);
}

/* Which entries to remove. NULL matches any. */
struct selection {
	const struct build_id *id;
	const u32 *variant;
	const char *origin;
};

static struct error *remove_selected(const struct store *store, struct selection selected,
				     const char *word)
{
	AUTO(store_listing_deinit) struct store_listing listing = {0};
	bool found = false;

	TRY(store_list(store, &listing));
	vec_for_each (entry, &listing.entries) {
		if ((selected.id && !build_id_equal(&entry->key.id, selected.id)) ||
		    (selected.variant && entry->key.variant != *selected.variant) ||
		    (selected.origin && !same_text(entry->origin, selected.origin)))
			continue;
		TRY(store_remove(store, &entry->key));
		found = true;
	}
	return found ? NULL : not_in_store(word);
}

struct error *store_remove_file(const struct store *store, const char *path_or_id)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	struct store_key key;

	if (is_id(path_or_id, &key.id))
		return remove_selected(store, (struct selection){&key.id}, path_or_id);
	TRY(open_file(store, path_or_id, &file));
	key = store_key_of(store, file);
	return remove_selected(store, (struct selection){&key.id, &key.variant}, path_or_id);
}

struct error *store_purge_path(const struct store *store, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	return remove_selected(store, (struct selection){.origin = real ?: path}, path);
}
