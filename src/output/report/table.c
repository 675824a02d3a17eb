#include "output/report/table.h"

#include <inttypes.h>

#include "base/percent.h"
#include "base/prefetch.h"
#include "output/common/wording.h"

#define PERCENT_WIDTH 8
#define COUNT_WIDTH 12
#define LEVEL_INDENT 3
#define LOOK_AHEAD 8

double table_percent(const struct table_text *table, size_t measure, u64 weight)
{
	return percent_of(weight, table->totals.items[measure]);
}

static unsigned number_width(enum column_kind kind)
{
	return kind < COLUMN_SAMPLES ? PERCENT_WIDTH : COUNT_WIDTH;
}

static void add_percent(struct buffer *out, double percent, int width, bool coloured)
{
	const char *colour = coloured ? percent_colour(percent) : NULL;

	buffer_printf(out, "%s%*.2f%%%s", colour ?: "", MAX(width - 1, 0), percent,
		      colour ? END_OF_COLOUR : "");
}

static void add_number(struct buffer *out, const struct table_text *table, const struct rank *rank,
		       enum column_kind column, size_t index)
{
	const struct measure *measure = &rank->measures[index];
	int width = table->options->separator && !index ? 0 : (int)number_width(column);
	const u64 values[COLUMN_KEY] = {
		[COLUMN_CHILDREN] = measure->total,
		[COLUMN_OVERHEAD] = measure->self,
		[COLUMN_SYSTEM] = measure->kernel,
		[COLUMN_USER] = measure->self - measure->kernel,
		[COLUMN_SAMPLES] = measure->samples,
		[COLUMN_PERIOD] = measure->period,
		[COLUMN_BYTES] = measure->total,
		[COLUMN_ERROR] = memory_error(&measure->memory),
		[COLUMN_BLOCKS] = measure->memory.objects,
		[COLUMN_ALLOCATIONS] = measure->memory.allocations,
		[COLUMN_SHORT_LIVED] = measure->memory.short_lived,
	};

	if (column == COLUMN_TIME)
		buffer_printf(out, "%*.3f", width, (double)measure->total / NS_PER_MS);
	else if ((column == COLUMN_BYTES || column == COLUMN_ERROR) && !table->options->separator)
		bytes_describe(out, values[column], width);
	else if (number_width(column) == PERCENT_WIDTH)
		add_percent(out, table_percent(table, index, values[column]), width,
			    table->options->coloured);
	else
		buffer_add_decimal(out, values[column], (unsigned)width, ' ');
}

/* Of the text from `start` on, in characters. */
static size_t width_from(const struct buffer *out, size_t start)
{
	size_t width = 0;

	for (size_t i = start; i < out->size; i++)
		width += (out->data[i] & 0xc0) != 0x80;
	return width;
}

static void cut_to_width(struct buffer *out, size_t start, size_t width)
{
	for (size_t i = start; i < out->size; i++)
		if ((out->data[i] & 0xc0) != 0x80 && !width--)
			out->size = i;
}

/* One command line may be thousands of characters long, so as the last column they are not padded.
 */
static bool is_ragged(const struct column_list *columns, size_t position)
{
	return position + 1 == columns->count && columns->items[position].key.kind == DIM_CMDLINE;
}

/* As in perf, a letter after the address says where the name came from. */
static void describe(struct buffer *out, const struct table_text *table, const struct rank *rank,
		     const struct dimension *key)
{
	static const char origins[] = {[FRAME_TEXT] = '!',
				       [FRAME_NATIVE] = 'd',
				       [FRAME_KERNEL] = 'k',
				       [FRAME_JIT] = 'j',
				       [FRAME_LANGUAGE] = 'j'};
	const struct profile_function *function = rank->frame->function->original;
	const char *separator = table->options->separator;
	size_t start = out->size;

	if (table->options->with_addresses && key->kind == DIM_SYMBOL)
		buffer_printf(out, "0x%-16" PRIx64 " %c ", function->start,
			      origins[function->kind]);
	rank_describe(out, rank, key);
	for (size_t i = start; separator && i < out->size; i++)
		if (out->data[i] == *separator)
			out->data[i] = '.';
}

