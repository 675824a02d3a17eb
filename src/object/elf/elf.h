/* One ELF file of either class and byte order. Any number of threads may read it. */
#pragma once

#include <elf.h>

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/notes.h"
#include "base/once.h"
#include "base/vec.h"
#include "object/elf/fingerprint.h"
#include "object/elf/identity.h"

/* The size of .note.go.buildid with the four hashes that the go command writes there. */
#define GO_NOTE_SIZE 100

struct elf_segment {
	u32 type, flags;
	u64 address, offset, alignment;
	struct bytes bytes; /* as much of it as the file holds */
};

struct elf_section {
	const char *name;
	u32 type, link;
	u64 flags, address, size;
	struct bytes stored; /* empty where the file leaves the contents out */
	struct once expanding;
	struct bytes expanded;
	bool supplied; /* the expanded bytes are borrowed */
};

struct elf_file {
	char *path; /* for messages */
	struct bytes image;
	u64 offset;		     /* of the image in the file that holds it; mostly 0 */
	struct file_version version; /* of that file; zeros for an image from elsewhere */
	bool owns_image;
	bool sectionless; /* its sections were made up from its segments */
	bool cut_short;
	atomic_bool troubled; /* a part could not be read, so answers from it may be incomplete */
	bool wide, swap;
	u16 machine;
	u64 entry_point;
	struct bytes whole_build_id; /* of any length */
	struct build_id build_id;
	struct once identified;
	struct build_id id; /* see elf_file_id() */
	struct once fingerprinted;
	struct fingerprint fingerprint; /* see elf_fingerprint() */
	VEC(struct elf_segment) segments;
	VEC(struct elf_section) sections;
	const struct notes *notes;
};

/* Maps the file, so the descriptor may be closed afterwards. */
MUST_USE struct error *elf_file_map(int fd, const char *path, const struct notes *notes,
				    struct elf_file **file);
/*
 * Maps the image that holds the code at an offset of a file. That is mostly the file itself, but
 * libraries also run from inside archives and from the tails of other programs.
 */
MUST_USE struct error *elf_file_map_around(int fd, u64 offset, const char *path,
					   const struct notes *notes, struct elf_file **file);
/* Takes a mapping, also on failure. */
MUST_USE struct error *elf_file_take(struct bytes mapping, const char *path,
				     const struct notes *notes, struct elf_file **file);
/* The image must outlive the file. */
MUST_USE struct error *elf_file_over(struct bytes image, const char *path,
				     const struct notes *notes, struct elf_file **file);
void elf_file_destroy(struct elf_file *file);
DEFINE_DESTROY(elf_file)

/* The build-id, or else the content id, for which the first call reads the whole file. */
const struct build_id *elf_file_id(const struct elf_file *file);
/* Spares that work where the id is known. It must come before the file is shared. */
void elf_file_supply_id(struct elf_file *file, struct build_id id);
/* Whether a map at this offset of the file that holds the image shows one of its segments. */
bool elf_file_is_mapped_at(const struct elf_file *file, u64 offset);
/* False for a file of debug information alone. */
bool elf_file_has_code(const struct elf_file *file);

/* A section with contents. ".debug_x" also finds ".zdebug_x". `file` may be NULL. */
struct elf_section *elf_section_named(const struct elf_file *file, const char *name);
/* Expanded if need be. Empty for NULL, and after a note for a damaged section. */
struct bytes elf_section_bytes(const struct elf_file *file, struct elf_section *section);
/* What its contents claim to take once expanded. */
u64 elf_section_size(const struct elf_file *file, const struct elf_section *section);
bool elf_section_is_compressed(const struct elf_section *section);
/* Spares the work of expanding a section. The bytes must outlive their use. */
void elf_section_supply(struct elf_section *section, struct bytes expanded);
/* Tells the user of a part that cannot be read, and destroys the error. Accepts NULL. */
void elf_file_complain(const struct elf_file *file, struct error *error);
/* The contents of the section of that name, in the file's byte order. */
struct cursor elf_read_section(const struct elf_file *file, const char *name);
/* From an address to the end of its segment. */
struct bytes elf_bytes_at(const struct elf_file *file, u64 address);

/* The GNU build-id among a run of notes. Empty if there is none. */
struct bytes build_id_in_notes(struct cursor notes, u64 alignment);

static inline struct cursor elf_cursor(const struct elf_file *file, struct bytes bytes)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);

	cursor.swap = file->swap;
	return cursor;
}

/* A number as wide as the file's addresses. */
static inline u64 elf_word(const struct elf_file *file, struct cursor *cursor)
{
	return file->wide ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* The string at an offset of a string table, or NULL. */
static inline const char *string_at(struct bytes table, u64 offset)
{
	if (offset >= table.size ||
	    (table.data[table.size - 1] && !memchr(table.data + offset, 0, table.size - offset)))
		return NULL;
	return (const char *)table.data + offset;
}

struct elf_symbol {
	const char *name; /* "" for none */
	u64 value, size;
	u16 section;
	u8 type, binding;
};

struct elf_symbols {
	const struct elf_file *file;
	struct bytes entries, names;
	size_t count;
};

/* The table in a section, which may be NULL. */
struct elf_symbols elf_symbols_in(const struct elf_file *file, struct elf_section *section);
/* All zeros, but for the name, past the end. */
struct elf_symbol elf_symbol(const struct elf_symbols *table, size_t index);
/* Starts fetching the name of a symbol that will soon be read. */
void elf_symbol_prefetch(const struct elf_symbols *table, size_t index);

struct elf_relocation {
	u64 address, addend;
	u32 type, symbol;
};

/* Reads the next entry of a 64-bit file's SHT_RELA section. False at the end. */
bool elf_next_relocation(struct cursor *entries, struct elf_relocation *relocation);
