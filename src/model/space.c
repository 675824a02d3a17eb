/*
 * A persistent AVL tree: a change copies the path to it and leaves the rest shared.
 *
 * Each node holds a run of mappings, which is a slice of an array that is only ever added to. Maps
 * mostly come in order of address, so they lengthen a run, and the tree stays small however many
 * there are. A map that lands inside a run cuts the slice in two.
 *
 * A long run that keeps growing is taken out of the tree and put above its root, as the "tip". Each
 * further version then costs one node, and not a path.
 */
#include "model/space.h"

#include "base/pages.h"

#define SHORTEST_BLOCK 16
#define LONGEST_BLOCK 16384
#define SHORTEST_TIP 12
/* A block has a mapping for so many bytes that the editor has, so each adds about a third. */
#define BYTES_FOR_A_MAPPING 128

enum side {
	LOWER,
	HIGHER
};

struct run {
	const struct mapping *mappings;
	size_t count;
};

struct space {
	u64 start, end; /* of the whole run */
	struct space *child[2];
	const struct mapping *mappings;
	u64 epoch : 42, count : 15, height : 7;
};

/* The runs on either side of an address. The higher is the first that ends above it. */
struct surroundings {
	const struct space *node[2];
};

/* It has no height, and its lower child is the whole tree. */
static inline bool is_tip(const struct space *space)
{
	return space && !space->height;
}

static inline struct surroundings surroundings_in_tree(const struct space *space, u64 address)
{
	struct surroundings around = {0};

	while (space) {
		if (address >= space->end) {
			around.node[LOWER] = space;
			space = space->child[HIGHER];
			continue;
		}
		around.node[HIGHER] = space;
		space = address < space->start ? space->child[LOWER] : NULL;
	}
	return around;
}

static inline struct surroundings surroundings_of(const struct space *space, u64 address)
{
	if (likely(!is_tip(space)))
		return surroundings_in_tree(space, address);

	struct surroundings around = surroundings_in_tree(space->child[LOWER], address);
	enum side side = address < space->end ? HIGHER : LOWER;
	if (!around.node[side] || (around.node[side]->start > space->start) == (side == HIGHER))
		around.node[side] = space;
	return around;
}

/* The first mapping that ends above the address, in a run that has one. */
static const struct mapping *next_in_run(const struct space *node, u64 address)
{
	const struct mapping *first = node->mappings;

	for (size_t count = node->count; count > 1; count -= count / 2)
		first += first[count / 2 - 1].end <= address ? count / 2 : 0;
	return first;
}

const struct mapping *space_next(const struct space *space, u64 address)
{
	const struct space *node = surroundings_of(space, address).node[HIGHER];

	return node ? next_in_run(node, address) : NULL;
}

const struct mapping *space_before(const struct space *space, u64 address)
{
	const struct space *tip = is_tip(space) ? space : NULL, *node = NULL;

	for (space = tip ? tip->child[LOWER] : space; space;) {
		bool has_one = space->mappings[0].end <= address;

		node = has_one ? space : node;
		space = space->child[has_one ? HIGHER : LOWER];
	}
	if (tip && tip->mappings[0].end <= address && (!node || node->start < tip->start))
		node = tip;
	if (!node)
		return NULL;
	return node->end <= address ? &node->mappings[node->count - 1]
				    : next_in_run(node, address) - 1;
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	const struct mapping *next = space_next(space, address);

	return next && next->start <= address ? next : NULL;
}

static int height(const struct space *node)
{
	return node ? node->height : 0;
}

static void set_run(struct space *node, struct run run)
{
	node->start = run.mappings[0].start;
	node->end = run.mappings[run.count - 1].end;
	node->mappings = run.mappings;
	node->count = run.count;
}

static struct run run_of(const struct space *node)
{
	/* NOLINTNEXTLINE(*NullDereference): a run has a node */
	return (struct run){node->mappings, node->count};
}

static void *allocate(struct space_editor *editor, size_t size)
{
	void *memory = arena_alloc(&editor->arena, size);

	editor->failed |= !memory;
	return memory;
}

/* A node with these contents: `spare` itself if nobody else can see it, or else a new one. */
static struct space *make(struct space_editor *editor, struct space *spare, struct space contents)
{
	struct space *node =
		spare && spare->epoch == editor->epoch ? spare : allocate(editor, sizeof *node);

