/*
 * An entry holds "binary", "debug" or both. The first program with an id gets the entry of variant
 * 0. Others get variants that follow from their fingerprints, and leave a file "shared" in the
 * first.
 */
#include "object/store/binaries.h"

#include <sys/mman.h>

#include "object/elf/identity.h"

#define SHARED_MARK "shared"
#define VARIANTS 3

static const char *const role_names[] = {[STORE_BINARY] = "binary", [STORE_DEBUG] = "debug"};

/* A stripped twin has the same first two, and so finds the program's entry if it can. */
static struct store_key nth_key(const struct build_id *id, struct fingerprint fingerprint,
				unsigned number)
{
	u32 loaded = fingerprint.code + fingerprint.exports;
	u32 variants[VARIANTS] = {0, loaded, loaded + fingerprint.names};

	return (struct store_key){*id, variants[number]};
}

static bool has_file(const struct store *store, const struct store_key *key, const char *name)
{
	AUTO_CLOSE int fd = store_open(store, key, name);

	return fd >= 0;
}

bool store_has(const struct store *store, const struct store_key *key, enum store_role role)
{
	return has_file(store, key, role_names[role]);
}

bool store_is_shared(const struct store *store, const struct build_id *id)
{
	return has_file(store, &(struct store_key){*id}, SHARED_MARK);
}

static struct elf_file *open_file(const struct store *store, const struct store_key *key,
				  enum store_role role)
{
	AUTO_CLOSE int fd = store_open(store, key, role_names[role]);
	struct elf_file *file = NULL;

	if (fd >= 0)
		note_shortage(store->notes,
			      elf_file_map(fd, "a file in the store", store->notes, &file));
	return file;
}

struct elf_file *stored_file(const struct store *store, const struct build_id *id,
			     struct fingerprint fingerprint, enum store_role role)
{
	bool shared = store_is_shared(store, id);

	if (!fingerprint_is_known(fingerprint) || (!shared && role == STORE_DEBUG))
		return shared ? NULL : open_file(store, &(struct store_key){*id}, role);
	for (unsigned i = 0; i < VARIANTS; i++) {
		struct store_key key = nth_key(id, fingerprint, i);
		AUTO_DESTROY(elf_file) struct elf_file *file = open_file(store, &key, STORE_BINARY);

		if (file && fingerprints_match(elf_fingerprint(file), fingerprint))
			return role == STORE_BINARY ? TAKE(file) : open_file(store, &key, role);
	}
	return NULL;
}

/* Whether the entry is this program's, or could become so. */
enum tenancy {
	TENANCY_OTHER,
	TENANCY_FREE,
	TENANCY_OWN,
};

static enum tenancy tenancy_of(const struct store *store, const struct store_key *key,
			       const struct elf_file *binary)
{
	AUTO_DESTROY(elf_file) struct elf_file *there = open_file(store, key, STORE_BINARY);

	if (there)
		return fingerprints_match(elf_fingerprint(there), elf_fingerprint(binary))
			       ? TENANCY_OWN
			       : TENANCY_OTHER;
	there = open_file(store, key, STORE_DEBUG);
	return !there ? TENANCY_FREE : elf_describes(there, binary) ? TENANCY_OWN : TENANCY_OTHER;
}

struct store_key store_key_of(const struct store *store, const struct elf_file *binary)
{
	struct fingerprint fingerprint = elf_fingerprint(binary);
	const struct build_id *id = elf_file_id(binary);
	unsigned chosen = VARIANTS - 1;

	if (is_content_id(id))
		return (struct store_key){*id};
	for (unsigned i = VARIANTS; i-- > 0;) {
		struct store_key key = nth_key(id, fingerprint, i);
		enum tenancy tenancy = tenancy_of(store, &key, binary);

		if (tenancy == TENANCY_OWN)
			return key;
		chosen = tenancy == TENANCY_FREE ? i : chosen;
	}
	return nth_key(id, fingerprint, chosen);
}

/* The original may have been overwritten since it was mapped. */
static bool is_faithful(int fd, const void *context)
{
	const struct elf_file *original = context;
	AUTO_DESTROY(elf_file) struct elf_file *copy = NULL;

	error_destroy(elf_file_map(fd, original->path, NULL, &copy));
	if (!copy)
		return false;
	if (is_content_id(elf_file_id(original)))
		return build_id_equal(elf_file_id(copy), elf_file_id(original));
	return build_id_equal(&copy->build_id, &original->build_id) &&
	       fingerprints_match(elf_fingerprint(copy), elf_fingerprint(original));
}

static struct error *put(const struct store *store, const struct store_key *key,
			 enum store_role role, const struct copy *copy, bool *added)
{
	const struct elf_file *file = copy->file;
	AUTO_DESTROY(elf_file) struct elf_file *there = open_file(store, key, role);
	struct store_item mark = {{key->id}, SHARED_MARK, file->path};
	struct store_item item = {*key, role_names[role], file->path, &file->image,
				  1,	is_faithful,	  file};

	*added = false;
	if (there && !copy->replace && there->image.size >= file->image.size)
		return NULL;
	struct error *error = key->variant ? store_put(store, &mark) : NULL;
	TRY(error_wrap(error ?: store_put(store, &item), "cannot keep a copy of %s", file->path));
	*added = true;
	return NULL;
}

static enum store_role role_of(const struct copy *copy)
{
	return copy->file == copy->binary ? STORE_BINARY : STORE_DEBUG;
}

struct error *copy_to_store(const struct store *store, const struct copy *copy, bool *added)
{
	struct store_key key = store_key_of(store, copy->binary);

	return put(store, &key, role_of(copy), copy, added);
}

struct error *copy_debug_file_to_store(const struct store *store, const struct elf_file *debug,
				       bool replace)
{
	AUTO(store_listing_deinit) struct store_listing listing = {0};
	struct copy copy = {debug, .replace = replace};
	struct store_key first = {debug->build_id};
	bool added;

	TRY(store_list(store, &listing));
	vec_for_each (entry, &listing.entries) {
		if (!build_id_equal(&entry->key.id, &first.id))
			continue;
		AUTO_DESTROY(elf_file)
		struct elf_file *binary = open_file(store, &entry->key, STORE_BINARY);
		if (binary && elf_describes(debug, binary))
			return put(store, &entry->key, STORE_DEBUG, &copy, &added);
	}
	if (store_has(store, &first, STORE_BINARY))
		return error_hint(
			error_new("%s is not the debug file of the stored program that has "
				  "its build-id",
				  debug->path),
			"Add its own binary first.");
	return put(store, &first, STORE_DEBUG, &copy, &added);
}

void map_stored_copy(const struct store *store, const struct copy *copy)
{
	struct store_key key = store_key_of(store, copy->binary);
	AUTO_CLOSE int fd = store_open(store, &key, role_names[role_of(copy)]);
	struct bytes image = copy->file->image;

	if (!copy->file->owns_image || fd < 0 || lseek(fd, 0, SEEK_END) != (off_t)image.size)
		return;
	/* Other threads are reading the image. They find the same bytes before and after. */
	void *twin = mmap(NULL, image.size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (twin != MAP_FAILED && mremap(twin, image.size, image.size,
					 MREMAP_MAYMOVE | MREMAP_FIXED, image.data) == MAP_FAILED)
		munmap(twin, image.size);
}
