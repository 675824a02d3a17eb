#include "object/finder.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include "base/pool.h"
#include "base/table.h"
#include "object/path.h"
#include "object/search.h"

struct finder {
	struct finder_options options;
	struct search search;
	pthread_mutex_t lock;
	VEC(struct binary *) binaries;
	struct table by_id;
};

static struct bytes host_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return (struct bytes){0};
	return (struct bytes){(const u8 *)header,
			      header->e_shoff + header->e_shnum * header->e_shentsize};
}

struct error *finder_create(const struct finder_options *options, struct finder **result)
{
	struct finder *finder = calloc(1, sizeof *finder);

	TRY_ALLOC(finder);
	finder->options = *options;
	finder->search = (struct search){.symfs = options->symfs ?: "", .notes = options->notes};
	*result = finder;
	return NULL;
}

void finder_destroy(struct finder *finder)
{
	vec_for_each (binary, &finder->binaries)
		binary_destroy(*binary);
	vec_deinit(&finder->binaries);
	table_deinit(&finder->by_id);
	search_deinit(&finder->search);
	free(finder);
}

struct error *finder_add_image(struct finder *finder, struct bytes image)
{
	return search_add_image(&finder->search, image);
}

static u64 hash_id(const struct build_id *id)
{
	return hash_bytes(id->bytes, sizeof id->bytes, 0);
}

static struct binary *known_binary(const struct finder *finder, const struct build_id *id)
{
	table_for_each_match (probe, &finder->by_id, hash_id(id))
		if (build_id_equal(binary_id(finder->binaries.items[probe.position]), id))
			return finder->binaries.items[probe.position];
	return NULL;
}

static struct error *adopt(struct finder *finder, struct elf_file *file, const char *path,
			   struct binary **result)
{
	AUTO_DESTROY(binary) struct binary *binary = NULL;

	TRY(binary_create(file, path, &finder->search, &binary));
	*result = known_binary(finder, binary_id(binary));
	if (*result)
		return NULL;
	TRY_ALLOC(vec_reserve(&finder->binaries, 1));
	TRY_ALLOC(table_add(&finder->by_id, hash_id(binary_id(binary)), finder->binaries.count));
	*result = finder->binaries.items[finder->binaries.count++] = TAKE(binary);
	return NULL;
}

static bool is_same_inode(const struct binary_identity *identity, int fd, const struct stat *status)
{
	long generation = 0;

	if (identity->inode && identity->inode != status->st_ino)
		return false;
	if (identity->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (u32)generation != (u32)identity->generation)
		return false;
	return !identity->recorded_at || (u64)status->st_ctime <= identity->recorded_at;
}

static enum binary_problem open_file(struct finder *finder, const struct binary_identity *identity,
				     struct elf_file **result)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	AUTO_DESTROY(error) struct error *error = NULL;
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	struct stat status;
	bool same;

	if (same_text(identity->path, "[vdso]")) {
		error = elf_file_over(host_vdso(), identity->path, finder->options.notes, &file);
		same = !identity->foreign;
	} else {
		if (!path_format(path, "%s%s", finder->search.symfs, identity->path))
			return BINARY_MISSING;
		error = path_open(OWN_ROOT, path, &fd, &status)
				?: elf_file_map(fd, path, finder->options.notes, &file);
		same = !error && (finder->options.symfs ||
				  (!identity->foreign && is_same_inode(identity, fd, &status)));
	}
	if (error)
		return error_number(error) == ENOENT ? BINARY_MISSING : BINARY_UNREADABLE;
	if (identity->build_id.size) {
		struct build_id id = elf_file_id(file);
		same = build_id_equal(&id, &identity->build_id);
	}
	if (!same)
		return BINARY_CHANGED;
	*result = TAKE(file);
	return BINARY_FOUND;
}

struct binary *finder_find(struct finder *finder, const struct binary_identity *identity,
			   enum binary_problem *problem)
{
	LOCK_SCOPE(&finder->lock);
	struct binary *binary = known_binary(finder, &identity->build_id);
	struct elf_file *file = NULL;

	*problem = binary ? BINARY_FOUND : open_file(finder, identity, &file);
	if (*problem && identity->build_id.size)
		file = search_binary(&finder->search, &identity->build_id);
	if (file) {
		note_error(finder->options.notes, adopt(finder, file, identity->path, &binary));
		*problem = binary ? BINARY_FOUND : BINARY_UNREADABLE;
	}
	return binary;
}
