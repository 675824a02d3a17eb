#include "object/elf/identity.h"

#include "base/clock.h"

#include <ctype.h>
#include <endian.h>
#include <libdeflate.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

/* Recordings store content ids, so their first word holds a version. */
#define CONTENT_ID_TAG 0xc0de0001
#define CONTENT_ID_WORDS 4
/* The second checksum finds this much of what the first has read still in the cache. */
#define CACHED_PIECE (64 * KIB)

/* Devices are not compared: overlayfs and btrfs report another to stat() than in a map. */
bool identity_has_inode(const struct binary_identity *identity, int fd, const struct stat *status)
{
	long generation = 0;

	if (identity->inode && identity->inode != status->st_ino)
		return false;
	return !(u32)identity->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
	       (u32)generation == (u32)identity->generation;
}

/* The system's own files get new links, but are never written in place. */
bool may_have_changed_since(const char *path, const struct stat *status, u64 time)
{
	bool packaged = starts_with(path, "/usr/") && !starts_with(path, "/usr/local/");

	return timespec_ns(status->st_ctim) > time &&
	       (!packaged || timespec_ns(status->st_mtim) > time);
}

struct file_version file_version_of(const struct stat *status)
{
	return (struct file_version){status->st_dev, status->st_ino, (u64)status->st_size,
				     timespec_ns(status->st_mtim), timespec_ns(status->st_ctim)};
}

/*
 * It covers the symbol table too, since two builds can differ in nothing but their names. Like a
 * build-id it guards against accidents, not forgery, so two checksums that run at the speed of
 * memory serve.
 */
struct build_id content_id(struct bytes contents)
{
	u32 crc = 0, adler = 1;

	for (size_t at = 0; at < contents.size; at += CACHED_PIECE) {
		size_t size = MIN(CACHED_PIECE, contents.size - at);

		crc = libdeflate_crc32(crc, contents.data + at, size);
		adler = libdeflate_adler32(adler, contents.data + at, size);
	}
	u32 words[CONTENT_ID_WORDS] = {htobe32(CONTENT_ID_TAG), htobe32((u32)contents.size),
				       htobe32(crc), htobe32(adler)};
	return build_id_from(words, sizeof words);
}

bool is_content_id(const struct build_id *id)
{
	return id->size == CONTENT_ID_WORDS * sizeof(u32) &&
	       be32toh(load_u32(id->bytes)) == CONTENT_ID_TAG;
}

bool build_id_parse(const char *text, struct build_id *id)
{
	size_t length = strlen(text);

	*id = (struct build_id){.size = (u8)MIN(length / 2, BUILD_ID_MAX)};
	if (!length || length % 2 || text[strspn(text, "0123456789abcdefABCDEF")])
		return false;
	for (size_t i = 0; i < 2U * id->size; i++) {
		int digit = tolower((u8)text[i]);
		id->bytes[i / 2] = (u8)(id->bytes[i / 2] << 4 |
					(isdigit(digit) ? digit - '0' : digit - 'a' + 10));
	}
	return true;
}

void add_build_id_text(struct buffer *out, struct bytes id)
{
	for (size_t i = 0; i < id.size; i++)
		buffer_add_hex(out, id.data[i], 2, '0');
}

struct build_id build_id_unpadded(struct build_id id)
{
	static const u8 zeros[BUILD_ID_MAX];
	static const u8 usual_sizes[] = {8, 16};

	for (size_t i = 0; i < ARRAY_SIZE(usual_sizes); i++)
		if (id.size == BUILD_ID_MAX &&
		    memcmp(id.bytes + usual_sizes[i], zeros, BUILD_ID_MAX - usual_sizes[i]) == 0)
			id.size = usual_sizes[i];
	return id;
}