static void add_key(struct buffer *out, const struct table_text *table, const struct rank *rank,
		    size_t position)
{
	const struct column_list *columns = &table->plan->columns;
	const struct dimension *key = &columns->items[position].key;
	const struct key_cells *cells = &table->cells[position];
	u32 number = rank_text_number(rank, cells->position);
	const struct cell *cell =
		number < cells->by_number.count ? &cells->by_number.items[number] : NULL;
	size_t start = out->size, width = table->widths[position];

	if (cell)
		buffer_add(out, table->cell_texts.data + cell->start, cell->size);
	else
		describe(out, table, rank, key);
	if (table->options->separator)
		return;
	if (table->options->widths.of[position])
		cut_to_width(out, start, width);
	if (!is_ragged(columns, position) &&
	    (position + 1 < columns->count || key->kind < DIM_SYMBOL))
		buffer_fill(out, ' ',
			    width - MIN(cell ? cell->width : width_from(out, start), width));
}

static void add_numbers(struct buffer *out, const struct table_text *table, const struct rank *rank,
			size_t position)
{
	enum column_kind kind = table->plan->columns.items[position].kind;

	if (!table->options->separator)
		buffer_fill(out, ' ',
			    table->widths[position] - number_width(kind) * table->totals.count);
	for (size_t measure = 0; measure < table->totals.count; measure++)
		add_number(out, table, rank, kind, measure);
}

/* How far a hierarchy's last level is set in. */
static size_t deepest_indent(const struct table_text *table)
{
	return LEVEL_INDENT * (MAX(table->ranking.options.keys.count, 1) - 1);
}

/* Without the blanks that align an id in a column. */
static void add_level_key(struct buffer *out, const struct table_text *table,
			  const struct rank *rank)
{
	AUTO(buffer_deinit) struct buffer key = {0};

	describe(&key, table, rank, &table->ranking.options.keys.items[rank->level]);
	buffer_add_text(out, buffer_text(&key) + strspn(buffer_text(&key), " "));
	out->failed |= key.failed;
}

static bool has_own_column(const struct table_text *table, size_t position)
{
	return !table->options->hierarchy ||
	       table->plan->columns.items[position].kind != COLUMN_KEY;
}

/* Sorting has scattered what the rows point to. */
static void prefetch_after(const struct table_text *table, size_t row)
{
	if (table->row_count - row > LOOK_AHEAD) {
		prefetch(table->ranking.ranks.items[row + LOOK_AHEAD].measures);
		prefetch(table->ranking.ranks.items[row + LOOK_AHEAD].places);
	}
}

struct error *table_add_row(struct graph_output output, struct table_text *table, size_t row,
			    unsigned worker)
{
	const struct report_options *options = table->options;
	const struct sort_keys *keys = &table->ranking.options.keys;
	const struct rank *rank = &table->ranking.ranks.items[row];
	struct buffer *out = output.text;
	bool is_sum = options->hierarchy && rank->level + 1 < keys->count;

	prefetch_after(table, row);
	buffer_fill(out, ' ', (size_t)rank->level * LEVEL_INDENT);
	for (size_t i = 0, shown = 0; i < table->plan->columns.count; i++) {
		if (!has_own_column(table, i))
			continue;
		buffer_add_text(out, !options->separator ? "  "
				     : shown++		 ? options->separator
							 : "");
		(table->plan->columns.items[i].kind == COLUMN_KEY ? add_key : add_numbers)(
			out, table, rank, i);
	}
	if (options->hierarchy && keys->count) {
		buffer_add_text(out, options->separator ?: "  ");
		buffer_fill(out, ' ', options->separator ? 0 : deepest_indent(table));
		add_level_key(out, table, rank);
	}
	buffer_add_char(out, '\n');
	if (table->ranking.options.graphs && !is_sum)
		TRY(graph_text_add(output, &table->plan->graph, &table->graphs.items[worker], rank,
				   table->totals.items[0]));
	return buffer_check(out);
}

