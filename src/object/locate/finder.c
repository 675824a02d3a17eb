/* The binaries that have been found, each once. recorded.c and captured.c do the finding. */
#include "object/locate/finder.h"

#include <errno.h>

#include "base/file.h"
#include "base/pool.h"
#include "object/locate/finder_state.h"
#include "object/locate/mapped_file.h"

struct error *finder_create(const struct finder_options *options, struct finder **result)
{
	AUTO_DESTROY(finder) struct finder *finder = calloc(1, sizeof *finder);

	TRY_ALLOC(finder);
	finder->options = *options;
	finder->search = (struct search){.symfs = options->symfs, .notes = options->notes};
	finder->copier = (struct copier){&finder->search.store};
	TRY(store_init(&finder->search.store, STORE_OF_BINARIES));
	finder->search.store.notes = options->notes;
	if (!options->recording || options->capture)
		TRY(store_init(&finder->search.indexes, STORE_OF_INDEXES));
	if (!options->recording)
		debuginfod_init(&finder->search.debuginfod);
	if (options->symfs && access(options->symfs, X_OK) != 0)
		return error_errno(errno, "--symfs %s", options->symfs);
	*result = TAKE(finder);
	return NULL;
}

void finder_destroy(struct finder *finder)
{
	copier_deinit(&finder->copier);
	while (finder->known.count)
		finder_drop(finder, finder->known.count - 1);
	vec_deinit(&finder->known);
	table_deinit(&finder->by_id);
	bindings_deinit(&finder->bindings);
	vec_for_each (sighting, &finder->sightings)
		free((char *)sighting->binding.path);
	vec_deinit(&finder->sightings);
	table_deinit(&finder->sighting_index);
	search_deinit(&finder->search);
	free(finder);
}

const struct finder_options *finder_options(const struct finder *finder)
{
	return &finder->options;
}

const struct store *finder_indexes(const struct finder *finder)
{
	return finder->search.indexes.path ? &finder->search.indexes : NULL;
}

/* It leaves out a content id, which takes long to work out and is seldom needed. */
static u64 hash_file(const struct elf_file *file)
{
	return hash_bytes(file->build_id.bytes, sizeof file->build_id.bytes, file->image.size);
}

static bool has_contents(const struct known_binary *known, const struct elf_file *file,
			 struct file_version version)
{
	bool same_version = version.inode && file_versions_equal(known->version, version);

	if (!build_id_equal(&known->file->build_id, &file->build_id) ||
	    known->file->offset != file->offset || known->file->image.size != file->image.size ||
	    known->overwritten)
		return false;
	/* An earlier mapping of the same inode shows the new bytes, whatever it showed before. */
	if (version.inode && known->version.inode == version.inode && !known->in_memory)
		return same_version;
	return build_id_equal(elf_file_id(known->file), elf_file_id(file)) &&
	       (same_version || is_content_id(elf_file_id(file)) ||
		fingerprints_equal(elf_fingerprint(known->file), elf_fingerprint(file)));
}

struct error *finder_adopt(struct finder *finder, struct elf_file *taken, const char *path,
			   struct file_version version, struct known_binary **result)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = taken;
	u64 hash = hash_file(file);
	char ran_from[PATH_MAX];

	table_for_each_match (probe, &finder->by_id, hash) {
		if (has_contents(finder->known.items[probe.position], file, version)) {
			*result = finder->known.items[probe.position];
			return NULL;
		}
	}
	AUTO_FREE struct known_binary *known = calloc(1, sizeof *known);
	AUTO_DESTROY(binary) struct binary *binary = NULL;

	TRY_ALLOC(known && vec_reserve(&finder->known, 1));
	*known = (struct known_binary){.file = file, .version = version};
	path_before_deletion(path, ran_from);
	TRY(binary_create(TAKE(file), ran_from, &finder->search, &binary));
	TRY_ALLOC(table_add(&finder->by_id, hash, finder->known.count));
	known->binary = TAKE(binary);
	*result = finder->known.items[finder->known.count++] = TAKE(known);
	return NULL;
}

struct known_binary *finder_known(const struct finder *finder, const struct binary *binary)
{
	table_for_each_match (probe, &finder->by_id, hash_file(binary_file(binary)))
		if (finder->known.items[probe.position]->binary == binary)
			return finder->known.items[probe.position];
	return NULL;
}

void finder_drop(struct finder *finder, size_t position)
{
	binary_destroy(finder->known.items[position]->binary);
	free(finder->known.items[position]);
	finder->known.items[position] = finder->known.items[--finder->known.count];
}

bool finder_index_known(struct finder *finder)
{
	table_clear(&finder->by_id);
	for (size_t i = 0; i < finder->known.count; i++)
		if (!table_add(&finder->by_id, hash_file(finder->known.items[i]->file), i))
			return false;
	return true;
}

struct binary *finder_find(struct finder *finder, const struct binary_identity *identity,
			   enum binary_problem *problem)
{
	struct known_binary *known = NULL;
	LOCK_SCOPE(&finder->lock);

	if (identity->live_pid)
		known = find_captured(finder, identity, problem);
	else
		note_error(finder->options.notes,
			   error_wrap(find_recorded(finder, identity, &known, problem),
				      "cannot read %s", identity->path));
	if (!known)
		return NULL;
	*problem = BINARY_FOUND;
	return known->binary;
}

struct error *finder_open(struct finder *finder, const char *path, struct binary **binary)
{
	struct known_binary *known;
	struct elf_file *file;
	struct stat status;
	AUTO_CLOSE int fd = -1;
	LOCK_SCOPE(&finder->lock);

	TRY(open_regular(path, &fd, &status));
	TRY(elf_file_map(fd, path, finder->options.notes, &file));
	TRY(finder_adopt(finder, file, path, file_version_of(&status), &known));
	*binary = known->binary;
	return NULL;
}

struct error *finder_add_binding(struct finder *finder, const char *path, struct bytes binding)
{
	LOCK_SCOPE(&finder->lock);

	return bindings_decode(&finder->bindings, path, binding);
}

struct error *finder_add_image(struct finder *finder, const char *name, struct bytes image)
{
	struct build_id id;

	return search_add_image(&finder->search, build_id_parse(name, &id) ? &id : NULL, image);
}

void finder_write_binding(struct finder *finder, const struct binary_identity *identity,
			  const struct binary *binary, struct buffer *out)
{
	struct binding binding = binding_for(identity);
	LOCK_SCOPE(&finder->lock);

	if (bindings_find(&finder->bindings, identity))
		return;
	if (binary)
		binding_describe(&binding, binary_file(binary));
	binding_encode(out, &binding);
}

struct error *finder_visit_images(struct finder *finder, image_visitor *visit, void *context)
{
	vec_for_each (known, &finder->known)
		TRY(visit(context, elf_file_id((*known)->file), (*known)->file->image));
	vec_for_each (result, &finder->search.results)
		TRY(visit(context, &result->id, result->file->image));
	return NULL;
}
