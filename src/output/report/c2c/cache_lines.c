#include "output/report/c2c/cache_lines.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/percent.h"
#include "output/report/c2c/access_summary.h"
#include "output/report/c2c/grid.h"

#define COUNT_WIDTH 7
#define CYCLES_WIDTH 8
#define ADDRESS_WIDTH 18
#define LONGEST_SYMBOL 26
#define RULE_WIDTH 70

/* The words and classes that depend on what lines are ranked by. */
static const struct contention {
	u32 classes;
	const char *name, *above, *heading;
	bool by_peers;
} contentions[] = {
	{HITMS, "Total HITMs", "Tot", "Hitm"},
	{CLASS(LOAD_LOCAL_HITM), "Local HITMs", "Lcl", "Hitm"},
	{CLASS(LOAD_REMOTE_HITM), "Remote HITMs", "Rmt", "Hitm"},
	{PEER_HITS, "Peer Snoop", "Peer", "Snoop", true},
};

struct count_column {
	struct grid_column column;
	u32 classes;
};

/* Each pair is for HITMs, and for peers. */
static const struct count_column contended_columns[2][3] = {
	{{{"Load Hitm", "Total", COUNT_WIDTH, true}, HITMS},
	 {{NULL, "LclHitm"}, CLASS(LOAD_LOCAL_HITM)},
	 {{NULL, "RmtHitm"}, CLASS(LOAD_REMOTE_HITM)}},
	{{{"Load Peer", "Total", COUNT_WIDTH, true}, PEER_HITS},
	 {{NULL, "Local", COUNT_WIDTH}, CLASS(LOAD_LOCAL_PEER)},
	 {{NULL, "Remote", COUNT_WIDTH}, CLASS(LOAD_REMOTE_PEER)}},
};

static const struct count_column share_columns[2][2] = {
	{{{"HITM", "RmtHitm", COUNT_WIDTH, true}, CLASS(LOAD_REMOTE_HITM)},
	 {{NULL, "LclHitm"}, CLASS(LOAD_LOCAL_HITM)}},
	{{{"Peer Snoop", "Rmt", COUNT_WIDTH, true}, CLASS(LOAD_REMOTE_PEER)},
	 {{NULL, "Lcl", COUNT_WIDTH}, CLASS(LOAD_LOCAL_PEER)}},
};

static const struct count_column store_columns[] = {
	{{"Store Refs", "L1 Hit", COUNT_WIDTH, true}, CLASS(STORE_L1_HIT)},
	{{NULL, "L1 Miss"}, CLASS(STORE_L1_MISS)},
	{{NULL, "N/A", COUNT_WIDTH}, CLASS(STORE_WITHOUT_LEVEL)},
};

static const struct count_column line_columns[] = {
	{{"Total", "records"}, CLASS(ACCESS_ANY)},
	{{"Total", "Loads", COUNT_WIDTH}, CLASS(LOAD_ANY)},
	{{"Total", "Stores", COUNT_WIDTH}, CLASS(STORE_ANY)},
	{{"Stores", "L1Hit", COUNT_WIDTH, true}, CLASS(STORE_L1_HIT)},
	{{NULL, "L1Miss", COUNT_WIDTH}, CLASS(STORE_L1_MISS)},
	{{NULL, "N/A", COUNT_WIDTH}, CLASS(STORE_WITHOUT_LEVEL)},
	{{"Core Load Hit", "FB", COUNT_WIDTH, true}, CLASS(LOAD_FILL_BUFFER)},
	{{NULL, "L1", COUNT_WIDTH}, CLASS(LOAD_L1)},
	{{NULL, "L2", COUNT_WIDTH}, CLASS(LOAD_L2)},
	{{"LLC Load Hit", "LclHit", COUNT_WIDTH + 1, true}, CLASS(LOAD_LLC)},
	{{NULL, "LclHitm"}, CLASS(LOAD_LOCAL_HITM)},
	{{"RMT Load Hit", "RmtHit", COUNT_WIDTH + 1, true}, CLASS(LOAD_REMOTE_CACHE)},
	{{NULL, "RmtHitm"}, CLASS(LOAD_REMOTE_HITM)},
	{{"Load Dram", "Lcl", COUNT_WIDTH + 1, true}, CLASS(LOAD_LOCAL_DRAM)},
	{{NULL, "Rmt", COUNT_WIDTH + 1}, CLASS(LOAD_REMOTE_DRAM)},
};

