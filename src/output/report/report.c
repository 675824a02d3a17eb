#include "output/report/report.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/pool.h"
#include "base/sort.h"
#include "output/common/wording.h"
#include "output/report/rows.h"
#include "profile/rank/hierarchy.h"

#define USUAL_LEAST_PERCENT 0.5

static void table_text_deinit(struct table_text *table)
{
	ranking_deinit(&table->ranking);
	vec_deinit(&table->events);
	vec_deinit(&table->totals);
	for (size_t i = 0; i < MOST_COLUMNS; i++)
		vec_deinit(&table->cells[i].by_number);
	buffer_deinit(&table->cell_texts);
	vec_for_each (graph, &table->graphs)
		call_graph_deinit(graph);
	vec_deinit(&table->graphs);
}

static void add_view_summary(struct buffer *out, const struct table_text *table)
{
	const struct profile *profile = table->ranking.profile;

	buffer_printf(out, "# %s: ", profile->view->heading);
	weight_describe(out, profile_scale(profile), table->totals.items[0]);
	if (table->ranking.totals->memory.variance) {
		buffer_add_text(out, " +- ");
		bytes_describe(out, memory_error(&table->ranking.totals->memory), 0);
	}
	buffer_add_text(out, "\n#\n");
}

static void add_weight_summary(struct buffer *out, const struct table_text *table, u64 weight)
{
	const char *sort = table->options->columns.sort;
	bool adds = sort && *sort == '+';

	buffer_printf(out, "# Total weight : %" PRIu64 "\n# Sort order   : %s%s%s\n#\n", weight,
		      sort && !adds ? sort : usual_sort_for(COUNT_ACCESSES), adds ? "," : "",
		      adds ? sort + 1 : "");
}

static void add_event_summary(struct buffer *out, const struct table_text *table)
{
	const struct profile_event *events = table->ranking.profile->events.items;
	bool group = table->events.count > 1;
	const char *unit = " KMG";
	u64 samples = 0, period = 0;

	for (size_t i = 0; i < table->events.count; i++) {
		const struct profile_event *event = &events[table->events.items[i]];

		samples += event->samples + (table->options->relative ? 0 : event->hidden_samples);
		period += table->totals.items[i];
	}
	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	buffer_printf(out, "# Samples: %" PRIu64 "%c of %s", samples, *unit,
		      group ? "events 'anon group { " : "event '");
	vec_for_each (event, &table->events) {
		buffer_add_text(out, event == table->events.items ? "" : ", ");
		escape_terminal(out, events[*event].name);
	}
	buffer_printf(out, "%s'\n", group ? " }" : "");
	if (events->counting == COUNT_ACCESSES)
		add_weight_summary(out, table, period);
	else
		buffer_printf(out, "# Event count (approx.): %" PRIu64 "\n#\n", period);
}

static void add_live_summary(struct buffer *out, const struct table_text *table)
{
	if (!table->events.count) {
		buffer_printf(out, "# Recent %s time\n#\n", table->ranking.profile->view->name);
		return;
	}
	buffer_add_text(out, "# Recent samples of event '");
	escape_terminal(out, table->ranking.profile->events.items[table->events.items[0]].name);
	buffer_add_text(out, "'\n#\n");
}

static struct error *rank_rows(struct table_text *table, const struct profile *profile)
{
	const struct report_options *options = table->options;
	struct ranking_options ranking = table->plan->ranking;

	ranking.events = table->events.items;
	ranking.event_count = table->events.count;
	if (ranking.event_count)
		ranking.graphs &= profile->events.items[*ranking.events].has_stacks;
	TRY(ranking_build(profile, &ranking, &table->ranking));
	for (size_t i = 0; i < table->ranking.measure_count; i++) {
		u64 hidden = ranking.event_count && !options->relative
				     ? profile->events.items[ranking.events[i]].hidden_period
				     : 0;
		TRY_ALLOC(vec_push(&table->totals, table->ranking.totals[i].self + hidden));
	}
	if (options->hierarchy)
		TRY(ranking_nest(&table->ranking));

	/* The rows to show move to the front. One that is left out has only lighter ones under it.
	 */
	vec_for_each (rank, &table->ranking.ranks)
		if (table_percent(table, 0, rank->measures->total) >= options->least_percent &&
		    rank->measures->samples >= options->least_samples) {
			SWAP(*rank, table->ranking.ranks.items[table->row_count]);
			table->row_count++;
		}
	if (options->most_rows)
		table->row_count = MIN(table->row_count, options->most_rows);
	TRY_ALLOC(vec_resize(&table->graphs, pool_jobs(options->jobs)));
	return table_measure(table);
}

