#include "output/report/graph_text.h"

#include "base/percent.h"
#include "base/saturate.h"

#define MARGIN 12
#define INDENT "          "

/* A branch whose children are being printed. They lie in `branches`, from `next` up to `end`. */
struct fork {
	size_t next, end;
	u64 total;  /* that their percentages are of */
	u64 unseen; /* the weight of those that were left out */
};

struct printer {
	struct buffer *out;
	const struct graph_options *options;
	struct call_graph *graph;
	u64 total;
	size_t margin;
	struct graph_output output;
	size_t relieved_at; /* the size of `out` after that */
	bool relieved;
	branch_list branches;
	VEC(struct fork) forks; /* from the root down; a list, since stacks can be very deep */
};

static void printer_deinit(struct printer *printer)
{
	vec_deinit(&printer->branches);
	vec_deinit(&printer->forks);
}

static struct error *relieve(struct printer *printer)
{
	if (printer->out->size - printer->relieved_at < GRAPH_TEXT_STEP)
		return buffer_check(printer->out);
	TRY(printer->output.relieve(printer->output.context, printer->out));
	printer->relieved_at = printer->out->size;
	printer->relieved = true;
	return NULL;
}

static bool is_heavy(const struct printer *printer, u64 weight, u64 total)
{
	return weight >= saturate_u64((double)total * printer->options->least_percent / 100);
}

static void add_value(struct printer *printer, const struct branch *branch, u64 total)
{
	if (printer->options->value == GRAPH_PERCENT)
		buffer_printf(printer->out, "%.2f%%", percent_of(branch->weight, total));
	else
		buffer_add_decimal(printer->out,
				   printer->options->value == GRAPH_COUNT ? branch->samples
									  : branch->weight,
				   0, ' ');
}

static bool goes_on(const struct fork *fork)
{
	return fork->next < fork->end || fork->unseen;
}

/* The margin, and the lines of the first `count` forks as far as they go on below. */
static void add_lines(struct printer *printer, size_t count)
{
	buffer_fill(printer->out, ' ', printer->margin);
	for (size_t i = 0; i < count; i++)
		buffer_add_text(printer->out,
				goes_on(&printer->forks.items[i]) ? "|" INDENT : " " INDENT);
}

static void add_name(struct printer *printer, const struct branch *branch)
{
	branch_describe(printer->out, printer->graph, branch);
	buffer_add_char(printer->out, '\n');
}

/* Moves on to the only child if all the branch's stacks go there. Otherwise leaves the children. */
static struct error *advance(struct printer *printer, struct branch *branch, bool *advanced)
{
	size_t first = printer->branches.count;

	TRY(call_graph_split(printer->graph, branch, &printer->branches));
	*advanced = printer->branches.count == first + 1 &&
		    vec_last(&printer->branches).count == branch->count;
	if (*advanced)
		*branch = printer->branches.items[--printer->branches.count];
	return NULL;
}

/* Makes a fork of the children from `first` on that are worth showing. */
static struct error *open_fork(struct printer *printer, size_t first)
{
	const struct graph_options *options = printer->options;
	const struct branch *branches = printer->branches.items;
	struct fork fork = {first, first, printer->total};

	if (options->style == GRAPH_FRACTAL) {
		for (size_t i = first; i < printer->branches.count; i++)
			fork.unseen += branches[i].weight;
		fork.total = fork.unseen;
	}
	while (fork.end < printer->branches.count &&
	       is_heavy(printer, branches[fork.end].weight, fork.total) &&
	       (!options->most_branches || fork.end - first < options->most_branches)) {
		fork.unseen -= MIN(fork.unseen, branches[fork.end].weight);
		fork.end++;
	}
	printer->branches.count = fork.end;
	TRY_ALLOC(vec_push(&printer->forks, fork));
	return NULL;
}

/* Prints the frames that follow without a fork, and opens the fork after them. */
static struct error *add_run(struct printer *printer, struct branch branch)
{
	size_t first = printer->branches.count;

	for (bool advanced;;) {
		TRY(relieve(printer));
		TRY(advance(printer, &branch, &advanced));
		if (!advanced)
			return open_fork(printer, first);
		add_lines(printer, printer->forks.count);
		add_name(printer, &branch);
	}
}

