/*
 * The callers or callees of one row, as a tree that is never built: a branch is a range of the
 * row's stacks, and splitting it groups that range by the next frame. Only what is shown costs
 * time.
 */
#pragma once

#include "profile/rank/ranking.h"

/* A row's part of one stack. It repeats what splitting needs, which lies all over the profile. */
struct graph_path {
	const u32 *frames; /* its entry's */
	u64 weight, samples;
	u32 entry, skipped; /* as in its occurrence */
	u32 depth;
	bool cut;
};

/* A path, and where it goes next. */
struct passage {
	u32 path, next;
};

struct branch {
	const struct profile_frame *frame; /* NULL at the root, and for "[truncated]" */
	u64 weight, samples;
	struct passage *stacks; /* those that pass through it */
	size_t count;
	u32 level;
	u32 agreed; /* its stacks are known to go the same way up to this level */
};

typedef VEC(struct branch) branch_list;

/* Two entries have the same frames from `from` up to `to`, when the other is moved by `shift`. */
struct agreement {
	u32 entry, other, shift, from, to;
};

/* Set the first four fields before opening it, and start the rest as zeros. */
struct call_graph {
	const struct ranking *ranking;
	bool from_leaf; /* it leads to the callers */
	bool by_line;	/* one function's lines are separate branches */
	bool remembers; /* it will serve many rows, with no change to the fields above */
	VEC(struct graph_path) paths;
	VEC(struct passage) stacks, scratch;
	VEC(u32) child_of; /* during a split, for each next frame: its child plus one */
	VEC(struct agreement) agreements; /* a cache, by entry */
};

void call_graph_deinit(struct call_graph *graph);

/* The occurrences must stay. Opening it again ends the earlier branches. */
MUST_USE struct error *call_graph_open(struct call_graph *graph,
				       const struct occurrence *occurrences, size_t count,
				       struct branch *root);

/* Appends the children, the heaviest first. Splitting a branch again ends those below it. */
MUST_USE struct error *call_graph_split(struct call_graph *graph, const struct branch *branch,
					branch_list *children);

/* Appends its name, safe for a terminal. */
void branch_describe(struct buffer *out, const struct call_graph *graph,
		     const struct branch *branch);
