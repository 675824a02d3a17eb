#include "profile/rank/call_graph.h"

#include "base/escape.h"
#include "base/prefetch.h"

#define LOOK_AHEAD 8
#define MOST_AGREEMENTS 65536
#define DEEP_STACK 128 /* in frames. With fewer, looking ahead saves little */

/* The keys of stacks that end here, and that go on to their cut. A frame's is above both. */
enum {
	NEXT_END,
	NEXT_TRUNCATED,
	NEXT_FRAMES
};

void call_graph_deinit(struct call_graph *graph)
{
	vec_deinit(&graph->paths);
	vec_deinit(&graph->child_of);
	vec_deinit(&graph->stacks);
	vec_deinit(&graph->scratch);
	vec_deinit(&graph->agreements);
}

struct error *call_graph_open(struct call_graph *graph, const struct occurrence *occurrences,
			      size_t count, struct branch *root)
{
	const struct profile *profile = graph->ranking->profile;
	const struct entry *entries = profile->entries.items;

	TRY_ALLOC(vec_reserve(&graph->paths, count) && vec_reserve(&graph->stacks, count) &&
		  vec_reserve(&graph->scratch, count) &&
		  vec_resize(&graph->child_of, NEXT_FRAMES + profile->frames.count));
	*root = (struct branch){.stacks = graph->stacks.items, .count = count};
	for (u32 i = 0; i < count; i++) {
		const struct entry *entry = &entries[occurrences[i].entry];
		struct graph_path *path = &graph->paths.items[i];

		if (count - i > 2 * LOOK_AHEAD) {
			prefetch(&entries[occurrences[i + 2 * LOOK_AHEAD].entry]);
			prefetch(entries[occurrences[i + LOOK_AHEAD].entry].values);
		}
		*path = (struct graph_path){entry->stack,
					    ranking_weight(graph->ranking, entry),
					    entry->values[VALUE_SAMPLES],
					    occurrences[i].entry,
					    occurrences[i].skipped,
					    entry->depth,
					    entry->cut != STACK_WHOLE};
		root->stacks[i].path = i;
		root->weight += path->weight;
		root->samples += path->samples;
	}
	return NULL;
}

static inline const struct graph_path *path_of(const struct call_graph *graph,
					       const struct passage *stack)
{
	return &graph->paths.items[stack->path];
}

static inline u32 next_of(const struct call_graph *graph, const struct graph_path *path, u32 level)
{
	u32 length = path->depth + path->cut, at = path->skipped + level;

	if (at >= length)
		return NEXT_END;
	u32 from_root = graph->from_leaf ? length - 1 - at : at;
	if (from_root < path->cut)
		return NEXT_TRUNCATED;

	u32 frame = path->frames[from_root - path->cut];
	return NEXT_FRAMES +
	       (graph->by_line ? frame : graph->ranking->classes->first_frames.items[frame]);
}

/* The first level from `level` on at which two stacks may part. It looks no further than `most`. */
static u32 parting_level(struct call_graph *graph, const struct graph_path *a,
			 const struct graph_path *b, u32 level, u32 most)
{
	struct agreement *known = &graph->agreements.items[a->entry % graph->agreements.count];
	u32 at = a->skipped + level, shift = b->skipped - a->skipped;

	if (known->entry != a->entry || known->other != b->entry || known->shift != shift ||
	    at < known->from || at > known->to)
		*known = (struct agreement){a->entry, b->entry, shift, at, at};
	for (level = known->to - a->skipped; level < most; level++, known->to++) {
		u32 next = next_of(graph, a, level);

		if (next == NEXT_END || next != next_of(graph, b, level))
			break;
	}
	return MIN(level, most);
}

/*
 * Each frame of a long chain has a row, whose graph has the rest of the chain. Comparing all its
 * stacks at each level of each row would take their number times the square of the depth.
 */
static struct error *look_ahead(struct call_graph *graph, struct branch *branch)
{
	size_t entries = graph->ranking->profile->entries.count;

