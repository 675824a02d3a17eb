/* Joins the unwinder to samples, address spaces and binaries. */
#include "model/walk.h"

#include <elf.h>

#include "base/hash.h"
#include "model/deep/join.h"
#include "model/live_code.h"

/* More than a kernel gives by default, and few enough for the whole chain to fit a record. */
#define KERNEL_WORD_LIMIT 240
/* Generated code is replaced with no record to say so, so it is read again after this long. */
#define GENERATED_CODE_LIFE (2 * NS_PER_SECOND)

struct walker {
	enum arch arch;
	bool live;
	struct live_code generated;
	struct unwinder *unwinder;
	struct stack_joiner joiner;
	u64 words[KERNEL_WORD_LIMIT + 1 + STACK_MAX_FRAMES + 1];
	u64 stack_pointers[STACK_MAX_FRAMES];
};

static struct bytes read_code(void *binary, u64 address)
{
	return binary_bytes_at(binary, address);
}

static struct bytes read_debug_frame(void *binary)
{
	return binary_section(binary, ".debug_frame").bytes;
}

static const char *name_function(void *binary, u64 address, u64 *start)
{
	struct symbol symbol;

	if (!binary_symbol_at(binary, address, &symbol))
		return NULL;
	*start = symbol.start;
	return symbol.name;
}

static struct unwind_section section_of(struct binary *binary, const char *name)
{
	struct section section = binary_own_section(binary, name);

	return (struct unwind_section){section.bytes, section.address};
}

static enum arch arch_of(const struct binary *binary)
{
	switch (binary_machine(binary)) {
	case EM_X86_64:
		return ARCH_X86_64;
	case EM_AARCH64:
		return ARCH_AARCH64;
	case EM_386:
		return ARCH_X86;
	default:
		return ARCH_UNKNOWN;
	}
}

/* Python's greenlets take turns on one stack, so above the start of each lies what another left. */
static const char *starter_of(struct binary *binary)
{
	static const char export[] = "PyInit__greenlet";
	struct bytes names = binary_own_section(binary, ".dynstr").bytes;

	return names.size && names.size < 64 * KIB &&
			       memmem(names.data, names.size, export, sizeof export)
		       ? "inner_bootstrap"
		       : NULL;
}

struct unwind_table *walker_load_table(struct binary *binary)
{
	struct unwind_source source = {
		.arch = arch_of(binary),
		.is_go = binary_own_section(binary, ".go.buildinfo").bytes.size,
		.entry_point = binary_entry_point(binary),
		.starter = starter_of(binary),
		.eh_frame = section_of(binary, ".eh_frame"),
		.eh_frame_hdr = section_of(binary, ".eh_frame_hdr"),
		.code = {read_code, binary},
		.function_at = name_function,
	};

	/* Go's .debug_frame leaves out the frame pointer, and runs on past the end of a stack. */
	if (!source.is_go)
		source.debug_frame = read_debug_frame;
	return unwind_table_create(&source);
}

void walker_free_table(struct unwind_table *table)
{
	unwind_table_destroy(table);
}

static bool locate(const void *space, u64 address, struct unwind_region *region)
{
	const struct mapping *mapping = space_find(space, address);
	u64 own_address;

	if (!mapping || !mapping->executable)
		return false;
	*region = (struct unwind_region){
		.start = mapping->start,
		.end = mapping->end,
		.generated = mapping->module->kind == MODULE_JIT,
	};
	if (mapping->module->kind != MODULE_FILE)
		return true;

	enum binary_problem problem;
	struct binary *binary = module_binary(mapping->module, &problem);

	/* A runtime has saved the code that it made, as in a Lisp image. */
	region->generated = problem == BINARY_NOT_ELF;
	if (!binary)
		return true;
	if (!binary_address_of(binary, address - mapping->start + mapping->offset, &own_address))
		return false;
	region->bias = address - own_address;
	region->table = module_unwind_table(mapping->module);
	return true;
}

struct error *walker_create(enum arch arch, struct walker **walker)
{
	AUTO_FREE struct walker *made = malloc(sizeof *made);

	TRY_ALLOC(made);
	made->arch = arch;
	made->live = false;
	TRY(unwinder_create(locate, &made->unwinder));
	made->joiner = (struct stack_joiner){.unwinder = made->unwinder};
	*walker = TAKE(made);
	return NULL;
}

void walker_destroy(struct walker *walker)
{
	if (!walker)
		return;
	stack_joiner_deinit(&walker->joiner);
	unwinder_destroy(walker->unwinder);
	free(walker);
}

void walker_follow_live(struct walker *walker)
{
	walker->live = true;
}

void walker_use_readings(struct walker *walker, struct stack_readings *readings)
{
	walker->joiner.readings = readings;
}

static struct bytes read_generated_code(void *code, u64 address)
{
	return live_code_at(code, address);
}

static void offer_generated_code(struct walker *walker, const struct sample *sample,
				 struct unwind_sample *thread)
{
	live_code_aim(&walker->generated, sample->pid);
	thread->generated = (struct unwind_code){read_generated_code, &walker->generated};
	thread->generated_version = hash_pair((u64)sample->pid, sample->time / GENERATED_CODE_LIFE);
}

u64 walker_register_mask(enum arch arch)
{
	return unwind_register_mask(arch);
}