static void add_folded_rows(struct buffer *out, const struct table_text *table)
{
	size_t count = table->ranking.ranks.count;
	u64 weight = 0;

	for (size_t i = table->row_count; i < count; i++)
		weight += table->ranking.ranks.items[i].measures->self;
	if (count > table->row_count)
		buffer_printf(
			out,
			"%9.2f%%  in %zu more rows; --children shows all, with their callers\n",
			table_percent(table, 0, weight), count - table->row_count);
}

static struct error *write_table(struct table_text *table, const struct profile *profile, int fd)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	const struct report_options *options = table->options;

	TRY(rank_rows(table, profile));
	if (!options->bare) {
		if (options->live)
			add_live_summary(&out, table);
		else if (table->events.count)
			add_event_summary(&out, table);
		else
			add_view_summary(&out, table);
		table_add_headings(&out, table);
	}
	TRY(table_write_rows(table, &out, fd));
	if (options->folds)
		add_folded_rows(&out, table);
	buffer_add_text(&out, options->bare ? "\n" : "\n\n");
	return buffer_flush(&out, fd);
}

struct error *report_request(const struct report_options *options, const struct view *view,
			     struct profile_request *request)
{
	bool graphs = options->graph.style != GRAPH_NONE;
	struct sort_keys keys = {0};

	*request = (struct profile_request){
		.detail = graphs && options->graph.by_line ? DETAIL_LINE : DETAIL_FUNCTION,
		.leaf_only = options->no_children && !graphs,
		.all_events = view == &cpu_view,
		.counting = options->columns.counting,
	};
	TRY(columns_sort_keys(&options->columns, &keys));
	sort_keys_request(&keys, request);
	return NULL;
}

static struct error *make_plan(const struct profile *profile, const struct report_options *options,
			       struct report_plan *plan)
{
	struct ranking_options *ranking = &plan->ranking;
	const struct column_choice *choice = &options->columns;
	bool stacks = false;

	vec_for_each (event, &profile->events)
		stacks |= event->has_stacks;
	ranking->children = stacks && !options->no_children;
	ranking->graphs = stacks && options->graph.style != GRAPH_NONE;
	ranking->from_leaf = options->order == ORDER_DEFAULT ? !ranking->children
							     : options->order == ORDER_CALLEE;
	ranking->named_only = options->named_only;
	ranking->name_part = options->name_part;
	ranking->leading_event = options->leading_event;
	plan->graph = options->graph;
	if (plan->graph.least_percent < 0)
		plan->graph.least_percent = options->least_percent ?: USUAL_LEAST_PERCENT;
	if (plan->graph.style != GRAPH_FRACTAL)
		ranking->least_graph_share = plan->graph.least_percent / 100;
	plan->graph.skip_own_name =
		!choice->fields && choice->sort && starts_with(choice->sort, "sym");
	return columns_plan(choice, profile, ranking, &plan->columns);
}

/* A table for each group of events, or each event, that has samples. */
static struct error *write_tables(const struct profile *profile,
				  const struct report_options *options,
				  const struct report_plan *plan, int fd)
{
	const struct profile_event *events = profile->events.items;
	bool apart = options->chosen_only || options->no_group;
	AUTO_VEC VEC(struct keyed) shown = {0};

	TRY_ALLOC(vec_reserve(&shown, 2 * profile->events.count + 1));
	for (u32 i = 0; i < profile->events.count; i++)
		if (!options->chosen_only || events[i].chosen)
			shown.items[shown.count++] =
				(struct keyed){apart ? i : events[i].leader, {i}};
	sort_keyed(shown.items, shown.items + shown.count, shown.count);
	for (size_t at = 0; at < shown.count;) {
		AUTO(table_text_deinit) struct table_text table = {options, plan};
		u64 samples = 0;

		for (size_t end = at + keyed_run(shown.items + at, shown.count - at); at < end;
		     at++) {
			u32 event = (u32)shown.items[at].value;

			TRY_ALLOC(vec_push(&table.events, event));
			samples += events[event].samples + events[event].hidden_samples;
		}
		if (samples)
			TRY(write_table(&table, profile, fd));
	}
	return NULL;
}

struct error *report_write(const struct profile *profile, const struct report_options *options,
			   int fd)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	AUTO(key_classes_deinit) struct key_classes classes = {0};
	struct report_plan plan = {.ranking.classes = &classes};

	TRY(make_plan(profile, options, &plan));
	if (!options->bare && !options->live)
		buffer_printf(&out, "# Total Lost Samples: %" PRIu64 "\n#\n",
			      profile->lost_samples);
	TRY(buffer_flush(&out, fd));
	if (profile_weighs_events(profile))
		return write_tables(profile, options, &plan, fd);

	AUTO(table_text_deinit) struct table_text table = {options, &plan};
	return write_table(&table, profile, fd);
}
