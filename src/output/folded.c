#include "output/folded.h"

#include "base/escape.h"
#include "output/call_tree.h"

const struct profile_request folded_request = {.by_name = true};

/* Each frame's name as it stands in a line, separator first. */
struct labels {
	struct buffer text;
	VEC(size_t) starts;
};

static void labels_deinit(struct labels *labels)
{
	buffer_deinit(&labels->text);
	vec_deinit(&labels->starts);
}

static void add_name(struct buffer *out, const char *name)
{
	size_t start = out->size;

	escape_terminal(out, name);
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static struct error *make_labels(const struct profile *profile, struct labels *labels)
{
	vec_for_each (frame, &profile->frames) {
		TRY_ALLOC(vec_push(&labels->starts, labels->text.size));
		buffer_add_char(&labels->text, ';');
		add_name(&labels->text, frame->function->name);
	}
	TRY_ALLOC(vec_push(&labels->starts, labels->text.size));
	return buffer_check(&labels->text);
}

static void add_line(struct buffer *out, const struct profile *profile, const struct labels *labels,
		     const struct weighted_stack *stack)
{
	const struct entry *entry = stack->entry;

	add_name(out, profile->tasks.items[entry->task].comm);
	if (entry->cut)
		buffer_add_text(out, ";" TRUNCATED_NAME);
	for (u32 i = 0; i < entry->depth; i++) {
		const size_t *start = &labels->starts.items[entry->stack[i]];
		buffer_add(out, labels->text.data + start[0], start[1] - start[0]);
	}
	buffer_add_char(out, ' ');
	buffer_add_decimal(out, stack->weight, 0, ' ');
	buffer_add_char(out, '\n');
}

struct error *folded_write(const struct profile *profile, int fd)
{
	AUTO(labels_deinit) struct labels labels = {0};
	AUTO(buffer_deinit) struct buffer out = {0};
	AUTO_VEC weighted_stacks stacks = {0};

	TRY(make_labels(profile, &labels));
	TRY(profile_stacks(profile, &stacks));
	vec_for_each (stack, &stacks) {
		add_line(&out, profile, &labels, stack);
		TRY(buffer_spill(&out, fd));
	}
	return buffer_flush(&out, fd);
}