#define for_each_column(each, columns)                                                            \
	for (const struct count_column *each = (columns); each < (columns) + ARRAY_SIZE(columns); \
	     each++)

struct writing {
	const struct sharing *sharing;
	const struct cache_line_options *options;
	const struct contention *contention;
	bool has_variables;
	struct buffer out;
	int fd;

	struct ranking ranking;
	VEC(const struct rank *) ranks; /* by the number of a use; NULL without stacks */
	struct call_graph graph;
};

static void writing_deinit(struct writing *writing)
{
	buffer_deinit(&writing->out);
	ranking_deinit(&writing->ranking);
	vec_deinit(&writing->ranks);
	call_graph_deinit(&writing->graph);
}

static void put_number(struct grid *grid, u64 number)
{
	buffer_add_decimal(&grid->text, number, 0, ' ');
	grid_end_cell(grid);
}

static void put_hex(struct grid *grid, u64 number)
{
	buffer_add_text(&grid->text, "0x");
	buffer_add_hex(&grid->text, number, 0, ' ');
	grid_end_cell(grid);
}

static void put_share(struct grid *grid, const struct access_counts *part,
		      const struct access_counts *whole, u32 classes)
{
	buffer_printf(
		&grid->text, "%.2f%%",
		percent_of(access_counts_sum(part, classes), access_counts_sum(whole, classes)));
	grid_end_cell(grid);
}

static void put_name(struct grid *grid, const char *name)
{
	escape_terminal(&grid->text, name ?: "");
	grid_end_cell(grid);
}

static void add_placement_columns(struct grid *grid)
{
	grid_add_column(grid, (struct grid_column){NULL, "Node"});
	grid_add_column(grid, (struct grid_column){NULL, "PA cnt"});
}

static void put_placement(struct grid *grid, struct placement placement)
{
	buffer_add_text(&grid->text, placement.nodes ? "" : "N/A");
	for (u64 nodes = placement.nodes; nodes; nodes &= nodes - 1)
		buffer_printf(&grid->text, "%s%d", nodes == placement.nodes ? "" : ",",
			      __builtin_ctzll(nodes));
	grid_end_cell(grid);
	put_number(grid, placement.physical_lines);
}

static void add_variable_column(struct grid *grid, const struct writing *writing)
{
	if (writing->has_variables)
		grid_add_column(grid, (struct grid_column){"", "Variable", .to_left = true});
}

static struct error *write_lines(struct writing *writing)
{
	const struct contention *contention = writing->contention;
	const struct sharing *sharing = writing->sharing;
	AUTO(grid_deinit) struct grid grid = {0};

	grid_add_column(&grid, (struct grid_column){"", "Index"});
	grid_add_column(&grid, (struct grid_column){"Cacheline", "Address", ADDRESS_WIDTH, true});
	add_placement_columns(&grid);
	grid_add_column(&grid,
			(struct grid_column){contention->above, contention->heading, COUNT_WIDTH});
	for_each_column(each, contended_columns[contention->by_peers])
		grid_add_column(&grid, each->column);
	for_each_column(each, line_columns) grid_add_column(&grid, each->column);
	add_variable_column(&grid, writing);

	vec_for_each (line, &sharing->lines) {
		put_number(&grid, (u64)(line - sharing->lines.items));
		put_hex(&grid, line->address);
		put_placement(&grid, line->placement);
		put_share(&grid, &line->counts, &sharing->accesses.totals, contention->classes);
		for_each_column(each, contended_columns[contention->by_peers])
			put_number(&grid, access_counts_sum(&line->counts, each->classes));
		for_each_column(each, line_columns)
			put_number(&grid, access_counts_sum(&line->counts, each->classes));
		if (writing->has_variables)
			put_name(&grid, line->variables);
	}
	TRY(buffer_check(&grid.text));
	add_banner(&writing->out, "Shared Data Cache Line Table");
	grid_add_headings(&writing->out, &grid);
	for (size_t row = 0; row < sharing->lines.count; row++)
		grid_add_row(&writing->out, &grid, row);
	buffer_add_char(&writing->out, '\n');
	return NULL;
}