	if (!node)
		return NULL;
	*node = contents;
	node->epoch = editor->epoch;
	node->height = 1 + MAX(height(node->child[LOWER]), height(node->child[HIGHER]));
	return node;
}

static struct space *with_child(struct space_editor *editor, struct space *node, enum side side,
				struct space *child)
{
	struct space contents = *node;

	contents.child[side] = child;
	return make(editor, node, contents);
}

/* Makes the child on `side` the root. */
static struct space *lift(struct space_editor *editor, struct space *node, enum side side)
{
	struct space *child = node ? node->child[side] : NULL;

	if (!child)
		return node;
	return with_child(editor, child, !side,
			  with_child(editor, node, side, child->child[!side]));
}

static struct space *balance(struct space_editor *editor, struct space *node)
{
	int lean = node ? height(node->child[HIGHER]) - height(node->child[LOWER]) : 0;
	enum side heavy = lean > 0 ? HIGHER : LOWER;

	if (abs(lean) < 2 || !node->child[heavy])
		return node;
	struct space *child = node->child[heavy];
	if (height(child->child[!heavy]) > height(child->child[heavy]))
		node = with_child(editor, node, heavy, lift(editor, child, !heavy));
	return lift(editor, node, heavy);
}

/* Passes over an empty run. */
static struct space *insert(struct space_editor *editor, struct space *node, struct run run)
{
	struct space leaf = {0};

	if (!run.count)
		return node;
	if (!node) {
		set_run(&leaf, run);
		return make(editor, NULL, leaf);
	}
	enum side side = run.mappings->start > node->start ? HIGHER : LOWER;
	struct space *child = insert(editor, node->child[side], run);
	return balance(editor, with_child(editor, node, side, child));
}

static const struct space *lowest(const struct space *node)
{
	while (node->child[LOWER])
		node = node->child[LOWER];
	return node;
}

static struct space *erase(struct space_editor *editor, struct space *node, u64 start)
{
	if (!node)
		return NULL;
	struct space contents = *node;
	if (start == node->start) {
		if (!node->child[LOWER] || !node->child[HIGHER])
			return node->child[node->child[LOWER] ? LOWER : HIGHER];
		set_run(&contents, run_of(lowest(node->child[HIGHER])));
		start = contents.start;
	}
	enum side side = start > node->start ? HIGHER : LOWER;
	contents.child[side] = erase(editor, node->child[side], start);
	return balance(editor, make(editor, node, contents));
}

/* Puts a copy that may be changed in the place of a node that others can see. */
static bool own(struct space_editor *editor, struct space **link)
{
	struct space *copy =
		(*link)->epoch == editor->epoch ? *link : allocate(editor, sizeof *copy);

	if (copy && copy != *link) {
		*copy = **link;
		copy->epoch = editor->epoch;
		*link = copy;
	}
	return copy;
}

static struct space *make_tip(struct space_editor *editor, struct space *tree, struct run run)
{
	struct space *tip = allocate(editor, sizeof *tip);

	if (tip) {
		*tip = (struct space){.child[LOWER] = tree, .epoch = editor->epoch};
		set_run(tip, run);
	}
	return tip;
}

static struct space *without_tip(struct space_editor *editor, const struct space *tip)
{
	return insert(editor, tip->child[LOWER], run_of(tip));
}

/* Gives a node another run that keeps its place in the order. */
static void replace_run(struct space_editor *editor, struct space **link, const struct space *node,
			struct run run)
{
	/* A node of this epoch has only such above it, and so needs no path. */
	if (node->epoch == editor->epoch) {
		set_run((struct space *)node, run);
		return;
	}
	if (run.count >= SHORTEST_TIP) {
		*link = make_tip(
			editor,
			is_tip(node) ? node->child[LOWER] : erase(editor, *link, node->start), run);
		return;
	}
	while (own(editor, link) && (*link)->start != node->start)
		link = &(*link)->child[node->start > (*link)->start ? HIGHER : LOWER];
	if (!editor->failed)
		set_run(*link, run);
}

/* A copy of the mapping, next to the one that was last stored towards that side. Or an empty run.
 */
static struct run store(struct space_editor *editor, const struct mapping *mapping, enum side side)
{
	struct mapping_block *block = &editor->blocks[side];

