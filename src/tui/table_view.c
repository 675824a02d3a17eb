#include "tui/table_view.h"

#include "base/escape.h"
#include "base/percent.h"
#include "output/common/command_line.h"

#define NUMBERS_WIDTH 19
#define WIDEST_KEY 28 /* but for the last */
#define MOST_INDENT 40

void table_view_deinit(struct table_view *table)
{
	ranking_deinit(&table->ranking);
	vec_deinit(&table->rows);
	vec_deinit(&table->lines);
	u64_map_deinit(&table->toggled);
}

static u64 rank_id(const struct rank *rank, struct buffer *text)
{
	const struct sort_keys *keys = &rank->ranking->options.keys;

	text->size = 0;
	for (size_t i = 0; i < keys->count; i++) {
		rank_describe(text, rank, &keys->items[i]);
		buffer_add_char(text, ' ');
	}
	return hash_text(buffer_text(text));
}

/* A branch that is still to be listed. */
struct pending {
	struct branch branch;
	struct table_line line;
	bool open_at_first;
};

typedef VEC(struct pending) pending_list;

/* A chain without forks opens all at once and stays in one column. */
static struct error *queue_children(const struct pending *parent, const branch_list *children,
				    pending_list *queue)
{
	bool only = children->count == 1 && children->items->count == parent->branch.count;

	for (size_t i = children->count; i--;) {
		const struct branch *child = &children->items[i];
		struct table_line line = {
			.id = hash_pair(parent->line.id,
					child->frame ? hash_text(child->frame->function->name) +
							       child->frame->function->start
						     : 0),
			.rank = parent->line.rank,
			.frame = child->frame,
			.weight = child->weight,
			.depth = parent->line.depth +
				 !(only && parent->open_at_first && !parent->line.heading),
		};
		TRY_ALLOC(vec_push(queue, (struct pending){*child, line, only}));
	}
	return NULL;
}

static struct error *add_neighbours(struct table_view *table, struct table_line row, bool callers)
{
	AUTO(call_graph_deinit) struct call_graph graph = {&table->ranking, callers};
	AUTO_VEC occurrence_list occurrences = {0};
	AUTO_VEC branch_list children = {0};
	AUTO_VEC pending_list queue = {0};
	struct pending root = {.open_at_first = true};

	TRY(rank_find_neighbours(row.rank, callers, &occurrences));
	TRY(call_graph_open(&graph, occurrences.items, occurrences.count, &root.branch));
	root.line = (struct table_line){hash_pair(row.id, callers), row.rank, NULL,
					callers ? "callers" : "callees", .depth = 1};
	TRY_ALLOC(vec_push(&queue, root));

	while (queue.count) {
		struct pending next = queue.items[--queue.count];

		children.count = 0;
		TRY(call_graph_split(&graph, &next.branch, &children));
		next.line.opens = children.count != 0;
		next.line.open =
			next.line.opens &&
			next.open_at_first != !!u64_map_find(&table->toggled, next.line.id);
		if (next.line.opens || !next.line.heading)
			TRY_ALLOC(vec_push(&table->lines, next.line));
		if (next.line.open)
			TRY(queue_children(&next, &children, &queue));
	}
	return NULL;
}

static struct error *list_lines(struct table_view *table)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	bool follows = table->moved && table->scroll.selected < table->lines.count;
	u64 selected = follows ? table->lines.items[table->scroll.selected].id : 0;

	table->lines.count = 0;
	vec_for_each (each, &table->rows) {
		const struct rank *rank = *each;
		struct table_line row = {rank_id(rank, &text), rank, rank->frame,
					 .weight = rank->measures->total, .opens = true};

		row.open = u64_map_find(&table->toggled, row.id);
		TRY_ALLOC(vec_push(&table->lines, row));
		if (row.open) {
			TRY(add_neighbours(table, row, true));
			TRY(add_neighbours(table, row, false));
		}
	}
	for (size_t i = 0; follows && i < table->lines.count; i++)
		if (table->lines.items[i].id == selected)
			table->scroll.selected = i;
	return NULL;
}