static struct error *add_forks(struct printer *printer)
{
	while (printer->forks.count) {
		struct fork *fork = &vec_last(&printer->forks);
		size_t depth = printer->forks.count;

		TRY(relieve(printer));
		if (fork->next < fork->end) {
			add_lines(printer, depth);
			buffer_add_char(printer->out, '\n');

			struct branch branch = printer->branches.items[fork->next++];
			add_lines(printer, depth - 1);
			buffer_add_text(printer->out, goes_on(fork) ? "|--" : " --");
			add_value(printer, &branch, fork->total);
			buffer_add_text(printer->out, "--");
			add_name(printer, &branch);
			TRY(add_run(printer, branch));
			continue;
		}
		if (fork->unseen && printer->options->value != GRAPH_COUNT) {
			add_lines(printer, depth - 1);
			buffer_add_text(printer->out, " --");
			add_value(printer, &(struct branch){.weight = fork->unseen}, fork->total);
			buffer_add_text(printer->out, "--[...]\n");
		}
		if (--printer->forks.count)
			printer->branches.count = vec_last(&printer->forks).end;
	}
	return NULL;
}

static struct error *add_tree(struct printer *printer, struct branch root)
{
	bool advanced;

	TRY(advance(printer, &root, &advanced));
	if (advanced && printer->options->skip_own_name)
		TRY(advance(printer, &root, &advanced));
	if (advanced) {
		buffer_printf(printer->out, "%*s|\n%*s---", MARGIN, "", MARGIN, "");
		add_name(printer, &root);
		printer->margin += 3;
		TRY(add_run(printer, root));
	} else {
		TRY(open_fork(printer, 0));
	}
	return add_forks(printer);
}

static void add_chain(struct printer *printer, const branch_list *path, const struct branch *own)
{
	bool folded = printer->options->style == GRAPH_FOLDED;

	buffer_fill(printer->out, ' ', folded ? 0 : MARGIN);
	add_value(printer, own, printer->total);
	for (size_t i = 1; i < path->count; i++) {
		buffer_add_text(printer->out, !folded ? "\n                " : i == 1 ? " " : ";");
		branch_describe(printer->out, printer->graph, &path->items[i]);
	}
	buffer_add_text(printer->out, folded ? "\n" : "\n\n");
}

/* Prints each whole chain that is heavy enough, the heavier branches first. */
static struct error *add_chains(struct printer *printer, struct branch root)
{
	AUTO_VEC branch_list path = {0};
	branch_list *waiting = &printer->branches;
	unsigned printed = 0, most = printer->options->most_branches;

	TRY_ALLOC(vec_push(waiting, root));
	while (waiting->count && (!most || printed < most)) {
		struct branch own = waiting->items[--waiting->count];
		size_t first = waiting->count;

		if (!is_heavy(printer, own.weight, printer->total))
			continue;
		path.count = own.level;
		TRY_ALLOC(vec_push(&path, own));
		TRY(call_graph_split(printer->graph, &own, waiting));
		for (size_t i = first; i < waiting->count; i++) {
			own.weight -= waiting->items[i].weight;
			own.samples -= waiting->items[i].samples;
		}
		for (size_t low = first, high = waiting->count; low + 1 < high; low++, high--)
			SWAP(waiting->items[low], waiting->items[high - 1]);
		if (own.samples && is_heavy(printer, own.weight, printer->total)) {
			add_chain(printer, &path, &own);
			printed++;
			TRY(relieve(printer));
		}
	}
	return NULL;
}

struct error *graph_text_add(struct graph_output output, const struct graph_options *options,
			     struct call_graph *graph, const struct rank *rank, u64 total)
{
	struct buffer *out = output.text;
	AUTO(printer_deinit)
	struct printer printer = {out, options, graph, total, MARGIN, output, out->size};
	struct branch root;

	if (options->style != GRAPH_FRACTAL && !is_heavy(&printer, rank->measures->total, total))
		return NULL;
	graph->ranking = rank->ranking;
	graph->from_leaf = rank->ranking->options.from_leaf;
	graph->by_line = options->by_line;
	graph->remembers = true;
	TRY(call_graph_open(graph, rank->occurrences, rank->occurrence_count, &root));
	if (options->style == GRAPH_FLAT || options->style == GRAPH_FOLDED)
		return add_chains(&printer, root);
	TRY(add_tree(&printer, root));
	if (printer.relieved || out->size > printer.relieved_at)
		buffer_add_char(out, '\n');
	return NULL;
}
