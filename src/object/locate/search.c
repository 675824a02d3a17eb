#include "object/locate/search.h"

#include <libdeflate.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/pool.h"
#include "object/elf/identity.h"
#include "object/locate/path.h"
#include "object/store/binaries.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define IMAGE_PATH "a file inside the recording"

/* What a file offers, as bits in rising order of worth. */
enum {
	HAS_SYMBOLS = 1,
	HAS_DWARF = 2,
	HAS_ALL = HAS_SYMBOLS | HAS_DWARF,
};

/* One search under way. Files are offered to it, and it keeps the richest that it accepts. */
struct hunt {
	struct search *search;
	const struct wanted *wanted;
	int root;
	int to_beat, enough;
	struct elf_file *best;
};

/* A binary's .gnu_debuglink. */
struct debug_link {
	const char *name; /* NULL for none */
	u32 checksum;
};

void search_deinit(struct search *search)
{
	vec_for_each (result, &search->results)
		elf_file_destroy(result->file);
	vec_deinit(&search->results);
	vec_deinit(&search->images);
	store_deinit(&search->store);
	store_deinit(&search->indexes);
}

void search_release(struct search *search, const struct elf_file *binary)
{
	LOCK_SCOPE(&search->lock);

	for (size_t i = search->results.count; i-- > 0;) {
		if (search->results.items[i].binary == binary) {
			elf_file_destroy(search->results.items[i].file);
			search->results.items[i] = search->results.items[--search->results.count];
		}
	}
}

struct error *search_add_image(struct search *search, const struct build_id *id, struct bytes image)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	if (!id) {
		TRY(elf_file_over(image, IMAGE_PATH, NULL, &file));
		id = elf_file_id(file);
	}
	LOCK_SCOPE(&search->lock);
	TRY_ALLOC(vec_push(&search->images, (struct search_image){*id, image}));
	return NULL;
}

static int richness(const struct elf_file *file)
{
	return (elf_section_named(file, ".symtab") ? HAS_SYMBOLS : 0) |
	       (elf_section_named(file, ".debug_info") ? HAS_DWARF : 0);
}

static struct hunt hunt_for_any(struct search *search, const struct wanted *wanted)
{
	return (struct hunt){search, wanted, OWN_ROOT, .to_beat = -1, .enough = 0};
}

static bool is_over(const struct hunt *hunt)
{
	return hunt->to_beat >= hunt->enough;
}

/* Takes the file, which may be NULL. */
static void offer(struct hunt *hunt, struct elf_file *file)
{
	if (file && richness(file) > hunt->to_beat && hunt->wanted->accepts(file, hunt->wanted)) {
		hunt->to_beat = richness(file);
		SWAP(hunt->best, file);
	}
	elf_file_destroy(file);
}

/* Takes the descriptor, which may be -1. */
static void offer_descriptor(struct hunt *hunt, int fd, const char *path)
{
	struct elf_file *file = NULL;

	if (fd < 0)
		return;
	note_shortage(hunt->search->notes, elf_file_map(fd, path, hunt->search->notes, &file));
	close(fd);
	offer(hunt, file);
}

PRINTF_LIKE(2, 3) static void offer_path(struct hunt *hunt, const char *format, ...)
{
	char path[PATH_MAX];
	int fd = -1;
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);
	/* Most places hold nothing, which one call can tell. */
	if (is_over(hunt) || length >= PATH_MAX || (hunt->root == OWN_ROOT && access(path, F_OK)))
		return;
	note_shortage(hunt->search->notes, path_open(hunt->root, path, &fd, NULL));
	offer_descriptor(hunt, fd, path);
}

static void offer_images(struct hunt *hunt)
{
	struct search *search = hunt->search;
	LOCK_SCOPE(&search->lock);

	vec_for_each (image, &search->images) {
		struct elf_file *file = NULL;
		if (is_over(hunt) || !build_id_equal(&image->id, &hunt->wanted->id))
			continue;
		note_shortage(search->notes,
			      elf_file_over(image->bytes, IMAGE_PATH, search->notes, &file));
		offer(hunt, file);
	}
}

