/*
 * Which file a map record stood for. One thread at a time.
 *
 * A record names its file by a path with an inode, or by a path with a build-id. Neither proves
 * what the file held, so the recorder looks, and notes what it found in a binding, one for each
 * revision.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/table.h"
#include "object/elf/elf.h"
#include "object/elf/identity.h"
#include "perfdata/records/revision.h"

struct binding {
	/* What the record says. The generation holds the revision. */
	const char *path;
	u32 major, minor;
	u64 inode, generation;
	struct build_id map_id;

	struct build_id id; /* its size is 0 when no file can be named */
	struct fingerprint fingerprint;
	u64 image_offset;
	struct file_version version; /* a file that still has it needs no other test */
};

/* A binding for this map, with nothing known of its file. It borrows the path. */
struct binding binding_for(const struct binary_identity *identity);
/* Fills in the id, the fingerprint and the offset from a file. */
void binding_describe(struct binding *binding, const struct elf_file *file);
/* Whether two bindings are for maps that are alike but for their revisions, and a hash for that. */
bool binding_has_same_name(const struct binding *a, const struct binding *b);
u64 binding_hash(const struct binding *binding);
/* The same two, with the revisions. */
bool binding_is_for_same_maps(const struct binding *a, const struct binding *b);
u64 binding_exact_hash(const struct binding *binding);

/* The contents of an ATTACHMENT_IDENTITY, whose name is the path. */
void binding_encode(struct buffer *out, const struct binding *binding);
/* Reads one from the front of the cursor, and leaves the path as it is. False if damaged. */
MUST_USE bool binding_decode(struct cursor *cursor, struct binding *binding);

/* Those that a recording holds. All zeros is an empty one. */
struct bindings {
	VEC(struct binding) list;
	struct table index;
	struct arena paths;
};

void bindings_deinit(struct bindings *bindings);

/* It stays in place until the next is added. */
const struct binding *bindings_find(const struct bindings *bindings,
				    const struct binary_identity *identity);
/* It replaces what was known of that map. */
MUST_USE struct error *bindings_decode(struct bindings *bindings, const char *path,
				       struct bytes encoded);
