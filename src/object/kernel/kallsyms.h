/* The kernel's symbols, as /proc/kallsyms lists them. Any number of threads may look. */
#pragma once

#include "base/cursor.h"
#include "object/store/index.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kallsyms;

struct kernel_symbol {
	const char *name;
	const char *module; /* "[ext4]" or "[bpf]"; NULL in the kernel itself */
	u64 start, size;
};

/* One symbol as the kernel lists it. */
struct kallsyms_line {
	u64 address;
	u8 type;
	struct bytes name;
	struct bytes module; /* in brackets; without data in the kernel itself */
};

/* An empty table with room for about so many symbols. Add to it, and finish it before looking. */
MUST_USE struct error *kallsyms_create(size_t expected, struct kallsyms **table);
/* False without memory, as is the next. */
MUST_USE bool kallsyms_add(struct kallsyms *table, const struct kallsyms_line *line);
/* Takes as many whole lines as there are. */
MUST_USE bool kallsyms_add_text(struct kallsyms *table, struct cursor *text);
/* Whether the symbol that was added last has this address and name. */
bool kallsyms_ends_with(const struct kallsyms *table, const struct kallsyms_line *line);
MUST_USE struct error *kallsyms_finish(struct kallsyms *table);

/* Takes the text and leaves the buffer empty. Lines may come in any order, and may repeat. */
MUST_USE struct error *kallsyms_parse(struct buffer *text, struct kallsyms **table);
MUST_USE struct error *kallsyms_read(const char *path, struct kallsyms **table);
/* From an index, or NULL. It names no code that the kernel generates, which may be gone by now. */
struct kallsyms *kallsyms_load(const struct store *indexes, struct store_key key);
/* The same from the parts of one, which must outlive the table. */
struct kallsyms *kallsyms_over(const struct bytes parts[INDEX_PARTS]);
bool kallsyms_is_saved(const struct store *indexes, struct store_key key);
void kallsyms_save(const struct kallsyms *table, const struct store *indexes, struct store_key key);
void kallsyms_destroy(struct kallsyms *table);
DEFINE_DESTROY(kallsyms)

/* The function that covers an address of the table. Names live as long as the table. */
bool kallsyms_at(const struct kallsyms *table, u64 address, struct kernel_symbol *symbol);
/*
 * Where a symbol of the kernel itself lies. A kernel map "[kernel.kallsyms]NAME" has NAME's address
 * at the time of recording as its offset, so the difference relocates its addresses.
 */
bool kallsyms_address_of(const struct kallsyms *table, const char *name, u64 *address);

/* Steps through the functions whose names match a glob. `*position` starts at 0. */
bool kallsyms_next(const struct kallsyms *table, const char *glob, size_t *position,
		   struct kernel_symbol *symbol);

/* Appends the lines that give this symbol, and no more addresses than it covers. */
void kallsyms_format(struct buffer *out, const struct kernel_symbol *symbol);