static const char *heading_of(const struct table_text *table, const struct report_column *column)
{
	return column->kind == COLUMN_OVERHEAD && table->ranking.options.children
		       ? "Self"
		       : column_heading(column);
}

/* Widens the column for the row, and keeps its text if other rows may have the same. */
static struct error *measure_cell(struct table_text *table, const struct rank *rank,
				  size_t position)
{
	const struct column_list *columns = &table->plan->columns;
	struct key_cells *cells = &table->cells[position];
	struct buffer *texts = &table->cell_texts;
	u32 number = rank_text_number(rank, cells->position);
	size_t start = texts->size;

	if (number < cells->by_number.count && cells->by_number.items[number].made)
		return NULL;
	describe(texts, table, rank, &columns->items[position].key);

	struct cell cell = {start, (u32)(texts->size - start), (u32)width_from(texts, start), true};
	if (!table->options->widths.of[position] && !is_ragged(columns, position))
		table->widths[position] = MAX(table->widths[position], cell.width);
	if (number == NOT_INTERNED) {
		texts->size = start;
		return NULL;
	}
	TRY_ALLOC(number < cells->by_number.count || vec_resize(&cells->by_number, number + 1));
	cells->by_number.items[number] = cell;
	return NULL;
}

struct error *table_measure(struct table_text *table)
{
	const struct column_list *columns = &table->plan->columns;
	const struct sort_keys *keys = &table->ranking.options.keys;

	for (size_t i = 0; i < columns->count; i++) {
		const struct report_column *column = &columns->items[i];
		size_t chosen = table->options->widths.of[i];

		table->widths[i] =
			column->kind == COLUMN_KEY
				? chosen ?: strlen(heading_of(table, column))
				: MAX(chosen, number_width(column->kind) * table->totals.count);
		for (size_t position = 0; position < keys->count; position++)
			if (same_dimension(&keys->items[position], &column->key))
				table->cells[i].position = position;
	}
	TRY_ALLOC(buffer_room(&table->cell_texts, 0));
	for (size_t row = 0; row < table->row_count && !table->options->hierarchy; row++) {
		prefetch_after(table, row);
		for (size_t i = 0; i < columns->count; i++)
			if (columns->items[i].kind == COLUMN_KEY)
				TRY(measure_cell(table, &table->ranking.ranks.items[row], i));
	}
	return buffer_check(&table->cell_texts);
}

/* "Command / Shared Object / Symbol" */
static void add_level_headings(struct buffer *out, const struct sort_keys *keys)
{
	for (size_t i = 0; i < keys->count; i++) {
		const char *heading = dimension_heading(&keys->items[i]);

		buffer_printf(out, "%s%s", i ? " / " : "", heading + strspn(heading, " "));
	}
}

void table_add_headings(struct buffer *out, const struct table_text *table)
{
	const struct column_list *columns = &table->plan->columns;
	const char *separator = table->options->separator;
	size_t widths[MOST_COLUMNS + 1], count = 0;

	for (size_t i = 0; i < columns->count; i++) {
		const struct report_column *column = &columns->items[i];

		if (!has_own_column(table, i))
			continue;
		widths[count] = table->widths[i] +
				(table->options->hierarchy && !count ? deepest_indent(table) : 0);

		int width = separator ? 0 : (int)widths[count];
		buffer_printf(out, "%s%*.*s", !count++ ? "# " : separator ?: "  ",
			      column->kind == COLUMN_KEY ? -width : width, table->options->widths.of[i] && width ? width : -1, heading_of(table, column));
	}
	if (table->options->hierarchy) {
		buffer_add_text(out, !count ? "# " : separator ?: "  ");

		size_t start = out->size;
		add_level_headings(out, &table->ranking.options.keys);
		widths[count++] = out->size - start;
	}
	for (size_t i = 0; !separator && i < count; i++) {
		buffer_add_text(out, i ? "  " : "\n# ");
		buffer_fill(out, '.', widths[i]);
	}
	buffer_add_text(out, separator ? "\n" : "\n#\n");
}
