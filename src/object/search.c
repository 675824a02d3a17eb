#include "object/search.h"

#include <libdeflate.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/pool.h"
#include "object/path.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* What a file offers, as bits in rising order of worth. */
enum {
	HAS_SYMBOLS = 1,
	HAS_DWARF = 2,
	HAS_ALL = HAS_SYMBOLS | HAS_DWARF,
};

/* One search under way. Files are offered to it, and it keeps the best that matches. */
struct hunt {
	struct search *search;
	struct build_id id;
	u32 checksum; /* from a debuglink; it stands in when there is no id */
	bool needs_code;
	int to_beat, enough;
	struct elf_file *best;
};

void search_deinit(struct search *search)
{
	vec_deinit(&search->images);
}

struct error *search_add_image(struct search *search, struct bytes image)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;

	TRY(elf_file_over(image, "a binary inside the recording", NULL, &file));
	LOCK_SCOPE(&search->lock);
	TRY_ALLOC(vec_push(&search->images, (struct search_image){image, elf_file_id(file)}));
	return NULL;
}

static int richness(const struct elf_file *file)
{
	return (elf_section_named(file, ".symtab") ? HAS_SYMBOLS : 0) |
	       (elf_section_named(file, ".debug_info") ? HAS_DWARF : 0);
}

static bool is_over(const struct hunt *hunt)
{
	return hunt->to_beat >= hunt->enough;
}

static bool matches(const struct hunt *hunt, const struct elf_file *file)
{
	if (hunt->needs_code && !elf_file_has_code(file))
		return false;
	if (!hunt->id.size)
		return libdeflate_crc32(0, file->image.data, file->image.size) == hunt->checksum;
	struct build_id id = elf_file_id(file);
	return build_id_equal(&id, &hunt->id);
}

/* Takes the file. */
static void offer(struct hunt *hunt, struct elf_file *file)
{
	if (file && richness(file) > hunt->to_beat && matches(hunt, file)) {
		hunt->to_beat = richness(file);
		SWAP(hunt->best, file);
	}
	elf_file_destroy(file);
}

PRINTF_LIKE(2, 3) static void offer_path(struct hunt *hunt, const char *format, ...)
{
	struct elf_file *file = NULL;
	char path[PATH_MAX];
	AUTO_CLOSE int fd = -1;
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);
	/* Most places hold nothing, which one call can tell. */
	if (is_over(hunt) || length >= PATH_MAX || access(path, F_OK) != 0)
		return;
	error_destroy(path_open(OWN_ROOT, path, &fd, NULL)
			      ?: elf_file_map(fd, path, hunt->search->notes, &file));
	offer(hunt, file);
}

static void offer_images(struct hunt *hunt)
{
	LOCK_SCOPE(&hunt->search->lock);

	vec_for_each (image, &hunt->search->images) {
		struct elf_file *file = NULL;
		if (is_over(hunt) || (hunt->id.size && !build_id_equal(&image->id, &hunt->id)))
			continue;
		error_destroy(elf_file_over(image->bytes, "a binary inside the recording",
					    hunt->search->notes, &file));
		offer(hunt, file);
	}
}

static void offer_by_id(struct hunt *hunt)
{
	const char *home = secure_getenv("HOME"), *symfs = hunt->search->symfs;
	char id[BUILD_ID_TEXT_SIZE];

	if (hunt->id.size < 2)
		return;
	build_id_format(&hunt->id, id);
	if (symfs[0])
		offer_path(hunt, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", symfs, id, id + 2);
	offer_path(hunt, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	if (home) {
		offer_path(hunt, "%s/.debug/.build-id/%.2s/%s/elf", home, id, id + 2);
		offer_path(hunt, "%s/.debug/.build-id/%.2s/%s/debug", home, id, id + 2);
		offer_path(hunt, "%s/.debug/.build-id/%.2s/%s/vdso", home, id, id + 2);
	}
}

struct elf_file *search_binary(struct search *search, const struct build_id *id)
{
	struct hunt hunt = {search, *id, .needs_code = true, .to_beat = -1, .enough = 0};

	offer_images(&hunt);
	offer_by_id(&hunt);
	return hunt.best;
}

/* The places where debuggers look for a file that a binary's .gnu_debuglink names. */
static void offer_linked(struct hunt *hunt, const char *path, const char *link)
{
	const char *symfs = hunt->search->symfs;
	int folder = (int)(path_base(path) - path);

	offer_path(hunt, "%s%.*s%s", symfs, folder, path, link);
	offer_path(hunt, "%s%.*s.debug/%s", symfs, folder, path, link);
	offer_path(hunt, "%s" DEBUG_FOLDER "%.*s%s", symfs, folder, path, link);
}

struct elf_file *search_debug_file(struct search *search, const struct elf_file *binary,
				   const char *path)
{
	struct hunt hunt = {search, binary->build_id, .to_beat = richness(binary),
			    .enough = HAS_ALL};
	struct cursor section = elf_read_section(binary, ".gnu_debuglink");
	const char *link = cursor_string(&section);

	cursor_seek(&section, align_up(cursor_offset(&section), 4));
	hunt.checksum = cursor_u32(&section);
	if (!hunt.id.size && section.failed)
		return NULL;

	offer_images(&hunt);
	offer_by_id(&hunt);
	if (!section.failed)
		offer_linked(&hunt, path, link);
	if (hunt.id.size) {
		offer_path(&hunt, "%s%s", search->symfs, path);
		offer_path(&hunt, "%s%s.debug", search->symfs, path);
		offer_path(&hunt, "%s" DEBUG_FOLDER "%s.debug", search->symfs, path);
	}
	return hunt.best;
}
