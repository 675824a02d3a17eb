#include "object/store/index.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/pool.h"
#include "object/elf/expand.h"

/* "PERCHIDX" on a little-endian host, so that one of the other kind refuses it. */
#define INDEX_MAGIC 0x5844494843524550
#define PART_ALIGNMENT 8

/* The parts follow, each padded with zeros. */
struct index_header {
	u64 magic;
	u32 version, checksum;
	u64 sizes[INDEX_PARTS];
};

static u32 checksum_of(const struct bytes parts[INDEX_PARTS])
{
	u32 checksum = 0;

	for (size_t i = 0; i < INDEX_PARTS; i++)
		if (parts[i].size)
			checksum = libdeflate_crc32(checksum, parts[i].data, parts[i].size);
	return checksum;
}

bool index_parse(struct index *index, struct bytes file)
{
	struct cursor cursor = cursor_over(file.data, file.size);
	const struct index_header *header = (const void *)cursor_take(&cursor, sizeof *header);
	struct bytes parts[INDEX_PARTS];

	if (!header || header->magic != INDEX_MAGIC || header->version != index->layout->version)
		return false;
	for (size_t i = 0; i < INDEX_PARTS; i++) {
		parts[i] = (struct bytes){cursor_take(&cursor, header->sizes[i]), header->sizes[i]};
		cursor_seek(&cursor, align_up(cursor_offset(&cursor), PART_ALIGNMENT));
	}
	if (cursor.failed || checksum_of(parts) != header->checksum)
		return false;
	memcpy(index->parts, parts, sizeof parts);
	return true;
}

bool index_load(struct index *index)
{
	AUTO_CLOSE int fd =
		index->store ? store_open(index->store, &index->key, index->layout->name) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || !status.st_size)
		return false;
	size_t size = (size_t)status.st_size;
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	if (data == MAP_FAILED)
		return false;
	index->mapping = (struct bytes){data, size};
	if (!index_parse(index, index->mapping))
		unmap_bytes(&index->mapping);
	return index->mapping.size;
}

/*
 * Pruning lists every entry, which takes far longer than a small index does to save. So it is done
 * by lot, about once for each 64th of the limit that is written.
 */
static bool is_time_to_prune(const struct store *store, u64 size, u32 lot)
{
	return (double)size * 64 >= (double)store->limit * lot / UINT32_MAX;
}

static void *save(void *context)
{
	static const u8 padding[PART_ALIGNMENT];
	const struct index *index = context;
	struct index_header header = {INDEX_MAGIC, index->layout->version,
				      checksum_of(index->parts)};
	struct bytes pieces[1 + 2 * INDEX_PARTS] = {{(const u8 *)&header, sizeof header}};
	struct store_item item = {index->key, index->layout->name, index->layout->name, pieces,
				  ARRAY_SIZE(pieces)};
	u64 total = sizeof header;

	for (size_t i = 0; i < INDEX_PARTS; i++) {
		size_t size = header.sizes[i] = index->parts[i].size;

		pieces[1 + 2 * i] = index->parts[i];
		pieces[2 + 2 * i] = (struct bytes){padding, align_up(size, PART_ALIGNMENT) - size};
		total += size;
	}
	AUTO_DESTROY(error) struct error *error = store_put(index->store, &item);
	if (!error && is_time_to_prune(index->store, total, header.checksum))
		error = store_prune(index->store, index->store->limit);
	return NULL;
}

void index_save_now(struct index *index)
{
	if (index->store && index->store->path)
		save(index);
}

void index_save(struct index *index)
{
	if (!index->store || !index->store->path || index->saving)
		return;
	struct error *error = thread_start(&index->saver, save, index);
	index->saving = !error;
	error_destroy(error);
}

void index_deinit(struct index *index)
{
	if (index->saving)
		pthread_join(index->saver, NULL);
	index->saving = false;
	unmap_bytes(&index->mapping);
}
