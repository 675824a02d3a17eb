#include "analyze/wait_stacks.h"

/* What the shelf interns: this, then the callchain. */
struct stack_head {
	const struct space *user, *kernel;
	u64 ip, misc, cgroup;
};

void stack_shelf_deinit(struct stack_shelf *shelf)
{
	interner_deinit(&shelf->stacks);
	walker_destroy_pointee(&shelf->walker);
	buffer_deinit(&shelf->scratch);
}

struct error *stack_shelf_add(struct stack_shelf *shelf, const struct recording *recording,
			      const struct item *item, u32 *stack)
{
	const struct event *event = recording->events.items[item->record.event];
	struct sample sample;

	*stack = NO_STACK;
	if (!event_has_stacks(event) || !item_sample(item, event, &sample))
		return NULL;
	if (event->attr.sample_type & PERF_SAMPLE_STACK_USER) {
		if (!shelf->walker)
			TRY(walker_create(recording->arch, &shelf->walker));
		struct chain chain = walker_walk(shelf->walker, &item->stamp, event, &sample);
		sample.callchain = (struct words){(const u8 *)chain.words, chain.length};
	}

	struct stack_head head = {item->stamp.user, item->stamp.kernel, sample.ip, sample.misc,
				  sample.cgroup};
	shelf->scratch.size = 0;
	buffer_add(&shelf->scratch, &head, sizeof head);
	buffer_add(&shelf->scratch, sample.callchain.data, sample.callchain.count * sizeof(u64));
	TRY(buffer_check(&shelf->scratch));

	u32 number = interner_add(&shelf->stacks, shelf->scratch.data, shelf->scratch.size);
	TRY_ALLOC(number != NOT_INTERNED);
	*stack = number + 1;
	return NULL;
}

void stack_shelf_get(const struct stack_shelf *shelf, u32 stack, struct sample *sample,
		     struct stamp *stamp)
{
	const struct interned *kept = &shelf->stacks.entries.items[stack - 1];
	struct stack_head head;

	memcpy(&head, kept->text, sizeof head);
	stamp->user = head.user;
	stamp->kernel = head.kernel;
	sample->ip = head.ip;
	sample->misc = (u16)head.misc;
	sample->cgroup = head.cgroup;
	sample->callchain = (struct words){(const u8 *)kept->text + sizeof head,
					   (kept->length - sizeof head) / sizeof(u64)};
}

int wait_class_of(const struct wait *wait)
{
	int length = (63 - __builtin_clzll(wait->duration >> 10 | 1)) / 2;

	if (length >= WAIT_LENGTHS)
		return -1;
	return 2 * length + (wait->activity == ACTIVITY_PREEMPTED);
}