/* Ties keep the ranking's own order, which is by total. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct rank *a = *(const struct rank *const *)left,
			  *b = *(const struct rank *const *)right;
	const struct table_view *table = context;

	if (table->order == ORDER_BY_SELF)
		return COMPARE(b->measures->self, a->measures->self) ?: COMPARE(a, b);
	return table->order == ORDER_BY_NAME ? rank_compare_keys(a, b) : COMPARE(a, b);
}

static void measure_row(struct table_view *table, const struct rank *rank, struct buffer *text)
{
	for (size_t i = 0; i < table->keys.count; i++) {
		text->size = 0;
		rank_describe(text, rank, &table->keys.items[i]);
		table->widths[i] = MAX(table->widths[i], MIN(text->size, WIDEST_KEY));
	}
}

struct error *table_view_load(struct table_view *table, const struct profile *profile,
			      const struct selection *selection)
{
	AUTO(buffer_deinit) struct buffer text = {0};

	table->rows.count = 0;
	ranking_deinit(&table->ranking);
	TRY(ranking_build(profile, &(struct ranking_options){table->keys, .children = true},
			  &table->ranking));
	for (size_t i = 0; i < table->keys.count; i++)
		table->widths[i] = strlen(dimension_heading(&table->keys.items[i]));
	vec_for_each (rank, &table->ranking.ranks) {
		rank_id(rank, &text);
		if (!selection_matches(selection, buffer_text(&text)))
			continue;
		TRY_ALLOC(vec_push(&table->rows, rank));
		measure_row(table, rank, &text);
	}
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof *table->rows.items,
			compare_rows, table);
	return list_lines(table);
}

static double percent(const struct table_view *table, u64 weight)
{
	return percent_of(weight, table->ranking.totals->self);
}

static void abridge_command(struct buffer *text, int width)
{
	AUTO(buffer_deinit) struct buffer whole = {0};

	SWAP(whole, *text);
	command_line_abridge(text, buffer_text(&whole), (size_t)MAX(width, 0));
}

/* Draws the headings if `rank` is NULL. */
static void draw_keys(const struct table_view *table, int row, enum style style,
		      const struct rank *rank)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	int column = NUMBERS_WIDTH;

	for (size_t i = 0; i < table->keys.count; i++) {
		bool last = i + 1 == table->keys.count;
		int width = last ? screen_columns() : (int)table->widths[i];

		text.size = 0;
		if (rank)
			rank_describe(&text, rank, &table->keys.items[i]);
		else
			buffer_add_text(&text, dimension_heading(&table->keys.items[i]));
		if (table->keys.items[i].kind == DIM_CMDLINE && !(last && table->scroll.sideways))
			abridge_command(&text, last ? width - column : width);
		screen_put(row, column, width, last && rank ? table->scroll.sideways : 0, style,
			   buffer_text(&text));
		column += width + 2;
	}
}

static void draw_line(const struct table_view *table, int row, const struct table_line *line,
		      bool selected)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	const char *handle = !line->opens ? " " : line->open ? "-" : "+";
	double total = percent(table, line->weight),
	       self = percent(table, line->rank->measures->self);
	enum style style = selected ? STYLE_SELECTED : STYLE_PLAIN;

	if (!line->depth) {
		buffer_printf(&text, "%s%7.2f%% %6.2f%%", handle, total, self);
		screen_line(row,
			    selected ? style
				     : heat_style(table->order == ORDER_BY_TOTAL ? total : self),
			    buffer_text(&text));
		draw_keys(table, row, style, line->rank);
		return;
	}
	buffer_printf(&text, "%*s%s ", 2 * (int)MIN(line->depth, MOST_INDENT), "", handle);
	if (line->heading) {
		buffer_add_text(&text, line->heading);
	} else {
		buffer_printf(&text, "%6.2f%%  ", total);
		branch_describe(&text, &(struct call_graph){0}, &(struct branch){line->frame});
	}
	screen_put(row, 0, screen_columns(), table->scroll.sideways,
		   line->heading && !selected ? STYLE_SOURCE : style, buffer_text(&text));
}

static struct area below_headings(struct area area)
{
	return (struct area){area.top + 1, area.height - 1};
}

void table_view_draw(struct table_view *table, struct area area)
{
	static const char *const headings[TABLE_ORDERS] = {"    Total   *Self", "   *Total    Self",
							   "    Total    Self"};
	struct scroll *scroll = &table->scroll;

	screen_line(area.top, STYLE_HEADING, headings[table->order]);
	draw_keys(table, area.top, STYLE_HEADING, NULL);
	area = below_headings(area);
	scroll_settle(scroll, table->lines.count, area);
	for (size_t i = scroll->first;
	     i < table->lines.count && (int)(i - scroll->first) < area.height; i++)
		draw_line(table, area.top + (int)(i - scroll->first), &table->lines.items[i],
			  i == scroll->selected);
	if (!table->lines.count)
		screen_line(area.top, STYLE_FAINT, "  nothing to show");
}

static struct error *toggle(struct table_view *table, u64 id)
{
	if (u64_map_find(&table->toggled, id))
		u64_map_remove(&table->toggled, id);
	else
		TRY_ALLOC(u64_map_put(&table->toggled, id));
	return list_lines(table);
}

struct error *table_view_key(struct table_view *table, int key, struct area area)
{
	struct scroll *scroll = &table->scroll;

	if (scroll->selected >= table->lines.count)
		return NULL;
	const struct table_line *line = &table->lines.items[scroll->selected];
	bool inward = key == PRESS_RIGHT || key == 'l', outward = key == PRESS_LEFT || key == 'h';

	if (line->opens && (key == PRESS_ENTER || (line->open ? outward : inward))) {
		table->moved = true;
		return toggle(table, line->id);
	}
	while (outward && line->depth && table->lines.items[scroll->selected].depth >= line->depth)
		scroll->selected--;
	if (scroll_key(scroll, inward && line->open ? PRESS_DOWN : key, table->lines.count,
		       below_headings(area)))
		table->moved = key != PRESS_HOME;
	return NULL;
}

const struct profile_function *table_view_function(const struct table_view *table)
{
	if (table->scroll.selected >= table->lines.count)
		return NULL;
	const struct table_line *line = &table->lines.items[table->scroll.selected];
	return line->frame && (line->depth || ranking_has_key(&table->ranking, DIM_SYMBOL))
		       ? line->frame->function
		       : NULL;
}
