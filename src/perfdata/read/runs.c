#include "perfdata/read/runs.h"

static bool comes_before(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : run_stored_before(a, b);
}

void runs_push(run_list *heap, struct run run)
{
	struct run *runs = heap->items;
	size_t index = heap->count++;

	run.time = run.at->time;
	for (; index && comes_before(&run, &runs[(index - 1) / 2]); index = (index - 1) / 2)
		runs[index] = runs[(index - 1) / 2];
	runs[index] = run;
}

struct run runs_pop(run_list *heap)
{
	struct run *runs = heap->items, top = runs[0], last = runs[--heap->count];
	size_t index = 0;

	for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
		child += child + 1 < heap->count && comes_before(&runs[child + 1], &runs[child]);
		if (!comes_before(&runs[child], &last))
			break;
		runs[index] = runs[child];
	}
	runs[index] = last;
	return top;
}