	if (!block->left) {
		size_t count = MIN(MAX(editor->arena.size / BYTES_FOR_A_MAPPING, SHORTEST_BLOCK),
				   LONGEST_BLOCK);
		struct mapping *room = allocate(editor, count * sizeof *room);

		if (!room)
			return (struct run){0};
		prefault(room, count * sizeof *room);
		*block = (struct mapping_block){side == HIGHER ? room : room + count, count};
	}
	struct mapping *copy = side == HIGHER ? block->edge++ : --block->edge;
	block->left--;
	*copy = *mapping;
	return (struct run){copy, 1};
}

/* Takes out what lies between two addresses of one run. */
static void cut(struct space_editor *editor, struct space **space, const struct space *node,
		u64 start, u64 end)
{
	struct run run = run_of(node);
	const struct mapping *first = next_in_run(node, start), *after = run.mappings + run.count;
	const struct mapping *rest = end < node->end ? next_in_run(node, end) : after;
	struct mapping below = *first, above = rest < after ? *rest : (struct mapping){end, end};

	below.end = start;
	if (above.start < end) {
		above.offset += end - above.start;
		above.start = end;
		rest++;
	} else {
		above.end = above.start;
	}
	*space = erase(editor, *space, node->start);
	*space = insert(editor, *space, (struct run){run.mappings, (size_t)(first - run.mappings)});
	*space = insert(editor, *space, (struct run){rest, (size_t)(after - rest)});
	if (below.start < below.end)
		*space = insert(editor, *space, store(editor, &below, HIGHER));
	if (above.start < above.end)
		*space = insert(editor, *space, store(editor, &above, HIGHER));
}

/* The run beside a gap that ends at the edge of a block, and so can grow into it. May be NULL. */
static const struct space *growing_run(const struct space_editor *editor,
				       struct surroundings around)
{
	const struct space *lower = around.node[LOWER], *higher = around.node[HIGHER];
	const struct mapping_block *up = &editor->blocks[HIGHER], *down = &editor->blocks[LOWER];

	if (lower && up->left && lower->mappings + lower->count == up->edge)
		return lower;
	return higher && down->left && higher->mappings == down->edge ? higher : NULL;
}

/* The mapping lies in a gap between runs. `growing` is one of those, or NULL. */
static void add(struct space_editor *editor, struct space **space, const struct mapping *mapping,
		const struct space *growing)
{
	u64 neighbour = growing ? growing->start : editor->last_start;
	enum side side = mapping->start > neighbour ? HIGHER : LOWER;
	struct run added = store(editor, mapping, side);

	editor->last_start = mapping->start;
	if (growing)
		replace_run(editor, space, growing,
			    (struct run){side == HIGHER ? growing->mappings : added.mappings,
					 growing->count + 1U});
	else
		*space = insert(editor, *space, added);
}

bool space_map(struct space_editor *editor, struct space **space, const struct mapping *mapping)
{
	while (mapping->start < mapping->end && !editor->failed) {
		struct surroundings around = surroundings_of(*space, mapping->start);
		const struct space *next = around.node[HIGHER];
		bool overlaps = next && next->start < mapping->end;
		const struct space *growing = overlaps ? NULL : growing_run(editor, around);

		if (is_tip(*space) && growing != *space) {
			*space = without_tip(editor, *space);
		} else if (overlaps) {
			cut(editor, space, next, mapping->start, mapping->end);
		} else {
			if (mapping->module)
				add(editor, space, mapping, growing);
			break;
		}
	}
	return !editor->failed;
}

struct arena space_editor_restart(struct space_editor *editor)
{
	struct arena old = editor->arena;

	*editor = (struct space_editor){.epoch = editor->epoch};
	return old;
}

bool space_adopt(struct space_editor *editor, struct space **space)
{
	if (!*space)
		return true;
	struct space contents = **space;
	size_t size = contents.count * sizeof *contents.mappings;

	return (contents.mappings = arena_copy(&editor->arena, contents.mappings, size)) &&
	       space_adopt(editor, &contents.child[LOWER]) &&
	       space_adopt(editor, &contents.child[HIGHER]) &&
	       (*space = is_tip(&contents) ? without_tip(editor, &contents)
					   : make(editor, NULL, contents)) &&
	       !editor->failed;
}
