#include "output/flame/fit.h"

#include "base/saturate.h"
#include "profile/stacks.h"
#include "profile/transform/reshape.h"

/* In pixels. A thread needs some room for its functions to show. */
#define LEAST_BOX_WIDTH 0.2
#define LEAST_THREAD_WIDTH 6
#define MOST_THIN_THREADS 50

#define MOST_BYTES 9500000
/* Bounds on what svg.c writes: for a box or strip without its names, and for an escaped byte. */
#define BOX_BYTES 240
#define ESCAPE_BYTES 6

/* Stacks this deep on average come from recursion, which scatters the functions at their ends. */
#define GREAT_DEPTH 150
/* The frames that stay at each end: where most stacks are too deep, and where only some are. */
#define FEW_FRAMES 4
#define MANY_FRAMES 250

static const struct profile_function omission = {"[frames left out]", .original = &omission};

void fitted_tree_deinit(struct fitted_tree *fitted)
{
	call_tree_deinit(&fitted->tree);
	vec_deinit(&fitted->thin);
	vec_deinit(&fitted->merges);
	profile_deinit(&fitted->collapsed);
	vec_deinit(&fitted->draft.threads);
	vec_deinit(&fitted->draft.frames);
	vec_deinit(&fitted->draft.entries);
	arena_deinit(&fitted->arena);
}

static struct error *tell(struct fitted_tree *fitted, const char *merge)
{
	TRY_ALLOC(merge && vec_push(&fitted->merges, merge));
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->event, b->event) ?: entry_compare_stacks(a, b);
}

/* Text has no threads, but its outermost frames most often are their names. */
static u32 root_of(const struct entry *entry, bool by_frame)
{
	return by_frame ? entry->stack[0] : entry->thread;
}

static struct error *set_root(struct fitted_tree *fitted, struct entry *entry, bool by_frame,
			      u32 root)
{
	if (!by_frame) {
		entry->thread = root;
		return NULL;
	}
	u32 *stack = arena_copy(&fitted->arena, entry->stack, entry->depth * sizeof *stack);

	TRY_ALLOC(entry->stack = stack);
	stack[0] = root;
	return NULL;
}

static struct error *add_root(struct fitted_tree *fitted, bool by_frame, const char *name)
{
	struct profile_function *function = arena_alloc(&fitted->arena, sizeof *function);

	TRY_ALLOC(name && function);
	*function = (struct profile_function){name, .original = function};
	TRY_ALLOC(by_frame ? vec_push(&fitted->draft.frames, (struct profile_frame){function})
			   : vec_push(&fitted->draft.threads, (struct profile_thread){name}));
	return NULL;
}

static struct error *merge_thin_roots(struct fitted_tree *fitted, double width)
{
	struct profile *draft = &fitted->draft;
	bool by_frame = draft->threads.count == 1 && !*draft->threads.items->name;
	u32 roots = (u32)(by_frame ? draft->frames.count : draft->threads.count), thin = 0;
	const char *what = by_frame ? "outermost frames" : "thread names";
	AUTO_FREE u64 *weights = calloc(roots + 1, sizeof *weights);
	u64 total = 0;

	TRY_ALLOC(weights);
	vec_for_each (entry, &draft->entries) {
		/* Such a frame with no callees is where the time went, and keeps its name. */
		if (!by_frame || entry->depth > 1)
			weights[root_of(entry, by_frame)] += profile_weight(draft, entry);
		total += profile_weight(draft, entry);
	}
	u64 least = saturate_u64((double)total * LEAST_THREAD_WIDTH / width);

	for (size_t i = 0; i < roots; i++)
		thin += weights[i] && weights[i] <= least;
	if (thin <= MOST_THIN_THREADS)
		return NULL;
	vec_for_each (entry, &draft->entries)
		if (weights[root_of(entry, by_frame)] <= least && (!by_frame || entry->depth > 1))
			TRY(set_root(fitted, entry, by_frame, roots));
	vec_sort(&draft->entries, compare_entries);
	TRY(add_root(fitted, by_frame, arena_printf(&fitted->arena, "[%u %s]", thin, what)));
	return tell(fitted, arena_printf(&fitted->arena, "%u %s with little time each are merged",
					 thin, what));
}

static struct error *start_draft(struct fitted_tree *fitted, const struct profile *profile,
				 double width)
{
	struct profile *draft = &fitted->draft;

	draft->view = profile->view;
	draft->weight = profile->weight;
	draft->events = profile->events;
	draft->threads.count = draft->frames.count = draft->entries.count = 0;
	fitted->merges.count = 0;
	vec_for_each (thread, &profile->threads)
		TRY_ALLOC(vec_push(&draft->threads, *thread));
	vec_for_each (frame, &profile->frames)
		TRY_ALLOC(vec_push(&draft->frames, *frame));
	vec_for_each (entry, &profile->entries)
		TRY_ALLOC(vec_push(&draft->entries, *entry));
	TRY(merge_thin_roots(fitted, width));
	TRY_ALLOC(vec_push(&draft->frames, (struct profile_frame){&omission}));
	return NULL;
}

