#include "object/jit.h"

#include "base/arena.h"
#include "object/lines.h"
#include "object/ranges.h"

struct jit {
	VEC(const char *) names;
	range_list ranges;
	struct arena arena;
};

struct error *jit_create(struct jit **jit)
{
	*jit = calloc(1, sizeof **jit);
	TRY_ALLOC(*jit);
	return NULL;
}

void jit_destroy(struct jit *jit)
{
	vec_deinit(&jit->names);
	vec_deinit(&jit->ranges);
	arena_deinit(&jit->arena);
	free(jit);
}

struct error *jit_add(struct jit *jit, struct bytes contents)
{
	struct cursor lines = cursor_over(contents.data, contents.size);

	for (struct cursor line; cursor_line(&lines, &line);) {
		u64 start = cursor_hex_field(&line), size = cursor_hex_field(&line);
		if (!cursor_left(&line))
			continue;
		const char *name =
			arena_text(&jit->arena, (const char *)line.at, cursor_left(&line));
		TRY_ALLOC(name && vec_push(&jit->names, name));
		TRY_ALLOC(ranges_add(&jit->ranges, start, start + size, jit->names.count - 1));
	}
	return NULL;
}

struct error *jit_finish(struct jit *jit)
{
	TRY_ALLOC(ranges_sort(&jit->ranges));
	return NULL;
}

bool jit_symbol_at(const struct jit *jit, u64 address, u64 time, struct jit_symbol *symbol)
{
	const struct range *best = NULL;

	ranges_for_each_at (range, &jit->ranges, address)
		if (!best || range->value > best->value)
			best = range;
	if (best)
		*symbol = (struct jit_symbol){jit->names.items[best->value], best->start,
					      best->end - best->start, best->value};
	return best;
}
