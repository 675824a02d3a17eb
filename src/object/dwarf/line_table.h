/* One unit's table from addresses to files and lines. */
#pragma once

#include "object/binary.h"
#include "object/dwarf/unit.h"

struct line_row {
	u64 address;
	u32 file, line;
};

/* A run of rows with rising addresses. */
struct line_sequence {
	size_t first_row, row_count;
};

/* All zeros is an empty one. */
struct line_table {
	VEC(const char *) files; /* NULL for a number that names none */
	VEC(struct line_row) rows;
	VEC(struct line_sequence) sequences;
	range_list ranges;
	struct arena paths;
};

void line_table_deinit(struct line_table *table);
MUST_USE struct error *line_table_read(struct unit *unit, struct line_table *table);

/* NULL for an unknown number. */
const char *line_table_file(const struct line_table *table, u64 number);
/* Sets the frame's file and line, if the table covers the address. */
bool line_table_at(const struct line_table *table, u64 address, struct source_frame *frame);
