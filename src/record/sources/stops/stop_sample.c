#include "record/sources/stops/stop_sample.h"

#include "base/clock.h"
#include "perfdata/records/encode.h"

/* The thread waits while it is copied: about 100 microseconds for this much. */
#define DEEPEST_COPY MIB
/* Leaves room for the rest of a record that is written with its copy. */
#define LARGEST_STORED_COPY (MAX_COPY_SIZE - 4 * KIB)
/* The outermost frame may lie a little above where the stack is said to begin. */
#define TOP_MARGIN 256
#define DEFAULT_FRAME_LIMIT 127
#define BLOCK_SIZE 4096
#define READS_BEYOND_STACK 8
#define REST_IF_UNWANTED_NS (2 * NS_PER_SECOND)

struct error *stop_sample_init(struct stop_sample *taking, const struct planned_event *planned,
			       struct outbox *outbox)
{
	const struct record_sampling *sampling = &outbox->context->plan->options->sampling;

	*taking = (struct stop_sample){
		.planned = planned,
		.outbox = outbox,
		.any_depth = !sampling->no_unwind && !sampling->stacks.copy_size &&
			     !planned->spec.terms.stack_size,
	};
	TRY_ALLOC(taking->stack = malloc(DEEPEST_COPY + TOP_MARGIN));
	return NULL;
}

void stop_sample_deinit(struct stop_sample *taking)
{
	capturer_deinit(&taking->capturer);
	vec_deinit(&taking->chain);
	vec_deinit(&taking->joined);
	free(taking->stack);
	buffer_deinit(&taking->reading);
}

/*
 * C libraries put a thread's own data just above its stack. On x86-64 that starts with its own
 * address, which tells it from what Go keeps in the same register.
 */
static u64 top_of_thread_stack(u64 thread_pointer, struct process_memory *memory)
{
#ifdef __x86_64__
	u64 first;

	if (!process_memory_read_all(memory, thread_pointer, &first, sizeof first) ||
	    first != thread_pointer)
		return 0;
#endif
	return thread_pointer;
}

/* How much of the stack is in use, or 0 if the thread is on another, or too deep. */
static size_t stack_in_use(struct tracee *tracee, const struct thread_registers *registers,
			   struct process_memory *memory, struct stack_origin *origin)
{
	if (!origin->known || origin->thread_pointer != registers->thread_pointer)
		*origin = (struct stack_origin){
			.known = true,
			.thread_pointer = registers->thread_pointer,
			.top = tracee->tid == tracee->process->pid
				       ? activity_stack_start(&tracee->activity)
				       : top_of_thread_stack(registers->thread_pointer, memory),
		};

	u64 depth = origin->top - registers->stack_pointer;
	return depth <= DEEPEST_COPY ? align_up(depth + TOP_MARGIN, sizeof(u64)) : 0;
}

static void copy_stack(struct stop_sample *taking, struct process_memory *memory, u64 start,
		       size_t in_use)
{
	size_t size = taking->planned->event.attr.sample_stack_user;

	if (taking->any_depth)
		size = in_use ?: MAX_COPY_SIZE;
	else
		size = MIN(MIN(size, in_use ?: size), LARGEST_STORED_COPY);

	size_t copied = process_memory_read(memory, start, taking->stack, size);
	taking->user.user_stack = (struct bytes){taking->stack, copied};
}

/* The memory that frame records are read from: first the stack copy, then a block at a time. */
struct window {
	u64 start;
	struct bytes bytes;
	unsigned reads_left;
	u8 block[BLOCK_SIZE];
};

/* The caller's frame pointer, and the return address. */
static bool read_frame_record(struct window *window, struct process_memory *memory, u64 address,
			      u64 record[2])
{
	size_t size = 2 * sizeof *record;

	if (address < BLOCK_SIZE || address % sizeof *record)
		return false;
	if (window->bytes.size < size || address - window->start > window->bytes.size - size) {
		if (!window->reads_left--)
			return false;
		window->start = address;
		window->bytes = (struct bytes){
			window->block,
			process_memory_read(memory, address, window->block, BLOCK_SIZE)};
	}
	if (window->bytes.size < size)
		return false;
	memcpy(record, window->bytes.data + (address - window->start), size);
	return true;
}

/*
 * As the kernel would have. The unwinder falls back on this where the callers are on another stack.
 * A register that points outside a whole copy is no frame pointer, and is not worth a read.
 */
static struct error *follow_frame_pointers(struct stop_sample *taking,
					   const struct thread_registers *registers,
					   struct process_memory *memory, size_t in_use)
{
	size_t limit = taking->planned->event.attr.sample_max_stack ?: DEFAULT_FRAME_LIMIT;
	u64 frame = registers->frame_pointer, record[2];
	struct window window;

