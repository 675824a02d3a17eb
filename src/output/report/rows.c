#include "output/report/rows.h"

#include "base/turns.h"

/* The heaviest rows come first, and each of their graphs may take long. */
#define GRAPHS_AT_ONCE 4
#define ROWS_AT_ONCE 256

static struct error *relieve(void *context, struct buffer *text)
{
	const struct row_turn *turn = context;

	return turns_spill(turn->turns, turn->turn, text);
}

static struct error *add_rows(void *table, struct row_turn *turn)
{
	for (size_t row = turn->first; row < turn->end; row++)
		TRY(table_add_row((struct graph_output){&turn->text, relieve, turn}, table, row,
				  turn->worker));
	return NULL;
}

struct error *table_write_rows(struct table_text *table, struct buffer *out, int fd)
{
	size_t at_once = table->ranking.options.graphs ? GRAPHS_AT_ONCE : ROWS_AT_ONCE;

	TRY(buffer_flush(out, fd));
	return write_rows(table->options->jobs,
			  (struct rows){table->row_count, at_once, add_rows, table}, fd);
}
