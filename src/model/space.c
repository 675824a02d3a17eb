/* A persistent AVL tree of mappings: a change copies the path to it and leaves the rest shared. */
#include "model/space.h"

enum side {
	LOWER,
	HIGHER
};

struct space {
	struct mapping mapping;
	struct space *child[2];
	u64 epoch : 56, height : 8;
};

const struct mapping *space_next(const struct space *space, u64 address)
{
	const struct mapping *next = NULL;

	while (space) {
		if (address >= space->mapping.end) {
			space = space->child[HIGHER];
			continue;
		}
		next = &space->mapping;
		space = address < next->start ? space->child[LOWER] : NULL;
	}
	return next;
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

/* A node with these contents: `spare` itself if nobody else can see it, or else a new one. */
static struct space *make(struct space_editor *editor, struct space *spare, struct space contents)
{
	struct space *node = spare && spare->epoch == editor->epoch
				     ? spare
				     : arena_alloc(&editor->arena, sizeof *node);

	if (!node) {
		editor->failed = true;
		return NULL;
	}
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

static struct space *insert(struct space_editor *editor, struct space *node,
			    const struct mapping *mapping)
{
	if (!node)
		return make(editor, NULL, (struct space){.mapping = *mapping});
	enum side side = mapping->start > node->mapping.start ? HIGHER : LOWER;
	struct space *child = insert(editor, node->child[side], mapping);
	return balance(editor, with_child(editor, node, side, child));
}

static struct space *erase(struct space_editor *editor, struct space *node, u64 start)
{
	if (!node)
		return NULL;
	struct space contents = *node;
	if (start == node->mapping.start) {
		if (!node->child[LOWER] || !node->child[HIGHER])
			return node->child[node->child[LOWER] ? LOWER : HIGHER];
		contents.mapping = *space_next(node->child[HIGHER], 0);
		start = contents.mapping.start;
	}
	enum side side = start > node->mapping.start ? HIGHER : LOWER;
	contents.child[side] = erase(editor, node->child[side], start);
	return balance(editor, make(editor, node, contents));
}

bool space_map(struct space_editor *editor, struct space **space, const struct mapping *mapping)
{
	const struct mapping *next;

	if (mapping->start >= mapping->end)
		return true;
	while (!editor->failed && (next = space_next(*space, mapping->start)) &&
	       next->start < mapping->end) {
		struct mapping below = *next, above = *next;

		below.end = mapping->start;
		above.offset += mapping->end - above.start;
		above.start = mapping->end;
		*space = erase(editor, *space, next->start);
		if (below.start < below.end)
			*space = insert(editor, *space, &below);
		if (above.start < above.end)
			*space = insert(editor, *space, &above);
	}
	if (mapping->module)
		*space = insert(editor, *space, mapping);
	return !editor->failed;
}

bool space_adopt(struct space_editor *editor, struct space **space)
{
	if (!*space)
		return true;
	struct space contents = **space;
	return space_adopt(editor, &contents.child[LOWER]) &&
	       space_adopt(editor, &contents.child[HIGHER]) &&
	       (*space = make(editor, NULL, contents));
}
