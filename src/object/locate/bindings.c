/*
 * The stored form is little-endian. An id is a u8 size and that many bytes.
 *
 *	Version 1	u32 version, u32 major, u32 minor, u64 inode, u64 generation, the file's id
 *	Version 2 adds	the map's id; u32 code, exports and names of the fingerprint;
 *			u64 offset of the image in the file;
 *			u64 device, inode, size, time of modification and time of change of the file
 */
#include "object/locate/bindings.h"

#include <endian.h>

#define BINDING_VERSION 2

struct binding binding_for(const struct binary_identity *identity)
{
	return (struct binding){
		.path = identity->path,
		.major = identity->major,
		.minor = identity->minor,
		.inode = identity->inode,
		.generation = identity->generation,
		.map_id = identity->id_by_path ? (struct build_id){0} : identity->build_id,
	};
}

/* A content id is proof enough. */
void binding_describe(struct binding *binding, const struct elf_file *file)
{
	binding->id = *elf_file_id(file);
	binding->fingerprint =
		is_content_id(&binding->id) ? (struct fingerprint){0} : elf_fingerprint(file);
	binding->image_offset = file->offset;
}

bool binding_has_same_name(const struct binding *a, const struct binding *b)
{
	return a->inode == b->inode && (u32)a->generation == (u32)b->generation &&
	       a->major == b->major && a->minor == b->minor &&
	       build_id_equal(&a->map_id, &b->map_id) && same_text(a->path, b->path);
}

u64 binding_hash(const struct binding *binding)
{
	return hash_pair(hash_text(binding->path) + load_u64(binding->map_id.bytes),
			 binding->inode + (binding->generation << 32));
}

bool binding_is_for_same_maps(const struct binding *a, const struct binding *b)
{
	return a->generation == b->generation && binding_has_same_name(a, b);
}

u64 binding_exact_hash(const struct binding *binding)
{
	return hash_pair(binding_hash(binding), binding->generation + binding->minor);
}

static void add_id(struct buffer *out, const struct build_id *id)
{
	buffer_add(out, &id->size, 1);
	buffer_add(out, id->bytes, id->size);
}

void binding_encode(struct buffer *out, const struct binding *binding)
{
	buffer_add_u32(out, htole32(BINDING_VERSION));
	buffer_add_u32(out, htole32(binding->major));
	buffer_add_u32(out, htole32(binding->minor));
	buffer_add_u64(out, htole64(binding->inode));
	buffer_add_u64(out, htole64(binding->generation));
	add_id(out, &binding->id);
	add_id(out, &binding->map_id);
	buffer_add_u32(out, htole32(binding->fingerprint.code));
	buffer_add_u32(out, htole32(binding->fingerprint.exports));
	buffer_add_u32(out, htole32(binding->fingerprint.names));
	buffer_add_u64(out, htole64(binding->image_offset));
	buffer_add_u64(out, htole64(binding->version.device));
	buffer_add_u64(out, htole64(binding->version.inode));
	buffer_add_u64(out, htole64(binding->version.size));
	buffer_add_u64(out, htole64(binding->version.modified_at));
	buffer_add_u64(out, htole64(binding->version.changed_at));
}

static struct build_id take_id(struct cursor *cursor)
{
	u8 size = cursor_u8(cursor);
	const u8 *bytes = cursor_take(cursor, size);

	return build_id_from(bytes, bytes ? size : 0);
}

bool binding_decode(struct cursor *cursor, struct binding *binding)
{
	cursor->swap = BYTE_ORDER == BIG_ENDIAN;
	*binding = (struct binding){binding->path};

	u32 version = cursor_u32(cursor);
	binding->major = cursor_u32(cursor);
	binding->minor = cursor_u32(cursor);
	binding->inode = cursor_u64(cursor);
	binding->generation = cursor_u64(cursor);
	binding->id = take_id(cursor);
	if (version >= 2) {
		binding->map_id = take_id(cursor);
		binding->fingerprint.code = cursor_u32(cursor);
		binding->fingerprint.exports = cursor_u32(cursor);
		binding->fingerprint.names = cursor_u32(cursor);
		binding->image_offset = cursor_u64(cursor);
		binding->version.device = cursor_u64(cursor);
		binding->version.inode = cursor_u64(cursor);
		binding->version.size = cursor_u64(cursor);
		binding->version.modified_at = cursor_u64(cursor);
		binding->version.changed_at = cursor_u64(cursor);
	}
	return !cursor->failed && version >= 1 && version <= BINDING_VERSION;
}

void bindings_deinit(struct bindings *bindings)
{
	vec_deinit(&bindings->list);
	table_deinit(&bindings->index);
	arena_deinit(&bindings->paths);
}

static struct binding *find(const struct bindings *bindings, const struct binding *wanted)
{
	table_for_each_match (probe, &bindings->index, binding_exact_hash(wanted))
		if (binding_is_for_same_maps(&bindings->list.items[probe.position], wanted))
			return &bindings->list.items[probe.position];
	return NULL;
}

const struct binding *bindings_find(const struct bindings *bindings,
				    const struct binary_identity *identity)
{
	struct binding wanted = binding_for(identity);

	return find(bindings, &wanted);
}

struct error *bindings_decode(struct bindings *bindings, const char *path, struct bytes encoded)
{
	struct cursor cursor = cursor_over(encoded.data, encoded.size);
	struct binding binding = {path};

	if (!binding_decode(&cursor, &binding))
		return error_new("the identity of %s is damaged, or from a later perch", path);

	struct binding *known = find(bindings, &binding);
	TRY_ALLOC(binding.path = known ? known->path : arena_strdup(&bindings->paths, path));
	if (known)
		*known = binding;
	else
		TRY_ALLOC(vec_push(&bindings->list, binding) &&
			  table_add(&bindings->index, binding_exact_hash(&binding),
				    bindings->list.count - 1));
	return NULL;
}