	TRY_ALLOC(graph->agreements.count ||
		  vec_resize(&graph->agreements, MIN(entries, MOST_AGREEMENTS)));
	branch->agreed = UINT32_MAX;
	for (size_t i = 1; i < branch->count && branch->agreed > branch->level; i++)
		branch->agreed = parting_level(graph, path_of(graph, &branch->stacks[i]),
					       path_of(graph, &branch->stacks[i - 1]),
					       branch->level, branch->agreed);
	return NULL;
}

static const struct profile_frame *frame_of(const struct call_graph *graph, u32 next)
{
	return next < NEXT_FRAMES ? NULL
				  : &graph->ranking->profile->frames.items[next - NEXT_FRAMES];
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->stacks->next, b->stacks->next);
}

/* Appends a child for each way that the stacks go on, or end, with its count and its weights. */
static struct error *find_children(struct call_graph *graph, const struct branch *branch,
				   branch_list *children)
{
	const struct call_graph way = *graph; /* which no store below can change */
	struct passage *stack = branch->stacks, *end = stack + branch->count;
	const u32 level = branch->level;

	for (struct passage *each = stack; each < end; each++)
		each->next = next_of(&way, path_of(&way, each), level);
	while (stack < end) {
		const u32 next = stack->next;
		u32 *number = &graph->child_of.items[next];

		if (unlikely(!*number)) {
			TRY_ALLOC(vec_push(children,
					   (struct branch){frame_of(graph, next), .stacks = stack,
							   .level = level + 1}));
			*number = (u32)children->count;
		}

		struct branch *child = &children->items[*number - 1];
		u64 weight = 0, samples = 0, count = 0;
		for (; stack < end && stack->next == next; stack++, count++) {
			weight += path_of(&way, stack)->weight;
			samples += path_of(&way, stack)->samples;
		}
		child->weight += weight;
		child->samples += samples;
		child->count += count;
	}
	return NULL;
}

/* Moves each child's stacks together, and keeps their order. */
static void group_stacks(struct call_graph *graph, const struct branch *branch,
			 branch_list *children, size_t first)
{
	struct passage *scratch = graph->scratch.items, *end = branch->stacks;

	memcpy(scratch, branch->stacks, branch->count * sizeof *scratch);
	for (size_t i = first; i < children->count; i++)
		children->items[i].stacks = end += children->items[i].count;
	for (size_t i = branch->count; i;) {
		const u32 next = scratch[i - 1].next;
		struct branch *child = &children->items[graph->child_of.items[next] - 1];
		struct passage *to = child->stacks;

		while (i && scratch[i - 1].next == next)
			*--to = scratch[--i];
		child->stacks = to;
	}
}

struct error *call_graph_split(struct call_graph *graph, const struct branch *branch,
			       branch_list *children)
{
	if (!branch->count)
		return NULL;

	const struct graph_path *path = path_of(graph, branch->stacks);
	size_t first = children->count;
	if (branch->level < branch->agreed) {
		struct branch child = *branch;

		child.frame = frame_of(graph, next_of(graph, path, child.level++));
		TRY_ALLOC(vec_push(children, child));
		return NULL;
	}

	struct error *error = find_children(graph, branch, children);
	size_t ways = children->count - first;
	if (!error && ways > 1)
		group_stacks(graph, branch, children, first);

	u32 ending = graph->child_of.items[NEXT_END];
	for (size_t i = first; i < children->count; i++)
		graph->child_of.items[children->items[i].stacks->next] = 0;
	TRY(error);
	if (ending)
		children->items[ending - 1] = children->items[--children->count];
	if (children->count > first + 1)
		qsort(children->items + first, children->count - first, sizeof *children->items,
		      compare_branches);
	if (ways == 1 && !ending && graph->remembers && branch->count > 1 &&
	    path->depth >= DEEP_STACK)
		return look_ahead(graph, &vec_last(children));
	return NULL;
}

void branch_describe(struct buffer *out, const struct call_graph *graph,
		     const struct branch *branch)
{
	const struct profile_frame *frame = branch->frame;

	escape_terminal(out, frame ? frame->function->name : "[truncated]");
	if (frame && frame->file && graph->by_line) {
		buffer_add_char(out, ' ');
		frame_describe_line(out, frame);
	}
	if (frame && frame->note && graph->by_line)
		buffer_printf(out, " (%s)", frame->note);
	if (frame && frame->function->inlined)
		buffer_add_text(out, " (inlined)");
}