static void add_use_columns(struct grid *grid, const struct writing *writing)
{
	static const char *const node_headings[2][NODE_DETAILS] = {
		{"Node", "Node{cpus %hitms %stores}", "Node{cpu list}"},
		{"Node", "Node{cpus %peers %stores}", "Node{cpu list}"},
	};
	const struct sharing_options *options = &writing->options->sharing;
	bool by_peers = writing->contention->by_peers, by_code = options->keys & USE_BY_CODE;

	grid_add_column(grid, (struct grid_column){"", "Num", 5});
	for_each_column(each, share_columns[by_peers]) grid_add_column(grid, each->column);
	for_each_column(each, store_columns) grid_add_column(grid, each->column);
	grid_add_column(grid, (struct grid_column){"Data address", "Offset", ADDRESS_WIDTH, true});
	add_placement_columns(grid);
	if (options->keys & USE_BY_PID)
		grid_add_column(grid, (struct grid_column){"", "Pid", COUNT_WIDTH});
	if (options->keys & USE_BY_TID)
		grid_add_column(grid, (struct grid_column){"", "Tid"});
	if (by_code)
		grid_add_column(grid, (struct grid_column){"", "Code address", ADDRESS_WIDTH});
	grid_add_column(grid, (struct grid_column){"cycles", by_peers ? "rmt peer" : "rmt hitm",
						   CYCLES_WIDTH, true});
	grid_add_column(grid, (struct grid_column){NULL, by_peers ? "lcl peer" : "lcl hitm"});
	grid_add_column(grid, (struct grid_column){NULL, "load", CYCLES_WIDTH});
	grid_add_column(grid, (struct grid_column){"Total", "records"});
	grid_add_column(grid, (struct grid_column){"cpu", "cnt", CYCLES_WIDTH});
	if (by_code)
		grid_add_column(grid, (struct grid_column){"", "Symbol", .to_left = true});
	if (options->keys & (USE_BY_CODE | USE_BY_MODULE))
		grid_add_column(grid, (struct grid_column){"Shared", "Object", .to_left = true});
	if (by_code && options->gathering.lines)
		grid_add_column(grid, (struct grid_column){"", "Source:Line", .to_left = true});
	grid_add_column(grid,
			(struct grid_column){"", node_headings[by_peers][writing->options->nodes],
					     .to_left = true});
	add_variable_column(grid, writing);
}

static void put_latency(struct grid *grid, const struct line_use *use, enum load_kind kind)
{
	u64 count = use->latencies[kind].count;

	buffer_printf(&grid->text, "%.0f",
		      count ? (double)use->latencies[kind].sum / (double)count : 0);
	grid_end_cell(grid);
}

static void put_symbol(struct grid *grid, const struct function *function, bool whole)
{
	struct buffer *text = &grid->text;

	buffer_add_text(text, function->kernel ? "[k] " : "[.] ");

	size_t end = text->size + LONGEST_SYMBOL;
	escape_terminal(text, function->name);
	if (!whole && function->named && text->size > end) {
		for (text->size = end - strlen("..."); (text->data[text->size] & 0xc0) == 0x80;)
			text->size--;
		buffer_add_text(text, "...");
	}
	grid_end_cell(grid);
}

static void put_source_line(struct grid *grid, const struct frame *frame)
{
	escape_terminal(&grid->text, frame->file ? path_base(frame->file) : "??");
	buffer_printf(&grid->text, ":%" PRIu32, frame->line);
	grid_end_cell(grid);
}

static void add_node_share(struct buffer *out, u64 part, u64 whole)
{
	if (whole)
		buffer_printf(out, " %5.1f%%", percent_of(part, whole));
	else
		buffer_printf(out, " %6s", "n/a");
}

