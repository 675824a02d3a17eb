/*
 * Unwinds through hostile tables, code, registers and stacks.
 *
 * The input is a byte of choices, then parts that each begin with a 16-bit size.
 */
#include "base/cursor.h"
#include "unwind/cache.h"

/* Low, so that the small numbers which fuzzers like are addresses of code. */
#define BINARY_END 0x1000
#define GENERATED_END 0x2000
#define MISSING_END 0x3000

enum part {
	REGISTERS,
	STACK,
	EH_FRAME,
	CODE,
	KERNEL_CHAIN,
	EH_FRAME_HDR,
	DEBUG_FRAME,
	PARTS
};

struct process {
	struct bytes parts[PARTS];
	struct unwind_table *table;
};

static struct bytes read_code(void *context, u64 address)
{
	struct bytes code = ((struct process *)context)->parts[CODE];
	u64 offset = address < GENERATED_END ? address % BINARY_END : UINT64_MAX;

	return offset < code.size ? (struct bytes){code.data + offset, code.size - offset}
				  : (struct bytes){0};
}

static struct bytes read_debug_frame(void *context)
{
	return ((struct process *)context)->parts[DEBUG_FRAME];
}

static const char *name_function(void *context, u64 address, u64 *start)
{
	*start = address - address % 64;
	return *start ? "main.main" : "runtime.goexit";
}

static bool locate(const void *space, u64 address, struct unwind_region *region)
{
	u64 start = address - address % BINARY_END;

	*region = (struct unwind_region){
		.start = start,
		.end = start + BINARY_END,
		.table = address < BINARY_END ? ((const struct process *)space)->table : NULL,
		.generated = start == BINARY_END,
	};
	return address < MISSING_END;
}

/* A cache must change no answer. */
static void unwind_twice(const struct unwind_sample *sample)
{
	static struct unwinder unwinder; /* mapping a new one would take most of the time */
	u64 frames[2][64];
	u64 stack_pointers[64];
	struct unwind_result first = {frames[0], stack_pointers, 64};
	struct unwind_result second = {frames[1], stack_pointers, 64};

	memset(&unwinder, 0, sizeof unwinder);
	unwinder.locate = locate;
	unwinder_unwind(&unwinder, sample, &first);
	unwinder_unwind(&unwinder, sample, &second);
	if (first.cut != second.cut || first.count != second.count ||
	    memcmp(frames[0], frames[1], first.count * sizeof(u64)) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	u8 choices = cursor_u8(&input);
	struct process process;

	for (int part = 0; part < PARTS; part++) {
		u16 wanted = cursor_u16(&input);
		size_t length = MIN(wanted, cursor_left(&input));
		process.parts[part] = (struct bytes){cursor_take(&input, length), length};
	}
	struct unwind_source source = {
		.arch = (enum arch)(ARCH_X86_64 + choices % 4 % 3),
		.eh_frame = {process.parts[EH_FRAME]},
		.eh_frame_hdr = {process.parts[EH_FRAME_HDR]},
		.code = {read_code, &process},
		.debug_frame = read_debug_frame,
		.is_go = choices & 4,
		.function_at = choices & 16 ? NULL : name_function,
	};
	process.table = unwind_table_create(&source);
	unwind_twice(&(struct unwind_sample){
		.arch = source.arch,
		.space = &process,
		.register_mask = unwind_register_mask(source.arch),
		.registers = process.parts[REGISTERS],
		.stack = process.parts[STACK],
		.kernel_chain = process.parts[KERNEL_CHAIN],
		.generated = choices & 8 ? source.code : (struct unwind_code){0},
	});
	unwind_table_destroy(process.table);
	return 0;
}