static struct bytes words_from(struct words words, u64 index)
{
	if (index >= words.count)
		return (struct bytes){0};
	return (struct bytes){words.data + index * sizeof(u64),
			      (words.count - index) * sizeof(u64)};
}

static bool in_user_mode(const struct sample *sample)
{
	return cpu_mode(sample->misc) == PERF_RECORD_MISC_USER;
}

static enum arch arch_of_process(enum arch machine, const struct sample *sample)
{
	if (sample->user_abi != PERF_SAMPLE_REGS_ABI_32)
		return machine;
	return machine == ARCH_X86_64 ? ARCH_X86 : machine == ARCH_AARCH64 ? ARCH_ARM : machine;
}

bool walker_sampled_place(const struct event *event, const struct sample *sample, u64 *pc, u64 *sp)
{
	struct unwind_sample thread = {
		.arch = arch_of_process(ARCH_HOST, sample),
		.register_mask = event->attr.sample_regs_user,
		.registers = words_from(sample->user_regs, 0),
	};

	return unwind_sampled_place(&thread, pc, sp);
}

/* A copy may also be a little short because the rest of the record took its room. */
static bool copy_fell_short(const struct event *event, const struct sample *sample)
{
	u64 others = (sample->callchain.count + sample->user_regs.count) * sizeof(u64) +
		     sample->raw.size + sample->branches.count * sizeof(u64) + 256;

	return sample->user_stack.size < MIN(event->attr.sample_stack_user, UINT16_MAX - others);
}

/* The addresses that the kernel took from frame records, which follow the sampled one. */
static struct bytes frame_pointer_chain(const struct event *event, const struct sample *sample,
					u64 user_marker)
{
	struct bytes chain = words_from(sample->callchain, user_marker + 2);
	bool probe = in_user_mode(sample) && (event->attr.type == PERF_TYPE_TRACEPOINT ||
					      event->attr.type >= PERF_TYPE_MAX);

	/* At a probe on a function's entry, it adds the word on top of the stack to those. */
	if (probe && chain.size && sample->user_stack.size >= sizeof(u64) &&
	    load_u64(chain.data) == load_u64(sample->user_stack.data))
		return words_from(sample->callchain, user_marker + 3);
	return chain;
}

/* Copies the kernel's own frames, and returns their number. */
static size_t take_kernel_frames(struct walker *walker, const struct sample *sample,
				 u64 user_marker)
{
	size_t count = MIN(user_marker, KERNEL_WORD_LIMIT);

	for (size_t i = 0; i < count; i++)
		walker->words[i] = word_at(sample->callchain, i);
	if (count == 0 && in_kernel_mode(sample->misc)) {
		walker->words[count++] = PERF_CONTEXT_KERNEL;
		walker->words[count++] = sample->ip;
	}
	return count;
}

/* Within exec the registers are still the old program's, whose code and stack are gone. */
static bool is_between_programs(const struct sample *sample, const struct unwind_result *result)
{
	return !in_user_mode(sample) && !sample->user_stack.size && result->cut == STACK_CUT_NO_MAP;
}

struct chain walker_walk(struct walker *walker, const struct stamp *stamp,
			 const struct event *event, const struct sample *sample)
{
	return walker_walk_guided(walker, stamp, event, sample, NULL);
}

struct chain walker_walk_guided(struct walker *walker, const struct stamp *stamp,
				const struct event *event, const struct sample *sample,
				const struct unwind_guide *guide)
{
	u64 user_marker = 0;

	while (user_marker < sample->callchain.count &&
	       word_at(sample->callchain, user_marker) != PERF_CONTEXT_USER)
		user_marker++;
	struct chain chain = {walker->words, take_kernel_frames(walker, sample, user_marker)};

	/* A kernel thread has no user part, and neither has a process late in its exit. */
	if (sample->user_abi == PERF_SAMPLE_REGS_ABI_NONE && !in_user_mode(sample))
		return chain;

	struct unwind_sample thread = {
		.arch = arch_of_process(walker->arch, sample),
		.space = stamp->user,
		.register_mask = event->attr.sample_regs_user,
		.registers = words_from(sample->user_regs, 0),
		.stack = sample->user_stack,
		.stack_fell_short = copy_fell_short(event, sample),
		.kernel_chain = frame_pointer_chain(event, sample, user_marker),
		.guide = guide,
	};
	struct unwind_result result = {walker->words + chain.length + 1, walker->stack_pointers,
				       STACK_MAX_FRAMES};
	if (walker->live)
		offer_generated_code(walker, sample, &thread);
	unwinder_unwind(walker->unwinder, &thread, &result);
	if (walker->joiner.readings &&
	    (result.cut == STACK_CUT_COPY || result.cut == STACK_CUT_UNTOUCHED))
		stack_join(&walker->joiner, &thread, sample->tid, sample->time, &result);
	if (is_between_programs(sample, &result))
		return chain;
	if (result.count == 0 && in_user_mode(sample)) {
		result.stack_pointers[0] = 0;
		result.frames[result.count++] = sample->ip;
	}

	walker->words[chain.length] = PERF_CONTEXT_USER;
	chain.length += 1 + result.count;
	chain.cut = result.cut;
	chain.user_frames = result.frames;
	chain.stack_pointers = result.stack_pointers;
	chain.user_count = result.count;
	if (chain.cut != STACK_WHOLE)
		walker->words[chain.length++] = callchain_cut_mark(chain.cut);
	return chain;
}