/* "0-2,5" */
static void add_cpu_list(struct buffer *out, const struct cpu_use *cpus, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool follows = i && cpus[i].cpu - 1 == cpus[i - 1].cpu;
		bool leads = i + 1 < count && cpus[i + 1].cpu - 1 == cpus[i].cpu;

		if (!follows || !leads)
			buffer_printf(out, "%s%" PRId32, follows ? "-" : i ? "," : "", cpus[i].cpu);
	}
}

static void add_node(struct buffer *out, const struct writing *writing, const struct line_use *use,
		     const struct cpu_use *cpus, size_t count)
{
	u64 contended = 0, stores = 0;

	for (size_t i = 0; i < count; i++) {
		contended += cpus[i].contended;
		stores += cpus[i].stores;
	}
	if (cpus->node < 0)
		buffer_add_text(out, "N/A");
	else
		buffer_printf(out, "%2" PRId32, cpus->node);
	if (writing->options->nodes == NODES_WITH_SHARES) {
		buffer_printf(out, "{%2zu", count);
		add_node_share(out, contended,
			       access_counts_sum(&use->counts, writing->contention->classes));
		add_node_share(out, stores, use->counts.of[STORE_ANY]);
		buffer_add_char(out, '}');
	} else if (writing->options->nodes == NODES_WITH_CPUS) {
		buffer_add_char(out, '{');
		add_cpu_list(out, cpus, count);
		buffer_add_char(out, '}');
	}
}

static void put_nodes(struct grid *grid, const struct writing *writing, const struct line_use *use)
{
	for (size_t at = 0, end; at < use->cpu_count; at = end) {
		for (end = at; end < use->cpu_count && use->cpus[end].node == use->cpus[at].node;)
			end++;
		buffer_add_text(&grid->text, at ? " " : "");
		add_node(&grid->text, writing, use, use->cpus + at, end - at);
	}
	grid_end_cell(grid);
}

static void put_use(struct grid *grid, const struct writing *writing, const struct cache_line *line,
		    const struct line_use *use)
{
	const struct sharing_options *options = &writing->options->sharing;
	bool by_peers = writing->contention->by_peers, by_code = options->keys & USE_BY_CODE;
	const struct access *access = use->first;

	grid_end_cell(grid);
	for_each_column(each, share_columns[by_peers])
		put_share(grid, &use->counts, &line->counts, each->classes);
	for_each_column(each, store_columns)
		put_share(grid, &use->counts, &line->counts, each->classes);
	put_hex(grid, use->offset);
	put_placement(grid, use->placement);
	if (options->keys & USE_BY_PID) {
		buffer_printf(&grid->text, "%" PRId32, access->task->pid);
		grid_end_cell(grid);
	}
	if (options->keys & USE_BY_TID) {
		buffer_printf(&grid->text, "%" PRId32 ":", access->task->tid);
		put_name(grid, access->task->comm);
	}
	if (by_code)
		put_hex(grid, access->ip);
	put_latency(grid, use, by_peers ? LOADS_REMOTE_PEER : LOADS_REMOTE_HITM);
	put_latency(grid, use, by_peers ? LOADS_LOCAL_PEER : LOADS_LOCAL_HITM);
	put_latency(grid, use, LOADS_OTHER);
	put_number(grid, use->counts.of[ACCESS_ANY]);
	put_number(grid, use->cpu_count);
	if (by_code)
		put_symbol(grid, place_function(access->place), writing->options->full_symbols);
	if (options->keys & (USE_BY_CODE | USE_BY_MODULE))
		put_name(grid, access->place->module ? access->place->module->name : "[unknown]");
	if (by_code && options->gathering.lines)
		put_source_line(grid, access->place->frames[0]);
	put_nodes(grid, writing, use);
	if (writing->has_variables)
		put_name(grid, use->variable);
}

static void add_rule(struct buffer *out)
{
	buffer_add_text(out, "  ");
	buffer_fill(out, '-', RULE_WIDTH);
	buffer_add_char(out, '\n');
}

