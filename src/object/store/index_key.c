#include "object/store/index_key.h"

#include <libdeflate.h>

/* Devices get other numbers at each boot. */
static struct file_version lasting_version(const struct elf_file *file)
{
	struct file_version version = file->version;

	version.device = file->offset;
	return version;
}

/* The version also stands in for a missing build-id, which spares reading the whole file. */
struct store_key index_key_of(const struct elf_file *binary)
{
	struct file_version version = lasting_version(binary);

	if (binary->build_id.size || !version.inode)
		return (struct store_key){*elf_file_id(binary)};
	return (struct store_key){content_id((struct bytes){(const u8 *)&version, sizeof version})};
}

void index_key_add_number(struct store_key *key, u64 number)
{
	key->variant = libdeflate_crc32(key->variant, &number, sizeof number);
}

void index_key_add(struct store_key *key, const struct elf_file *file, struct bytes section)
{
	if (!file || !section.size)
		return;
	struct file_version version = lasting_version(file);

	index_key_add_number(key, version.inode ? sampled_checksum(section)
						: libdeflate_crc32(0, section.data, section.size));
	key->variant = libdeflate_crc32(key->variant, &version, sizeof version);
}