/* Builds the tree, and closes the gaps that thin boxes leave between their siblings. */
static struct error *grow(struct fitted_tree *fitted, double least_share)
{
	call_tree_deinit(&fitted->tree);
	fitted->tree = (struct call_tree){0};
	TRY(call_tree_build(&fitted->draft, least_share, &fitted->tree));

	struct call_node *nodes = fitted->tree.nodes.items;

	fitted->thin.count = 0;
	vec_for_each (node, &fitted->tree.nodes) {
		TRY_ALLOC(vec_push(&fitted->thin, node->weight - node->self));
		if (!node->depth)
			continue;
		u64 *unplaced = &fitted->thin.items[node->parent];

		node->offset = nodes[node->parent].offset + nodes[node->parent].weight - *unplaced;
		*unplaced -= node->weight;
	}
	return NULL;
}

static size_t escaped_size(const char *text)
{
	size_t size = 0;

	for (; *text; text++)
		size += *text >= ' ' && *text <= '~' && !strchr("<>&\"'\\", *text) ? 1
										   : ESCAPE_BYTES;
	return size;
}

static bool is_too_large(const struct fitted_tree *fitted)
{
	size_t size = 0;

	for (size_t i = 0; i < fitted->thin.count && size <= MOST_BYTES; i++) {
		const struct call_node *node = &fitted->tree.nodes.items[i];

		size += BOX_BYTES + 2 * escaped_size(node->name);
		size += fitted->thin.items[i] ? BOX_BYTES : 0;
		if (node->function && node->function->module)
			size += escaped_size(node->function->module->name);
	}
	return size > MOST_BYTES;
}

/* By weight. */
static double mean_depth(const struct profile *profile)
{
	double frames = 0, total = 0;

	vec_for_each (entry, &profile->entries) {
		frames += (double)profile_weight(profile, entry) * entry->depth;
		total += (double)profile_weight(profile, entry);
	}
	return total ? frames / total : 0;
}

/* Whether most stacks are deep, and end out of sight. */
static bool is_scattered(const struct fitted_tree *fitted)
{
	u64 thin = 0, drawn = 0;

	vec_for_each (weight, &fitted->thin)
		thin += *weight;
	vec_for_each (node, &fitted->tree.nodes)
		drawn += node->self;
	return thin > drawn && mean_depth(&fitted->draft) > GREAT_DEPTH;
}

static struct error *collapse_recursion(struct fitted_tree *fitted, const struct profile *profile,
					double width)
{
	TRY(profile_reshape(profile, &(struct reshape_options){.collapse_recursion = true},
			    &(struct profile_request){0}, &fitted->collapsed));
	/* A little recursion is not worth losing. */
	if (mean_depth(&fitted->collapsed) > 0.75 * mean_depth(profile))
		return NULL;
	TRY(start_draft(fitted, &fitted->collapsed, width));
	TRY(tell(fitted, "recursion is collapsed: repeated calls are drawn once"));
	return grow(fitted, LEAST_BOX_WIDTH / width);
}

/* Keeps so many frames at each end of every stack. */
static struct error *shorten_stacks(struct fitted_tree *fitted, u32 kept)
{
	struct profile *draft = &fitted->draft;
	u32 depth = 2 * kept + 1;

	vec_for_each (entry, &draft->entries) {
		if (entry->depth <= depth)
			continue;
		u32 *stack = arena_alloc(&fitted->arena, depth * sizeof *stack);

		TRY_ALLOC(stack);
		memcpy(stack, entry->stack, kept * sizeof *stack);
		stack[kept] = (u32)draft->frames.count - 1;
		memcpy(stack + kept + 1, entry->stack + entry->depth - kept, kept * sizeof *stack);
		entry->stack = stack;
		entry->depth = depth;
	}
	vec_sort(&draft->entries, compare_entries);
	return NULL;
}

/* Each step loses more than the one before, and is taken only if the picture still needs it. */
struct error *fit_tree(const struct profile *profile, double width, struct fitted_tree *fitted)
{
	double least = LEAST_BOX_WIDTH;
	u32 kept = 0;

	TRY(start_draft(fitted, profile, width));
	TRY(grow(fitted, least / width));
	if (is_too_large(fitted) || is_scattered(fitted))
		TRY(collapse_recursion(fitted, profile, width));

	if (is_scattered(fitted) ||
	    (is_too_large(fitted) && mean_depth(&fitted->draft) > GREAT_DEPTH))
		kept = FEW_FRAMES;
	else if (is_too_large(fitted) && fitted->tree.depth > 4 * MANY_FRAMES)
		kept = MANY_FRAMES;
	if (kept) {
		TRY(shorten_stacks(fitted, kept));
		TRY(tell(fitted,
			 arena_printf(&fitted->arena, "deep stacks show only %u frames at each end",
				      kept)));
		TRY(grow(fitted, least / width));
	}
	while (is_too_large(fitted))
		TRY(grow(fitted, (least *= 2) / width));
	if (least > LEAST_BOX_WIDTH)
		TRY(tell(fitted, arena_printf(&fitted->arena,
					      "boxes under %.1f pixels are merged into grey strips",
					      least)));
	return NULL;
}
