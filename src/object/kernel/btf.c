#include "object/kernel/btf.h"

#include <linux/btf.h>

/* Headers from before Linux 6.0 lack the last of these. */
enum {
	KIND_FLOAT = 16,
	KIND_DECL_TAG,
	KIND_TYPE_TAG,
	KIND_ENUM64,
	KINDS
};

struct btf btf_over(struct bytes file)
{
	struct cursor types = cursor_over(file.data, file.size), strings = types;
	struct btf_header header;

	if (file.size < sizeof header)
		return (struct btf){.types = cursor_over(NULL, 0)};
	memcpy(&header, file.data, sizeof header);
	cursor_seek(&types, (u64)header.hdr_len + header.type_off);
	cursor_seek(&strings, (u64)header.hdr_len + header.str_off);
	strings = cursor_split(&strings, header.str_len);
	if (header.magic != BTF_MAGIC || header.version != BTF_VERSION)
		cursor_fail(&types);
	return (struct btf){{strings.at, cursor_left(&strings)},
			    cursor_split(&types, header.type_len)};
}

bool btf_next(struct btf *btf, struct btf_entry *entry)
{
	/* What follows a type: bytes of its own, and bytes for each of its members. */
	static const struct {
		u8 own, each;
	} tails[KINDS] = {
		[BTF_KIND_INT] = {4},	     [BTF_KIND_ARRAY] = {12},
		[BTF_KIND_STRUCT] = {0, 12}, [BTF_KIND_UNION] = {0, 12},
		[BTF_KIND_ENUM] = {0, 8},    [BTF_KIND_FUNC_PROTO] = {0, 8},
		[BTF_KIND_VAR] = {4},	     [BTF_KIND_DATASEC] = {0, 12},
		[KIND_DECL_TAG] = {4},	     [KIND_ENUM64] = {0, 12},
	};
	const u8 *type = cursor_take(&btf->types, sizeof(struct btf_type));
	u32 info = type ? load_u32(type + offsetof(struct btf_type, info)) : 0;
	u8 kind = BTF_INFO_KIND(info);

	if (!type || kind >= KINDS)
		return false;
	*entry = (struct btf_entry){
		++btf->id, kind, load_u32(type + offsetof(struct btf_type, name_off)),
		cursor_split(&btf->types,
			     tails[kind].own + tails[kind].each * BTF_INFO_VLEN(info))};
	return !btf->types.failed;
}

bool btf_is_named(const struct btf *btf, u32 offset, const char *name)
{
	size_t size = strlen(name) + 1;

	return (u64)offset + size <= btf->strings.size &&
	       memcmp(btf->strings.data + offset, name, size) == 0;
}

bool btf_member_offset(const struct btf *btf, const struct btf_entry *entry, const char *name,
		       u32 *offset)
{
	struct cursor members = entry->members;

	for (const u8 *member; (member = cursor_take(&members, sizeof(struct btf_member)));) {
		u32 bits = load_u32(member + offsetof(struct btf_member, offset));

		*offset = BTF_MEMBER_BIT_OFFSET(bits) / 8;
		if (btf_is_named(btf, load_u32(member + offsetof(struct btf_member, name_off)),
				 name))
			return true;
	}
	return false;
}