static void offer_stored(struct hunt *hunt, enum store_role role)
{
	const struct wanted *wanted = hunt->wanted;
	const struct store *store = &hunt->search->store;

	if (is_over(hunt))
		return;
	/* The binary is read for its fingerprint only where that decides something. */
	bool shared = wanted->binary && store_is_shared(store, &wanted->id);
	offer(hunt,
	      stored_file(store, &wanted->id,
			  shared ? elf_fingerprint(wanted->binary) : wanted->fingerprint, role));
}

static void offer_from_debug_folder(struct hunt *hunt, const char *prefix)
{
	AUTO(buffer_deinit) struct buffer text = {0};

	add_build_id_text(&text, hunt->wanted->build_id);
	const char *id = buffer_text(&text);
	note_error(hunt->search->notes, buffer_check(&text));
	if (id[0])
		offer_path(hunt, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", prefix, id, id + 2);
}

/* The places outside the recording that keep files by their ids. */
static void offer_kept(struct hunt *hunt)
{
	static const char *const perf_names[] = {"elf", "debug", "vdso"};
	char path[PATH_MAX];

	offer_stored(hunt, STORE_BINARY);
	offer_stored(hunt, STORE_DEBUG);
	if (hunt->search->symfs)
		offer_from_debug_folder(hunt, hunt->search->symfs);
	offer_from_debug_folder(hunt, "");
	for (size_t i = 0; hunt->wanted->build_id.size && i < ARRAY_SIZE(perf_names); i++)
		if (perf_cache_path(&hunt->wanted->id, perf_names[i], path))
			offer_path(hunt, "%s", path);
}

static void offer_by_id(struct hunt *hunt)
{
	offer_images(hunt);
	offer_kept(hunt);
}

static void offer_download(struct hunt *hunt, enum download kind)
{
	struct search *search = hunt->search;

	if (hunt->wanted->build_id.size && !is_over(hunt))
		offer_descriptor(hunt,
				 debuginfod_fetch(&search->debuginfod, hunt->wanted->build_id, kind,
						  search->notes),
				 "a file from debuginfod");
}

/* Hands the best file to the search. */
static const struct elf_file *finish(struct hunt *hunt)
{
	struct search_result result = {hunt->wanted->id, hunt->best, hunt->wanted->binary};
	LOCK_SCOPE(&hunt->search->lock);

	if (!hunt->best || vec_push(&hunt->search->results, result))
		return hunt->best;
	elf_file_destroy(hunt->best);
	note_error(hunt->search->notes, error_no_memory());
	return NULL;
}

static struct wanted wanted_by_id(const struct build_id *id, struct fingerprint fingerprint)
{
	return (struct wanted){
		.id = *id,
		.build_id = {id->bytes, is_content_id(id) ? 0 : id->size},
		.fingerprint = fingerprint,
	};
}

static bool is_binary(const struct elf_file *file, const struct wanted *wanted)
{
	return elf_file_has_code(file) && build_id_equal(elf_file_id(file), &wanted->id) &&
	       (!fingerprint_is_known(wanted->fingerprint) ||
		fingerprints_match(elf_fingerprint(file), wanted->fingerprint));
}

/* Outside the recording, an id that many programs have proves nothing on its own. */
static bool is_proven_binary(const struct elf_file *file, const struct wanted *wanted)
{
	return is_binary(file, wanted) && (fingerprint_is_known(wanted->fingerprint) ||
					   !file->build_id.size || !elf_has_constant_id(file));
}

struct elf_file *search_binary(struct search *search, const struct build_id *id,
			       struct fingerprint fingerprint, bool may_download)
{
	struct wanted wanted = wanted_by_id(id, fingerprint);
	struct hunt hunt = hunt_for_any(search, &wanted);

	wanted.accepts = is_binary;
	offer_images(&hunt);
	wanted.accepts = is_proven_binary;
	offer_kept(&hunt);
	if (may_download)
		offer_download(&hunt, DOWNLOAD_BINARY);
	return hunt.best;
}

/* One with code would have been taken for the binary, had it been the right one. */
static bool is_lone_debug_file(const struct elf_file *file, const struct wanted *wanted)
{
	return !elf_file_has_code(file) && build_id_equal(&file->build_id, &wanted->id);
}

struct elf_file *search_debug_file_by_id(struct search *search, const struct build_id *id,
					 struct fingerprint fingerprint)
{
	struct wanted wanted = wanted_by_id(id, fingerprint);
	struct hunt hunt = {search, &wanted, OWN_ROOT, 0, HAS_ALL};

	wanted.accepts = is_lone_debug_file;
	offer_by_id(&hunt);
	if (hunt.to_beat < HAS_DWARF)
		offer_download(&hunt, DOWNLOAD_DEBUG_FILE);
	return hunt.best;
}

static struct debug_link debug_link_of(const struct elf_file *binary)
{
	struct cursor section = elf_read_section(binary, ".gnu_debuglink");
	const char *name = cursor_string(&section);

	cursor_seek(&section, align_up(cursor_offset(&section), 4));
	u32 checksum = cursor_u32(&section);
	return (struct debug_link){section.failed ? NULL : name, checksum};
}

/* Without a build-id, the checksum in the link is all that ties a debug file to its binary. */
static bool is_debug_file(const struct elf_file *file, const struct wanted *wanted)
{
	const struct debug_link *link = wanted->context;
	struct bytes id = wanted->build_id, own = file->whole_build_id;

	if (id.size)
		return own.size == id.size && memcmp(own.data, id.data, id.size) == 0 &&
		       elf_describes(file, wanted->binary);
	return link->name &&
	       libdeflate_crc32(0, file->image.data, file->image.size) == link->checksum;
}

static struct wanted debug_file_of(const struct elf_file *binary, struct debug_link *link)
{
	return (struct wanted){
		.binary = binary,
		.id = binary->build_id.size ? binary->build_id : *elf_file_id(binary),
		.build_id = binary->whole_build_id,
		.accepts = is_debug_file,
		.context = link,
	};
}

static void offer_beside(struct hunt *hunt, const char *prefix, const char *path, const char *link)
{
	int folder = (int)(path_base(path) - path);

	if (link) {
		offer_path(hunt, "%s%.*s%s", prefix, folder, path, link);
		offer_path(hunt, "%s%.*s.debug/%s", prefix, folder, path, link);
	}
	offer_path(hunt, "%s%s.debug", prefix, path);
}

const struct elf_file *search_debug_file(struct search *search, const struct elf_file *binary,
					 const char *path)
{
	struct debug_link link = debug_link_of(binary);

	if (!binary->build_id.size && !link.name)
		return NULL;
	struct wanted wanted = debug_file_of(binary, &link);
	struct hunt hunt = {search, &wanted, OWN_ROOT, richness(binary), HAS_ALL};
	const char *symfs = search->symfs ?: "";
	char debug_folder[PATH_MAX];

	offer_by_id(&hunt);
	offer_beside(&hunt, symfs, path, link.name);
	if (path_format(debug_folder, "%s" DEBUG_FOLDER, symfs))
		offer_beside(&hunt, debug_folder, path, link.name);
	offer_path(&hunt, "%s%s", symfs, path);
	if (hunt.to_beat < HAS_DWARF)
		offer_download(&hunt, DOWNLOAD_DEBUG_FILE);
	return finish(&hunt);
}

const struct elf_file *search_debug_file_near(struct search *search, const struct elf_file *binary,
					      const char *path, int root)
{
	struct debug_link link = debug_link_of(binary);
	struct wanted wanted = debug_file_of(binary, &link);
	struct hunt hunt = {search, &wanted, root, richness(binary), HAS_ALL};

	offer_beside(&hunt, "", path, link.name);
	if (root != OWN_ROOT) {
		offer_from_debug_folder(&hunt, "");
		offer_beside(&hunt, DEBUG_FOLDER, path, link.name);
	}
	return finish(&hunt);
}

const struct elf_file *search_companion(struct search *search, const struct wanted *wanted)
{
	struct hunt hunt = hunt_for_any(search, wanted);

	offer_by_id(&hunt);
	for (size_t i = 0; i < ARRAY_SIZE(wanted->places); i++) {
		const char *beside = wanted->places[i].beside, *name = wanted->places[i].name;
		if (!beside || !name)
			continue;
		int folder = name[0] == '/' ? 0 : (int)(path_base(beside) - beside);
		if (search->symfs)
			offer_path(&hunt, "%s/%.*s%s", search->symfs, folder, beside, name);
		offer_path(&hunt, "%.*s%s", folder, beside, name);
	}
	offer_download(&hunt, DOWNLOAD_DEBUG_FILE);
	return finish(&hunt);
}