	if (registers->abi != PERF_SAMPLE_REGS_ABI_64 ||
	    (in_use && frame - registers->stack_pointer >= in_use))
		return NULL;
	window.start = registers->stack_pointer;
	window.bytes = taking->user.user_stack;
	window.reads_left =
		in_use && window.bytes.size >= in_use ? READS_BEYOND_STACK : (unsigned)limit;
	for (; --limit && read_frame_record(&window, memory, frame, record) && record[0] != frame;
	     frame = record[0])
		TRY_ALLOC(vec_push(&taking->chain, record[1]));
	return NULL;
}

static struct error *make_callchain(struct stop_sample *taking,
				    const struct thread_registers *registers,
				    struct process_memory *memory, size_t in_use)
{
	const struct perf_event_attr *attr = &taking->planned->event.attr;

	if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN) || attr->exclude_callchain_user)
		return NULL;
	taking->chain.count = 0;
	TRY_ALLOC(vec_push(&taking->chain, (u64)PERF_CONTEXT_USER) &&
		  vec_push(&taking->chain, registers->instruction));
	TRY(follow_frame_pointers(taking, registers, memory, in_use));
	taking->user.callchain =
		(struct words){(const u8 *)taking->chain.items, taking->chain.count};
	return NULL;
}

void stop_sample_clear(struct stop_sample *taking, const struct tracee *tracee)
{
	taking->user = (struct sample){.pid = tracee->process->pid, .tid = tracee->tid};
	taking->captured = false;
	taking->outgrown.tid = 0;
}

struct error *stop_sample_read(struct stop_sample *taking, struct tracee *tracee,
			       const struct thread_registers *registers,
			       struct process_memory *memory, struct stack_origin *origin)
{
	u64 mask = taking->planned->event.attr.sample_regs_user;
	struct sample *user = &taking->user;

	stop_sample_clear(taking, tracee);
	user->ip = registers->instruction;
	memory->tid = tracee->tid;
	if (!copies_stacks(taking->planned))
		return make_callchain(taking, registers, memory, 0);

	struct still_thread thread = {user->pid,
				      user->tid,
				      registers->instruction,
				      registers->stack_pointer,
				      registers->thread_pointer,
				      (const u64 *)registers->words};
	taking->capturer.runtimes = taking->outbox->context->runtimes;
	taking->captured = capturer_read(&taking->capturer, &thread);
	user->user_abi = registers->abi;
	user->user_regs = (struct words){(const u8 *)taking->registers,
					 registers_for_sample(registers, mask, taking->registers)};

	size_t in_use = stack_in_use(tracee, registers, memory, origin);
	copy_stack(taking, memory, registers->stack_pointer, in_use);
	if (!in_use && origin->top - registers->stack_pointer <= DEEPEST_READING)
		taking->outgrown = (struct reading_prompt){tracee->tid, registers->instruction,
							   registers->stack_pointer, origin->top};
	return make_callchain(taking, registers, memory, in_use);
}

void stop_sample_read_rest(struct stop_sample *taking, struct stack_origin *origin, u64 time)
{
	struct stack_readings *readings = taking->outbox->context->readings;
	struct reading_prompt *prompt = &taking->outgrown;

	if (!prompt->tid || !readings || time < origin->rest_until)
		return;
	prompt->time = time;
	origin->rest_until = stack_readings_take(readings, prompt, &taking->reading)
				     ? reading_rest_until(prompt)
				     : time + REST_IF_UNWANTED_NS;
}

void stop_sample_keep_frames(struct stop_sample *taking, u64 since, u64 until)
{
	if (taking->captured)
		capturer_keep(&taking->capturer, since, until);
}

static struct error *join_chains(struct stop_sample *taking, struct words *chain)
{
	struct words parts[] = {*chain, taking->user.callchain};

	taking->joined.count = 0;
	for (size_t part = 0; part < ARRAY_SIZE(parts); part++)
		for (u64 i = 0; i < parts[part].count; i++)
			TRY_ALLOC(vec_push(&taking->joined, word_at(parts[part], i)));
	*chain = (struct words){(const u8 *)taking->joined.items, taking->joined.count};
	return NULL;
}

struct error *stop_sample_post(struct stop_sample *taking, const struct planned_event *planned,
			       const struct sample *cause)
{
	const struct sample *user = &taking->user;
	struct sample sample = *cause;

	if (!cause->misc) {
		sample.misc = PERF_RECORD_MISC_USER;
		sample.ip = user->ip;
	}
	sample.id = planned->id;
	sample.pid = user->pid;
	sample.tid = user->tid;
	sample.user_abi = user->user_abi;
	sample.user_regs = user->user_regs;
	sample.user_stack = user->user_stack;
	TRY(join_chains(taking, &sample.callchain));
	encode_sample(&taking->outbox->draft, &planned->event, &sample);
	return outbox_post(taking->outbox, &planned->event, sample.time, sample.cpu);
}