static void add_line_totals(struct writing *writing, const struct cache_line *line)
{
	struct buffer *out = &writing->out;

	add_rule(out);
	buffer_printf(out, "  %5td", line - writing->sharing->lines.items);
	for_each_column(each, share_columns[writing->contention->by_peers])
		buffer_printf(out, "  %7" PRIu64, access_counts_sum(&line->counts, each->classes));
	for_each_column(each, store_columns)
		buffer_printf(out, "  %7" PRIu64, access_counts_sum(&line->counts, each->classes));
	buffer_printf(out, "  %#18" PRIx64 "\n", line->address);
	add_rule(out);
}

static struct error *rank_stacks(struct writing *writing)
{
	const struct profile *stacks = &writing->sharing->stacks;
	struct ranking_options options = {{{{DIM_LABEL, LABEL_USE}}, 1},
					  .graphs = true,
					  .from_leaf = !writing->options->from_root};

	TRY_ALLOC(vec_resize(&writing->ranks, writing->sharing->use_count));
	if (!stacks->entries.count)
		return NULL;
	TRY(ranking_build(stacks, &options, &writing->ranking));
	vec_for_each (rank, &writing->ranking.ranks)
		writing->ranks.items[entry_label_number(stacks, rank->entry, LABEL_USE, 0)] = rank;
	return NULL;
}

static struct error *spill(void *context, struct buffer *text)
{
	return buffer_spill(text, ((const struct writing *)context)->fd);
}

static struct error *write_uses(struct writing *writing)
{
	AUTO(grid_deinit) struct grid grid = {0};
	struct buffer *out = &writing->out;
	size_t row = 0;

	add_use_columns(&grid, writing);
	vec_for_each (line, &writing->sharing->lines)
		for (size_t i = 0; i < line->use_count; i++)
			put_use(&grid, writing, line, &line->uses[i]);
	TRY(buffer_check(&grid.text));
	TRY(rank_stacks(writing));
	add_banner(out, "Shared Cache Line Distribution Pareto");
	grid_add_headings(out, &grid);
	vec_for_each (line, &writing->sharing->lines) {
		add_line_totals(writing, line);
		for (size_t i = 0; i < line->use_count; i++) {
			const struct rank *rank = writing->ranks.items[line->uses[i].number];

			grid_add_row(out, &grid, row++);
			if (rank)
				TRY(graph_text_add((struct graph_output){out, spill, writing},
						   &writing->options->graph, &writing->graph, rank,
						   line->counts.of[ACCESS_ANY]));
		}
		buffer_add_char(out, '\n');
		TRY(buffer_spill(out, writing->fd));
	}
	return NULL;
}

static void add_details(struct writing *writing, const struct recording *recording)
{
	struct buffer *out = &writing->out;

	add_banner(out, "c2c details");
	vec_for_each (event, &recording->events) {
		buffer_printf(out, "  %-33s : ", event == recording->events.items ? "Events" : "");
		escape_terminal(out, (*event)->name);
		buffer_add_char(out, '\n');
	}
	buffer_printf(out, "  %-33s : %s\n", "Cachelines sort on", writing->contention->name);
	buffer_printf(out, "  %-33s : offset,%s\n\n", "Cacheline data grouping",
		      writing->options->keys);
}

struct error *cache_lines_write(const struct sharing *sharing, const struct recording *recording,
				const struct cache_line_options *options, int fd)
{
	AUTO(writing_deinit) struct writing writing = {sharing, options, contentions, .fd = fd};

	for (size_t i = 0; i < ARRAY_SIZE(contentions); i++)
		if (contentions[i].classes == options->sharing.contention)
			writing.contention = &contentions[i];
	vec_for_each (line, &sharing->lines)
		writing.has_variables |= line->variables != NULL;
	access_summary_add(&writing.out, sharing);
	add_details(&writing, recording);
	if (!options->sharing.totals_only) {
		TRY(write_lines(&writing));
		TRY(write_uses(&writing));
	}
	return buffer_flush(&writing.out, fd);
}
